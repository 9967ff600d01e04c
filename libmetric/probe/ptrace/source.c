/* The interpreter's end of the line to the tracer. */
#include "source.h"
#include "bpf/source.h"
#include "tracer.h"

#include <inttypes.h>
#include <metric/time.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NEXT_EVENT_MS = 1, LEAVING_MS = 10000, MAX_NAMED_GAPS = 10 };

struct ptrace_source {
    pid_t tracer;
    int socket;  /* -1 once the tracer has gone */
    size_t gaps; /* processes that lack some of the probes */
};

int ptrace_source_open(struct probe_script *script, struct metric_error *err)
{
    pid_t self = getpid();
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return metric_fail_errno(err, "cannot start the tracer");

    pid_t tracer = fork();
    if (tracer == 0)
        tracer_main(script, pair[1], self);
    close(pair[1]);
    if (tracer < 0) {
        close(pair[0]);
        return metric_fail_errno(err, "cannot start the tracer");
    }
    script->ptrace = metric_alloc(1, sizeof *script->ptrace);
    *script->ptrace = (struct ptrace_source){tracer, pair[0]};
    if (recv(pair[0], err, sizeof *err, 0) != sizeof *err)
        return metric_fail(err, -EIO, "the tracer died");
    if (!err->code && epoll_ctl(script->poller, EPOLL_CTL_ADD, pair[0], &(struct epoll_event){EPOLLIN}) < 0)
        return metric_fail_errno(err, "cannot wait for the tracer");
    return err->code;
}

static void take_event(struct probe_script *script, struct tracer_report *report)
{
    /* What the kernel reported meanwhile came first. */
    if (script->bpf)
        bpf_source_drain(script, INT64_MAX);
    script_handle(script,
                  &(struct probe_event){script->sites.items[report->site], report->time, report->pid, report->tid,
                                        .registers = (uint64_t *)&report->registers,
                                        .site_address = report->site_address, .last_thread = report->last_thread});
}

static void warn_of_gap(struct probe_script *script, pid_t pid, const char *problem)
{
    script->ptrace->gaps++;
    if (script->ptrace->gaps <= MAX_NAMED_GAPS)
        script_warn(script, "process %d (%s) %s", pid, task_name(pid).text, problem);
}

static void take_report(struct probe_script *script, struct tracer_report *report)
{
    struct metric_error err;

    script->missed_returns += report->missed_returns;
    switch (report->kind) {
    case REPORT_EVENT:
        take_event(script, report);
        break;
    case REPORT_UNREADABLE:
        warn_of_gap(script, report->pid, "is not probed: its program cannot be read, so that needs root");
        break;
    case REPORT_UNPLANTED:
        warn_of_gap(script, report->pid,
                    "is not probed in full: its code has another tool's probe at the same place, or cannot be written");
        break;
    case REPORT_UNDUMPABLE:
        metric_fail(&err, -EPERM, "cannot probe the new process %d: it is not dumpable, so that needs root",
                    report->pid);
        script_fail(script, &err);
        break;
    case REPORT_STUCK:
        metric_fail(&err, -ENOTSUP,
                    "cannot go on probing %#" PRIx64 " in process %d: its instruction cannot be run "
                    "elsewhere, or the process may not map memory (under seccomp, that needs CAP_SYS_ADMIN)",
                    report->site_address, report->pid);
        script_fail(script, &err);
        break;
    case REPORT_MISSED:
        break;
    }
}

static void collect_tracer(struct probe_script *script)
{
    struct ptrace_source *source = script->ptrace;
    struct metric_error err;
    int status = 0;

    epoll_ctl(script->poller, EPOLL_CTL_DEL, source->socket, NULL);
    close(source->socket);
    source->socket = -1;
    if (waitpid(source->tracer, &status, 0) > 0 && status != 0) {
        metric_fail(&err, -EIO, "the tracer was killed, and may have left breakpoints in the target");
        script_fail(script, &err);
    }
}

/* False if no report came in time. */
static bool serve_one(struct probe_script *script, int milliseconds)
{
    int socket = script->ptrace->socket;
    struct tracer_report report;

    if (socket < 0 || poll(&(struct pollfd){socket, POLLIN}, 1, milliseconds) <= 0)
        return false;
    if (recv(socket, &report, sizeof report, 0) != sizeof report) {
        collect_tracer(script);
        return false;
    }
    if (script->begun)
        take_report(script, &report);
    send(socket, &report.registers, sizeof report.registers, MSG_NOSIGNAL);
    return true;
}

void ptrace_source_serve(struct probe_script *script)
{
    int64_t deadline = metric_time_monotonic() + METRIC_SECOND / 20;
    int wait = 0;

    while (!metricd_probe_finished(script) && serve_one(script, wait)) {
        if (metric_time_monotonic() >= deadline)
            break;
        /* The thread that was just let go is likely to stop again at once. */
        wait = NEXT_EVENT_MS;
    }
}

void ptrace_source_close(struct probe_script *script)
{
    struct ptrace_source *source = script->ptrace;

    if (!source)
        return;
    if (source->socket >= 0)
        kill(source->tracer, SIGTERM);
    while (serve_one(script, LEAVING_MS))
        continue;
    /* A thread in an uninterruptible sleep can keep it; it then finishes by itself. */
    if (source->socket >= 0)
        close(source->socket);
    if (source->gaps > MAX_NAMED_GAPS)
        script_warn(script, "%zu more processes were not probed, or not in full", source->gaps - MAX_NAMED_GAPS);
    free(source);
    script->ptrace = NULL;
}
