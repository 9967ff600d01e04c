/* Handing complete columns to a reader. */
#include "pending.h"

#include <assert.h>
#include <stdlib.h>

struct pending_series *pending_find(struct pending_set *set, void *series)
{
    struct pending_series *pending;

    HASH_FIND_PTR(set->all, &series, pending);
    if (pending)
        return pending;
    pending = metric_alloc(1, sizeof *pending);
    pending->series = series;
    HASH_ADD_PTR(set->all, series, pending);
    return pending;
}

static void give_column(const struct pending_set *set, struct pending_series *pending)
{
    if (pending->total.weight == 0)
        return;
    if (set->recorded)
        total_add_absence(&pending->total, set->recorded[pending->column].weight);
    set->reader->take(set->reader->state, pending->series, pending->column, &pending->total);
    pending->total = (struct series_total){0};
}

void pending_add(const struct pending_set *set, struct pending_series *pending, size_t column,
                 const struct series_total *part, double factor)
{
    assert(column < set->reader->grid.columns);
    if (column != pending->column)
        give_column(set, pending);
    pending->column = column;
    series_total_merge(&pending->total,
                       (struct series_total){part->sum * factor, part->weight, part->min * factor, part->max * factor});
}

static void release(struct pending_set *set, struct pending_series *pending)
{
    give_column(set, pending);
    set->reader->release(set->reader->state, pending->series);
    HASH_DEL(set->all, pending); // NOLINT(clang-analyzer-*): it cannot follow uthash's lists
    free(pending);
}

void pending_advance(struct pending_set *set, ptrdiff_t column)
{
    struct pending_series *pending, *next;

    if (column == set->released_before)
        return;
    set->released_before = column;
    HASH_ITER (hh, set->all, pending, next)
        if (pending->instances == 0 && (ptrdiff_t)pending->column < column)
            release(set, pending);
}

void pending_close(struct pending_set *set)
{
    struct pending_series *pending, *next;

    HASH_ITER (hh, set->all, pending, next)
        release(set, pending);
}
