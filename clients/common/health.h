/* How a client that runs for long tells a daemon of its own health.
 *
 * The daemon keeps a family of metrics for each kind of such client, such as metricd.logger.*, with an instance for
 * each one that runs. The client states its figures, and health_send stores them there, together with PREFIX.pid.
 * Only a daemon's admins may store, so a client that another machine's daemon refuses reports to the daemon of its
 * own machine from then on. A health report is for one thread at a time. */
#ifndef CLIENTS_HEALTH_H
#define CLIENTS_HEALTH_H

#include "cli.h"

struct health;

struct health_options {
    const struct cli *cli; /* for the one note that says that no daemon takes the reports */
    const char *subject;   /* what that note calls this client, such as "this pmie" */
    const char *prefix;    /* such as "metricd.logger" */
    const char *instance;
    struct metric_context *context; /* a connection to `origin` to borrow, or NULL to make one */
    /* The daemon to report to; all zeros is this machine's. If it is no daemon, the reports go nowhere. */
    struct metric_origin origin;
};

/* Copies the three strings, and does not connect yet. */
struct health *health_new(const struct health_options *options);
void health_free(struct health *health);

/* Each states the metric PREFIX.NAME for the next health_send. */
void health_count(struct health *health, const char *name, uint64_t count);
void health_text(struct health *health, const char *name, const char *text);
/* A moment or an interval in nanoseconds, which is stored as seconds. */
void health_seconds(struct health *health, const char *name, int64_t time);

/* Stores the pid and then the figures stated since the last call, in order, and forgets them. Returns 0 or the first
 * error's code. It waits for the daemon's answers: a frozen daemon costs ten seconds, and gives METRIC_ETIMEOUT. */
int health_send(struct health *health);
/* Tells the daemon that this client is ending on purpose, so that it is not taken for dead. */
void health_leave(struct health *health);
/* Whether the reports go to this machine's daemon because the chosen one refused them. */
bool health_is_redirected(const struct health *health);

#endif
