/* Applying the rules to the metrics that a host has. */
#ifndef PMLOGGER_PLAN_H
#define PMLOGGER_PLAN_H

#include "settings.h"

/* How a metric is recorded. */
struct how_recorded {
    int64_t interval;    /* 0 if it is not */
    bool some_instances; /* only some instances are */
};

struct how_recorded recording_of(const struct settings *settings, const struct metric_desc *desc);
bool is_instance_recorded(const struct settings *settings, const struct metric_desc *desc,
                          const struct metric_instance *instance);
bool rule_takes(const struct settings *settings, const struct rule *rule, const struct metric_desc *desc);

/* The query for the metrics of the catalog that are recorded at this interval; it lives in the arena. It names whole
 * subtrees wherever it can, so that the daemon adds their new metrics at once, but never one that holds a metric
 * that is not wanted. */
struct metric_query plan_query(const struct settings *settings, const struct metric_catalog *catalog, int64_t interval,
                               struct metric_arena *arena);

/* Takes out of a stream's samples whatever the rules leave out. All zeros at first. */
struct sample_filter {
    struct metric_catalog *from, *to; /* `to` is NULL if all passes */
    struct kept {
        size_t index;
        bool some_instances;
    } * kept;
};

/* Takes the sample, and returns it or another. */
struct metric_sample *sample_filter_apply(struct sample_filter *filter, const struct settings *settings,
                                          int64_t interval, struct metric_sample *sample) METRIC_NEVER_NULL;
void sample_filter_clear(struct sample_filter *filter);

#endif
