/* HTTP, by libmicrohttpd. */
#include "listen.h"
#include "routes.h"

#include <errno.h>
#include <microhttpd.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_CONNECTIONS = 256,
    LARGEST_HEAD = 32 << 10, /* bytes in a request's line and headers */
    LONGEST_QUERY = 8 << 10,
    IDLE_SECONDS = 30,
    QUEUE_SECONDS = 30,
};

/* So many requests of each kind are answered at once, and others wait their turn. */
enum queue { NO_QUEUE, READING, SEARCHING, QUEUE_COUNT };
static const unsigned places[QUEUE_COUNT] = {[READING] = 4, [SEARCHING] = 1};

struct route {
    const char *path; /* one that ends in a slash takes all below it too */
    route_fn *answer;
    enum queue queue;
    const char *parameters; /* with a space before and after each; NULL ignores any */
};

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
    {"/",                   answer_page,        NO_QUEUE,  NULL},
};
// clang-format on

static const char *const fixed_headers[][2] = {
    {"Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-cache"},
};

struct http {
    const struct proxy *proxy;
    struct listener listener;
    struct MHD_Daemon *daemon;
    sem_t queues[QUEUE_COUNT];
};

static unsigned status_for(int code)
{
    static const struct {
        int code;
        unsigned status;
    } statuses[] = {
        {-EINVAL, MHD_HTTP_BAD_REQUEST},        {-ERANGE, MHD_HTTP_BAD_REQUEST},
        {-E2BIG, MHD_HTTP_BAD_REQUEST},         {-EPERM, MHD_HTTP_FORBIDDEN},
        {-ENOENT, MHD_HTTP_NOT_FOUND},          {METRIC_ENAME, MHD_HTTP_NOT_FOUND},
        {-ENODATA, MHD_HTTP_NOT_FOUND},         {-EROFS, MHD_HTTP_METHOD_NOT_ALLOWED},
        {-ENAMETOOLONG, MHD_HTTP_URI_TOO_LONG}, {-EBUSY, MHD_HTTP_SERVICE_UNAVAILABLE},
        {-EHOSTDOWN, MHD_HTTP_BAD_GATEWAY},     {METRIC_ETIMEOUT, MHD_HTTP_GATEWAY_TIMEOUT},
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
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return metric_fail(err, -EROFS, "only GET and HEAD are served");
    if (!route)
        return metric_fail(err, -ENOENT, "there is no %.200s here", request->path);
    if (take_parameters(request, route, err) < 0)
        return err->code;
    if (route->queue && sem_timedwait(&http->queues[route->queue], &(struct timespec){time(NULL) + QUEUE_SECONDS}) < 0)
        return metric_fail(err, -EBUSY, "too busy with other requests; try again");

    int rc = route->answer(request, response, err);
    if (route->queue)
        sem_post(&http->queues[route->queue]);
    return rc;
}

static enum MHD_Result send_response(struct MHD_Connection *connection, unsigned status, struct response *response)
{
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
    struct request request = {http->proxy, connection, path, .public_only = !http->proxy->show_restricted};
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

int http_start(struct http **out, const struct proxy *proxy, struct metric_error *err)
{
    struct http *http = metric_alloc(1, sizeof *http);

    http->proxy = proxy;
    for (size_t i = 0; i < QUEUE_COUNT; i++)
        sem_init(&http->queues[i], 0, places[i]);
    int rc = listener_open(&http->listener, proxy->listen, err);
    if (rc == 0)
        http->daemon =
            MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL, NULL,
                             answer, http, MHD_OPTION_LISTEN_SOCKET, http->listener.fd, MHD_OPTION_CONNECTION_LIMIT,
                             MOST_CONNECTIONS, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)LARGEST_HEAD,
                             MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    if (http->daemon) {
        *out = http;
        return 0;
    }
    free(http);
    return rc < 0 ? rc : metric_fail(err, -EIO, "libmicrohttpd would not start");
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
