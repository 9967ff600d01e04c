/* Downloads. No message has the URL, which may hold a password. */
#include "download.h"

#include "exposition.h"

#include <errno.h>
#include <metric-private/curl.h>
#include <metric/credentials.h>
#include <stdlib.h>

bool download_url_valid(const char *url)
{
    struct metric_span text = metric_span_of(url);

    if (!metric_span_skip(&text, "http://") && !metric_span_skip(&text, "https://"))
        return false;
    CURLU *parts = curl_url();
    bool valid = parts && curl_url_set(parts, CURLUPART_URL, url, 0) == CURLUE_OK;
    curl_url_cleanup(parts);
    return valid;
}

static size_t take_bytes(const char *bytes, size_t size, size_t count, void *body)
{
    if (((struct metric_buffer *)body)->length + size * count > MOST_TEXT)
        return 0;
    metric_buffer_add(body, bytes, size * count);
    return size * count;
}

/* It goes to the configured address and no other: through no proxy, and after no redirect. */
static bool prepare(struct download *download)
{
    static struct curl_slist accept = {
        "Accept: text/plain;version=0.0.4, application/openmetrics-text;q=0.5, */*;q=0.1"};

    if (!download->multi)
        download->multi = curl_multi_init();
    if (!download->multi)
        return false;
    CURL *easy = metricd_curl_new("metricd-openmetrics");
    download->easy = easy;
    curl_easy_setopt(easy, CURLOPT_URL, download->url);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, &accept);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_bytes);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, &download->body);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, download->cause);
    if (download->token_file)
        curl_easy_setopt(easy, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    if (download->ca_file)
        metricd_curl_trust_only(easy, download->ca_file);
    return true;
}

static void abandon(struct download *download)
{
    if (download->active)
        curl_multi_remove_handle(download->multi, download->easy);
    download->active = false;
}

int download_begin(struct download *download, int64_t limit, struct metric_error *err)
{
    char *token = NULL;

    abandon(download);
    if (!download->easy && !prepare(download))
        return metric_fail(err, -ENOMEM, "libcurl cannot start");
    if (download->token_file && metric_token_read(&token, download->token_file, err) < 0)
        return err->code;
    curl_easy_setopt(download->easy, CURLOPT_XOAUTH2_BEARER, token);
    free(token);
    curl_easy_setopt(download->easy, CURLOPT_TIMEOUT_MS, (long)(limit / METRIC_MILLISECOND) + 1);
    metric_buffer_clear(&download->body);
    download->cause[0] = '\0';
    download->active = curl_multi_add_handle(download->multi, download->easy) == CURLM_OK;
    return download->active ? 0 : metric_fail(err, -ENOMEM, "libcurl cannot start");
}

static int finish_download(struct download *download, CURLcode code, struct metric_error *err)
{
    long status = 0, cause = 0;

    curl_easy_getinfo(download->easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(download->easy, CURLINFO_OS_ERRNO, &cause);
    abandon(download);
    if (code == CURLE_WRITE_ERROR)
        return metric_fail(err, -EFBIG, "its answer is larger than the limit of %d MiB", MOST_TEXT >> 20);
    /* libcurl's words for these two have the time taken, and so would be logged anew at every try. */
    if (code == CURLE_COULDNT_CONNECT)
        return metric_fail(err, -ECONNREFUSED, "cannot connect: %s",
                           metric_strerror(cause ? (int)-cause : -ECONNREFUSED));
    if (code == CURLE_OPERATION_TIMEDOUT)
        return metric_fail(err, METRIC_ETIMEOUT, "it does not answer");
    if (code != CURLE_OK)
        return metric_fail(err, -EIO, "%s", download->cause[0] ? download->cause : curl_easy_strerror(code));
    if (status != 200)
        return metric_fail(err, -EPROTO, "it answered with HTTP status %ld%s", status,
                           status / 100 == 3 ? "; redirects are not followed" : "");
    return 0;
}

int download_wait(struct download *download, int64_t deadline, struct metric_error *err)
{
    for (;;) {
        int running, queued;

        curl_multi_perform(download->multi, &running);
        const CURLMsg *message = curl_multi_info_read(download->multi, &queued);
        if (message && message->msg == CURLMSG_DONE)
            return finish_download(download, message->data.result, err);

        int64_t left = deadline - metric_time_monotonic();
        if (left <= 0)
            return METRIC_EAGAIN;
        curl_multi_poll(download->multi, NULL, 0, (int)(left / METRIC_MILLISECOND) + 1, NULL);
    }
}

void download_close(struct download *download)
{
    abandon(download);
    curl_easy_cleanup(download->easy);
    curl_multi_cleanup(download->multi);
    metric_buffer_free(&download->body);
}
