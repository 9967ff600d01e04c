/* Getting a URL by libcurl, without ever waiting longer than the caller wants to. The connection is kept for the next.
 */
#ifndef OPENMETRICS_DOWNLOAD_H
#define OPENMETRICS_DOWNLOAD_H

#include <curl/curl.h>
#include <metric/text.h>

/* Set the first three, of which the files may be NULL, and zero the rest. */
struct download {
    const char *url, *token_file, *ca_file;
    bool active;
    struct metric_buffer body;

    CURLM *multi;
    CURL *easy;
    char cause[CURL_ERROR_SIZE];
};

/* Whether it is a well-formed http or https URL. */
bool download_url_valid(const char *url);
/* Starts a download, and abandons any that is under way. The download fails by itself after `limit`. */
int download_begin(struct download *download, int64_t limit, struct metric_error *err);
/* Returns 0 once the body is whole, and METRIC_EAGAIN if it is still under way at the monotonic deadline. */
int download_wait(struct download *download, int64_t deadline, struct metric_error *err);
/* Abandons any download, and releases the connection and the body. */
void download_close(struct download *download);

#endif
