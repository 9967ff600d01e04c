/* Checking an agent for the mistakes that the host lets pass. */
#ifndef DBPMDA_CHECK_H
#define DBPMDA_CHECK_H

#include "agent_process.h"

enum { LEAST_SAMPLES = 3, MOST_SAMPLES = 100 };

struct agent_check {
    struct cli *cli;
    const char *agent;
    size_t errors, warnings;
};

/* Prints what it finds and a summary, and returns how many errors there were. The window says how it samples. */
size_t check_agent(struct agent_process *process, struct cli *cli, const struct metric_query *query);
/* The header, if the format has one. */
void check_begin(struct cli *cli);

/* For the files that do the checking. `metric` may be NULL. */

enum severity { WARNING, ERROR };

/* Prints one finding, and counts it. */
void check_report(struct agent_check *check, enum severity severity, const char *metric, const char *format, ...)
    METRIC_PRINTF(4, 5);
/* Names, units and help. */
void check_descriptors(struct agent_check *check, const struct metric_catalog *catalog);
/* Errors, counters and instances, over one or more samples in a row. */
void check_samples(struct agent_check *check, struct metric_sample *const *samples, size_t count);

#endif
