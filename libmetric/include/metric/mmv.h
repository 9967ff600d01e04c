/* Metrics from inside an application: counters, gauges, timers and histograms in a memory-mapped file, which the mmv
 * agent serves as mmv.NAME.*. Link with `pkg-config --libs metricd-mmv`; the library needs only libc.
 *
 * Any thread may call anything, and so may the children of a fork, which share the values. An update takes no lock and
 * makes no system call. Nothing here exits, aborts or prints. A call that fails returns NULL and sets errno, and every
 * function accepts that NULL and does nothing: a program need not check, and runs the same without its metrics. */
#ifndef METRIC_MMV_H
#define METRIC_MMV_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct metric_mmv;
struct metric_mmv_counter;
struct metric_mmv_gauge;
struct metric_mmv_histogram;

enum metric_mmv_flags {
    METRIC_MMV_KEEP = 1 << 0,    /* the file and its last values outlast the program, as a batch job may want */
    METRIC_MMV_REPLACE = 1 << 1, /* take the name over from a program that is still running, and not fail with EBUSY */
};

/* Begins the file `name`: a letter, then up to 63 letters, digits, _ or -. A NULL `directory` stands for
 * $METRICD_MMV_DIRECTORY, or else /run/metricd/mmv. Every user can read the values. */
struct metric_mmv *metric_mmv_open(const char *name, const char *directory, unsigned flags);
/* Ends all its handles too, so no thread may be using one. A program that just exits need not call it. */
void metric_mmv_close(struct metric_mmv *mmv);
/* Why this thread's last failing call failed. */
const char *metric_mmv_error(void);

/* These add a value at any time, or find the one that has this name and instance already. They take a lock, so keep the
 * handle. `name` is a dotted metric name of up to 180 bytes; `instance` is NULL for a single value, or up to 255 bytes;
 * `units` are like "count", "byte" or "ms". A name's first call sets its units, help and bounds.
 *
 * A file holds at most 10000 names, 100000 values and buckets, and 16 MiB. */

/* Only grows, and is shown as a rate. */
struct metric_mmv_counter *metric_mmv_get_counter(struct metric_mmv *mmv, const char *name, const char *instance,
                                                  const char *units, const char *help);
/* A level, such as the length of a queue. It begins at 0. */
struct metric_mmv_gauge *metric_mmv_get_gauge(struct metric_mmv *mmv, const char *name, const char *instance,
                                              const char *units, const char *help);
/* `bounds` are the upper ends of 1 to 1023 buckets, finite and rising. One more takes all that is larger. */
struct metric_mmv_histogram *metric_mmv_get_histogram(struct metric_mmv *mmv, const char *name, const char *instance,
                                                      const char *units, const char *help, const double *bounds,
                                                      size_t count);
/* A histogram of seconds, with bounds at 1, 2 and 5 of each power of ten from a microsecond to 100 s. */
struct metric_mmv_histogram *metric_mmv_get_timer(struct metric_mmv *mmv, const char *name, const char *instance,
                                                  const char *help);

static inline void metric_mmv_count(struct metric_mmv_counter *counter, uint64_t amount)
{
    if (counter)
        __atomic_fetch_add((uint64_t *)(void *)counter, amount, __ATOMIC_RELAXED);
}

/* Setting NaN means that the level is unknown. */
void metric_mmv_set(struct metric_mmv_gauge *gauge, double value);
void metric_mmv_adjust(struct metric_mmv_gauge *gauge, double amount);
/* Leaves out NaN and the infinities. */
void metric_mmv_observe(struct metric_mmv_histogram *histogram, double value);

/* A reading of the monotonic clock, for metric_mmv_timer_stop to observe the time since. Any number may be under way.
 */
int64_t metric_mmv_timer_start(void);
void metric_mmv_timer_stop(struct metric_mmv_histogram *timer, int64_t start);

#ifdef __cplusplus
}
#endif

#endif
