/* HTTP, by libmicrohttpd. Each connection has a thread. A request's Host header and token are checked, its route is
 * found, it waits in that route's queue, and the route's answer or error is sent back. */
#include "http.h"

#include "fair_queue.h"
#include "gzip.h"
#include "listen.h"
#include "routes.h"

#include "record.h"

#include <errno.h>
#include <microhttpd.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_CONNECTIONS = 256,
    MOST_OF_AN_ADDRESS = MOST_CONNECTIONS / 2,
    LARGEST_HEAD = 32 << 10, /* bytes in a request's line and headers */
    IDLE_SECONDS = 30,
};

/* So many requests of each kind are answered at once, and others wait their turn. */
static const unsigned places[QUEUE_COUNT] = {[READING] = 4, [SEARCHING] = 1, [SCRAPING] = 16};

static const char *const fixed_headers[][2] = {
    {"Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-cache"},
    {"Vary", "Accept, Accept-Encoding, Authorization"},
};

struct http {
    const struct proxy *proxy;
    struct listener listener;
    struct MHD_Daemon *daemon;
    struct fair_queue queues[QUEUE_COUNT];
};

static unsigned status_for(int code)
{
    static const struct {
        int code;
        unsigned status;
    } statuses[] = {
        {-EINVAL, MHD_HTTP_BAD_REQUEST},         {-ERANGE, MHD_HTTP_BAD_REQUEST},
        {-E2BIG, MHD_HTTP_BAD_REQUEST},          {-EPERM, MHD_HTTP_FORBIDDEN},
        {-ENOENT, MHD_HTTP_NOT_FOUND},           {METRIC_ENAME, MHD_HTTP_NOT_FOUND},
        {-ENODATA, MHD_HTTP_NOT_FOUND},          {-EROFS, MHD_HTTP_METHOD_NOT_ALLOWED},
        {-ENAMETOOLONG, MHD_HTTP_URI_TOO_LONG},  {-EBUSY, MHD_HTTP_SERVICE_UNAVAILABLE},
        {-EHOSTDOWN, MHD_HTTP_BAD_GATEWAY},      {METRIC_ETIMEOUT, MHD_HTTP_GATEWAY_TIMEOUT},
        {METRIC_EDENIED, MHD_HTTP_UNAUTHORIZED},
    };

    for (size_t i = 0; i < METRIC_COUNT(statuses); i++)
        if (statuses[i].code == code)
            return statuses[i].status;
    return MHD_HTTP_INTERNAL_SERVER_ERROR;
}

static const char *header_of(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static enum MHD_Result take_parameter(void *state, enum MHD_ValueKind kind, const char *name, size_t name_length,
                                      const char *value, size_t length)
{
    struct request *request = state;
    bool has_nul = strlen(name) != name_length || (value && strlen(value) != length);

    (void)kind;
    if (!name_length && !value) /* as between two & */
        return MHD_YES;
    if (!value)
        value = "";
    METRIC_PUSH(request->parameters, (struct parameter){name, has_nul ? NULL : value});
    return MHD_YES;
}

static bool is_served(const char *method)
{
    return strcmp(method, MHD_HTTP_METHOD_GET) == 0 || strcmp(method, MHD_HTTP_METHOD_HEAD) == 0;
}

static int dispatch(struct http *http, struct MHD_Connection *connection, const char *method, struct request *request,
                    struct response *response, struct metric_error *err)
{
    const struct route *route = route_find(request->path);
    const char *host = header_of(connection, MHD_HTTP_HEADER_HOST);

    /* A page elsewhere can make its own name lead here, and would then be allowed to read the answers. */
    if (host && !listener_answers_to(&http->listener, &http->proxy->server_names, host))
        return metric_fail(err, -EPERM, "this server is not called \"%.200s\"; if it should be, give --server-name",
                           host);
    int shown = guard_check(&http->proxy->guard, connection, err);
    if (shown < 0)
        return shown;
    request->has_token = shown;
    request->public_only = !shown && !http->proxy->show_restricted;
    if (!is_served(method))
        return metric_fail(err, -EROFS, "only GET and HEAD are served");
    if (!route)
        return metric_fail(err, -ENOENT, "there is no %.200s here", request->path);
    MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, take_parameter, request);
    if (route_check(route, request, err) < 0)
        return err->code;

    const struct sockaddr *client =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    if (route->queue && fair_queue_enter(&http->queues[route->queue], client, err) < 0)
        return err->code;
    int rc = route->answer(request, response, err);
    if (route->queue)
        fair_queue_leave(&http->queues[route->queue], client);
    return rc;
}

static enum MHD_Result send_response(struct MHD_Connection *connection, unsigned status, struct response *response)
{
    bool packed = gzip_if_accepted(&response->body, header_of(connection, MHD_HTTP_HEADER_ACCEPT_ENCODING));
    struct MHD_Response *sent =
        response->fixed_body
            ? MHD_create_response_from_buffer(strlen(response->fixed_body), (void *)response->fixed_body,
                                              MHD_RESPMEM_PERSISTENT)
            : MHD_create_response_from_buffer_with_free_callback(response->body.length, response->body.bytes, free);

    if (!sent) {
        metric_buffer_free(&response->body);
        return MHD_NO;
    }
    MHD_add_response_header(sent, MHD_HTTP_HEADER_CONTENT_TYPE, response->type ? response->type : "application/json");
    for (size_t i = 0; i < METRIC_COUNT(fixed_headers); i++)
        MHD_add_response_header(sent, fixed_headers[i][0], fixed_headers[i][1]);
    if (packed)
        MHD_add_response_header(sent, MHD_HTTP_HEADER_CONTENT_ENCODING, "gzip");
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(sent, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Basic realm=\"metricd\", Bearer");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(sent, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    if (response->download) {
        char disposition[128];

        snprintf(disposition, sizeof disposition, "attachment; filename=\"%s\"", response->download);
        MHD_add_response_header(sent, MHD_HTTP_HEADER_CONTENT_DISPOSITION, disposition);
    }
    enum MHD_Result result = MHD_queue_response(connection, status, sent);
    MHD_destroy_response(sent);
    return result;
}

// NOLINTBEGIN(misc-unused-parameters)
static enum MHD_Result answer(void *state, struct MHD_Connection *connection, const char *path, const char *method,
                              const char *version __attribute__((unused)), const char *upload __attribute__((unused)),
                              size_t *upload_size, void **seen)
// NOLINTEND(misc-unused-parameters)
{
    struct http *http = state;
    struct request request = {http->proxy, path, header_of(connection, MHD_HTTP_HEADER_ACCEPT), .public_only = true};
    struct response response = {0};
    struct metric_error err;

    /* An answer to the first call, which comes before any body, would close the connection. */
    if (!*seen && is_served(method)) {
        *seen = http;
        return MHD_YES;
    }
    if (*upload_size)
        return MHD_NO;

    int rc = dispatch(http, connection, method, &request, &response, &err);
    if (rc < 0) {
        metric_buffer_free(&response.body);
        response = (struct response){0};

        struct record_writer out = {CLI_JSON, &response.body};
        record_begin(&out);
        record_text(&out, "error", err.text);
        record_end(&out);
    }
    enum MHD_Result result = send_response(connection, rc < 0 ? status_for(rc) : MHD_HTTP_OK, &response);
    free(request.parameters.items);
    metric_arena_free(&request.arena);
    return result;
}

static int start_daemon(struct http *http, struct metric_error *err)
{
    const struct guard *guard = &http->proxy->guard;
    const struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)metric_buffer_text(&guard->certificate)},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)metric_buffer_text(&guard->key)},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {MHD_OPTION_END},
    };

    if (guard->tokens.count && !guard->cert_file && !http->listener.on_loopback)
        return metric_fail(err, -EINVAL, "beyond loopback, tokens need TLS: give --tls-cert-file");

    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC;
    const struct MHD_OptionItem *more_options = &tls[METRIC_COUNT(tls) - 1]; /* none */
    if (guard->cert_file) {
        flags |= MHD_USE_TLS;
        more_options = tls;
    }
    // clang-format off
    http->daemon = MHD_start_daemon(flags, 0, NULL, NULL, answer, http,
                                    MHD_OPTION_LISTEN_SOCKET, http->listener.fd,
                                    MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS,
                                    MHD_OPTION_PER_IP_CONNECTION_LIMIT, MOST_OF_AN_ADDRESS,
                                    MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)LARGEST_HEAD,
                                    MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
                                    MHD_OPTION_ARRAY, more_options,
                                    MHD_OPTION_END);
    // clang-format on
    if (http->daemon)
        return 0;
    if (!guard->cert_file)
        return metric_fail(err, -EIO, "libmicrohttpd would not start");
    return metric_fail(err, -EINVAL, "%s and %s are not a certificate and its unencrypted key, in PEM",
                       guard->cert_file, guard->key_file ? guard->key_file : "the same file");
}

int http_start(struct http **out, const struct proxy *proxy, struct metric_error *err)
{
    struct http *http = metric_alloc(1, sizeof *http);

    http->proxy = proxy;
    for (size_t i = 0; i < QUEUE_COUNT; i++)
        fair_queue_init(&http->queues[i], places[i]);
    if (listener_open(&http->listener, proxy->listen, proxy->guard.cert_file ? "https" : "http", err) < 0 ||
        start_daemon(http, err) < 0) {
        free(http);
        return err->code;
    }
    *out = http;
    return 0;
}

const char *http_address(const struct http *http)
{
    return http->listener.url;
}

bool http_is_on_loopback(const struct http *http)
{
    return http->listener.on_loopback;
}

void http_stop(struct http *http)
{
    if (http)
        MHD_stop_daemon(http->daemon);
    free(http);
}
