/* Reading and parsing the files of a process in /proc. Spans borrow from the text that they were found in. */
#ifndef AGENTS_PROCFS_H
#define AGENTS_PROCFS_H

#include <metric/text.h>

#define PROCFS_UNKNOWN UINT64_MAX

// clang-format off
/* The numbers of /proc/PID/stat, counted from 1 as in proc(5). Times are clock ticks. */
enum procfs_field {
    PROCFS_PPID = 4, PROCFS_PGRP, PROCFS_SESSION, PROCFS_TTY, PROCFS_TTY_PGRP, PROCFS_FLAGS,
    PROCFS_MINOR_FAULTS, PROCFS_CHILD_MINOR_FAULTS, PROCFS_MAJOR_FAULTS, PROCFS_CHILD_MAJOR_FAULTS,
    PROCFS_UTIME, PROCFS_STIME, PROCFS_CHILD_UTIME, PROCFS_CHILD_STIME,
    PROCFS_PRIORITY, PROCFS_NICE, PROCFS_THREADS, PROCFS_ALARM, PROCFS_START_TIME,
    PROCFS_VSIZE /* bytes */, PROCFS_RSS /* pages */, PROCFS_RSS_LIMIT /* bytes */,
    PROCFS_START_CODE, PROCFS_END_CODE, PROCFS_START_STACK, PROCFS_STACK_POINTER, PROCFS_INSTRUCTION_POINTER,
    PROCFS_PENDING, PROCFS_BLOCKED, PROCFS_IGNORED, PROCFS_CAUGHT, PROCFS_WCHAN,
    PROCFS_SWAPPED, PROCFS_CHILD_SWAPPED, PROCFS_EXIT_SIGNAL, PROCFS_PROCESSOR, PROCFS_RT_PRIORITY, PROCFS_POLICY,
    PROCFS_BLOCK_IO_TIME, PROCFS_GUEST_TIME, PROCFS_CHILD_GUEST_TIME,
    PROCFS_LAST_FIELD = PROCFS_CHILD_GUEST_TIME,
};
// clang-format on

enum { PROCFS_EXITING = 0x4, PROCFS_KERNEL_THREAD = 0x00200000 }; /* in PROCFS_FLAGS */

struct procfs_stat {
    struct metric_span name; /* any bytes but NUL */
    char state;
    int last;                               /* the last field that was read; older kernels have fewer */
    uint64_t fields[PROCFS_LAST_FIELD + 1]; /* negative ones in two's complement */
};

/* Reads the fields up to `last`, and always up to PROCFS_RSS. False if the text is no such line. */
bool procfs_parse_stat(struct metric_span text, enum procfs_field last, struct procfs_stat *stat);

/* In lines of "key value" or "key: value", as in status, io and smaps_rollup: the rest of the key's line. */
bool procfs_find(struct metric_span text, const char *key, struct metric_span *rest);
/* The number after the key, or PROCFS_UNKNOWN. */
uint64_t procfs_number(struct metric_span text, const char *key);

/* Turns the NULs between the words of cmdline or environ into spaces, and drops those at the end. */
void procfs_join_words(struct metric_buffer *text);

/* Replaces `text` with at most `limit` bytes of a file under the open folder. With `one_read`, a read that leaves room
 * is taken for the whole. Returns 0 or a negative errno. Reading cmdline, environ, maps or smaps can block for as
 * long as the process holds the lock on its memory. */
int procfs_read(int folder, const char *path, bool one_read, size_t limit, struct metric_buffer *text);
/* Reads and parses a stat file under the open folder. `stat` borrows from `text`. */
bool procfs_read_stat(int folder, const char *path, enum procfs_field last, struct metric_buffer *text,
                      struct procfs_stat *stat);

/* A process goes on after its first thread has ended, as when main calls pthread_exit. /proc/PID then shows a zombie
 * that belongs to root, and has no memory, command line, descriptors or namespaces. Those must be read through another
 * thread. Each has a folder /proc/TID, which is never listed, and which describes the whole process as /proc/PID did.
 */

bool procfs_thread_has_ended(const struct procfs_stat *stat);
/* Given the stat of a process: whether its first thread has ended, and others have not. */
bool procfs_lost_first_thread(const struct procfs_stat *stat);
/* The id and the stat of a living thread among `tasks`, such as "1234/task", under the open folder; or 0. */
uint32_t procfs_find_living_thread(int folder, const char *tasks, enum procfs_field last, struct metric_buffer *text,
                                   struct procfs_stat *stat);
/* The number of the folder in /proc in which to read about a process: its pid, unless it has lost its first thread. */
uint32_t procfs_living_id(uint32_t pid);

#endif
