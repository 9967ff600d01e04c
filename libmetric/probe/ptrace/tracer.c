/* The tracer's loop: what each stop of a task means.
 *
 * The tracer waits for any of its tasks to stop. If the stop is an event that the script wants, it sends a report to
 * the interpreter, waits until the handler has run, and then lets the task go on.
 *
 * Returns are seen without changing the stack, so exceptions and backtraces are unharmed. At a function's entry, the
 * tracer notes the return address and the stack pointer, and plants a breakpoint at that address. A later stop there
 * with the same stack pointer is that call's return. */
#include "tracer.h"

#include <assert.h>
#include <fcntl.h>
#include <metric/time.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_AWAITED = 65536, SYSCALL_STOP = SIGTRAP | 0x80 };

#define LOADER "/lib64/ld-linux-x86-64.so.2"

static volatile sig_atomic_t told_to_leave;

static bool is_last_thread(const struct tracer *tracer, const struct traced_task *task)
{
    for (const struct traced_task *other = tracer->tasks; other; other = other->hh.next)
        if (other->pid == task->pid && !other->exiting)
            return false;
    return true;
}

/* False if the interpreter has gone. */
static bool exchange(int socket, struct tracer_report *report)
{
    struct user_regs_struct changed;

    if (TEMP_FAILURE_RETRY(send(socket, report, sizeof *report, MSG_NOSIGNAL)) <= 0)
        return false;
    if (TEMP_FAILURE_RETRY(recv(socket, &changed, sizeof changed, 0)) != sizeof changed)
        return false;
    report->registers = changed;
    return true;
}

/* Waits while the handler runs, and takes the registers as it leaves them. */
static void send_report(struct tracer *tracer, const struct traced_task *task, struct tracer_report *report)
{
    report->pid = task->pid;
    report->tid = task->tid;
    report->time = metric_time_monotonic();
    report->last_thread = task->exiting && is_last_thread(tracer, task);
    report->missed_returns = tracer->missed_returns;
    tracer->missed_returns = 0;
    if (!exchange(tracer->socket, report))
        told_to_leave = true;
}

static void report_site(struct tracer *tracer, const struct traced_task *task, const struct site *site,
                        struct tracer_report *report)
{
    report->site = site->index;
    send_report(tracer, task, report);
}

static void report_gaps(struct tracer *tracer, const struct traced_task *task)
{
    struct space *space = task->space;

    if (!space->has_gaps || space->gaps_told)
        return;
    space->gaps_told = true;
    send_report(tracer, task, &(struct tracer_report){space->memory < 0 ? REPORT_UNREADABLE : REPORT_UNPLANTED});
}

/* The syscalls of 32-bit programs have other numbers, and are left out. */
static bool is_syscall_of(const struct site *site, const struct user_regs_struct *registers)
{
    if (registers->cs != USER_CODE_SEGMENT)
        return false;
    return site->number == ANY_SYSCALL || site->number == (int64_t)registers->orig_rax;
}

/* Of a kind that needs no breakpoint. */
static void report_all(struct tracer *tracer, const struct traced_task *task, enum site_kind kind, bool returns)
{
    struct tracer_report report = {REPORT_EVENT};
    const struct probe_script *script = tracer->script;

    if (!tracer->wants[kind] || (tracer->leaving && kind != SITE_EXIT))
        return;
    ptrace(PTRACE_GETREGS, task->tid, NULL, &report.registers);

    struct user_regs_struct before = report.registers;
    for (size_t i = 0; i < script->sites.count; i++) {
        const struct site *site = script->sites.items[i];

        if (site->kind != kind || !site->traced || site->returns != returns)
            continue;
        if (kind != SITE_SYSCALL || is_syscall_of(site, &before))
            report_site(tracer, task, site, &report);
    }
    if (memcmp(&before, &report.registers, sizeof before) != 0)
        ptrace(PTRACE_SETREGS, task->tid, NULL, &report.registers);
}

static void drop_awaited(struct traced_task *task, size_t position)
{
    struct awaited_return *calls = task->awaited.items;

    assert(position < task->awaited.count);
    task->awaited.count--;
    memmove(calls + position, calls + position + 1, (task->awaited.count - position) * sizeof *calls);
}

/* Calls in deeper frames were left by an exception, a longjmp or a switch of stacks. The interpreter counts those
 * that it pairs with their entries. Returns where the calls in this frame begin. */
static size_t unwind_to(struct tracer *tracer, struct traced_task *task, uint64_t frame)
{
    while (task->awaited.count && task->awaited.items[task->awaited.count - 1].frame < frame) {
        task->awaited.count--;
        if (!task->awaited.items[task->awaited.count].site->paired)
            tracer->missed_returns++;
    }

    size_t first = task->awaited.count;
    while (first && task->awaited.items[first - 1].frame == frame)
        first--;
    return first;
}

static void await_return(struct tracer *tracer, struct traced_task *task, const struct site *site,
                         const struct user_regs_struct *registers)
{
    struct awaited_return call = {site, registers->rsp + 8, .site_address = registers->rip};

    if (!space_read(task->space, registers->rsp, &call.return_address, 8) || task->awaited.count == MAX_AWAITED ||
        !space_plant_return(task->space, task->tid, call.return_address)) {
        tracer->missed_returns++;
        return;
    }
    /* A tail call shares the frame and the return address; anything else there is left over. */
    for (size_t i = unwind_to(tracer, task, call.frame); i < task->awaited.count;)
        if (task->awaited.items[i].site == site || task->awaited.items[i].return_address != call.return_address)
            drop_awaited(task, i);
        else
            i++;
    METRIC_PUSH(task->awaited, call);
}

static void report_breakpoint(struct tracer *tracer, struct traced_task *task, const struct breakpoint *breakpoint,
                              struct tracer_report *report)
{
    uint64_t frame = report->registers.rsp;
    uint64_t popped;

    for (size_t i = unwind_to(tracer, task, frame); i < task->awaited.count;) {
        struct awaited_return call = task->awaited.items[i];

        drop_awaited(task, i);
        report->site_address = call.site_address;
        /* A catch block may come to the same place, but its own calls have overwritten the return address by then. */
        if (call.return_address == breakpoint->address && space_read(task->space, frame - 8, &popped, 8) &&
            popped == call.return_address)
            report_site(tracer, task, call.site, report);
    }
    report->site_address = breakpoint->address;
    for (size_t i = 0; i < breakpoint->sites.count; i++) {
        const struct site *site = breakpoint->sites.items[i];

        if (site->pid && site->pid != task->pid)
            continue;
        if (site->returns)
            await_return(tracer, task, site, &report->registers);
        else
            report_site(tracer, task, site, report);
    }
    /* There may be no later event to carry the count. */
    if (tracer->missed_returns)
        send_report(tracer, task, &(struct tracer_report){REPORT_MISSED});
}

/* False if the trap is the program's own. */
static bool take_trap(struct tracer *tracer, struct traced_task *task, int *later_status)
{
    struct tracer_report report = {REPORT_EVENT};
    siginfo_t cause;

    if (ptrace(PTRACE_GETREGS, task->tid, NULL, &report.registers) < 0)
        return false;

    struct breakpoint *breakpoint = space_find(task->space, report.registers.rip - 1);
    if (!breakpoint)
        return false;
    if (ptrace(PTRACE_GETSIGINFO, task->tid, NULL, &cause) < 0 || cause.si_code != SI_KERNEL)
        return false;
    report.registers.rip = breakpoint->address;
    if (breakpoint->planted) {
        report_breakpoint(tracer, task, breakpoint, &report);
        if (breakpoint->detour || detour_make(task, breakpoint, later_status)) {
            report.registers.rip = breakpoint->detour;
        } else if (!*later_status) {
            space_unplant(task->space, breakpoint);
            send_report(tracer, task, &(struct tracer_report){REPORT_STUCK, .site_address = breakpoint->address});
        }
        if (breakpoint->is_loader)
            space_scan(tracer, task->space, task->pid, task->tid);
        report_gaps(tracer, task);
    }
    ptrace(PTRACE_SETREGS, task->tid, NULL, &report.registers);
    return true;
}

static bool has_trap_pending(const struct traced_task *task)
{
    siginfo_t pending;

    for (struct __ptrace_peeksiginfo_args which = {.nr = 1};
         ptrace(PTRACE_PEEKSIGINFO, task->tid, &which, &pending) == 1; which.off++)
        if (pending.si_signo == SIGTRAP && pending.si_code == SI_KERNEL)
            return true;
    return false;
}

static void resume(struct tracer *tracer, struct traced_task *task, long signal)
{
    if (!tracer->leaving) {
        ptrace(tracer->wants[SITE_SYSCALL] ? PTRACE_SYSCALL : PTRACE_CONT, task->tid, NULL, signal);
    } else if (has_trap_pending(task)) {
        ptrace(PTRACE_CONT, task->tid, NULL, signal);
    } else {
        ptrace(PTRACE_DETACH, task->tid, NULL, signal);
        task_remove(tracer, task);
    }
}

static void take_fork(struct tracer *tracer, struct traced_task *parent, int event)
{
    unsigned long tid;

    if (ptrace(PTRACE_GETEVENTMSG, parent->tid, NULL, &tid) < 0)
        return;

    struct traced_task *child = task_find(tracer, (pid_t)tid);
    if (!child && task_status((pid_t)tid, "TracerPid") != getpid())
        return;
    if (!child)
        child = task_add(tracer, (pid_t)tid);
    task_adopt(tracer, child, parent, event);
    if (child->early_status)
        tracer_take_status(tracer, child->tid, child->early_status);
}

static void take_exec(struct tracer *tracer, struct traced_task *task)
{
    unsigned long former = 0;

    /* Whichever thread execs takes the leader's id. */
    ptrace(PTRACE_GETEVENTMSG, task->tid, NULL, &former);

    struct traced_task *other = task_find(tracer, (pid_t)former);
    if (other && other != task)
        task_remove(tracer, other);
    space_drop(task->space);
    task->space = space_new(task->tid);
    task->awaited.count = 0;
    task->exiting = false;
    space_scan(tracer, task->space, task->pid, task->tid);
    report_gaps(tracer, task);
    report_all(tracer, task, SITE_EXEC, false);
}

static void take_exit(struct tracer *tracer, struct traced_task *task)
{
    if (task->exiting || !task->space)
        return;
    task->exiting = true;
    report_all(tracer, task, SITE_EXIT, false);
}

/* A child has copies of its parent's breakpoints. If it is not dumpable, we may not open its memory to serve them. */
static bool has_unreachable_breakpoints(const struct space *space)
{
    return space && space->memory < 0 && space->breakpoints && space->users == 1;
}

static void take_stop(struct tracer *tracer, struct traced_task *task, int status)
{
    int event = ptrace_event(status);
    int signal = WSTOPSIG(status);
    int later_status = 0; /* of a task that dies while we make it run a syscall */
    struct __ptrace_syscall_info call;

    if (task->is_new && has_unreachable_breakpoints(task->space)) {
        detour_restore_code(task, &later_status);
        send_report(tracer, task, &(struct tracer_report){REPORT_UNDUMPABLE});
    }
    if (task->is_new)
        report_all(tracer, task, SITE_FORK, false);
    task->is_new = false;
    /* Job control has stopped it, and it must stay stopped until SIGCONT. */
    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP && !tracer->leaving) {
        ptrace(PTRACE_LISTEN, task->tid, NULL, NULL);
        return;
    }
    if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK || event == PTRACE_EVENT_CLONE)
        take_fork(tracer, task, event);
    else if (event == PTRACE_EVENT_EXEC)
        take_exec(tracer, task);
    else if (event == PTRACE_EVENT_EXIT)
        take_exit(tracer, task);
    else if (signal == SYSCALL_STOP && ptrace(PTRACE_GET_SYSCALL_INFO, task->tid, sizeof call, &call) > 0)
        report_all(tracer, task, SITE_SYSCALL, call.op == PTRACE_SYSCALL_INFO_EXIT);
    /* A stop that is of our own making is no signal for the program. */
    if (event || signal == SYSCALL_STOP || (signal == SIGTRAP && take_trap(tracer, task, &later_status)))
        signal = 0;
    if (later_status)
        tracer_take_status(tracer, task->tid, later_status);
    else
        resume(tracer, task, signal);
}

void tracer_take_status(struct tracer *tracer, pid_t tid, int status)
{
    struct traced_task *task = task_find(tracer, tid);
    int event = ptrace_event(status);

    if (!WIFSTOPPED(status)) {
        if (task) {
            take_exit(tracer, task);
            task_remove(tracer, task);
        }
        return;
    }
    if (!task)
        task = task_add(tracer, tid);
    /* A new task can stop before its parent tells of it, and then waits. An exec under an unknown id is different: a
     * thread has taken over the id of a first thread that had ended before we came. */
    if (!task->space && event != PTRACE_EVENT_EXIT && event != PTRACE_EVENT_EXEC)
        task->early_status = status;
    else
        take_stop(tracer, task, status);
}

/* The timer ends a wait that began just after the flag was looked at. */
static void on_signal(int number)
{
    told_to_leave = true;
    if (number != SIGALRM)
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 50000}, {0, 50000}}, NULL);
}

/* In a session of its own and under another name, it is spared by what is meant for pmstap. */
static void detach_from_parent(int socket, pid_t parent)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGALRM};
    int nothing = open("/dev/null", O_RDWR);
    sigset_t none;

    setsid();
    prctl(PR_SET_NAME, "metricd-tracer");
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    for (size_t i = 0; i < METRIC_COUNT(numbers); i++)
        sigaction(numbers[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    told_to_leave = getppid() != parent;
    close_range(STDERR_FILENO + 1, (unsigned)socket - 1, 0);
    close_range((unsigned)socket + 1, ~0U, 0);
}

/* The loader calls this function, for debuggers, whenever libraries come or go. */
static void find_loader(struct tracer *tracer, struct probe_script *script)
{
    const char *reason;
    struct image *image = image_open(script, LOADER, &reason);
    uint64_t address;

    if (image && image_symbol(image, "_dl_debug_state", &address))
        tracer->loader = (struct site){SITE_USER, .traced = true, .image = image, .address = address};
}

void tracer_main(struct probe_script *script, int socket, pid_t parent)
{
    struct tracer tracer = {script, socket};
    struct metric_error outcome = {0};
    int status;

    for (size_t i = 0; i < script->sites.count; i++)
        if (script->sites.items[i]->traced)
            tracer.wants[script->sites.items[i]->kind] = true;
    if (tracer.wants[SITE_USER])
        find_loader(&tracer, script);
    detach_from_parent(socket, parent);
    tasks_seize(&tracer, parent, &outcome);
    send(socket, &outcome, sizeof outcome, MSG_NOSIGNAL);
    for (const struct traced_task *task = tracer.tasks; task && !outcome.code; task = task->hh.next)
        report_gaps(&tracer, task);
    while (!outcome.code && !told_to_leave && tracer.tasks) {
        pid_t tid = waitpid(-1, &status, __WALL);

        if (tid > 0)
            tracer_take_status(&tracer, tid, status);
        else if (errno != EINTR)
            break;
    }
    tasks_release(&tracer);
    _exit(0);
}
