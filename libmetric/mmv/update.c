/* Updates, with atomic instructions alone. A handle is the address of its cells in the file. */

#include <math.h>
#include <metric-private/mmv_format.h>
#include <metric/mmv.h>
#include <stdbool.h>
#include <time.h>

static void add_real(double *cell, double amount)
{
    double old, sum;

    __atomic_load(cell, &old, __ATOMIC_RELAXED);
    do
        sum = old + amount;
    while (!__atomic_compare_exchange(cell, &old, &sum, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
}

void metric_mmv_set(struct metric_mmv_gauge *gauge, double value)
{
    if (gauge)
        __atomic_store((double *)gauge, &value, __ATOMIC_RELAXED);
}

void metric_mmv_adjust(struct metric_mmv_gauge *gauge, double amount)
{
    if (gauge)
        add_real((double *)gauge, amount);
}

void metric_mmv_observe(struct metric_mmv_histogram *histogram, double value)
{
    struct mmv_buckets *cells = (struct mmv_buckets *)histogram;

    if (!cells || !isfinite(value))
        return;
    size_t low = 0, high = cells->count - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;

        if (value <= cells->bounds[middle])
            high = middle;
        else
            low = middle + 1;
    }
    __atomic_fetch_add((uint64_t *)(cells->bounds + cells->count) + low, 1, __ATOMIC_RELAXED);
    add_real(&cells->sum, value);
}

int64_t metric_mmv_timer_start(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

void metric_mmv_timer_stop(struct metric_mmv_histogram *timer, int64_t start)
{
    if (timer)
        metric_mmv_observe(timer, (double)(metric_mmv_timer_start() - start) / 1e9);
}
