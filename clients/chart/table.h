/* Series reduced to columns of time. However many values fall into a column, it keeps their mean and extremes. */
#ifndef CHART_TABLE_H
#define CHART_TABLE_H

#include <metric/metric.h>
#include <uthash.h>

enum { MOST_CELLS = 2 << 20, MOST_SERIES = 200000, MOST_COLUMNS = 100000 };

/* Column i is the time after start + i * step, up to and with its label, which is one step later. */
struct grid {
    int64_t start, step;
    size_t columns;
    int64_t cut; /* the last column ends so much before its label */
};

static inline int64_t grid_time(const struct grid *grid, size_t column)
{
    return grid->start + (int64_t)(column + 1) * grid->step;
}

static inline int64_t column_end(const struct grid *grid, size_t column)
{
    return grid_time(grid, column) - (column + 1 == grid->columns ? grid->cut : 0);
}

/* The shortest round step that is at least `least`. */
int64_t round_step(int64_t least);
/* Columns whose labels are multiples of `step`, and which cover both ends. */
struct grid grid_over(int64_t from, int64_t to, int64_t step);

/* What a series is. Its values are in bytes, seconds and single counts, and counters have become rates. */
struct identity {
    const char *metric, *instance; /* the latter is NULL for a single value */
    unsigned percentile;           /* of a histogram; else 0 */
    struct metric_units units;
    bool share;        /* it is time for each unit of time */
    bool restricted;   /* a daemon shows it only to some users */
    const char *indom; /* may be NULL */
    /* In a table, `instance` is redacted and so fit to be shown. If that changed it, this is what it was; else NULL. */
    const char *raw_instance;
};

static inline bool is_restricted(const struct metric_desc *desc, const struct metric_instance *instance)
{
    return (desc->flags & (METRIC_OWNER_ONLY | METRIC_ADMIN_ONLY | METRIC_SENSITIVE)) || (instance && instance->hidden);
}

/* Also gives what the raw value, or a counter's increase in one second, must be multiplied by. */
struct identity identity_of(const struct metric_desc *raw, const struct metric_instance *instance, double *factor);
/* Replaces the buffer's contents with bytes that no other series has. */
void identity_key(const struct identity *identity, struct metric_buffer *key);

struct cell {
    double sum, weight, min, max;
};

struct series {
    struct identity is;
    struct cell *cells; /* NULL until a value has fallen within the grid */
    /* For the reader of archives: the latest record. */
    struct record {
        int64_t time, monotonic, spacing;
        uint64_t id, epoch, gaps;
        union metric_datum datum;
        double value;
        bool discrete;
    } last;
    UT_hash_handle hh;
};

/* Why a name that was asked for gives nothing. */
struct absence {
    const char *name, *cause;
    int code;
};

/* Set the first two, and zero the rest. */
struct table {
    struct grid grid;
    bool public_only;                      /* it refuses what is restricted, and hides arguments */
    METRIC_VECTOR(struct series *) series; /* in order of appearance */
    METRIC_VECTOR(struct absence) absences;
    bool closed;  /* to series that it does not have yet */
    bool full;    /* past MOST_CELLS or MOST_SERIES, so values are missing */
    bool pending; /* a live host has yet to give its first values */
    size_t cells;
    struct series *index;
    struct metric_buffer key;
    struct metric_arena arena;
};

struct series *table_find(struct table *table, const struct identity *identity);
/* Finds it or adds it; NULL if the table is closed or full, or refuses it. */
struct series *table_reach(struct table *table, const struct identity *identity);
void table_note_absence(struct table *table, const char *name, int code, const char *cause);
const struct absence *table_absence(const struct table *table, const char *name);
void table_free(struct table *table);

/* The cell of the column that holds `time`, or NULL. */
struct cell *series_cell(struct table *table, struct series *series, int64_t time);
/* A value that held from just after `from` until `to`, and that weighs `density` for each nanosecond. */
void series_add_span(struct table *table, struct series *series, int64_t from, int64_t to, double value,
                     double density);
/* Gives `value` to the columns whose labels are after `from` and before `to`, apart from the one that holds `from`. */
void series_hold(struct table *table, struct series *series, int64_t from, int64_t to, double value);

static inline void cell_add(struct cell *cell, double value, double weight)
{
    cell->sum += value * weight;
    cell->weight += weight;
    cell->min = value < cell->min ? value : cell->min;
    cell->max = value > cell->max ? value : cell->max;
}

/* Each is NaN if the column has no value. */
struct summary {
    double min, mean, max;
};

struct summary series_at(const struct series *series, size_t column);

/* Calls `take` for each number in a sample whose counters have become rates; a histogram gives three. */
typedef void number_fn(void *state, const struct identity *identity, double value, bool is_rate);
void each_number(const struct metric_sample *raw, const struct metric_sample *rates, number_fn *take, void *state);

#endif
