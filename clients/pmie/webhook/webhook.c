/* Posting JSON, by libcurl. */
#include <errno.h>
#include <metric-private/curl.h>
#include <metric-private/rules_module.h>

static size_t discard(const char *bytes, size_t size, size_t count, void *unused)
{
    (void)bytes;
    (void)unused;
    return size * count;
}

static int send_json(CURL *curl, const char *json, int64_t timeout, struct metric_error *err)
{
    /* An empty Expect keeps curl from waiting a second for leave to send a long body. */
    struct curl_slist *headers =
        curl_slist_append(curl_slist_append(NULL, "Content-Type: application/json"), "Expect:");
    long status = 0;

    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, json);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(timeout / METRIC_MILLISECOND) + 1);
    CURLcode code = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_slist_free_all(headers);

    if (code != CURLE_OK) {
        bool is_lasting = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_UNSUPPORTED_PROTOCOL;

        return metric_fail(err, is_lasting ? -EPROTO : -EAGAIN, "%s", curl_easy_strerror(code));
    }
    if (status >= 200 && status < 300)
        return 0;

    bool may_pass = status >= 500 || status == 408 || status == 429;
    return metric_fail(err, may_pass ? -EAGAIN : -EPROTO, "it answered with HTTP status %ld", status);
}

static int post(const char *url, const char *json, int64_t timeout, struct metric_error *err)
{
    CURL *curl = metricd_curl_new("metricd-pmie");
    CURLU *parts = curl_url();
    char *host = NULL;
    int rc;

    if (!parts || curl_url_set(parts, CURLUPART_URL, url, 0) || curl_url_get(parts, CURLUPART_HOST, &host, 0)) {
        rc = metric_fail(err, -EINVAL, "its URL is not valid");
    } else {
        curl_easy_setopt(curl, CURLOPT_CURLU, parts);
        rc = send_json(curl, json, timeout, err) < 0 ? metric_wrap(err, "%s", host) : 0;
    }
    curl_free(host);
    curl_easy_cleanup(curl);
    curl_url_cleanup(parts);
    return rc;
}

__attribute__((visibility("default"))) const struct webhook_module metricd_webhook_module = {post};
