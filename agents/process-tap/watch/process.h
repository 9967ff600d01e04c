/* One process of a watch, and its figures. */
#ifndef TAP_PROCESS_H
#define TAP_PROCESS_H

#include "reader.h"
#include "totals.h"

#include <metric-private/uthash.h>

struct watched_thread {
    uint32_t tid;
    uint64_t run_time, timeslices, delay, voluntary, involuntary;
    struct kept_file schedstat, status, children;
};

struct watched_process {
    uint32_t pid;
    uint64_t start; /* in clock ticks since boot: with the pid, its identity */

    uint32_t parent, thread_count;
    uint32_t living_id;      /* its pid; or once its first thread has ended, the id of another to read it through */
    bool ended;              /* it is a zombie */
    bool ignores_exits;      /* so it inherits nothing from its children */
    unsigned denied;         /* FROM_ flags */
    uint64_t rss, peak, pss; /* KiB */
    uint64_t fds, fd_limit;
    uint64_t switches_in_all[2]; /* voluntary and not, with its descendants'; known only of our own ended child */
    struct process_usage usage;

    METRIC_VECTOR(struct watched_thread) threads; /* by rising id */
    uint64_t delay;                               /* nanoseconds */
    int64_t cpu_clock;                            /* if it is the same next time, the process has not run */
    int64_t pss_at, pss_due;                      /* when its pages were walked, and when they may be again */
    uint64_t pss_changes;                         /* the family's memory_changes at that walk */
    struct kept_file stat, status, io, fd_folder;

    /* Kept by family.c. */
    struct process_usage counted; /* the part of `usage` that is in the totals already */
    bool gone;
    UT_hash_handle hh;
};

/* Reads it afresh: the counters always, and its descriptors if FROM_FDS is wanted. Appends to `children`, unless
 * that is NULL, all of them that may be new. False if it is gone, or if the pid is another's now. */
bool process_read(struct watched_process *process, struct proc_reader *reader, unsigned wanted, procfs_ids *children);
/* The same for its state, CPU time and faults alone. */
bool process_read_stat(struct watched_process *process, struct proc_reader *reader);
/* The same for a reaper, of which only the children and what it has inherited matter. */
bool process_read_reaper(struct watched_process *process, struct proc_reader *reader, procfs_ids *children);
/* Walks its pages, unless that was done lately and `changes`, a count of those in its family's memory, is the same. */
void process_read_pss(struct watched_process *process, struct proc_reader *reader, uint64_t changes, int64_t now);
/* Releases it, and the struct itself. */
void process_free(struct watched_process *process, struct proc_reader *reader);

#endif
