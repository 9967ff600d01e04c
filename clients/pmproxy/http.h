/* The HTTP server: listening, the Host check, the table of routes, and errors as JSON. */
#ifndef PMPROXY_HTTP_H
#define PMPROXY_HTTP_H

#include "proxy.h"

struct parameter {
    const char *name, *value;
};

struct request {
    const struct proxy *proxy;
    struct MHD_Connection *connection;
    const char *path;
    METRIC_VECTOR(struct parameter) parameters; /* in the order of the query; its route takes each */
    bool public_only;                           /* it may not see what a daemon shows only to some users */
    bool has_token;
    struct metric_arena arena;
};

struct response {
    const char *type; /* JSON, unless it is set */
    struct metric_buffer body;
    const char *fixed_body; /* instead; it lasts for ever */
    const char *download;   /* NULL, or the name of a file to save it as */
};

/* Each connection has a thread, so this may wait. The code of a failure chooses the status. */
typedef int route_fn(struct request *request, struct response *response, struct metric_error *err);

/* The last value of a parameter, or NULL. */
const char *request_parameter(const struct request *request, const char *name);
const char *request_header(const struct request *request, const char *name);

/* The q of an item in a header such as Accept, which may be NULL; 0 if it is not there. */
double header_weight(const char *header, const char *item);

struct http;

int http_start(struct http **out, const struct proxy *proxy, struct metric_error *err);
/* Such as "http://127.0.0.1:44422/". */
const char *http_address(const struct http *http);
bool http_is_on_loopback(const struct http *http);
/* Waits for the requests that are being answered. */
void http_stop(struct http *http);

#endif
