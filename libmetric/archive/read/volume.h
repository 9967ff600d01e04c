/* Finding the blocks of one volume, for readers and for the writer alike. */
#ifndef ARCHIVE_VOLUME_H
#define ARCHIVE_VOLUME_H

#include "timeline.h"

/* The frame of its index, which says what the whole volume covers. False unless it was closed and that is whole. */
bool volume_read_end(int fd, uint64_t size, struct frame *end);
/* Finds blocks by their own frames, within the first `size` bytes. */
void volume_scan(int fd, uint64_t size, struct volume *volume);

/* What is known of a volume once it is open. */
struct volume_report {
    struct file_head head; /* all zeros if it is damaged */
    const char *fault;     /* why rows may be missing from it, or NULL */
};

/* `limit` is how many of its bytes are sealed, if it is still being written; else UINT64_MAX. Damage is no failure,
 * but the volume may then have no rows. */
int volume_open(struct volume **out, struct timeline *timeline, const char *path, uint64_t limit,
                struct volume_report *report, struct metric_error *err);

#endif
