/* Checking an agent for the mistakes that the host lets pass. */
#ifndef DBPMDA_CHECK_H
#define DBPMDA_CHECK_H

#include "subject.h"

enum { LEAST_SAMPLES = 3, MOST_SAMPLES = 100 };

struct check {
    const struct cli *cli;
    const char *agent;
    size_t errors, warnings;
};

/* Prints what it finds and a summary, and returns how many errors there were. The window says how it samples. */
size_t check_subject(struct subject *subject, const struct cli *cli, const struct metric_query *query);
/* The header, if the format has one. */
void check_begin(const struct cli *cli);

/* For the files that do the checking. `metric` may be NULL. */

enum severity { WARNING, ERROR };

void check_report(struct check *check, enum severity severity, const char *metric, const char *format, ...)
    METRIC_PRINTF(4, 5);
void check_descriptors(struct check *check, const struct metric_catalog *catalog);
void check_samples(struct check *check, struct metric_sample *const *samples, size_t count);

#endif
