/* Telling a daemon how the logger is doing. */
#include "recorder.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int store_all(struct recorder *recorder, struct metric_context *context, bool leaving, struct metric_error *err)
{
    struct spool_status status = spool_status(recorder->spool);
    struct metric_arena arena = {0};
    char *path = realpath(recorder->folder, NULL);
    int64_t shortest = ONCE;
    int rc = 0;

    for (size_t i = 0; i < recorder->groups.count; i++)
        shortest = recorder->groups.items[i].interval < shortest ? recorder->groups.items[i].interval : shortest;

    const char *fields[][2] = {
        {"metricd.logger.pid", metric_arena_format(&arena, "%d", leaving ? 0 : getpid())},
        {"metricd.logger.interval",
         shortest == ONCE ? NULL : metric_arena_format(&arena, "%.3f", (double)shortest / METRIC_SECOND)},
        {"metricd.logger.rows", metric_arena_format(&arena, "%" PRIu64, status.rows)},
        {"metricd.logger.drops", metric_arena_format(&arena, "%" PRIu64, status.drops)},
        {"metricd.logger.problem", status.problem.code ? status.problem.text : ""},
        {"metricd.logger.last_success",
         status.last_success ? metric_arena_format(&arena, "%.3f", (double)status.last_success / METRIC_SECOND) : NULL},
    };
    for (size_t i = 0; rc == 0 && i < (leaving ? 1 : METRIC_COUNT(fields)); i++)
        if (fields[i][1])
            rc = metric_context_store(context, fields[i][0], path ? path : recorder->folder, fields[i][1], err);
    free(path);
    metric_arena_free(&arena);
    return rc;
}

/* Only admins may store, so a logger of other hosts reports to the daemon on its own machine. */
void recorder_report(struct recorder *recorder, bool leaving)
{
    struct metric_error err, unused;

    if (recorder->origin.kind == METRIC_ORIGIN_LOCAL)
        return;
    if (!recorder->fallback) {
        if (recorder->in_gap || store_all(recorder, recorder->context, leaving, &err) != METRIC_EDENIED ||
            metric_context_open(&recorder->fallback, &(struct metric_origin){METRIC_ORIGIN_DEFAULT}, METRIC_NO_WAIT,
                                &unused) < 0)
            return;
        if (store_all(recorder, recorder->fallback, leaving, &unused) < 0)
            cli_note(recorder->cli, "%s is left out of metricd.logger.*: %s", recorder->folder, err.text);
    } else {
        metric_context_wait(&recorder->fallback, 1, -1, 0);
        store_all(recorder, recorder->fallback, leaving, &unused);
    }
}
