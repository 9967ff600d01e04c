/* The processes of one watch. A process that has joined stays until it ends, whatever becomes of its parent. */
#ifndef TAP_FAMILY_H
#define TAP_FAMILY_H

#include "process.h"

enum { MOST_MEMBERS = 100000 };

/* Sums over the living. */
struct census {
    uint64_t processes, threads, rss, pss, fds;
    uint64_t fd_limit; /* of the one with the highest usage; 0 if there is none */
    double fd_usage;
    unsigned denied; /* FROM_ flags */
    uint32_t denied_pid;
};

struct family {
    struct ledger ledger;
    struct census census;
    uint64_t starts, peak, peak_sum;
    bool overflowed;

    struct reader reader;
    struct process *members; /* by pid; parents come before their children */
    struct process *reaper;  /* may be NULL */
    uint64_t founder_start;  /* the reaper's children that are older than this process are strangers */
    uint32_t founder_pid;
    METRIC_VECTOR(struct process *) strangers; /* it will inherit their counters too, which must not count */
    bool descendants, unsorted;
    unsigned wanted;
    uint64_t memory_marks[3], memory_changes; /* what would show that pages have come or gone, and how often it has */
    pid_list children;                        /* of members, and yet to be looked at */
    uint64_t looked_at, looked_before;        /* this round and the last, in clock ticks since boot */
};

void family_open(struct family *family, bool descendants, size_t kept_files);
/* Names the subreaper to which the orphans of the process `pid` go. */
void family_set_reaper(struct family *family, uint32_t reaper, uint32_t pid, uint64_t start);
void family_free(struct family *family);

/* A round: this reads the members, the watch then adds any that it has chosen, and family_settle does the sums. */
void family_refresh(struct family *family, unsigned wanted);
bool family_has(const struct family *family, uint32_t pid);
void family_add(struct family *family, uint32_t pid, uint64_t start);
void family_settle(struct family *family);

#endif
