/* Shorthands for the read callbacks of metricd's own agents. */
#ifndef METRIC_PRIVATE_SLOTS_H
#define METRIC_PRIVATE_SLOTS_H

#include <metric/agent.h>

/* Runs the statement that follows once for each slot of the batch, with a new variable called `slot`. */
#define METRICD_EACH_SLOT(slot, batch)                                                                                 \
    for (struct metric_slot *slot = metric_batch_next(batch, NULL); slot; slot = metric_batch_next(batch, slot))

/* The slot whose row has this key, or NULL if it is not wanted. */
static inline struct metric_slot *metricd_slot(struct metric_batch *batch, const char *key)
{
    return metric_batch_find(batch, metric_span_of(key));
}

#endif
