/* Telling the daemon how it goes, for `metricd.push.*`. */
#include "push.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static double seconds_behind(const struct push *push)
{
    int64_t most = 0, now = metric_time_now();

    for (size_t i = 0; i < push->feeds.count; i++) {
        const struct feed *feed = push->feeds.items[i];
        const struct metric_about *about = metric_context_about(feed->context);
        int64_t done = feed->place.done.time ? feed->place.done.newest : about->first;
        int64_t behind = (about->last < now ? about->last : now) - done;

        most = behind > most ? behind : most;
    }
    return (double)most / METRIC_SECOND;
}

void push_report(struct push *push, bool leaving)
{
    struct metric_arena arena = {0};
    struct metric_error err;

    if (push->options->once || (!leaving && metric_time_monotonic() < push->report_due) ||
        (!push->daemon &&
         metric_context_open(&push->daemon, &(struct metric_origin){METRIC_ORIGIN_DEFAULT}, METRIC_NO_WAIT, &err) < 0))
        return;

    char *path = realpath(push->path, NULL);
    const char *instance = metric_arena_format(&arena, "%s to %s", path ? path : push->path, store_name(push->store));
    const char *fields[][2] = {
        {"metricd.push.pid", metric_arena_format(&arena, "%d", leaving ? 0 : getpid())},
        {"metricd.push.sent", metric_arena_format(&arena, "%" PRIu64, push->sent)},
        {"metricd.push.refused", metric_arena_format(&arena, "%" PRIu64, push->refused)},
        {"metricd.push.left_out", metric_arena_format(&arena, "%" PRIu64, push->left_out)},
        {"metricd.push.behind", metric_arena_format(&arena, "%.3f", seconds_behind(push))},
        {"metricd.push.problem", push->problem.code ? push->problem.text : ""},
        {"metricd.push.last_success",
         push->last_success ? metric_arena_format(&arena, "%.3f", (double)push->last_success / METRIC_SECOND) : NULL},
    };
    int rc = 0;

    metric_context_wait(&push->daemon, 1, -1, 0);
    for (size_t i = 0; rc == 0 && i < (leaving ? 1 : METRIC_COUNT(fields)); i++)
        if (fields[i][1])
            rc = metric_context_store(push->daemon, fields[i][0], instance, fields[i][1], &err);
    /* A frozen daemon costs ten seconds each time. */
    int64_t seconds = rc == METRIC_ETIMEOUT ? 300 : push->last_success ? 10 : 1;
    push->report_due = metric_time_monotonic() + seconds * METRIC_SECOND;
    free(path);
    metric_arena_free(&arena);
}
