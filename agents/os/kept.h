/* Keeping each process's stat file open, which halves the cost of reading it. The descriptors belong to threads with
 * tables of their own, so that they take none from the daemon's clients. */
#ifndef OS_KEPT_H
#define OS_KEPT_H

#include "os.h"

enum { KEPT_MAX_KEEPERS = 64 };

/* All zeros has no file yet. */
struct os_kept {
    METRIC_VECTOR(struct kept_file) files, spare; /* by rising pid */
    struct keeper *keepers[KEPT_MAX_KEEPERS];
    struct metric_buffer texts;
    size_t held;
    bool unavailable; /* the kernel gives a thread no table of its own */
};

/* `text` has no start if the file is not kept, or could not be read. */
typedef void os_kept_fn(uint32_t pid, struct metric_span text, void *argument);

/* Calls `fn` for each of the pids, which must rise, and closes the files of all others. */
void os_kept_read(struct os_kept *kept, const struct os *os, const uint32_t *pids, size_t count, os_kept_fn *fn,
                  void *argument);
void os_kept_close(struct os_kept *kept);

#endif
