/* The one reader of /proc/PID. It is the private library `procfs`, and is not installed.
 *
 * Functions that take a pid read the live /proc. Those that take an open folder and a path under it also serve a
 * captured copy of /proc; pass AT_FDCWD with a whole path. A process can end at any moment, so every read can fail.
 * Spans borrow from the text that they were found in. Nothing here keeps state, so any thread may call it. */
#ifndef METRIC_PRIVATE_PROCFS_H
#define METRIC_PRIVATE_PROCFS_H

#include <metric/memory.h>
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

/* One line of /proc/PID/maps. */
struct procfs_mapping {
    uint64_t start, end; /* addresses; `end` is the first beyond it */
    uint64_t offset;     /* in the file */
    uint64_t inode;      /* or 0 */
    bool executable, shared;
    const char *path; /* a file, a name such as "[heap]", or "" */
};

/* Ids of processes or threads. All zeros is empty; release it with free(ids.items). */
typedef METRIC_VECTOR(uint32_t) procfs_ids;

struct procfs_path {
    char text[80];
};

/* Parsing */

/* Reads the fields up to `last`, and always up to PROCFS_RSS. False if the text is no stat line. */
bool metricd_procfs_parse_stat(struct metric_span text, enum procfs_field last, struct procfs_stat *stat);
/* In lines of "key value" or "key: value", as in status, io and smaps_rollup: the rest of the key's line. */
bool metricd_procfs_find(struct metric_span text, const char *key, struct metric_span *rest);
/* The number after the key, or PROCFS_UNKNOWN. */
uint64_t metricd_procfs_number(struct metric_span text, const char *key);
/* Takes up to `most` numbers after the key, such as the four of "Uid", and returns how many there were. */
size_t metricd_procfs_numbers(struct metric_span text, const char *key, uint64_t *numbers, size_t most);
/* Parses a line of maps that has no line ending. The mapping's path borrows from it. False if it is no such line. */
bool metricd_procfs_parse_mapping(const char *line, struct procfs_mapping *mapping);
/* Turns the NULs between the words of cmdline or environ into spaces, and drops those at the end. */
void metricd_procfs_join_words(struct metric_buffer *text);

/* Reading under an open folder */

/* Replaces `text` with at most `limit` bytes of a file. With `one_read`, a read that leaves room is taken for the
 * whole, which saves a system call. Returns 0 or a negative errno. Reading cmdline, environ, maps or smaps can block
 * for as long as the process holds the lock on its memory. */
int metricd_procfs_read(int folder, const char *path, bool one_read, size_t limit, struct metric_buffer *text);
/* Reads and parses a stat file. `stat` borrows from `text`. */
bool metricd_procfs_read_stat(int folder, const char *path, enum procfs_field last, struct metric_buffer *text,
                              struct procfs_stat *stat);
/* Replaces `ids` with the numbered entries of a folder, in rising order. Returns 0 or a negative errno. */
int metricd_procfs_list(int folder, const char *path, procfs_ids *ids);

/* Reading the live /proc */

/* "/proc/PID/name", or "/proc/PID/task/TID/name" unless `tid` is 0. `name` is short, such as "status" or "ns/mnt". */
struct procfs_path metricd_procfs_path(uint32_t pid, uint32_t tid, const char *name);
/* Replaces `text` with that file, such as status, comm, cmdline or environ, cut off after 4 MiB. Returns 0 or a
 * negative errno. */
int metricd_procfs_file(uint32_t pid, uint32_t tid, const char *name, struct metric_buffer *text);
/* The stat file of a process, or of its thread `tid`. `stat` borrows from `text`. */
bool metricd_procfs_stat(uint32_t pid, uint32_t tid, enum procfs_field last, struct metric_buffer *text,
                         struct procfs_stat *stat);
/* One number of the status file of a process or a thread, such as "PPid" or "Tgid"; or PROCFS_UNKNOWN. */
uint64_t metricd_procfs_status_number(uint32_t id, const char *key);
/* Replace `ids` with all processes, or with the threads of one, in rising order. Return 0 or a negative errno. */
int metricd_procfs_list_processes(procfs_ids *ids);
int metricd_procfs_list_threads(uint32_t pid, procfs_ids *ids);
/* Nanoseconds that all the threads of a process have run, at far less cost than any file; or -1. */
int64_t metricd_procfs_cpu_clock(uint32_t pid);

/* These three also work for a process that has lost its first thread (see below). */

/* Replaces `path` with that of the program which a process runs. Returns 0 or a negative errno. */
int metricd_procfs_exe(uint32_t pid, struct metric_buffer *path);
/* Calls `take` for each mapping, which lasts for that call, until it returns true. Returns 1 if it did, 0 if it never
 * did, or a negative errno. */
int metricd_procfs_each_mapping(uint32_t pid, bool (*take)(const struct procfs_mapping *mapping, void *state),
                                void *state);
/* 1 if a process has mapped a file whose path holds `part`, 0 if not, or a negative errno. */
int metricd_procfs_has_mapped(uint32_t pid, const char *part);

/* Finding a living thread
 *
 * A process goes on after its first thread has ended, as when main calls pthread_exit. /proc/PID then shows a zombie
 * that belongs to root, and has no memory, command line, descriptors or namespaces. Those must be read through another
 * thread. Each has a folder /proc/TID, which is never listed, and which describes the whole process as /proc/PID did.
 */

/* Whether the thread that this stat describes has ended, or is ending. */
bool metricd_procfs_thread_has_ended(const struct procfs_stat *stat);
/* Given the stat of a process: whether its first thread has ended, and others have not. */
bool metricd_procfs_lost_first_thread(const struct procfs_stat *stat);
/* The id and the stat of a living thread among `tasks`, such as "1234/task", under the open folder; or 0. */
uint32_t metricd_procfs_find_living_thread(int folder, const char *tasks, enum procfs_field last,
                                           struct metric_buffer *text, struct procfs_stat *stat);
/* The number of the folder in /proc in which to read about a process: its pid, unless it has lost its first thread. */
uint32_t metricd_procfs_living_id(uint32_t pid);

#endif
