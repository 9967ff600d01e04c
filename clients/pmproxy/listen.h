/* The listening socket, and the names that it goes by. */
#ifndef PMPROXY_LISTEN_H
#define PMPROXY_LISTEN_H

#include "cli.h"

#define DEFAULT_LISTEN "127.0.0.1:44422"

struct listener {
    int fd;
    bool on_loopback;
    char url[128];
};

/* `address` is ADDRESS:PORT, [IPV6]:PORT, or either part alone. Port 0 takes any that is free. */
int listener_open(struct listener *listener, const char *address, const char *scheme, struct metric_error *err);
/* Whether a Host header is loopback's or among `names`. Beyond loopback, any will do unless there are names. */
bool listener_answers_to(const struct listener *listener, const struct cli_texts *names, const char *host);

#endif
