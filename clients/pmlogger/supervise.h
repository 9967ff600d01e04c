/* Running a recorder for each of the command's sources, until they end or a signal comes. */
#ifndef PMLOGGER_SUPERVISE_H
#define PMLOGGER_SUPERVISE_H

#include "recorder.h"

struct logger_job {
    const char *folder;
    struct amount limit;
    uint64_t rows_a_file;
    bool report_growth;
    int signals; /* from catch_signals */
};

/* Blocks SIGINT, SIGTERM and SIGHUP, and returns a descriptor for them. Call it before any thread is started. */
int catch_signals(void);
/* Where that one of the command's sources is recorded: in `folder`, or in a subfolder of it. Release it with free(). */
char *folder_of_host(const struct cli *cli, const struct settings *settings, const char *folder, size_t host);
int supervise(struct cli *cli, const struct settings *settings, const struct logger_job *job, struct metric_error *err);

#endif
