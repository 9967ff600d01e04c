/* The main loop: until the script, the target, the time or a signal ends it. */
#include "run.h"

#include "output.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

enum ending { ENDED_BY_SCRIPT, ENDED_BY_SIGNAL, ENDED_BY_OUTPUT, ENDED_BY_TARGET };

static int catch_signals(void)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGPIPE);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

/* Older kernels take a descriptor for each probe. */
static void allow_many_files(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static enum ending serve(const struct script_run *run, struct probe_script *script, int signals, int target)
{
    struct pollfd waits[] = {{signals, POLLIN}, {target, POLLIN}, {metricd_probe_descriptor(script), POLLIN}};
    int64_t end = run->duration ? metric_time_monotonic() + run->duration : INT64_MAX;

    while (!metricd_probe_finished(script)) {
        int64_t left = end - metric_time_monotonic();
        int64_t wait = metricd_probe_wait_time(script);

        if (left <= 0)
            break;
        if (!output_flush())
            return ENDED_BY_OUTPUT;
        if (wait > left)
            wait = left;
        ppoll(waits, METRIC_COUNT(waits), &(struct timespec){wait / METRIC_SECOND, wait % METRIC_SECOND}, NULL);
        if (waits[0].revents)
            return ENDED_BY_SIGNAL;
        if (waits[1].revents)
            return ENDED_BY_TARGET;
        metricd_probe_step(script);
    }
    return ENDED_BY_SCRIPT;
}

static int run_attached(const struct script_run *run, struct probe_script *script, int signals, int target,
                        struct metric_error *err)
{
    struct probe_status status = metricd_probe_status(script);
    struct gate *gate = &run->command->gate;

    metricd_probe_begin(script);
    output_flush();
    if (run->verbose)
        cli_note(run->cli, "running, with %zu probes: %zu by BPF and %zu by ptrace", status.sites, status.bpf_sites,
                 status.ptrace_sites);
    if (gate->pid && !metricd_probe_finished(script))
        gate_open(gate);

    enum ending ending = serve(run, script, signals, target);
    int rc = metricd_probe_end(script, err);

    if (rc == 0)
        rc = output_finish(err);
    status = metricd_probe_status(script);
    if (run->verbose)
        cli_note(run->cli, "%" PRIu64 " hits, %" PRIu64 " lost", status.hits, status.lost);
    if (rc < 0 || !gate->opened)
        return rc;
    if (ending == ENDED_BY_SCRIPT)
        kill(gate->pid, SIGTERM);
    return ending == ENDED_BY_TARGET ? command_outcome(run->command, err) : 0;
}

/* A descriptor that becomes readable when the process ends; or a negative code. */
static int open_target(pid_t pid, struct metric_error *err)
{
    int target = (int)syscall(SYS_pidfd_open, pid, 0); /* glibc has a wrapper only from 2.36 */

    if (target >= 0)
        return target;
    if (errno == ESRCH || errno == EINVAL || errno == ENOENT)
        return metric_fail(err, -ESRCH, "there is no process %d", pid);
    return metric_fail_errno(err, "process %d", pid);
}

int run_script(const struct script_run *run, const struct probe_options *options, struct metric_error *err)
{
    struct probe_script *script = NULL;
    int target = -1;

    if (options->target) {
        target = open_target(options->target, err);
        if (target < 0)
            return target;
    }
    allow_many_files();

    int rc = metricd_probe_compile(&script, options, err);
    if (rc == 0 && !run->check_only) {
        int signals = catch_signals();

        rc = metricd_probe_attach(script, err);
        if (rc == 0)
            rc = run_attached(run, script, signals, target, err);
        close(signals);
    }
    metricd_probe_free(script);
    if (target >= 0)
        close(target);
    return rc;
}
