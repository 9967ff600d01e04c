/* Deciding whether the counters of a read may go out under their sample's time. timing.c explains the rule. */
#ifndef HOST_TIMING_H
#define HOST_TIMING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { REMEMBERED_DURATIONS = 8 };

/* When one read happened, by the monotonic clock. */
struct read_span {
    int64_t sample_time; /* the time of the sample that it is part of */
    int64_t delay;       /* from then until it began */
    int64_t duration;
};

/* What one client has been sent from one source on one target. All zeros is the state before the first read. */
struct read_timing {
    uint64_t reads;
    struct read_span given;    /* the latest read whose counters were sent */
    bool given_is_tick;        /* and not a fetch, which the client timed itself */
    struct read_span previous; /* the latest read of all */
    int64_t durations[REMEMBERED_DURATIONS];
    uint64_t breaks; /* grows when no rate may reach back from a read, and must then change its counters' epoch */
};

/* Takes note of the next read, and returns whether its counters may be sent. `interval` is that of the subscription.
 * It is 0 for a fetch, whose counters are always sent. */
bool read_timing_accept(struct read_timing *timing, struct read_span read, int64_t interval);

#endif
