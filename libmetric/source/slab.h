/* Slabs: recorded values by column, which is many times quicker to go through than sample by sample. */
#ifndef SOURCE_SLAB_H
#define SOURCE_SLAB_H

#include <metric/model.h>

/* Consecutive rows of a slab in which one instance has a value. */
struct slab_run {
    struct metric_instance instance; /* under its last name; all zeros for a single value */
    size_t first, count;
    const void *column; /* these two are for `load` */
    size_t offset;
};

/* Consecutive records of one metric, with one epoch and no gap between them. With no descriptor, it is a gap at
 * time[0]. The slabs of one metric come in order, and gaps in order with all of them. */
struct slab {
    const struct metric_desc *desc;
    uint64_t epoch;
    bool failed; /* in these records the metric gave an error, and has no runs */
    bool lost;   /* that is because the archive is damaged */
    size_t rows;
    const int64_t *time, *monotonic;
    uint64_t block; /* unless this is 0, slabs with the same block and the same `time` pointer have the same times */
    size_t run_count;
    const struct slab_run *runs; /* by id, and then by row */
    /* The run's values, until the next call; or NULL if they are damaged. If constant, there is only the first. */
    const union metric_datum *(*load)(const struct slab *slab, const struct slab_run *run, bool *constant);
    void *loader;
};

/* Returns 0 to go on. The slab lasts until then. */
typedef int slab_fn(const struct slab *slab, void *argument);

static inline int slab_give_gap(int64_t time, slab_fn *fn, void *argument)
{
    return fn(&(struct slab){.rows = 1, .time = &time, .monotonic = &time}, argument);
}

/* Gives one result of a record as a slab of one row. */
int slab_give_result(const struct metric_sample *record, const struct metric_result *result, slab_fn *fn,
                     void *argument);

#endif
