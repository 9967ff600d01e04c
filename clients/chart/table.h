/* Series reduced to columns of time. However many values fall into a column, it keeps their mean and extremes. */
#ifndef CHART_TABLE_H
#define CHART_TABLE_H

#include <metric-private/series.h>
#include <metric-private/uthash.h>
#include <metric/metric.h>

enum { MOST_CELLS = 2 << 20, MOST_SERIES = 200000, MOST_COLUMNS = 100000 };

/* The shortest round step that is at least `least`. */
int64_t round_step(int64_t least);
/* Columns whose labels are multiples of `step`, and which cover both ends. */
struct series_grid grid_over(int64_t from, int64_t to, int64_t step);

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

struct series {
    struct identity is;
    struct series_total *cells; /* NULL until a value has fallen within the grid */
    UT_hash_handle hh;
};

/* Why a name that was asked for gives nothing. */
struct absence {
    const char *name, *cause;
    int code;
};

/* Set the first two, and zero the rest. */
struct table {
    struct series_grid grid;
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

/* The series' columns, which are made if need be; NULL if the table is full. */
struct series_total *series_cells(struct table *table, struct series *series);

/* Each is NaN if the column has no value. */
struct summary {
    double min, mean, max;
};

struct summary series_at(const struct series *series, size_t column);

/* Calls `take` for each number in a sample whose counters have become rates; a histogram gives three. */
typedef void number_fn(void *state, const struct identity *identity, double value, bool is_rate);
void each_number(const struct metric_sample *raw, const struct metric_sample *rates, number_fn *take, void *state);

#endif
