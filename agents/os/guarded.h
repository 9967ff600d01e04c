/* Reading the files of a process that wait for the lock on its memory, which it may hold for ever. */
#ifndef OS_GUARDED_H
#define OS_GUARDED_H

#include "worker.h"

enum { GUARDED_MAX_READERS = 8 };

/* All zeros has no thread yet. */
struct os_guarded {
    struct guarded_reader {
        struct os_worker *worker;
        struct guarded_job *job;
        uint32_t stuck_on; /* the pid whose file is overdue, or 0 */
    } readers[GUARDED_MAX_READERS];
};

/* Like procfs_read, but gives -ETIMEDOUT after `patience`, and from then on at once for that process until the read
 * has ended; also if all readers are stuck. */
int os_guarded_read(struct os_guarded *guarded, uint32_t pid, const char *path, size_t limit, int64_t patience,
                    struct metric_buffer *text);
void os_guarded_close(struct os_guarded *guarded);

#endif
