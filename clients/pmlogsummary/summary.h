/* The figures of each series of an archive. */
#ifndef PMLOGSUMMARY_SUMMARY_H
#define PMLOGSUMMARY_SUMMARY_H

#include "archives.h"
#include "sketch.h"

#include <uthash.h>

/* A counter's observations are its rates, from each record to the next; a gauge's are its values; and a
 * histogram's are those that it counts. */
struct figures {
    uint64_t count;
    double total; /* of the observations */
    double area;  /* a counter's increase; or each value of a gauge times the seconds until the next */
    int64_t span; /* the time that `area` covers */
    double least, most;
    int64_t least_time, most_time;
};

/* Takes in the extremes of observations that are about to be counted. */
static inline void figures_widen(struct figures *figures, double least, double most, int64_t time)
{
    if (least < figures->least || !figures->count) {
        figures->least = least;
        figures->least_time = time;
    }
    if (most > figures->most || !figures->count) {
        figures->most = most;
        figures->most_time = time;
    }
}

/* The buckets of a histogram, added up over time. */
struct pile {
    METRIC_VECTOR(double) bounds;
    METRIC_VECTOR(uint64_t) counts;
    /* Some observations lay in a bucket with no lower bound, or no upper one. The least or the most of the figures is
     * then only the furthest bound that is known, and the true extreme is unknown. */
    bool open_below, open_above;
    struct metric_arena arena; /* for the series' latest value */
};

struct series {
    struct figures figures;
    struct sketch sketch;
    struct pile pile;
    uint64_t *bins;
    char *instance; /* its latest name; NULL for a single value */

    /* Its latest value. */
    bool has_last;
    union metric_datum last;
    enum metric_type type;
    int64_t time, monotonic;
    uint64_t epoch, gaps;
};

struct metric {
    struct metric_desc desc;
    double factor; /* from a counter's increase a nanosecond to its rate */
    METRIC_VECTOR(struct series *) series;
    struct alias *aliases;
    struct metric *older; /* of the same name, but with other units or semantics */
    UT_hash_handle hh;
};

struct summary {
    struct cli *cli;
    bool percentiles;
    size_t bin_count;

    struct metric *metrics; /* by name, once it is done */
    struct metric_arena arena;
    struct progress progress;
    uint64_t gaps;
    bool binning; /* the second pass */
};

/* Set the first three first. The catalog is that of the query. */
int summary_take(struct summary *summary, const struct metric_query *query, const struct metric_catalog *catalog,
                 struct metric_error *err);
void summary_free(struct summary *summary);

struct series *summary_find(struct summary *summary, const struct metric_run *run, const struct metric **found);
void series_add(const struct summary *summary, const struct metric *metric, struct series *series,
                const struct metric_run *run);
/* A discrete value stays true until this time. */
void series_extend(struct series *series, int64_t time);
/* Puts the buckets of a histogram into bins, each at its upper bound. */
void series_bin_pile(const struct summary *summary, struct series *series);

int histograms_take(struct summary *summary, const struct metric_query *query, const struct metric_catalog *catalog,
                    struct metric_error *err);
double pile_percentile(const struct pile *pile, double percent);
void pile_free(struct pile *pile);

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
