/* The files that retention may delete, and how old each is.
 *
 * An age is not read off the clock, which may be wrong. It is the sum of the time that the later files cover and of the
 * pauses between them. A pause may be real, or only a clock that was set, and nothing tells which. So pauses longer
 * than a day or than the age limit are left out, and so is the longest of the others. Any number of settings by days,
 * and one of any size, then make no file seem older than it is. The price is that files outlive their limit by the real
 * pauses that are left out. */
#ifndef ARCHIVE_HISTORY_H
#define ARCHIVE_HISTORY_H

#include "format/file.h"

struct old_file {
    struct volume_name name;
    uint64_t size;
    int64_t first, last; /* by the clock as it was then */
    int64_t age;         /* of its last row */
};

struct history {
    METRIC_VECTOR(struct old_file) files; /* the oldest first; release with free() */
    uint64_t bytes;                       /* of those files and of the open volume */
    uint64_t largest;
};

/* Lists the closed volumes that may expire and that belong to the same archive as `journal`. */
struct history history_read(int folder, const struct file_head *journal, int64_t now, int64_t age_limit);

#endif
