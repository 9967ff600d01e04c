/* The buckets of a histogram, added up over time. */
#ifndef PMLOGSUMMARY_BUCKETS_H
#define PMLOGSUMMARY_BUCKETS_H

#include <metric-private/series.h>

/* All zeros is empty. If the histogram's bounds change, it has all of them, up to METRIC_MAX_BUCKETS. */
struct buckets {
    METRIC_VECTOR(double) bounds;
    METRIC_VECTOR(uint64_t) counts;
    /* Some observations lay in a bucket with no lower bound, or no upper one. The least or the most of the figures is
     * then only the furthest bound that is known, and the true extreme is unknown. */
    bool open_below, open_above;
};

/* Adds observations that were recorded at `time` to the buckets, and to the figures. */
void buckets_add(struct buckets *buckets, struct series_figures *figures, const struct metric_histogram *added,
                 int64_t time);
double buckets_percentile(const struct buckets *buckets, double percent);
void buckets_free(struct buckets *buckets);

#endif
