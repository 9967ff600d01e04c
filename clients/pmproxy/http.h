/* The HTTP server: listening, the Host check, queues, and errors as JSON. */
#ifndef PMPROXY_HTTP_H
#define PMPROXY_HTTP_H

#include "proxy.h"

struct http;

/* Listens, and answers on other threads until http_stop. */
int http_start(struct http **out, const struct proxy *proxy, struct metric_error *err);
/* Such as "http://127.0.0.1:44422/". */
const char *http_address(const struct http *http);
bool http_is_on_loopback(const struct http *http);
/* Waits for the requests that are being answered. */
void http_stop(struct http *http);

#endif
