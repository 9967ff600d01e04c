/* The series of a reading by columns that may still get values, each with the one column that is not complete yet.
 *
 * A column goes to the reader as soon as its series has a value in another. A series is released once no instance
 * feeds it and the reading has left its last column. So nothing here grows with the length of the archive. */
#ifndef SERIES_PENDING_H
#define SERIES_PENDING_H

#include "change.h"

#include <metric-private/uthash.h>

struct pending_series {
    void *series;     /* the reader's own */
    size_t instances; /* that feed it now; several can have one name */
    size_t column;
    struct series_total total; /* of that column so far */
    UT_hash_handle hh;
};

/* Set the first, and zero the rest. */
struct pending_set {
    const struct series_columns_reader *reader;
    /* For a counter of transient instances, and else NULL. Each column's weight is the time for which the metric has
     * links. */
    struct series_total *recorded;
    struct pending_series *all;
    ptrdiff_t released_before;
};

/* Finds or adds the entry for what the reader's `find` returned. */
struct pending_series *pending_find(struct pending_set *set, void *series);
/* Adds a part of a column, whose weight is above 0, multiplied by `factor`. */
void pending_add(const struct pending_set *set, struct pending_series *pending, size_t column,
                 const struct series_total *part, double factor);
/* Says that the reading has come to this column, and releases the series that ended before it. */
void pending_advance(struct pending_set *set, ptrdiff_t column);
/* Releases every series. */
void pending_close(struct pending_set *set);

#endif
