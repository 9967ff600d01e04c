/* The files in /proc that one watch reads at every sample. They stay open as far as the watch's allowance goes, which
 * halves their cost. Parsing them, and all other reading of /proc, is left to <metric-private/procfs.h>. */
#ifndef TAP_READER_H
#define TAP_READER_H

#include <metric-private/procfs.h>

#include <metric/memory.h>

/* Files that a kernel may lack, or a user may be denied. */
enum { FROM_IO = 1, FROM_SMAPS = 2, FROM_FDS = 4, FROM_SCHEDSTAT = 8, FROM_CHILDREN = 16 };

struct proc_reader {
    size_t allowance; /* of further open files */
    unsigned lacking; /* FROM_ flags for the files that this kernel does not have */
    uint64_t tick;    /* microseconds */
    struct metric_buffer text;
};

/* All zeros is closed. */
struct kept_file {
    int fd;
    bool open;
};

/* Prepares a zeroed reader that may keep `allowance` files open. */
void reader_open(struct proc_reader *reader, size_t allowance);
/* Releases its buffer. Each kept file must be released by its owner. */
void reader_free(struct proc_reader *reader);

/* A file of a process, or of its thread `tid` unless that is 0. `kept` may be NULL. The text lasts until the next
 * call. Returns 0 or a negative errno. */
int reader_text(struct proc_reader *reader, struct kept_file *kept, uint32_t pid, uint32_t tid, const char *name,
                struct metric_span *text);
/* The same for its stat file. */
int reader_stat(struct proc_reader *reader, struct kept_file *kept, uint32_t pid, struct procfs_stat *stat);
/* How many entries a process's fd folder has, or a negative errno. */
int64_t reader_count_fds(struct proc_reader *reader, struct kept_file *kept, uint32_t pid);
/* Closes a kept file, if it is open. */
void reader_release(struct proc_reader *reader, struct kept_file *kept);

#endif
