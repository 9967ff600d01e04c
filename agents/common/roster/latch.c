/* Latches. */
#include "latch.h"

#include <metric/time.h>
#include <time.h>

void latch_arrive(struct latch_share *share)
{
    if (share->arrivals)
        sem_post(share->arrivals);
    share->arrivals = NULL;
}

void latch_wait(sem_t *arrivals, size_t count, int64_t patience)
{
    int64_t end = metric_time_monotonic() + patience;
    const struct timespec deadline = {end / METRIC_SECOND, end % METRIC_SECOND};

    while (count > 0 && sem_clockwait(arrivals, CLOCK_MONOTONIC, &deadline) == 0)
        count--;
}
