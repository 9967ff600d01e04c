/* Adding samples up to the figures of a run, over all its processes. */
#ifndef PMTAP_TOTALS_H
#define PMTAP_TOTALS_H

#include "figures.h"

/* All zeros, with `request` set, is empty. */
struct totals {
    const struct request *request;
    struct series *series;
    struct metric_arena arena;
};

enum { MOST_TOTAL_METRICS = 24 };

/* The metrics that totals and lines need besides those of the taps. The list ends with NULL. */
void totals_metrics(const struct request *request, const char *names[MOST_TOTAL_METRICS]);
void totals_add(struct totals *totals, const struct metric_sample *sample);
/* Whether an earlier sample held the last figures of this Ruby process or JVM. */
bool totals_has_seen_end(const struct totals *totals, const struct metric_instance *process);
/* Sets all but ELAPSED. */
void totals_get(const struct totals *totals, double figures[FIGURES]);
void totals_free(struct totals *totals);

#endif
