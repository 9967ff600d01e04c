/* Which block devices stand on which, so that a total counts each request at one layer only. */
#ifndef OS_BLOCK_STACK_H
#define OS_BLOCK_STACK_H

#include "blockdev.h"

/* All that lies beneath one device, at any depth. */
struct block_underlay {
    const struct block_device *device;
    METRIC_VECTOR(const char *) names;
    bool reaches_disks; /* every way down is known, as far as a disk */
};

/* It lasts for one read, and remembers what it has looked up in /sys. Set the first two members. */
struct block_stack {
    struct metric_batch *batch;
    const struct block_devices *devices;
    METRIC_VECTOR(const struct block_device *) in_use; /* the caller's: the devices that have figures in its total */

    METRIC_VECTOR(struct block_underlay) underlays;
    METRIC_VECTOR(struct block_device *) unlisted;
    struct metric_arena arena;
};

/* Whether a total should count `device`, since nothing in `in_use` lies beneath it. Where /sys does not tell what
 * it stands on, any disk in use may lie beneath. Loop, RAM and optical devices never count. */
bool os_block_is_lowest(struct block_stack *stack, const struct block_device *device);
/* A stand-in for a device that /proc/diskstats lacks, from numbers like "253:0", with the kind that its driver
 * suggests. NULL if those are no such numbers, or after too many. */
const struct block_device *os_block_unlisted(struct block_stack *stack, struct metric_span numbers);
/* Releases what it has remembered, and the stand-ins. */
void os_block_stack_free(struct block_stack *stack);

#endif
