/* Reading files that may never answer: those of a process that wait for the lock on its memory, and sensors. */
#ifndef OS_GUARDED_H
#define OS_GUARDED_H

#include "worker.h"

enum { GUARDED_MAX_READERS = 8 };

/* All zeros has no thread yet. */
struct os_guarded {
    struct guarded_reader {
        struct os_worker *worker;
        struct guarded_job *job;
        uint32_t stuck_on; /* the owner whose file is overdue, or 0 */
    } readers[GUARDED_MAX_READERS];
};

/* Like procfs_read, but gives -ETIMEDOUT after `patience`, and from then on at once for that owner until the read
 * has ended; also if all readers are stuck. An owner is any number but 0, such as a pid. */
int os_guarded_read(struct os_guarded *guarded, uint32_t owner, const char *path, size_t limit, int64_t patience,
                    struct metric_buffer *text);
void os_guarded_close(struct os_guarded *guarded);

#endif
