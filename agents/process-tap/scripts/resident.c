/* Keeping a script running. Each script has a thread of its own, which wakes when events wait or when its timer says
 * that a step is due. Once a second it also checks on the script: that stops when its target ends or when a probed
 * file is replaced, and one that is not running is started again, with ever longer waits while that fails. */
#include "resident.h"

#include "../pid_file.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define CHECK_INTERVAL METRIC_SECOND
#define LONGEST_RETRY_WAIT (30 * METRIC_SECOND)

enum { LONGEST_LINE = 1000 };

static void warn(void *listener, const char *text)
{
    const struct resident *resident = listener;

    metric_agent_log(resident->agent, "script %s: %s", resident->name, text);
}

/* What end probes print is a report for pmstap's user, and is left out of the log. */
static void print(void *listener, const char *bytes, size_t length)
{
    struct resident *resident = listener;

    for (size_t i = 0; i < length && !resident->ending; i++) {
        if (bytes[i] != '\n' && resident->line.length < LONGEST_LINE)
            metric_buffer_add(&resident->line, &bytes[i], 1);
        if (bytes[i] == '\n' && resident->line.length) {
            warn(resident, resident->line.bytes);
            metric_buffer_clear(&resident->line);
        }
    }
}

static int find_target(struct resident *resident, struct metric_error *err)
{
    struct pid_file file = {(uint32_t)resident->pid};

    if (resident->pid_file && pid_file_read(resident->pid_file, &file, err) < 0)
        return err->code;
    if (resident->pid_file && pid_file_is_stale(&file))
        return pid_file_fail_stale(resident->pid_file, &file, err);
    resident->options.target = (pid_t)file.pid;
    if (!file.pid)
        return 0;
    resident->target = (int)syscall(SYS_pidfd_open, file.pid, 0); /* glibc has a wrapper only from 2.36 */
    if (resident->target < 0)
        return metric_fail_errno(err, "process %u", file.pid);
    return 0;
}

static bool target_has_ended(const struct resident *resident)
{
    return resident->target >= 0 && poll(&(struct pollfd){resident->target, POLLIN}, 1, 0) > 0;
}

static void forget_target(struct resident *resident)
{
    if (resident->target >= 0)
        close(resident->target);
    resident->target = -1;
}

static void replace_script(struct resident *resident, struct probe_script *script)
{
    if (resident->script) {
        struct probe_status last = metricd_probe_status(resident->script);

        resident->earlier.hits += last.hits;
        resident->earlier.lost += last.lost;
        resident->earlier.errors += last.errors;
        metricd_probe_free(resident->script);
    }
    resident->script = script;
}

static int start(struct resident *resident, struct metric_error *err)
{
    struct probe_script *script = NULL;

    if (find_target(resident, err) < 0)
        return err->code;
    if (target_has_ended(resident))
        return metric_fail(err, -ESRCH, "process %d has ended", resident->options.target);
    if (metricd_probe_compile(&script, &resident->options, err) < 0 || metricd_probe_attach(script, err) < 0) {
        metricd_probe_free(script);
        return err->code;
    }
    replace_script(resident, script);
    resident->restarts++;
    if (add_global_rows(resident, err) < 0) {
        replace_script(resident, NULL);
        return err->code;
    }
    resident->running = true;
    metricd_probe_begin(script);
    return 0;
}

static void try_to_start(struct resident *resident)
{
    resident->trouble = (struct metric_error){0};
    if (start(resident, &resident->trouble) == 0) {
        resident->retry_wait = CHECK_INTERVAL;
    } else {
        warn(resident, resident->trouble.text);
        /* To look for a process costs little, but to compile may not. */
        if (resident->target >= 0 || !resident->pid_file)
            resident->retry_wait =
                resident->retry_wait < LONGEST_RETRY_WAIT / 2 ? 2 * resident->retry_wait : LONGEST_RETRY_WAIT;
        forget_target(resident);
    }
    resident->next_check = metric_time_monotonic() + resident->retry_wait;
}

static void stop(struct resident *resident, struct metric_target *thread, const char *why)
{
    assert(resident->running);
    if (thread)
        metric_target_watch(thread, metricd_probe_descriptor(resident->script), NULL, NULL);
    resident->ending = true;
    if (metricd_probe_end(resident->script, &resident->trouble) == 0)
        metric_fail(&resident->trouble, -ECANCELED, "%s", why);
    resident->ending = false;
    resident->running = false;
    forget_target(resident);
    if (thread)
        warn(resident, resident->trouble.text);
}

static void on_ready(struct metric_target *thread, void *resident)
{
    resident_step(resident, thread);
}

static void check(struct resident *resident, struct metric_target *thread)
{
    resident->next_check = metric_time_monotonic() + CHECK_INTERVAL;
    if (resident->running && target_has_ended(resident)) {
        stop(resident, thread, "its target has ended");
        /* The number may come to mean another process. */
        if (!resident->pid_file)
            resident->next_check = METRIC_NEVER;
    } else if (resident->running && !resident->options.target && metricd_probe_outdated(resident->script)) {
        stop(resident, thread, "a file that it probes has been replaced");
    } else if (!resident->running) {
        try_to_start(resident);
        if (resident->running)
            metric_target_watch(thread, metricd_probe_descriptor(resident->script), on_ready, resident);
    }
}

void resident_step(struct resident *resident, struct metric_target *thread)
{
    if (resident->running)
        metricd_probe_step(resident->script);
    if (resident->running && metricd_probe_finished(resident->script)) {
        stop(resident, thread, "it has called exit()");
        resident->next_check = METRIC_NEVER;
    }
}

static void set_alarm(const struct resident *resident)
{
    /* A time of 0 would turn the timer off. */
    int64_t wait = 1 + (resident->running ? metricd_probe_wait_time(resident->script) : CHECK_INTERVAL);

    timerfd_settime(resident->alarm, 0, &(struct itimerspec){.it_value = {wait / METRIC_SECOND, wait % METRIC_SECOND}},
                    NULL);
}

static void on_alarm(struct metric_target *thread, void *state)
{
    struct resident *resident = state;

    resident_step(resident, thread);
    if (metric_time_monotonic() >= resident->next_check)
        check(resident, thread);
    set_alarm(resident);
}

static void close_resident(void *state)
{
    struct resident *resident = state;

    if (resident->running)
        stop(resident, NULL, "");
    replace_script(resident, NULL);
    metric_buffer_free(&resident->line);
    if (resident->alarm >= 0)
        close(resident->alarm);
}

void resident_open(struct resident *resident)
{
    resident->options.print = print;
    resident->options.warn = warn;
    resident->options.listener = resident;
    resident->source = (struct metric_source){.read = read_globals, .flags = METRIC_PER_TARGET};
    resident->sources[0] = &status_source;
    resident->sources[1] = &resident->source;
    resident->target = -1;
    resident->retry_wait = CHECK_INTERVAL;
    resident->alarm = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (resident->alarm < 0)
        metric_fail_errno(&resident->trouble, "cannot make a timer");
    else
        try_to_start(resident);

    int descriptor = resident->running ? metricd_probe_descriptor(resident->script) : -1;
    set_alarm(resident);

    struct metric_target *thread = metric_agent_add_target(
        resident->agent, &(struct metric_target_def){resident->name, resident->sources, resident, close_resident});
    if (!thread) {
        warn(resident, "the agent has too many targets");
        close_resident(resident);
        return;
    }
    if (descriptor >= 0)
        metric_target_watch(thread, descriptor, on_ready, resident);
    if (resident->alarm >= 0)
        metric_target_watch(thread, resident->alarm, on_alarm, resident);
}
