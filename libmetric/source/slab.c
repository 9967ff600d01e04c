/* A record as a slab, for values that have no columns of their own. */
#include "slab.h"

#include <stdlib.h>

static const union metric_datum *load_value(const struct slab *slab, const struct slab_run *run, bool *constant)
{
    (void)slab;
    *constant = false;
    return run->column;
}

int slab_give_result(const struct metric_sample *record, const struct metric_result *result, slab_fn *fn,
                     void *argument)
{
    struct slab_run *runs = metric_alloc(result->count, sizeof *runs);

    for (size_t i = 0; i < result->count; i++) {
        runs[i] = (struct slab_run){.count = 1, .column = &result->values[i].datum};
        if (result->values[i].instance)
            runs[i].instance = *result->values[i].instance;
    }

    struct slab slab = {
        .desc = result->desc,
        .epoch = result->epoch,
        .failed = result->error != 0,
        .rows = 1,
        .time = &record->time,
        .monotonic = &record->monotonic,
        .run_count = result->count,
        .runs = runs,
        .load = load_value,
    };
    int rc = fn(&slab, argument);
    free(runs);
    return rc;
}
