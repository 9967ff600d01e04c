/* The block devices of /proc/diskstats: what each one is, and its counters. */
#ifndef OS_BLOCKDEV_H
#define OS_BLOCKDEV_H

#include "os.h"

// clang-format off
/* The kernel's columns, then those worked out from them. */
enum block_field {
    READS, READ_MERGES, READ_SECTORS, READ_MS,
    WRITES, WRITE_MERGES, WRITE_SECTORS, WRITE_MS,
    IN_FLIGHT, BUSY_MS, QUEUE_MS,
    DISCARDS, DISCARD_MERGES, DISCARD_SECTORS, DISCARD_MS,
    FLUSHES, FLUSH_MS,
    BLOCK_COLUMNS,
    TRANSFERS = BLOCK_COLUMNS, TRANSFER_SECTORS, TRANSFER_MS, READ_KIB, WRITE_KIB, TRANSFER_KIB, DISCARD_KIB,
    BLOCK_FIELDS,
};
// clang-format on

enum block_kind {
    BLOCK_OTHER, /* loop, RAM and optical devices */
    BLOCK_DISK,
    BLOCK_STACKED, /* looks like a disk, but passes its I/O on to others */
    BLOCK_PARTITION,
    BLOCK_DM,
    BLOCK_MD,
    BLOCK_ZRAM,
};

struct block_device {
    char name[64];
    uint64_t major, minor;
    enum block_kind kind;
    bool classified;
    uint64_t fields[BLOCK_FIELDS]; /* with 32-bit times carried on into 64 bits */
};

/* Lasts from read to read; all zeros is an empty one. */
struct block_devices {
    METRIC_VECTOR(struct block_device) now, before;
};

/* Brings `devices->now` up to date with the text of /proc/diskstats. */
void os_block_update(struct block_devices *devices, struct metric_span text, struct metric_batch *batch);
/* Releases what a struct block_devices holds. It can serve as a source's `close`. */
void os_block_close(void *devices);

extern const struct metric_indom os_disks, os_partitions, os_mapped, os_arrays, os_zrams, os_wwids;
extern const struct metric_source os_block_details;

/* The device's instance, or NULL if no wanted row is about this device. */
struct metric_member *os_block_member(struct metric_batch *batch, const struct block_device *device);

/* Reads a device's numbers, like "8:0". False if the text is something else. */
bool os_block_parse_numbers(struct metric_span text, uint64_t *major, uint64_t *minor);
/* Whether `name` is that of a partition of the device called `whole`. */
bool os_block_is_partition_of(const char *name, const char *whole);

struct block_folder {
    char path[96];
};

/* Where a whole device is in /sys. */
struct block_folder os_block_folder(const struct block_device *device);

#endif
