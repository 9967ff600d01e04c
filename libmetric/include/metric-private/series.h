/* Values over time, read from an archive column by column: for charts, rankings and summaries.
 *
 * Private to metricd's own programs. libmetric/series/change.h states the rules that these follow; a replay with
 * metric_stream_open follows the same ones. */
#ifndef METRIC_PRIVATE_SERIES_H
#define METRIC_PRIVATE_SERIES_H

#include <metric/context.h>

/* Even steps of time. Column i is the time after start + i * step, up to and including its label, one step later. */
struct series_grid {
    int64_t start, step;
    size_t columns;
    int64_t cut; /* the last column ends so much before its label */
};

static inline int64_t series_column_label(const struct series_grid *grid, size_t column)
{
    return grid->start + (int64_t)(column + 1) * grid->step;
}

static inline int64_t series_column_end(const struct series_grid *grid, size_t column)
{
    return series_column_label(grid, column) - (column + 1 == grid->columns ? grid->cut : 0);
}

/* The column that holds a time: -1 before the grid, and its number of columns after it. */
static inline ptrdiff_t series_column_of(const struct series_grid *grid, int64_t time)
{
    if (time <= grid->start)
        return -1;
    if (time > series_column_end(grid, grid->columns - 1))
        return (ptrdiff_t)grid->columns;
    return (time - grid->start - 1) / grid->step;
}

/* What one series did in one step. Its mean is sum / weight. All zeros, or any weight of 0, is no value. */
struct series_total {
    double sum, weight, min, max;
};

/* A rate weighs as many seconds as it lasted, and any other value weighs 1. */
static inline void series_total_add(struct series_total *total, double value, double weight)
{
    if (total->weight == 0 || value < total->min)
        total->min = value;
    if (total->weight == 0 || value > total->max)
        total->max = value;
    total->sum += value * weight;
    total->weight += weight;
}

/* Takes in another part of the same step. */
static inline void series_total_merge(struct series_total *total, struct series_total part)
{
    if (total->weight == 0 || part.min < total->min)
        total->min = part.min;
    if (total->weight == 0 || part.max > total->max)
        total->max = part.max;
    total->sum += part.sum;
    total->weight += part.weight;
}

/* Whole counts are not divided between steps, so a mean can lie a little outside the rates that it is made of. */
static inline struct series_total series_total_widened(struct series_total total)
{
    double mean = total.sum / total.weight;

    if (mean < total.min)
        total.min = mean;
    if (mean > total.max)
        total.max = mean;
    return total;
}

/* The time at which a record counts: the nearest `origin` + n * `step` if it is close to that, and else its own time.
 * `previous` is the time of the same metric's record before it, or 0. With a step of 0 there is only the origin. */
int64_t metricd_series_tick(int64_t time, int64_t monotonic, int64_t previous, int64_t origin, int64_t step);
/* Shares out a rate that lasted from just after `from` until `to`, among the columns that it touches. */
void metricd_series_spread(const struct series_grid *grid, struct series_total *columns, int64_t from, int64_t to,
                           double rate);
/* Gives a value that was recorded at `from` to the columns that pass without a record before the next one, at `to`. */
void metricd_series_hold(const struct series_grid *grid, struct series_total *columns, int64_t from, int64_t to,
                         double value);

/* A histogram is three series in columns. */
#define SERIES_PERCENTILES                                                                                             \
    {                                                                                                                  \
        50, 90, 99                                                                                                     \
    }
enum { SERIES_PERCENTILE_COUNT = 3 };

/* It lasts only as long as the call that it is passed to. */
struct series_key {
    const struct metric_desc *desc;         /* as it was recorded */
    const struct metric_instance *instance; /* NULL for a single value */
    unsigned percentile;                    /* of a histogram in columns; else 0 */
};

/* The two readers below keep only the series that are alive at one time. Their callers keep the answer. */

struct series_columns_reader {
    struct series_grid grid;
    int64_t until; /* later records are not read; 0 is no limit */
    /* Returns the reader's own object for a series, which must last until `release`; or NULL to skip the series. It is
     * asked again and again, and also of series that turn out to have no value within the grid. */
    void *(*find)(void *state, const struct series_key *key);
    /* Is given each column in which the series has a value. They come once each and in order, unless the clock was set
     * back or the metric was described anew; the totals of one column are then for series_total_merge. */
    void (*take)(void *state, void *series, size_t column, const struct series_total *total);
    /* Says that the series has ended, and has had all its columns. If it comes back, it is found again. */
    void (*release)(void *state, void *series);
    /* Called often. A result other than 0 ends the reading, and is returned. May be NULL. */
    int (*check)(void *state);
    void *state;
};

/* Gives the reader every number and histogram of the query, in bytes, seconds and single counts, and with counters
 * as rates. Derived metrics are derived from each record first. Returns 0, a failure, or the result of `check`. */
int metricd_series_columns(struct metric_context *archive, const struct metric_query *query,
                           const struct series_columns_reader *reader, struct metric_error *err);

/* One series over a whole window, in the units that it was recorded in. A counter's observations are its rates, each
 * second, from one record to the next. A gauge's are its values. All zeros is none. */
struct series_figures {
    uint64_t count;
    double total;   /* of the observations */
    double area;    /* a counter's increase; or each value of a gauge times the seconds until the next */
    double seconds; /* that `area` covers */
    double least, most;
    int64_t least_time, most_time;
};

/* Takes in the extremes of observations that are about to be counted. */
static inline void series_figures_widen(struct series_figures *figures, double least, double most, int64_t time)
{
    if (!figures->count || least < figures->least) {
        figures->least = least;
        figures->least_time = time;
    }
    if (!figures->count || most > figures->most) {
        figures->most = most;
        figures->most_time = time;
    }
}

struct series_figures_reader {
    /* Returns the figures to add to, which must stay in place until `end`; or NULL to skip the series. It is asked
     * again and again. `current` is its last answer, if the instance has been there ever since, perhaps under another
     * name. */
    struct series_figures *(*find)(void *state, const struct series_key *key, struct series_figures *current);
    /* The rest may be NULL. This says that an instance has gone, or that a gap, a restart or the end has come. */
    void (*end)(void *state, struct series_figures *figures);
    /* Is given each observation too. */
    void (*observe)(void *state, struct series_figures *figures, double value, uint64_t count);
    /* Is given the new observations in each record of a histogram. Their figures are left to it. */
    void (*histogram)(void *state, struct series_figures *figures, const struct metric_histogram *added, int64_t time);
    /* As for columns, and with the time that the reading has got to. */
    int (*check)(void *state, int64_t time);
    void *state;
};

/* Sums up the records that lie in the window. Returns 0, a failure, or the result of `check`. */
int metricd_series_figures(struct metric_context *archive, const struct metric_query *query,
                           const struct metric_window *window, const struct series_figures_reader *reader,
                           struct metric_error *err);

#endif
