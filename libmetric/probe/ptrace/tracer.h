/* The tracer process. It is forked once the script is compiled, and so knows the sites. */
#ifndef PROBE_TRACER_H
#define PROBE_TRACER_H

#include "sites/image.h"

#include <sys/ptrace.h>
#include <sys/user.h>

#define TRACE_OPTIONS                                                                                                  \
    (long)(PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT |  \
           PTRACE_O_TRACESYSGOOD)

/* The PTRACE_EVENT_* in a status from waitpid, or 0. */
static inline int ptrace_event(int status)
{
    return status >> 16;
}

enum report_kind {
    REPORT_EVENT,      /* a site was hit */
    REPORT_STUCK,      /* no detour could be made, so the breakpoint was taken out */
    REPORT_UNDUMPABLE, /* a new child's memory is closed to us */
    REPORT_UNREADABLE, /* so is that of a program which our user may not read */
    REPORT_UNPLANTED,  /* some breakpoint could not be written */
    REPORT_MISSED,     /* it carries only `missed_returns` */
};

/* The tracer first sends a struct metric_error, whose code is 0 if it has the target. Then it sends these, and gets
 * the registers back. */
struct tracer_report {
    enum report_kind kind;
    uint32_t site;
    pid_t pid, tid;
    bool last_thread;
    int64_t time;
    uint64_t site_address;
    uint64_t missed_returns; /* since the last report */
    struct user_regs_struct registers;
};

struct breakpoint {
    UT_hash_handle hh;
    uint64_t address;
    uint64_t inode;  /* of the file whose code this is */
    uint64_t detour; /* where a copy of the instruction runs; 0 until it is first needed */
    uint8_t original;
    bool planted;
    bool is_loader; /* libraries have come or gone */
    METRIC_VECTOR(const struct site *) sites;
};

/* Memory that we have added to a process. Detours fill it from `next` on. */
struct detour_area {
    uint64_t next, end;
};

/* The memory of a process, which its threads share. */
struct space {
    int users;
    int memory; /* /proc/PID/mem, which can write to code */
    struct breakpoint *breakpoints;
    METRIC_VECTOR(struct detour_area) detour_areas;
    bool has_gaps, gaps_told; /* some site could not be planted */
};

/* A call whose return is wanted. The stack is left alone: a breakpoint waits where it will return to. */
struct awaited_return {
    const struct site *site;
    uint64_t frame, return_address, site_address;
};

struct traced_task {
    UT_hash_handle hh;
    pid_t tid, pid;
    struct space *space; /* NULL until its parent has told of it */
    int early_status;    /* of a stop that came before that */
    bool is_new, exiting;
    METRIC_VECTOR(struct awaited_return) awaited;
};

struct tracer {
    const struct probe_script *script;
    int socket;
    struct traced_task *tasks;
    bool wants[SITE_NETFILTER + 1];
    struct site loader; /* has no image if there is none */
    bool leaving;
    uint64_t missed_returns;
};

/* tracer.c */

/* The whole life of the forked tracer. It talks to `parent` over `socket`, and leaves when that ends. */
_Noreturn void tracer_main(struct probe_script *script, int socket, pid_t parent);
/* Acts on one status from waitpid, and lets the task go on if it may. */
void tracer_take_status(struct tracer *tracer, pid_t tid, int status);

/* tasks.c */

/* NULL if the thread is not known. */
struct traced_task *task_find(const struct tracer *tracer, pid_t tid);
/* Starts to keep a thread, which has no space yet. */
struct traced_task *task_add(struct tracer *tracer, pid_t tid);
/* Forgets a thread, and frees it. */
void task_remove(struct tracer *tracer, struct traced_task *task);
/* Makes a task the child or the sibling thread of the one that has just made it. */
void task_adopt(struct tracer *tracer, struct traced_task *child, const struct traced_task *parent, int event);
/* Takes hold of every thread of the target and its descendants, other than `parent`, and plants the breakpoints. */
int tasks_seize(struct tracer *tracer, pid_t parent, struct metric_error *err);
/* Takes the breakpoints out and detaches from every task. */
void tasks_release(struct tracer *tracer);

/* space.c */

/* A space with one user and no breakpoints. Its `memory` is -1 if we may not open that. */
struct space *space_new(pid_t tid);
/* The space of a forked child. Its inherited breakpoints stay if `planted`, and are otherwise taken out. */
struct space *space_copy(const struct space *parent, pid_t tid, bool planted);
/* Frees the space when its last user has gone. Accepts NULL. */
void space_drop(struct space *space);
/* These two are false unless all the bytes were moved. */
bool space_read(const struct space *space, uint64_t address, void *bytes, size_t size);
bool space_write(const struct space *space, uint64_t address, const void *bytes, size_t size);
/* The breakpoint at an address, planted or not; or NULL. */
struct breakpoint *space_find(const struct space *space, uint64_t address);
/* Plants the sites of the files that are mapped now, and forgets those of files that are not. */
void space_scan(const struct tracer *tracer, struct space *space, pid_t pid, pid_t tid);
/* Makes sure of a breakpoint where a call will return to. False unless the address is in a file's code. */
bool space_plant_return(struct space *space, pid_t tid, uint64_t address);
/* Puts the original byte back. The breakpoint stays known, since a thread may have hit it already. */
void space_unplant(struct space *space, struct breakpoint *breakpoint);

/* detour.c */

/* Sets the breakpoint's detour. The task is stopped at it; if it dies meanwhile, that is left in `status`. */
bool detour_make(struct traced_task *task, struct breakpoint *breakpoint, int *status);
/* For a new child whose memory we may not open: has it drop its copies of the pages that hold breakpoints. */
void detour_restore_code(struct traced_task *child, int *status);

#endif
