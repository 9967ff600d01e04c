/* Remote write over HTTP. */
#include "store.h"

#include <curl/curl.h>
#include <errno.h>
#include <metric-private/curl.h>
#include <snappy-c.h>
#include <stdlib.h>
#include <unistd.h>

enum { SECONDS_TO_CONNECT = 10, SECONDS_TO_ANSWER = 60, LONGEST_PAUSE = 300, ANSWER_KEPT = 300, LARGEST_SECRET = 4096 };

struct remote_store {
    const struct store_options *options;
    CURL *curl;
    char *name, *token;
    struct metric_buffer body, answer;
    char trouble[CURL_ERROR_SIZE];
};

static size_t keep_answer(const char *bytes, size_t size, size_t count, void *data)
{
    struct metric_buffer *answer = data;
    size_t room = ANSWER_KEPT - answer->length;

    metric_buffer_add(answer, bytes, size * count < room ? size * count : room);
    return size * count;
}

static int check_stop(void *stop, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)a, (void)b, (void)c, (void)d;
    return *(const volatile sig_atomic_t *)stop;
}

static int take_url(struct remote_store *store, const char *url, struct metric_error *err)
{
    static const CURLUPart secrets[] = {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY, CURLUPART_FRAGMENT};
    CURLU *parts = curl_url();
    char *name = NULL;
    bool valid = (strncmp(url, "http://", 7) == 0 || strncmp(url, "https://", 8) == 0) &&
                 curl_url_set(parts, CURLUPART_URL, url, 0) == CURLUE_OK;

    for (size_t i = 0; valid && i < METRIC_COUNT(secrets); i++)
        curl_url_set(parts, secrets[i], NULL, 0);
    if (valid && curl_url_get(parts, CURLUPART_URL, &name, 0) == CURLUE_OK)
        store->name = metric_strdup(name);
    curl_free(name);
    curl_url_cleanup(parts);
    curl_easy_setopt(store->curl, CURLOPT_URL, url);
    return store->name ? 0 : metric_fail(err, -EINVAL, "--url needs one like http://HOST:8428/api/v1/write");
}

static int take_password(struct remote_store *store, struct metric_error *err)
{
    const struct store_options *options = store->options;
    struct metric_buffer text = {0};

    if (!options->user != !options->password_file)
        return metric_fail(err, -EINVAL, "--user and --password-file go together");
    if (options->user && options->credentials.token_file)
        return metric_fail(err, -EINVAL, "give either --user or --token-file");
    if (!options->user)
        return 0;

    int rc = metric_text_read(&text, options->password_file, LARGEST_SECRET, err);
    if (rc == 0 && text.length)
        text.bytes[strcspn(text.bytes, "\r\n")] = '\0';
    if (rc == 0) {
        curl_easy_setopt(store->curl, CURLOPT_USERNAME, options->user);
        curl_easy_setopt(store->curl, CURLOPT_PASSWORD, metric_buffer_text(&text));
    }
    metric_buffer_free(&text);
    return rc;
}

static int take_credentials(struct remote_store *store, struct metric_error *err)
{
    const struct metric_credentials *credentials = &store->options->credentials;
    const struct {
        CURLoption option;
        const char *path;
    } files[] = {{CURLOPT_CAINFO, credentials->ca_file},
                 {CURLOPT_SSLCERT, credentials->cert_file},
                 {CURLOPT_SSLKEY, credentials->key_file}};

    for (size_t i = 0; i < METRIC_COUNT(files); i++) {
        if (files[i].path && access(files[i].path, R_OK) < 0)
            return metric_fail_errno(err, "%s", files[i].path);
        if (files[i].path)
            curl_easy_setopt(store->curl, files[i].option, files[i].path);
    }
    if (credentials->ca_file)
        metricd_curl_trust_only(store->curl, credentials->ca_file);
    curl_easy_setopt(store->curl, CURLOPT_SSL_VERIFYPEER, (long)!credentials->no_verify);
    curl_easy_setopt(store->curl, CURLOPT_SSL_VERIFYHOST, credentials->no_verify ? 0L : 2L);
    if (credentials->token_file && metric_token_read(&store->token, credentials->token_file, err) < 0)
        return err->code;
    return take_password(store, err);
}

static int check_headers(struct cli_texts headers, struct metric_error *err)
{
    for (size_t i = 0; i < headers.count; i++)
        if (headers.items[i][0] == ':' || !strchr(headers.items[i], ':') || strpbrk(headers.items[i], "\r\n"))
            return metric_fail(err, -EINVAL, "--header needs one line, like \"X-Scope-OrgID: shop\"");
    return 0;
}

int store_open(struct remote_store **out, const struct store_options *options, const volatile sig_atomic_t *stop,
               struct metric_error *err)
{
    struct remote_store *store = metric_alloc(1, sizeof *store);
    char *agent = metric_format("pmpush/%s", metric_version());

    *store = (struct remote_store){options, metricd_curl_new(agent)};
    curl_easy_setopt(store->curl, CURLOPT_CONNECTTIMEOUT, (long)SECONDS_TO_CONNECT);
    curl_easy_setopt(store->curl, CURLOPT_TIMEOUT, (long)SECONDS_TO_ANSWER);
    curl_easy_setopt(store->curl, CURLOPT_ERRORBUFFER, store->trouble);
    curl_easy_setopt(store->curl, CURLOPT_WRITEFUNCTION, keep_answer);
    curl_easy_setopt(store->curl, CURLOPT_WRITEDATA, &store->answer);
    curl_easy_setopt(store->curl, CURLOPT_XFERINFOFUNCTION, check_stop);
    curl_easy_setopt(store->curl, CURLOPT_XFERINFODATA, stop);
    curl_easy_setopt(store->curl, CURLOPT_NOPROGRESS, 0L);
    free(agent);
    if (take_url(store, options->url, err) < 0 || take_credentials(store, err) < 0 ||
        check_headers(options->headers, err) < 0) {
        store_close(store);
        return err->code;
    }
    *out = store;
    return 0;
}

void store_close(struct remote_store *store)
{
    if (!store)
        return;
    curl_easy_cleanup(store->curl);
    metric_buffer_free(&store->body);
    metric_buffer_free(&store->answer);
    free(store->token);
    free(store->name);
    free(store);
}

const char *store_name(const struct remote_store *store)
{
    return store->name;
}

/* The token is read for each request, since such files are replaced as their tokens expire. */
static struct curl_slist *make_headers(struct remote_store *store)
{
    /* An empty Expect keeps curl from waiting for leave to send a long body. */
    static const char *const fixed[] = {"Content-Type: application/x-protobuf", "Content-Encoding: snappy",
                                        "X-Prometheus-Remote-Write-Version: 0.1.0", "Expect:"};
    struct curl_slist *headers = NULL;
    struct metric_error unused;
    char *token;

    for (size_t i = 0; i < METRIC_COUNT(fixed); i++)
        headers = curl_slist_append(headers, fixed[i]);
    for (size_t i = 0; i < store->options->headers.count; i++)
        headers = curl_slist_append(headers, store->options->headers.items[i]);
    if (!store->token)
        return headers;
    if (metric_token_read(&token, store->options->credentials.token_file, &unused) == 0) {
        free(store->token);
        store->token = token;
    }
    char *line = metric_format("Authorization: Bearer %s", store->token);
    headers = curl_slist_append(headers, line);
    free(line);
    return headers;
}

/* The specification forbids retrying a 4xx. But to pass over samples for a wrong path or password would lose them
 * all, so those end the program instead, which keeps its place. */
static enum store_verdict judge(long status, const char *answer)
{
    if (status >= 200 && status < 300)
        return STORE_TOOK;
    if (status >= 500)
        return STORE_UNSURE;
    if (status == 408 || status == 429)
        return STORE_TRY_AGAIN;
    if (status != 400 && status != 409 && status != 422)
        return STORE_MISUSED;
    if (strstr(answer, "unsupported path") || strstr(answer, "HTTPS server"))
        return STORE_MISUSED;
    if (strstr(answer, "of order") || strstr(answer, "of-order") || strstr(answer, "duplicate"))
        return STORE_HAD_THEM;
    return STORE_REFUSED;
}

enum store_verdict store_post(struct remote_store *store, struct metric_span message, int64_t *pause,
                              struct metric_error *why)
{
    size_t length = snappy_max_compressed_length(message.length);
    char *body = metric_buffer_reserve(&store->body, length);
    struct curl_slist *headers = make_headers(store);
    curl_off_t seconds = 0, uploaded = 0;
    long status = 0;

    snappy_compress(message.start, message.length, body, &length);
    metric_buffer_clear(&store->answer);
    curl_easy_setopt(store->curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(store->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)length);
    curl_easy_setopt(store->curl, CURLOPT_POSTFIELDS, body);
    CURLcode code = curl_easy_perform(store->curl);
    curl_easy_getinfo(store->curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(store->curl, CURLINFO_RETRY_AFTER, &seconds);
    curl_easy_getinfo(store->curl, CURLINFO_SIZE_UPLOAD_T, &uploaded);
    curl_slist_free_all(headers);

    if (seconds > LONGEST_PAUSE)
        seconds = LONGEST_PAUSE;
    *pause = seconds > 0 ? seconds * METRIC_SECOND : 0;
    if (code != CURLE_OK) {
        metric_fail(why, -EIO, "%s", *store->trouble ? store->trouble : curl_easy_strerror(code));
        if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CERTPROBLEM || code == CURLE_SSL_CACERT_BADFILE)
            return STORE_MISUSED;
        return uploaded ? STORE_UNSURE : STORE_TRY_AGAIN;
    }
    struct metric_span answer = metric_span_trim(metric_span_of(metric_buffer_text(&store->answer)));
    metric_fail(why, -EIO, "HTTP status %ld%s%.*s%s", status, answer.length ? ": " : "", METRIC_SPAN_ARGS(answer),
                status == 413 ? "; try a smaller --batch" : "");
    return judge(status, metric_buffer_text(&store->answer));
}
