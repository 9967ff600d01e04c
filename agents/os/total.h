/* Keeping the rate of a total honest.
 *
 * A total of counters jumps when one of its parts joins, leaves or is reset: an interface that is moved into a
 * container brings all its past traffic along. Such a jump is no traffic. The source then begins a new epoch, so
 * that clients show no rate for that one interval. An epoch covers a whole source, which is why totals have sources
 * of their own where the parts come and go often. */
#ifndef OS_TOTAL_H
#define OS_TOTAL_H

#include "os.h"

struct total_part {
    char name[64];
    uint64_t progress;
};

/* The parts of a total in the last read. It lasts from read to read; all zeros is one that has not been read. */
struct os_total {
    METRIC_VECTOR(struct total_part) parts;
    size_t noted; /* in this read */
    bool has_jumped, was_read;
};

/* Notes one part of this read's total. `progress` is any counter of the part's that falls only at a reset, or 0. */
void os_total_note(struct os_total *total, struct metric_span name, uint64_t progress);
/* The same for a processor, whose counters are never reset. */
void os_total_note_cpu(struct os_total *total, uint64_t number);
/* Ends the read, and begins a new epoch unless the parts carry on from those of the last one. */
void os_total_end(struct os_total *total, struct metric_batch *batch);
/* Takes a struct os_total, and can serve as a source's `close`. */
void os_total_close(void *total);

#endif
