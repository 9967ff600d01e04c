/* Keeping each process's stat file open, which halves the cost of reading it. The descriptors belong to threads with
 * tables of their own, so that they take none from the daemon's clients. */
#ifndef OS_STAT_FILES_H
#define OS_STAT_FILES_H

#include "os.h"

enum { MAX_FILE_HOLDERS = 64 };

/* All zeros has no file yet. */
struct os_stat_files {
    METRIC_VECTOR(struct stat_file) files, spare; /* by rising pid */
    struct file_holder *holders[MAX_FILE_HOLDERS];
    struct metric_buffer texts;
    size_t held;      /* files that have a holder */
    bool unavailable; /* the kernel gives a thread no table of its own */
};

/* `text` has no start if the file is not kept, or could not be read. */
typedef void os_stat_file_fn(uint32_t pid, struct metric_span text, void *argument);

/* Calls `fn` for each of the pids, which must rise, and closes the files of all others. */
void os_stat_files_read(struct os_stat_files *kept, const struct os *os, const uint32_t *pids, size_t count,
                        os_stat_file_fn *fn, void *argument);
/* Ends the threads, which closes all the files. */
void os_stat_files_close(struct os_stat_files *kept);

#endif
