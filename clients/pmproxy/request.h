/* A request and its response, apart from the connection that carries them. */
#ifndef PMPROXY_REQUEST_H
#define PMPROXY_REQUEST_H

#include "proxy.h"

#include <metric-private/secrets.h>

struct parameter {
    const char *name, *value; /* the value is NULL if either held a NUL; route_check refuses that */
};

struct request {
    const struct proxy *proxy;
    const char *path;
    const char *accept;                         /* that header, or NULL */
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

/* The last value of a parameter, or NULL. */
const char *request_parameter(const struct request *request, const char *name);

/* What must be done to samples before they go into its response. */
static inline enum metric_redaction request_redaction(const struct request *request)
{
    return request->public_only ? METRIC_HIDE_ARGUMENTS : METRIC_MASK_SECRETS;
}

/* The q of an item in a header such as Accept, which may be NULL; 0 if it is not there. */
double header_weight(const char *header, const char *item);

#endif
