/* The traced threads: taking hold of them, learning of new ones, and letting them go. */
#include "tracer.h"

#include <linux/sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

struct traced_task *task_find(const struct tracer *tracer, pid_t tid)
{
    struct traced_task *task;

    HASH_FIND(hh, tracer->tasks, &tid, sizeof tid, task);
    return task;
}

struct traced_task *task_add(struct tracer *tracer, pid_t tid)
{
    struct traced_task *task = metric_alloc(1, sizeof *task);

    task->tid = tid;
    task->pid = (pid_t)task_status(tid, "Tgid");
    HASH_ADD(hh, tracer->tasks, tid, sizeof tid, task);
    return task;
}

void task_remove(struct tracer *tracer, struct traced_task *task)
{
    HASH_DEL(tracer->tasks, task);
    space_drop(task->space);
    free(task->awaited.items);
    free(task);
}

static bool shares_memory(const struct traced_task *parent, int event)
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

void task_adopt(struct tracer *tracer, struct traced_task *child, const struct traced_task *parent, int event)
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
    struct traced_task *task = task_add(tracer, tid);
    struct traced_task *sibling = tracer->tasks;

    while (sibling != task && sibling->pid != task->pid)
        sibling = sibling->hh.next;
    task->space = sibling != task ? shared(sibling->space) : space_new(tid);
    if (tracer->wants[SITE_SYSCALL])
        ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
}

/* Returns 1 if the thread is newly ours, 0 if there was nothing to do, or a negative code. */
static int seize(struct tracer *tracer, pid_t tid, struct metric_error *err)
{
    if (task_find(tracer, tid))
        return 0;
    if (ptrace(PTRACE_SEIZE, tid, NULL, TRACE_OPTIONS) == 0) {
        take_seized(tracer, tid);
        return 1;
    }
    int cause = errno;
    bool has_ended = cause == ESRCH || task_status(tid, "FDSize") <= 0;
    bool came_with_its_parent = task_status(tid, "TracerPid") == getpid();

    if (has_ended || came_with_its_parent)
        return 0;
    errno = cause;
    return refusal(tid, err);
}

/* Returns how many threads of the target and its descendants are newly ours, or a negative code. */
static int seize_family(struct tracer *tracer, pid_t parent, struct metric_error *err)
{
    struct tasks family = family_threads(tracer->script->options->target, parent);
    int seized = 0;

    for (size_t i = 0; i < family.count && seized >= 0; i++) {
        int rc = seize(tracer, family.items[i], err);

        seized = rc < 0 ? rc : seized + rc;
    }
    free(family.items);
    return seized;
}

int tasks_seize(struct tracer *tracer, pid_t parent, struct metric_error *err)
{
    int seized;

    /* A thread that is not traced would die of a breakpoint, so go on until no new one turns up. */
    do
        seized = seize_family(tracer, parent, err);
    while (seized > 0);
    if (seized < 0)
        return seized;
    if (!tracer->tasks)
        return metric_fail(err, -ESRCH, "process %d has ended", tracer->script->options->target);
    /* The first thread stands for its process, unless it has ended. */
    for (struct traced_task *task = tracer->tasks; task; task = task->hh.next)
        if (task->tid == task->pid || !task_find(tracer, task->pid))
            space_scan(tracer, task->space, task->pid, task->tid);
    return 0;
}

static void remove_breakpoints(struct space *space)
{
    for (struct breakpoint *each = space->breakpoints; each; each = each->hh.next)
        if (each->planted)
            space_unplant(space, each);
}

static bool holds_living_task(const struct tracer *tracer)
{
    for (const struct traced_task *task = tracer->tasks; task; task = task->hh.next)
        if (!task->exiting && task->space)
            return true;
    return false;
}

void tasks_release(struct tracer *tracer)
{
    tracer->leaving = true;
    for (struct traced_task *task = tracer->tasks; task; task = task->hh.next) {
        if (task->space)
            remove_breakpoints(task->space);
        ptrace(PTRACE_INTERRUPT, task->tid, NULL, NULL);
    }
    /* A thread may have hit a breakpoint just before. Each is let go once it has stopped and has no trap pending. */
    while (holds_living_task(tracer)) {
        int status;
        pid_t tid = waitpid(-1, &status, __WALL);

        if (tid > 0)
            tracer_take_status(tracer, tid, status);
        else if (errno != EINTR)
            return;
    }
}
