/* Joining slabs into links: each run of values gets the record that came before it, from whichever slab that was in.
 *
 * For each metric it remembers the instances that are alive, or were so lately. Nothing else is kept. */
#ifndef SERIES_LINKS_H
#define SERIES_LINKS_H

#include "change.h"
#include "source/slab.h"

#include <metric-private/uthash.h>

/* An instance, as its last value left it. */
struct live_instance {
    uint64_t id;
    union metric_datum value;
    int64_t time, monotonic;
    uint64_t epoch;
    bool is_known;       /* the reader took its values */
    bool is_absent;      /* it has no value in its metric's last record, but it may be back; */
    int64_t absent_from; /* and this is the time of the first record that lacked it */
    void *answer;        /* the reader's own; NULL while it is absent */
};

struct live_metric {
    struct metric_desc desc;
    bool has_record; /* since the last gap; the next four are of the last one */
    int64_t time, monotonic;
    uint64_t epoch;
    bool failed;
    uint64_t newest;                          /* for is_new_process */
    METRIC_VECTOR(struct live_instance) live; /* by id */
    struct metric_arena histograms;           /* that those values point to */
    void *answer;                             /* the reader's own */
    UT_hash_handle hh;
};

/* The rows of a slab from `begin` up to `end`. The metric is still as it was before them. */
struct linked_rows {
    struct live_metric *metric;
    const struct slab *slab;
    size_t begin, end;
    bool linked; /* the metric's last record and row `begin` make a link */
};

/* A run, cut to those rows. */
struct linked_run {
    struct series_key key;
    size_t first, count; /* rows of the slab */
    const union metric_datum *values;
    bool constant;
    bool has_before; /* a link leads to its first value, from this one: */
    union metric_datum before;
    const struct live_instance *returns_from; /* or it is back after an absence, in the same epoch; else NULL */
};

struct link_reader {
    /* Narrows the rows to those that it wants, and prepares for their runs. */
    void (*rows)(void *state, struct linked_rows *rows);
    /* Returns the reader's answer for the run, or NULL to skip it. `current` is that of the run before, if this one
     * carries it on. */
    void *(*find)(void *state, const struct linked_rows *rows, const struct linked_run *run, void *current);
    void (*run)(void *state, const struct linked_rows *rows, const struct linked_run *run, void *answer);
    /* An instance is not there any more at `until`. */
    void (*end)(void *state, const struct live_metric *metric, const struct live_instance *instance, int64_t until);
    /* No more of the metric will come, or it has been described anew. May be NULL. */
    void (*finish)(void *state, struct live_metric *metric);
};

/* Set the first two, and zero the rest. */
struct links {
    const struct link_reader *reader;
    void *state;
    struct live_metric *metrics;
    METRIC_VECTOR(struct live_instance) next_live;
    METRIC_VECTOR(uint64_t) newest; /* before each row */
    struct metric_arena arena;
};

void links_add(struct links *links, const struct slab *slab);
/* Ends all instances at that time, and releases everything. */
void links_close(struct links *links, int64_t time);

static inline union metric_datum run_value(const struct linked_run *run, size_t index)
{
    return run->values[run->constant ? 0 : index];
}

#endif
