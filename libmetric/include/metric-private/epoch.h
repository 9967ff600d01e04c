/* The two reasons for which a result's epoch changes. No rate is taken across either. */
#ifndef METRIC_PRIVATE_EPOCH_H
#define METRIC_PRIVATE_EPOCH_H

#include <stdbool.h>
#include <stdint.h>

/* After a read that was held up, the epoch grows by this. Any other change means that the source has restarted. */
#define METRICD_EPOCH_BREAK (UINT64_C(1) << 20)

static inline bool metricd_has_restarted(uint64_t epoch_before, uint64_t epoch_after)
{
    return (epoch_after - epoch_before) % METRICD_EPOCH_BREAK != 0;
}

#endif
