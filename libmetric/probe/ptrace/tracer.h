/* The tracer process. It is forked once the script is compiled, and so knows the sites. */
#ifndef PROBE_TRACER_H
#define PROBE_TRACER_H

#include "sites/image.h"

#include <sys/ptrace.h>
#include <sys/user.h>

#define TRACE_OPTIONS                                                                                                  \
    (long)(PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT |  \
           PTRACE_O_TRACESYSGOOD)

/* The tracer first sends a struct metric_error, whose code is 0 if it has the target. Then it sends these, and gets
 * the registers back. */
struct report {
    enum { REPORT_EVENT, REPORT_STUCK, REPORT_SEALED, REPORT_UNREADABLE, REPORT_UNPLANTED, REPORT_MISSED } kind;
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

struct scratch {
    uint64_t next, end;
};

/* The memory of a process, which its threads share. */
struct space {
    int users;
    int memory; /* /proc/PID/mem, which can write to code */
    struct breakpoint *breakpoints;
    METRIC_VECTOR(struct scratch) scratches;
    bool has_gaps, gaps_told; /* some site could not be planted */
};

/* A call whose return is wanted. The stack is left alone: a breakpoint waits where it will return to. */
struct awaited {
    const struct site *site;
    uint64_t frame, return_address, site_address;
};

struct task {
    UT_hash_handle hh;
    pid_t tid, pid;
    struct space *space; /* NULL until its parent has told of it */
    int early_status;    /* of a stop that came before that */
    bool is_new, exiting;
    METRIC_VECTOR(struct awaited) awaited;
};

struct tracer {
    const struct probe_script *script;
    int socket;
    struct task *tasks;
    bool wants[SITE_NETFILTER + 1];
    struct site loader; /* has no image if there is none */
    bool leaving;
    uint64_t missed_returns;
};

/* tracer.c */

_Noreturn void tracer_main(struct probe_script *script, int socket, pid_t parent);
void tracer_take_status(struct tracer *tracer, pid_t tid, int status);

/* tasks.c */

struct task *task_find(const struct tracer *tracer, pid_t tid);
struct task *task_add(struct tracer *tracer, pid_t tid);
void task_remove(struct tracer *tracer, struct task *task);
/* Makes a task the child or the fellow thread of the one that has just made it. */
void task_adopt(struct tracer *tracer, struct task *child, const struct task *parent, int event);
int tasks_seize(struct tracer *tracer, pid_t parent, struct metric_error *err);
/* Takes the breakpoints out and detaches from every task. */
void tasks_release(struct tracer *tracer);

/* space.c */

struct space *space_new(pid_t tid);
struct space *space_copy(const struct space *parent, pid_t tid, bool planted);
void space_drop(struct space *space);
bool space_read(const struct space *space, uint64_t address, void *bytes, size_t size);
bool space_write(const struct space *space, uint64_t address, const void *bytes, size_t size);
struct breakpoint *space_find(const struct space *space, uint64_t address);
/* Plants the sites of the files that are mapped now, and forgets those of files that are not. */
void space_scan(const struct tracer *tracer, struct space *space, pid_t pid, pid_t tid);
/* False unless the address is in a file's code. */
bool space_plant_return(struct space *space, pid_t tid, uint64_t address);
void space_unplant(struct space *space, struct breakpoint *breakpoint);

/* detour.c */

/* Sets the breakpoint's detour. The task is stopped at it; if it dies meanwhile, that is left in `status`. */
bool detour_make(struct task *task, struct breakpoint *breakpoint, int *status);
/* For a new child whose memory we may not open: has it drop its copies of the pages that hold breakpoints. */
void detour_restore_code(struct task *child, int *status);

#endif
