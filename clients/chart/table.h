/* Series reduced to columns of time. However many values fall into a column, it keeps their mean and extremes.
 *
 * A table is filled by one reading of a source, and its memory is bounded however many series that has. While they are
 * few, it keeps all their columns, and nothing more is needed. Past that it drops the columns and becomes "partial".
 * Its user has been shown every column as it went by, and has kept a few numbers for each series. From those it tells
 * now and then which of the series that have ended can be forgotten, and at last which it wants. A second reading then
 * gets the columns of those alone. */
#ifndef CHART_TABLE_H
#define CHART_TABLE_H

#include <metric-private/series.h>
#include <metric-private/uthash.h>
#include <metric/metric.h>

enum { MOST_COLUMNS = 100000 };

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

/* It borrows the names. `instance` may be NULL. */
struct identity identity_of(const struct metric_desc *raw, const struct metric_instance *instance);
/* Replaces the buffer's contents with bytes that only the other instances of the same metric have too. */
void identity_metric_key(const struct identity *identity, struct metric_buffer *key);
/* What tells it from those: the name that its source has for the instance, or "". */
const char *identity_instance_key(const struct identity *identity);

/* An order for people: by metric, and then by instance, with numbers in names compared as numbers. */
int identity_compare(const struct identity *a, const struct identity *b);

/* The values of one column. Each is NaN if it has none. */
struct value_summary {
    double min, mean, max;
};

struct chart_series {
    struct identity is;
    bool has_values; /* within the grid */
    bool has_ended;  /* the reading has left it behind, though it may come back */
    bool is_needed;  /* the table's user sets this, for table_forget_ended and table_begin_again */
    size_t first;    /* the column of the first cell */
    METRIC_VECTOR(struct series_total) cells;
    void *notes; /* the user's own, which begin as zeros */
    UT_hash_handle hh;
};

/* The series of one metric, or of one percentile of a histogram. */
struct table_metric {
    struct identity is; /* without an instance */
    bool has_instances;
    bool was_read;               /* in the present reading */
    void *notes;                 /* the user's own, which begins as NULL */
    struct chart_series *series; /* a hash table, in order of appearance */
    UT_hash_handle hh;
};

struct chart_table;

/* What the user of a table does while that is filled. */
struct table_user {
    size_t notes_size;
    /* Is shown each column of each series. May be NULL. */
    void (*observe)(void *state, struct chart_series *series, size_t column, struct value_summary value);
    /* Says that there are many series. It should mark the best as needed, and call table_forget_ended. May be NULL. */
    void (*make_room)(void *state, struct chart_table *table);
    /* In a second reading: whether to be shown the columns of a series that is not needed. NULL is never. */
    bool (*wants)(void *state, const struct table_metric *metric, struct chart_series *series);
    void *state;
};

/* Why a name that was asked for gives nothing. */
struct absence {
    const char *name, *cause;
    int code;
    UT_hash_handle hh;
};

/* Set the first three, and zero the rest. */
struct chart_table {
    struct series_grid grid;
    bool public_only; /* it refuses what is restricted, and hides arguments */
    struct table_user user;

    struct table_metric *metrics; /* a hash table, in order of appearance */
    bool has_values;
    bool is_partial;        /* it holds no columns, and perhaps not every series */
    bool is_second_reading; /* it holds the columns of the series that are needed, and no others */
    bool pending;           /* a live host has yet to give its first values */
    /* In a second reading the user adds up means, so a column that a series gets in two parts must be shown only once.
     * Whoever adds the later parts sets this to the first column that the earlier ones cannot have had. */
    size_t first_observed;
    /* If a live host's memory has had to drop values: of which metric, and up to what time. */
    const char *thinned_metric;
    int64_t thinned_until;

    struct absence *absences;
    size_t series_count, cell_count;
    size_t count_after_making_room;
    struct metric_buffer key;
    struct metric_arena arena;
};

/* For whoever fills it. These three do what those of struct series_columns_reader ask. */

/* Finds the series or adds it; NULL if the table refuses it. */
struct chart_series *table_open_series(struct chart_table *table, const struct identity *identity);
void table_add(struct chart_table *table, struct chart_series *series, size_t column, const struct series_total *total);
/* This may free the series. */
void table_end_series(struct chart_table *table, struct chart_series *series);
/* The first cause for each name is kept. */
void table_note_absence(struct chart_table *table, const char *name, int code, const char *cause);
void table_clear_absences(struct chart_table *table);

/* For its user. Each of the first four gives NULL if there is none. */

const struct table_metric *table_find_metric(struct chart_table *table, const struct identity *identity);
/* Only the instance of `identity` matters. */
struct chart_series *table_find_instance(const struct table_metric *metric, const struct identity *identity);
struct chart_series *table_find(struct chart_table *table, const struct identity *identity);
const struct absence *table_absence(const struct chart_table *table, const char *name);
/* Frees the series that have ended and are not needed, and takes the mark off the others. */
void table_forget_ended(struct chart_table *table);
/* Prepares for a second reading. The series that are needed stay where they are, emptied, and the others are freed. */
void table_begin_again(struct chart_table *table);
void table_free(struct chart_table *table);

/* `series` may be NULL, and then has no values. */
struct value_summary series_at(const struct chart_series *series, size_t column);

#endif
