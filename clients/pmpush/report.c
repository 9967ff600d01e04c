/* Telling the daemon how it goes, for `metricd.push.*`. */
#include "push.h"

#include "health.h"

#include <stdlib.h>

/* How much of the archive that is furthest behind has yet to be sent. */
static int64_t time_behind(const struct push *push)
{
    int64_t now = metric_time_now();
    int64_t most = 0;

    for (size_t i = 0; i < push->feeds.count; i++) {
        const struct archive_feed *feed = push->feeds.items[i];
        const struct metric_about *about = metric_context_about(feed->context);
        int64_t done = feed->place.done.time ? feed->place.done.newest : about->first;
        int64_t last = about->last < now ? about->last : now;

        if (last - done > most)
            most = last - done;
    }
    return most;
}

static struct health *open_health(const struct push *push)
{
    char *path = realpath(push->path, NULL);
    char *instance = metric_format("%s to %s", path ? path : push->path, store_name(push->store));
    struct health *health = health_new(&(struct health_options){push->cli, "this pmpush", "metricd.push", instance});

    free(instance);
    free(path);
    return health;
}

static int64_t seconds_to_next_report(const struct push *push, int result)
{
    if (result == METRIC_ETIMEOUT) /* a frozen daemon costs ten seconds each time */
        return 300;
    return push->last_success ? 10 : 1;
}

void push_report(struct push *push)
{
    if (push->options->once || metric_time_monotonic() < push->report_due)
        return;
    if (!push->health)
        push->health = open_health(push);
    health_count(push->health, "sent", push->sent);
    health_count(push->health, "refused", push->refused);
    health_count(push->health, "left_out", push->left_out);
    health_seconds(push->health, "behind", time_behind(push));
    health_text(push->health, "problem", push->problem.code ? push->problem.text : "");
    if (push->last_success)
        health_seconds(push->health, "last_success", push->last_success);

    int result = health_send(push->health);
    push->report_due = metric_time_monotonic() + seconds_to_next_report(push, result) * METRIC_SECOND;
}

void push_end_reports(struct push *push, bool on_purpose)
{
    if (push->health && on_purpose)
        health_leave(push->health);
    if (push->health)
        health_free(push->health);
    push->health = NULL;
}
