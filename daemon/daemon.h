/* The running daemon. */
#ifndef DAEMON_DAEMON_H
#define DAEMON_DAEMON_H

#include "launcher.h"
#include "listeners.h"

struct daemon {
    const char *path; /* of the configuration; NULL for the default one */
    uv_loop_t loop;
    uv_signal_t signals[3];
    struct launcher launcher;
    uv_poll_t verdicts;
    struct metric_host *host;
    struct metric_server *server;
    struct listeners listeners;

    struct metric_settings *proposed; /* while the launcher checks it */
    uv_timer_t verdict_timer;         /* runs during that time */
    unsigned seconds_waited;
    bool reload_again, applying, settled;
    int64_t started;
    uint64_t reloads, failed_reloads;
};

/* The `metricd.*` metrics. Its state is the daemon. */
extern const struct metric_agent_def own_metrics;

/* Serves until SIGINT or SIGTERM. */
int daemon_run(const char *path, struct metric_settings *settings, struct metric_error *err);

#endif
