/* The figures of each series of an archive. The series layer works them out; this keeps them, by metric and instance.
 */
#ifndef PMLOGSUMMARY_SUMMARY_H
#define PMLOGSUMMARY_SUMMARY_H

#include "archives.h"
#include "buckets.h"
#include "sketch.h"

#include <metric-private/series.h>
#include <metric-private/uthash.h>

/* One line of the report. */
struct summary_line {
    struct series_figures reading; /* what the series layer adds to in this pass; first, so that it leads here */
    struct series_figures figures; /* of the first pass, with a counter's rates in the units that are shown */
    struct sketch sketch;
    struct buckets buckets;
    uint64_t *bins;
    char *instance; /* its latest name; NULL for a single value */
    double factor;  /* from an observation to the units that are shown */
    bool is_open;   /* an instance is adding to it */
};

struct summary_metric {
    struct metric_desc desc;
    double factor;
    METRIC_VECTOR(struct summary_line *) lines;
    struct named_line *by_name;
    struct summary_metric *older; /* of the same name, but with other units or semantics */
    UT_hash_handle hh;
};

/* Set the first three, and zero the rest. */
struct summary {
    struct cli *cli;
    bool percentiles;
    size_t bin_count;

    struct summary_metric *metrics; /* by name, once it is done */
    struct metric_arena arena;
    struct progress progress;
    METRIC_VECTOR(struct summary_line *) lines; /* all of them, in the order of their making */
    size_t lines_reached;                       /* the second pass comes to them in the same order */
    bool binning;                               /* this is the second pass */
};

int summary_take(struct summary *summary, const struct metric_query *query, struct metric_error *err);
void summary_free(struct summary *summary);

enum { MOST_PERCENTILES = 16 };

struct columns {
    bool mean, time_average, sum, least, least_time, most, most_time, count, header;
    long precision, bins;
    char separator;
    size_t percentile_count;
    double percentiles[MOST_PERCENTILES];
};

void summary_print(struct summary *summary, const struct metric_query *query, const struct columns *columns);

#endif
