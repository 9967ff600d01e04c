/* The processes of one watch. A process that has joined stays until it ends, whatever becomes of its parent.
 *
 * Each sample is a round. The members are read, parents before children; those that have gone are dropped; and new
 * ones join, either because the watch selects them or because they descend from a member. When a parent ends, its
 * children pass to the nearest subreaper. If the watch names that `reaper`, it is read too: to find those orphans, and
 * to count what it inherits from them. Its other children are outsiders, whose usage must be left out. */
#ifndef TAP_FAMILY_H
#define TAP_FAMILY_H

#include "process.h"

enum { MOST_MEMBERS = 100000 };

/* Sums over the living. */
struct living_sums {
    uint64_t processes, threads, rss, pss, fds;
    uint64_t fd_limit; /* of the one with the highest usage; 0 if there is none */
    double fd_usage;
    unsigned denied; /* FROM_ flags */
    uint32_t denied_pid;
};

/* If pages come or go in any member, one of these changes. */
struct memory_signs {
    uint64_t faults_and_starts, rss, processes;
};

struct process_family {
    struct usage_totals totals;
    struct living_sums living;
    uint64_t starts, peak, peak_sum;
    bool overflowed;

    struct proc_reader reader;
    struct watched_process *members; /* by pid; parents come before their children */
    struct watched_process *reaper;  /* may be NULL */
    uint64_t root_start;             /* the reaper's children that are older than this process are outsiders */
    uint32_t root_pid;
    METRIC_VECTOR(struct watched_process *) outsiders; /* it will inherit their counters too, which must not count */
    bool descendants, unsorted;
    unsigned wanted;
    struct memory_signs memory_signs;  /* as of the last round */
    uint64_t memory_changes;           /* how often those have changed */
    procfs_ids children;               /* of members, and yet to be looked at */
    uint64_t looked_at, looked_before; /* this round and the last, in clock ticks since boot */
};

/* Prepares a zeroed family, which may keep `kept_files` files open. */
void family_open(struct process_family *family, bool descendants, size_t kept_files);
/* Names the subreaper to which the orphans of the process `pid` go. */
void family_set_reaper(struct process_family *family, uint32_t reaper, uint32_t pid, uint64_t start);
/* Releases its members and closes their files. */
void family_free(struct process_family *family);

/* Reads the members again. `wanted` has the FROM_ flags of the costly files that are needed. */
void family_begin_round(struct process_family *family, unsigned wanted);
/* Whether the process is a member. */
bool family_has(const struct process_family *family, uint32_t pid);
/* Adds a process that the watch has selected, between the beginning and the end of a round. */
void family_add(struct process_family *family, uint32_t pid, uint64_t start);
/* Adds new descendants, and brings the totals and the sums up to date. */
void family_end_round(struct process_family *family);

#endif
