/* Recording one host. Each has a thread, so one that hangs holds up no other. */
#ifndef PMLOGGER_RECORDER_H
#define PMLOGGER_RECORDER_H

#include "plan.h"
#include "spool.h"

#include <metric-private/secrets.h>
#include <pthread.h>

/* Whichever of these is not 0 ends a run, or a file. */
struct amount {
    uint64_t rows, bytes;
    int64_t time;
};

/* The metrics of one interval. */
struct interval_group {
    int64_t interval;
    struct metric_query query;
    struct metric_arena arena;
    struct metric_stream *stream;
    struct sample_filter filter;
    struct metric_redactor redactor;
};

struct recorder {
    const struct cli *cli;
    const struct settings *settings;
    struct metric_origin origin;
    struct amount limit;
    int stop_fd, done_fd; /* readable when it is to stop; written to when it has */
    char *folder;
    struct spool *spool;
    pthread_t thread;
    struct metric_error failure;

    /* The thread's own. */
    struct metric_context *context;
    struct health *health; /* NULL until the first report */
    METRIC_VECTOR(struct interval_group) groups;
    int64_t plan_due, report_due, last_time;
    uint64_t rows, files, drops, once_at;
    bool in_gap, checked;
};

/* The thread's function; its argument is the recorder. */
void *recorder_run(void *argument);
/* Lists the host's metrics, with costly ones. */
int recorder_describe(struct metric_context *context, struct metric_catalog **catalog, struct metric_error *err);
/* Says which rules match none of them, or name an instance that is not there. */
void recorder_check(const struct cli *cli, const struct settings *settings, struct metric_context *context,
                    const struct metric_catalog *catalog);

/* Stores how it is doing in metricd.logger.*; or with `leaving`, takes that away. */
void recorder_report(struct recorder *recorder, bool leaving);

#endif
