/* Reading /proc for one watch. Files stay open as far as its allowance goes, which halves their cost. */
#ifndef TAP_READER_H
#define TAP_READER_H

#include <metric-private/procfs.h>

#include <metric/memory.h>

/* Files that a kernel may lack, or a user may be denied. */
enum { FROM_IO = 1, FROM_SMAPS = 2, FROM_FDS = 4, FROM_SCHEDSTAT = 8, FROM_CHILDREN = 16 };

struct reader {
    size_t allowance; /* of further open files */
    unsigned lacking;
    uint64_t tick; /* microseconds */
    struct metric_buffer text;
};

/* All zeros is closed. */
struct kept {
    int fd;
    bool open;
};

typedef METRIC_VECTOR(uint32_t) pid_list;

void reader_open(struct reader *reader, size_t allowance);
void reader_free(struct reader *reader);

/* A file of a process, or of its thread `tid` unless that is 0. `kept` may be NULL. The text lasts until the next
 * call. Returns 0 or a negative errno. */
int reader_text(struct reader *reader, struct kept *kept, uint32_t pid, uint32_t tid, const char *name,
                struct metric_span *text);
/* The same for its stat file. */
int reader_stat(struct reader *reader, struct kept *kept, uint32_t pid, struct procfs_stat *stat);
/* How many entries a process's fd folder has, or a negative errno. */
int64_t reader_count_fds(struct reader *reader, struct kept *kept, uint32_t pid);
void reader_release(struct reader *reader, struct kept *kept);

/* Replaces `pids` with the threads of a process, or with all processes if `pid` is 0, in rising order. */
void reader_list(uint32_t pid, pid_list *pids);
/* Nanoseconds that a process has run, at far less cost than any file; or -1. */
int64_t reader_cpu_clock(uint32_t pid);

#endif
