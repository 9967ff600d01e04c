/* Choosing the series of a table that go into a chart.
 *
 * Each series that a plot takes is a "pick". Picks that can share an axis form a group, which becomes one panel. A
 * group shows its largest picks; in a stack, the rest are added up as one more line. */
#ifndef CHART_SELECT_H
#define CHART_SELECT_H

#include "figure.h"

/* One metric as one plot takes it. */
struct plotted_metric {
    const struct plot *plot;
    const struct chart_table *table;
    struct table_metric *metric;
    const char *source;
    /* What it is divided by, what is taken off it, and what is taken off that first. Each may be NULL. */
    const struct table_metric *per, *minus, *minus_inner;
    bool cannot_subtract; /* the plot's `minus` has other units */
    struct unit unit;
    double factor; /* from the table's values to that unit */
    struct pick_group *group;
    double *left_out; /* in a second reading: where the means of the series that are not shown are added up */
};

struct pick {
    const struct plotted_metric *of;
    struct chart_series *series;
    struct chart_series *per, *minus, *minus_inner; /* its partners in those metrics; each may be NULL */
    double size;
    size_t position;
};

/* The series of one plot and one table that a stack does not show, and whose columns are not kept. */
struct left_out_sum {
    const struct plotted_metric *of; /* the first of their metrics */
    double *means;                   /* for each column, before any division; NaN if none has a value */
};

struct pick_group {
    const char *family; /* in a chart by_metric, those of one family share a panel; else "" */
    METRIC_VECTOR(struct pick) picks;
    size_t shown;     /* the first so many picks, which are in the view's order */
    size_t forgotten; /* further series, which a table has dropped for being small */
    METRIC_VECTOR(struct left_out_sum) sums;
    bool lacks_sum; /* some of the series that are not shown could not be added up */
    UT_hash_handle hh;
};

/* Set the first two, and zero the rest. */
struct selection {
    const struct chart *chart;
    size_t top;                /* the most lines in a panel */
    struct pick_group *groups; /* a hash table, in order of appearance; some may show nothing */
    METRIC_VECTOR(struct plotted_metric *) metrics;
    bool *has_picks; /* for each plot of the chart */
    size_t pick_count;
    struct metric_arena arena;
};

/* How a table must be filled for the functions below. The caller adds `make_room` and its `state`. */
struct table_user selection_table_user(void);

/* Starts a new choice. Only the counts of forgotten series carry over. */
void selection_begin(struct selection *selection);
/* Picks the series that one plot of the chart takes from a table. */
void selection_add(struct selection *selection, const struct plot *plot, const struct chart_table *table,
                   const char *source);
/* Decides what each group shows. */
void selection_choose(struct selection *selection);
void selection_free(struct selection *selection);

/* To make room in a table: after selection_add, mark what may yet be shown, for every chart. Then count the rest. */
void selection_mark_promising(struct selection *selection, const struct chart_table *table);
void selection_count_forgotten(struct selection *selection);

/* To read a partial table again: after selection_choose, mark what is shown, for every chart. Then call
 * table_begin_again, and have each chart prepare its sums. That frees the series of the picks that are not shown. */
void selection_mark_shown(struct selection *selection, const struct chart_table *table);
void selection_prepare_sums(struct selection *selection, struct chart_table *table);

/* A pick's values in a column, in the unit of its panel. */
struct value_summary pick_at(const struct pick *pick, size_t column);
/* The sum of the means of all that a group does not show. `sums` has one for each column, and begins as NaN. */
void group_sum_rest(const struct pick_group *group, double *sums, size_t columns);

static inline size_t group_size(const struct pick_group *group)
{
    return group->picks.count + group->forgotten;
}

#endif
