/* What pmproxy serves. Nothing here changes once it listens, so every request's thread may read it. */
#ifndef PMPROXY_PROXY_H
#define PMPROXY_PROXY_H

#include "guard.h"
#include "source.h"
#include "view.h"

struct proxy {
    struct cli *cli;
    struct sources sources;
    METRIC_VECTOR(struct view) views;
    const char *listen;
    struct cli_texts server_names; /* what a Host header may say, besides loopback */
    bool show_restricted;
    struct guard guard;
    struct scrapers *scrapers; /* which has a lock of its own */
};

#endif
