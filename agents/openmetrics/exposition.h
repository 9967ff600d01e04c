/* Prometheus text, or OpenMetrics, as metrics and instances. Nothing here does I/O. */
#ifndef OPENMETRICS_EXPOSITION_H
#define OPENMETRICS_EXPOSITION_H

#include "dynamic_table.h"

#include <metric-private/uthash.h>

enum { MOST_TEXT = 32 << 20, MOST_FAMILIES = 10000, MOST_SAMPLES = 200000 }; /* of one source */

/* What the lines about one number have said of it. All zeros is that there has been none. */
struct stated_number {
    enum { UNSTATED, STATED, CONTRADICTED } state;
    double value, time;
};

struct exposed_bucket {
    double bound;
    struct stated_number total; /* of all the observations up to the bound */
};

/* One instance of a metric: the samples that have one set of labels. */
struct exposed_series {
    const char *instance, *labels;
    struct stated_number number; /* of a histogram, its sum */
    UT_hash_handle hh;

    /* For a histogram, whose lines may come in any order. */
    METRIC_VECTOR(struct exposed_bucket) buckets;
    struct stated_number count;
    struct metric_histogram histogram; /* it has no buckets if they made no sense */
};

/* One of our metrics. */
struct exposed_metric {
    struct dynamic_row row;         /* first, since the exposition lists these */
    struct exposed_series *series;  /* by instance, and in the order of their first lines */
    struct metric_span sample_name; /* of the first of those lines */
    UT_hash_handle hh;
};

/* Set `prefix`, and zero the rest. */
struct exposition {
    const char *prefix;
    METRIC_VECTOR(struct dynamic_row *) rows;
    struct metric_error skipped; /* the first fault that was found */
    size_t skipped_count;
    double started; /* process_start_time_seconds, or 0 */

    struct exposed_family *families;
    struct exposed_metric *metrics;
    size_t samples;
    struct metric_arena arena;
};

/* Adds the samples of one text. A bad line costs itself alone; `origin`, unless it is NULL, goes before its number.
 * Fails past a limit, or if the text is not of this kind at all. */
int exposition_add(struct exposition *exposition, struct metric_span text, const char *origin,
                   struct metric_error *err);
/* Builds the histograms and fills `rows`. Call it once, after the last text. */
void exposition_finish(struct exposition *exposition);
/* Gives the batch the values of the rows that it wants. */
void exposition_read(const struct exposition *exposition, struct metric_batch *batch);
/* Releases all that it holds. It is then empty, and keeps its prefix. */
void exposition_clear(struct exposition *exposition);

#endif
