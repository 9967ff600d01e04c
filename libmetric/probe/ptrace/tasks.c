/* The traced threads: taking hold of them, learning of new ones, and letting them go. */
#include "tracer.h"

#include <linux/sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

struct task *task_find(const struct tracer *tracer, pid_t tid)
{
    struct task *task;

    HASH_FIND(hh, tracer->tasks, &tid, sizeof tid, task);
    return task;
}

struct task *task_add(struct tracer *tracer, pid_t tid)
{
    struct task *task = metric_alloc(1, sizeof *task);

    task->tid = tid;
    task->pid = (pid_t)task_status(tid, "Tgid");
    HASH_ADD(hh, tracer->tasks, tid, sizeof tid, task);
    return task;
}

void task_remove(struct tracer *tracer, struct task *task)
{
    HASH_DEL(tracer->tasks, task);
    space_drop(task->space);
    free(task->awaited.items);
    free(task);
}

static bool shares_memory(const struct task *parent, int event)
{
    struct user_regs_struct registers;
    uint64_t flags = event == PTRACE_EVENT_FORK ? 0 : CLONE_VM;

    if (ptrace(PTRACE_GETREGS, parent->tid, NULL, &registers) < 0)
        return flags;
    if (registers.orig_rax == SYS_clone)
        flags = registers.rdi;
    else if (registers.orig_rax == SYS_clone3)
        space_read(parent->space, registers.rdi, &flags, sizeof flags);
    return flags & CLONE_VM;
}

static struct space *shared(struct space *space)
{
    space->users++;
    return space;
}

void task_adopt(struct tracer *tracer, struct task *child, const struct task *parent, int event)
{
    bool copied = !shares_memory(parent, event);

    child->space = copied ? space_copy(parent->space, child->tid, !tracer->leaving) : shared(parent->space);
    child->is_new = true;
    for (size_t i = 0; copied && i < parent->awaited.count; i++)
        METRIC_PUSH(child->awaited, parent->awaited.items[i]);
}

static int refusal(pid_t tid, struct metric_error *err)
{
    int64_t other = task_status(tid, "TracerPid");

    if (errno != EPERM)
        return metric_fail_errno(err, "cannot trace process %d", tid);
    if (other > 0)
        return metric_fail(err, -EBUSY, "cannot trace process %d: process %d already does", tid, (int)other);
    return metric_fail(
        err, -EPERM, "tracing process %d needs CAP_SYS_PTRACE, unless it is your own and kernel.yama.ptrace_scope is 0",
        tid);
}

static void take_seized(struct tracer *tracer, pid_t tid)
{
    struct task *task = task_add(tracer, tid), *fellow = tracer->tasks;

    while (fellow != task && fellow->pid != task->pid)
        fellow = fellow->hh.next;
    task->space = fellow != task ? shared(fellow->space) : space_new(tid);
    if (tracer->wants[SITE_SYSCALL])
        ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
}

int tasks_seize(struct tracer *tracer, pid_t parent, struct metric_error *err)
{
    const struct probe_options *options = tracer->script->options;
    int rc = 0;

    /* A thread that is not traced would die of a breakpoint, so go on until no new one turns up. */
    for (bool more = true; more && rc == 0;) {
        struct tasks family = process_family(options->target, parent, true);

        more = false;
        for (size_t i = 0; i < family.count && rc == 0; i++) {
            pid_t tid = family.items[i];

            if (task_find(tracer, tid))
                continue;
            if (ptrace(PTRACE_SEIZE, tid, NULL, TRACE_OPTIONS) == 0) {
                take_seized(tracer, tid);
                more = true;
                continue;
            }
            int cause = errno;
            bool gone = cause == ESRCH || task_status(tid, "FDSize") <= 0;

            if (!gone && task_status(tid, "TracerPid") != getpid()) {
                errno = cause;
                rc = refusal(tid, err);
            }
        }
        free(family.items);
    }
    if (rc == 0 && !tracer->tasks)
        rc = metric_fail(err, -ESRCH, "process %d has ended", options->target);
    for (struct task *task = tracer->tasks; task && rc == 0; task = task->hh.next)
        if (task->tid == task->pid || !task_find(tracer, task->pid))
            space_scan(tracer, task->space, task->pid, task->tid);
    return rc;
}

void tasks_release(struct tracer *tracer)
{
    int status;

    tracer->leaving = true;
    for (struct task *task = tracer->tasks; task; task = task->hh.next) {
        for (struct breakpoint *each = task->space ? task->space->breakpoints : NULL; each; each = each->hh.next)
            if (each->planted)
                space_unplant(task->space, each);
        ptrace(PTRACE_INTERRUPT, task->tid, NULL, NULL);
    }
    /* A thread may have hit a breakpoint just before. Each is let go once it has stopped and has no trap pending. */
    for (;;) {
        struct task *task = tracer->tasks;

        while (task && (task->exiting || !task->space))
            task = task->hh.next;

        pid_t tid = task ? waitpid(-1, &status, __WALL) : 0;
        if (tid > 0)
            tracer_take_status(tracer, tid, status);
        else if (!task || errno != EINTR)
            return;
    }
}
