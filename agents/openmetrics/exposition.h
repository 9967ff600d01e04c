/* Prometheus text, or OpenMetrics, as metrics and instances. Nothing here does I/O. */
#ifndef OPENMETRICS_EXPOSITION_H
#define OPENMETRICS_EXPOSITION_H

#include "roster.h"

#include <metric-private/uthash.h>

enum { MOST_TEXT = 32 << 20, MOST_FAMILIES = 10000, MOST_SAMPLES = 200000 }; /* of one source */

/* What the lines about one number have said of it. All zeros is that there has been none. */
struct stated {
    enum { UNSTATED, STATED, CONTRADICTED } state;
    double value, time;
};

struct bucket {
    double bound;
    struct stated total; /* of all the observations up to the bound */
};

struct series {
    const char *instance, *labels;
    struct stated number; /* of a histogram, its sum */
    UT_hash_handle hh;

    /* For a histogram, whose lines may come in any order. */
    METRIC_VECTOR(struct bucket) buckets;
    struct stated count;
    struct metric_histogram histogram; /* it has no buckets if they made no sense */
};

struct exposed {
    struct roster_row row;          /* first, since the exposition lists these */
    struct series *series;          /* by instance, and in the order of their first lines */
    struct metric_span sample_name; /* of the first of those lines */
    UT_hash_handle hh;
};

/* Set `prefix`, and zero the rest. */
struct exposition {
    const char *prefix;
    METRIC_VECTOR(struct roster_row *) rows;
    struct metric_error skipped; /* the first fault that was found */
    size_t skipped_count;
    double started; /* process_start_time_seconds, or 0 */

    struct family *families;
    struct exposed *metrics;
    size_t samples;
    struct metric_arena arena;
};

/* Adds the samples of one text. A bad line costs itself alone; `origin`, unless it is NULL, goes before its number.
 * Fails past a limit, or if the text is not of this kind at all. */
int exposition_add(struct exposition *exposition, struct metric_span text, const char *origin,
                   struct metric_error *err);
/* Call it once, after the last text. */
void exposition_finish(struct exposition *exposition);
void exposition_read(const struct exposition *exposition, struct metric_batch *batch);
/* It is then empty, and keeps its prefix. */
void exposition_clear(struct exposition *exposition);

#endif
