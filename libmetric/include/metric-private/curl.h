/* Setting up libcurl. This is all inline, so that only those who include it link to libcurl, and libmetric does not. */
#ifndef METRIC_PRIVATE_CURL_H
#define METRIC_PRIVATE_CURL_H

#include <curl/curl.h>
#include <metric-private/memory.h>
#include <pthread.h>

static inline void metricd_curl_start_once(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

/* Must come before any other use of libcurl. Any thread may call it, any number of times. */
static inline void metricd_curl_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, metricd_curl_start_once);
}

/* Starts libcurl, and returns a handle for curl_easy_cleanup() that speaks only HTTP and HTTPS and uses no signals. */
static inline CURL *metricd_curl_new(const char *user_agent)
{
    metricd_curl_start();
    CURL *curl = curl_easy_init();

    if (!curl)
        metricd_out_of_memory();
    curl_easy_setopt(curl, CURLOPT_USERAGENT, user_agent);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    return curl;
}

/* Trusts the authorities in this file, and no longer those of the system. */
static inline void metricd_curl_trust_only(CURL *curl, const char *ca_file)
{
    curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
    curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
}

#endif
