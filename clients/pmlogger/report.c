/* Telling a daemon how the logger is doing. */
#include "recorder.h"

#include "health.h"

#include <stdlib.h>

static struct health *open_health(const struct recorder *recorder)
{
    char *path = realpath(recorder->folder, NULL);
    struct health *health = health_new(&(struct health_options){
        .cli = recorder->cli,
        .subject = recorder->folder,
        .prefix = "metricd.logger",
        .instance = path ? path : recorder->folder,
        .context = recorder->context,
        .origin = recorder->origin,
    });

    free(path);
    return health;
}

/* ONCE if no group is recorded more than once. */
static int64_t shortest_interval(const struct recorder *recorder)
{
    int64_t shortest = ONCE;

    for (size_t i = 0; i < recorder->groups.count; i++)
        if (recorder->groups.items[i].interval < shortest)
            shortest = recorder->groups.items[i].interval;
    return shortest;
}

static void send_figures(struct recorder *recorder)
{
    struct health *health = recorder->health;
    struct spool_status status = spool_status(recorder->spool);
    int64_t interval = shortest_interval(recorder);

    if (interval != ONCE)
        health_seconds(health, "interval", interval);
    health_count(health, "rows", status.rows);
    health_count(health, "drops", status.drops);
    health_text(health, "problem", status.problem.code ? status.problem.text : "");
    if (status.last_success)
        health_seconds(health, "last_success", status.last_success);
    health_send(health);
}

void recorder_report(struct recorder *recorder, bool leaving)
{
    if (!recorder->health)
        recorder->health = open_health(recorder);
    /* During a gap the recorded daemon is down or silent, and a report to it would only wait. */
    if (recorder->in_gap && !health_is_redirected(recorder->health))
        return;
    if (leaving)
        health_leave(recorder->health);
    else
        send_figures(recorder);
}
