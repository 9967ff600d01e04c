/* Reading files that may never answer: those of a process that wait for the lock on its memory, and sensors. */
#ifndef OS_TIMED_READ_H
#define OS_TIMED_READ_H

#include "worker.h"

enum { MAX_TIMED_READERS = 8 };

/* All zeros has no thread yet. */
struct os_timed_readers {
    struct timed_reader {
        struct os_worker *worker;
        struct timed_job *job;
        uint32_t stuck_on; /* the owner whose file is overdue, or 0 */
    } all[MAX_TIMED_READERS];
};

/* Like metricd_procfs_read, but gives -ETIMEDOUT after `time_limit`, and from then on at once for that owner until the
 * read has ended; also if all readers are stuck. An owner is any number but 0, such as a pid. */
int os_timed_read(struct os_timed_readers *readers, uint32_t owner, const char *path, size_t limit, int64_t time_limit,
                  struct metric_buffer *text);
/* Ends the threads. One that is stuck is left to end by itself. */
void os_timed_readers_close(struct os_timed_readers *readers);

#endif
