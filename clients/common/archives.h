/* What the programs that work on whole archives share. */
#ifndef CLIENTS_ARCHIVES_H
#define CLIENTS_ARCHIVES_H

#include "cli.h"

#include <metric/archive.h>

/* A line on a terminal's stderr, which appears once a job has taken a while. Set the first three. */
struct progress {
    const struct cli *cli;
    int64_t first, last; /* the times that the job covers */
    int64_t due;         /* monotonic */
    bool shown;
};

/* Says that the job has got to `time`. It is cheap enough to call for each record. */
void progress_show(struct progress *progress, int64_t time);
/* Wipes the line, so that something else can be printed. */
void progress_hide(struct progress *progress);

/* PCP's four lines of format, host, start and end. `indent` and `fraction` (%L or %f) differ between its tools. */
void print_label(struct metric_context *archive, int64_t first, int64_t last, const char *indent, const char *fraction);
/* Such as "metricd 1", for the archive's first block. */
const char *archive_format(struct metric_context *archive);
/* Reports each metric or instance of the query that none of the cli's archives has, and makes the exit status 1. */
void report_unknown_names(struct cli *cli, const struct metric_query *query);

#endif
