/* HTTP, by libmicrohttpd. */
#include "gzip.h"
#include "listen.h"
#include "routes.h"
#include "turns.h"

#include <errno.h>
#include <microhttpd.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

enum {
    MOST_CONNECTIONS = 256,
    MOST_OF_AN_ADDRESS = MOST_CONNECTIONS / 2,
    LARGEST_HEAD = 32 << 10, /* bytes in a request's line and headers */
    LONGEST_QUERY = 8 << 10,
    IDLE_SECONDS = 30,
};

/* So many requests of each kind are answered at once, and others wait their turn. */
enum queue { NO_QUEUE, READING, SEARCHING, SCRAPING, QUEUE_COUNT };
static const unsigned places[QUEUE_COUNT] = {[READING] = 4, [SEARCHING] = 1, [SCRAPING] = 16};

struct route {
    const char *path; /* one that ends in a slash takes all below it too */
    route_fn *answer;
    enum queue queue;
    const char *parameters; /* with a space before and after each; NULL ignores any */
};

/* A browser asks its user for a token only when it is refused without one. */
static int answer_login(struct request *request, struct response *response, struct metric_error *err)
{
    if (request->proxy->guard.tokens.count == 0)
        return metric_fail(err, -ENOENT, "pmproxy was started without --client-token-file");
    response->type = "text/html; charset=utf-8";
    response->fixed_body = "<!doctype html><meta http-equiv=\"refresh\" content=\"0; url=.\"><title>metricd</title>\n";
    return request->has_token ? 0 : metric_fail(err, METRIC_EDENIED, "give the token as the password");
}

// clang-format off
static const struct route routes[] = {
    {"/api/v1/sources",     answer_sources,     READING,   " "},
    {"/api/v1/views",       answer_views,       NO_QUEUE,  " "},
    {"/api/v1/metrics",     answer_metrics,     READING,   " source metric "},
    {"/api/v1/values",      answer_values,      READING,   " source metric time "},
    {"/api/v1/charts",      answer_charts,      READING,   " source view metric style from to width step top format "},
    {"/api/v1/interesting", answer_interesting, SEARCHING, " source metric from to step top format "},
    {"/api/v1/pivot",       answer_pivot,       SEARCHING, " source metric from to step top format pivot per_unit "},
    {"/api/v1/compare",     answer_compare,     SEARCHING, " source metric from to step top format baseline baseline_from baseline_to "},
    {"/metrics",            answer_scrape,      SCRAPING,  " source metric "},
    {"/login",              answer_login,       NO_QUEUE,  " "},
    {"/",                   answer_page,        NO_QUEUE,  NULL},
};
// clang-format on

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
    struct turns queues[QUEUE_COUNT];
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

const char *request_parameter(const struct request *request, const char *name)
{
    for (size_t i = request->parameters.count; i-- > 0;)
        if (strcmp(request->parameters.items[i].name, name) == 0)
            return request->parameters.items[i].value;
    return NULL;
}

const char *request_header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

double header_weight(const char *header, const char *item)
{
    struct metric_span rest = metric_span_of(header ? header : ""), entry, part;
    double best = 0;

    while ((entry = metric_span_word(&rest, ",")).length) {
        struct metric_span name = metric_span_word(&entry, "; \t");
        double weight = 1;

        while ((part = metric_span_word(&entry, "; \t")).length)
            if (metric_span_skip(&part, "q="))
                metric_span_double(part, &weight);
        if (name.length == strlen(item) && strncasecmp(name.start, item, name.length) == 0 && weight > best)
            best = weight;
    }
    return best;
}

static enum MHD_Result take_parameter(void *state, enum MHD_ValueKind kind, const char *name, size_t name_length,
                                      const char *value, size_t length)
{
    struct request *request = state;
    bool has_nul = strlen(name) != name_length || (value && strlen(value) != length);

    (void)kind;
    if (name_length || value)
        METRIC_PUSH(request->parameters, (struct parameter){name, has_nul ? NULL : value ? value : ""});
    return MHD_YES;
}

static int take_parameters(struct request *request, const struct route *route, struct metric_error *err)
{
    size_t length = 0;

    MHD_get_connection_values_n(request->connection, MHD_GET_ARGUMENT_KIND, take_parameter, request);
    for (size_t i = 0; route->parameters && i < request->parameters.count; i++) {
        const struct parameter *parameter = &request->parameters.items[i];

        if (!parameter->value)
            return metric_fail(err, -EINVAL, "%.100s: a parameter cannot hold a NUL", parameter->name);
        if ((length += strlen(parameter->name) + strlen(parameter->value) + 2) > LONGEST_QUERY)
            return metric_fail(err, -ENAMETOOLONG, "the query is longer than the limit of %d bytes", LONGEST_QUERY);
        if (strchr(parameter->name, ' ') ||
            !strstr(route->parameters, metric_arena_format(&request->arena, " %s ", parameter->name)))
            return metric_fail(err, -EINVAL, "unknown parameter \"%.100s\"; %s takes%s%.*s", parameter->name,
                               route->path, route->parameters[1] ? ":" : " none", (int)strlen(route->parameters) - 1,
                               route->parameters);
    }
    return 0;
}

static const struct route *find_route(const char *path)
{
    for (const struct route *route = routes; route < routes + METRIC_COUNT(routes); route++) {
        size_t length = strlen(route->path);

        if (strncmp(path, route->path, length) == 0 && (!path[length] || route->path[length - 1] == '/'))
            return route;
    }
    return NULL;
}

static int dispatch(struct http *http, struct request *request, const char *method, struct response *response,
                    struct metric_error *err)
{
    const struct route *route = find_route(request->path);
    const char *host = request_header(request, MHD_HTTP_HEADER_HOST);

    /* A page elsewhere can make its own name lead here, and would then be allowed to read the answers. */
    if (host && !listener_answers_to(&http->listener, &http->proxy->server_names, host))
        return metric_fail(err, -EPERM, "this server is not called \"%.200s\"; if it should be, give --server-name",
                           host);
    int shown = guard_check(&http->proxy->guard, request->connection, err);
    if (shown < 0)
        return shown;
    request->has_token = shown;
    request->public_only = !shown && !http->proxy->show_restricted;
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return metric_fail(err, -EROFS, "only GET and HEAD are served");
    if (!route)
        return metric_fail(err, -ENOENT, "there is no %.200s here", request->path);
    if (take_parameters(request, route, err) < 0)
        return err->code;

    const struct sockaddr *client =
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    if (route->queue && turns_take(&http->queues[route->queue], client, err) < 0)
        return err->code;
    int rc = route->answer(request, response, err);
    if (route->queue)
        turns_give(&http->queues[route->queue], client);
    return rc;
}

static enum MHD_Result send_response(struct MHD_Connection *connection, unsigned status, struct response *response)
{
    bool packed = gzip_if_accepted(
        &response->body, MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_ACCEPT_ENCODING));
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
    struct request request = {http->proxy, connection, path, .public_only = true};
    struct response response = {0};
    struct metric_error err;

    /* An answer to the first call, which comes before any body, would close the connection. */
    if (!*seen && (strcmp(method, MHD_HTTP_METHOD_GET) == 0 || strcmp(method, MHD_HTTP_METHOD_HEAD) == 0)) {
        *seen = http;
        return MHD_YES;
    }
    if (*upload_size)
        return MHD_NO;

    int rc = dispatch(http, &request, method, &response, &err);
    if (rc < 0) {
        metric_buffer_free(&response.body);
        response = (struct response){0};
        metric_buffer_add_text(&response.body, "{\"error\":");
        metric_buffer_add_json(&response.body, err.text);
        metric_buffer_add_text(&response.body, "}\n");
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
    http->daemon = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC |
                                        (guard->cert_file ? MHD_USE_TLS : 0),
                                    0, NULL, NULL, answer, http, MHD_OPTION_LISTEN_SOCKET, http->listener.fd,
                                    MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS, MHD_OPTION_PER_IP_CONNECTION_LIMIT,
                                    MOST_OF_AN_ADDRESS, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)LARGEST_HEAD,
                                    MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_ARRAY,
                                    guard->cert_file ? tls : tls + METRIC_COUNT(tls) - 1, MHD_OPTION_END);
    if (http->daemon)
        return 0;
    return guard->cert_file
               ? metric_fail(err, -EINVAL, "%s and %s are not a certificate and its unencrypted key, in PEM",
                             guard->cert_file, guard->key_file ? guard->key_file : "the same file")
               : metric_fail(err, -EIO, "libmicrohttpd would not start");
}

int http_start(struct http **out, const struct proxy *proxy, struct metric_error *err)
{
    struct http *http = metric_alloc(1, sizeof *http);

    http->proxy = proxy;
    for (size_t i = 0; i < QUEUE_COUNT; i++)
        turns_init(&http->queues[i], places[i]);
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
