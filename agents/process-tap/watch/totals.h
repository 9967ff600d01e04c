/* Totals over processes that come and go.
 *
 * When a parent waits for a child, the kernel adds all that the child used to the parent's figures. That is how
 * children that were never seen get counted. But of a child that was seen, a part has been counted already. That part
 * is expected back, and is taken off what the parents inherit next. */
#ifndef TAP_TOTALS_H
#define TAP_TOTALS_H

#include <stdbool.h>
#include <stdint.h>

// clang-format off
enum counter {
    USER_TIME, SYSTEM_TIME, MINOR_FAULTS, MAJOR_FAULTS,               /* a parent has its children's apart, */
    READ, WRITTEN, READ_CALLS, WRITE_CALLS, DISK_READ, DISK_WRITTEN, /* mixed with its own, */
    VOLUNTARY, INVOLUNTARY, RUN_DELAY,                                /* or not at all */
    COUNTERS,
};
// clang-format on

/* Of one process, since it started. Times are microseconds. What is mixed stands under `inherited`. */
struct process_usage {
    uint64_t own[COUNTERS], inherited[COUNTERS];
};

/* All zeros is an empty one. */
struct usage_totals {
    uint64_t sums[COUNTERS];
    uint64_t inherited[COUNTERS];                   /* in this round */
    uint64_t expected[COUNTERS], overdue[COUNTERS]; /* from this round, and from earlier ones */
    bool departures;                                /* in this round */
};

/* Counts how a process has moved on from `counted`, and brings that up to date. */
void totals_add(struct usage_totals *totals, struct process_usage *counted, const struct process_usage *now);
/* A process has gone, and another of the watch will inherit its counters below `end`. */
void totals_expect_back(struct usage_totals *totals, const struct process_usage *counted, enum counter end);
/* Ends a round, in which parents were read before their children. */
void totals_end_round(struct usage_totals *totals);

#endif
