/* The sampler: one query on any number of contexts, in rounds, with counters as rates. */
#ifndef METRIC_SAMPLER_H
#define METRIC_SAMPLER_H

#include <metric/context.h>

enum metric_sampler_flags {
    METRIC_RAW = 1 << 0, /* leave counters as they are */
    /* A counter of time becomes a plain share (0.5). Without this it keeps its units, now each second (500 ms). */
    METRIC_UTILISATION = 1 << 1,
    /* If the query has counters, the first round only primes their rates: it is neither given nor counted. */
    METRIC_PRIMED = 1 << 2,
};

/* Turns counters into rates, sample after sample.
 *
 * A rate is an instant double, per second. A histogram that counts becomes that of the interval alone. There is no
 * rate for an instance that is missing from either sample or whose counter fell, nor across a gap or an epoch. */
struct metric_rates;

struct metric_rates *metric_rates_new(unsigned flags) METRIC_NEVER_NULL;
/* A new sample, whose results are in the same order as those of `raw`. */
struct metric_sample *metric_rates_next(struct metric_rates *rates, const struct metric_sample *raw) METRIC_NEVER_NULL;
void metric_rates_free(struct metric_rates *rates);

/* The descriptor that a metric has after metric_rates_next. It borrows the strings of `desc`. */
struct metric_desc metric_rates_desc(const struct metric_desc *desc, unsigned flags);

/* What one context gave in a round. A host that is down or silent gives a gap. */
struct metric_reading {
    struct metric_context *context;
    const struct metric_sample *sample; /* with rates */
    const struct metric_sample *raw;
    const struct metric_sample *previous; /* the raw sample that rates were taken from, or NULL */
    void *reserved;
};

struct metric_round {
    uint64_t number; /* from 0 */
    size_t count;
    const struct metric_reading *readings; /* in the order of the contexts */
};

struct metric_sampler;

/* The contexts must be all live or all archives, and outlive the sampler. */
int metric_sampler_open(struct metric_sampler **out, struct metric_context *const *contexts, size_t count,
                        const struct metric_query *query, const struct metric_window *window, unsigned flags,
                        struct metric_error *err);
/* Waits for the next round, which lasts until the next call. A silent host holds up one round, by a quarter of a
 * second at most (the first round by a second), and then no more. Returns 0; METRIC_EEND after the window;
 * METRIC_EAGAIN as soon as `fd` (unless -1) is readable; or an error. */
int metric_sampler_next(struct metric_sampler *sampler, int fd, const struct metric_round **out,
                        struct metric_error *err);
/* The same for a loop with several samplers, which does its own metric_context_wait. It never waits: without a round
 * it returns METRIC_EAGAIN, and lowers the monotonic `*deadline` to the time by which it must be called again. */
int metric_sampler_poll(struct metric_sampler *sampler, int64_t *deadline, const struct metric_round **out,
                        struct metric_error *err);
void metric_sampler_close(struct metric_sampler *sampler);

#endif
