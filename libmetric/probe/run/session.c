/* A run: events and timers in the order of their times, between the begin and the end probes.
 *
 * Under BPF a handler runs some time after its event. So timers do not go by the clock alone: before each event,
 * those that were due earlier run first. A timer that prints and clears a count therefore sees exactly the events of
 * its interval. */
#include "bpf/source.h"
#include "history.h"
#include "ptrace/source.h"

#include <inttypes.h>
#include <metric/time.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#define STEP_TIME (50 * METRIC_MILLISECOND)
/* BPF wakes us only when its buffer fills, since a wake-up would cost the probed program more than the probe. */
#define BUSY_WAIT (10 * METRIC_MILLISECOND)
#define IDLE_WAIT (100 * METRIC_MILLISECOND)

enum { MAX_LATE_TICKS = 1000000 };

void script_warn(struct probe_script *script, const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    script->options->warn(script->options->listener, text);
}

void script_fail(struct probe_script *script, const struct metric_error *cause)
{
    if (!script->failed)
        script->last_error = *cause;
    script->failed = true;
}

bool metricd_probe_finished(const struct probe_script *script)
{
    return script->exited || script->failed;
}

static void run_body(struct machine *machine, void *unused)
{
    (void)unused;
    execute(machine, machine->event->site->body);
}

static void run_handler(struct probe_script *script, struct probe_event *event)
{
    struct machine *machine = &script->machine;
    struct metric_error err;

    if (!event->site->hidden)
        script->hits++;
    if (machine_run(machine, event, run_body, NULL))
        return;
    script->errors++;
    metric_fail(&err, -ECANCELED, "%s:%u:%u: %s, in probe %s", machine->error_where.source->name,
                machine->error_where.line, machine->error_where.column, machine->error, event->site->name);
    if (!script->options->resident || machine->overran || event->site->kind == SITE_BEGIN) {
        script_fail(script, &err);
    } else {
        script->last_error = err;
        script_warn(script, "%s", err.text);
    }
}

static void run_here(struct probe_script *script, struct site *site, int64_t time)
{
    run_handler(script, &(struct probe_event){site, time, getpid(), gettid()});
}

static struct timer *next_timer(const struct probe_script *script)
{
    struct timer *next = script->timers.items;

    for (size_t i = 1; i < script->timers.count; i++)
        if (script->timers.items[i].due < next->due)
            next = &script->timers.items[i];
    return next;
}

/* Ticks are worked out from the clock, so none is missed and a fast timer needs no wake-ups. */
static void run_timers(struct probe_script *script, int64_t until)
{
    int64_t deadline = 0;

    while (!metricd_probe_finished(script)) {
        struct timer *timer = next_timer(script);

        if (!timer || timer->due > until)
            return;
        int64_t interval = timer->site->number;
        int64_t late = (until - timer->due) / interval; /* further ticks that are due as well */

        if (!deadline)
            deadline = metric_time_monotonic() + 20 * STEP_TIME;
        if (late > MAX_LATE_TICKS || (late && metric_time_monotonic() > deadline)) {
            script->lost += (uint64_t)late;
            timer->due += late * interval;
        }
        run_here(script, timer->site, timer->due);
        timer->due += interval;
    }
}

/* A command is our own child until it execs. */
static bool too_early(const struct probe_options *options, const struct probe_event *event)
{
    if (!options->command_start || event->pid != options->target || event->site->kind == SITE_NETFILTER)
        return false;
    return !*options->command_start || event->time < *options->command_start;
}

void script_handle(struct probe_script *script, struct probe_event *event)
{
    const struct site *site = event->site;

    if (script->timers.count)
        run_timers(script, event->time);
    if (metricd_probe_finished(script) || too_early(script->options, event))
        return;
    if (site->is_opener) {
        calls_enter(script, event);
    } else if (!site->paired) {
        run_handler(script, event);
    } else if (calls_return(script, event) || !site->opener->saves.count) {
        run_handler(script, event);
        calls_release(event);
    }
}

int metricd_probe_attach(struct probe_script *script, struct metric_error *err)
{
    struct probe_status status = metricd_probe_status(script);

    script->poller = epoll_create1(EPOLL_CLOEXEC);
    if (script->poller < 0)
        return metric_fail_errno(err, "epoll_create");
    /* The tracer is forked first, so that it inherits no BPF. */
    if (status.ptrace_sites && ptrace_source_open(script, err) < 0)
        return err->code;
    if (status.bpf_sites && bpf_source_open(script, err) < 0)
        return err->code;
    if (status.bpf_sites && script->names_addresses)
        symbols_follow(script);
    return 0;
}

static int compare_order(const void *first, const void *second)
{
    const struct site *a = *(struct site *const *)first;
    const struct site *b = *(struct site *const *)second;

    if (a->number != b->number)
        return a->number > b->number ? 1 : -1;
    return (int)(a->index - b->index);
}

static void run_all(struct probe_script *script, enum site_kind kind)
{
    METRIC_VECTOR(struct site *) sites = {0};

    for (size_t i = 0; i < script->sites.count; i++)
        if (script->sites.items[i]->kind == kind)
            METRIC_PUSH(sites, script->sites.items[i]);
    if (sites.count)
        qsort(sites.items, sites.count, sizeof *sites.items, compare_order);
    for (size_t i = 0; i < sites.count && (kind != SITE_BEGIN || !metricd_probe_finished(script)); i++)
        run_here(script, sites.items[i], 0);
    free(sites.items);
}

void metricd_probe_begin(struct probe_script *script)
{
    int64_t now = metric_time_monotonic();

    script->wall_offset = metric_time_now() - now;
    script->begun = true;
    /* Events from before this would seem to have happened before the script began. */
    if (script->bpf)
        bpf_source_start(script);
    run_all(script, SITE_BEGIN);
    for (size_t i = 0; i < script->sites.count; i++) {
        struct site *site = script->sites.items[i];

        if (site->kind == SITE_TIMER)
            APPEND(&script->program, script->timers, (struct timer){site, now + site->number});
    }
}

int metricd_probe_descriptor(const struct probe_script *script)
{
    return script->poller;
}

int64_t metricd_probe_wait_time(const struct probe_script *script)
{
    const struct timer *timer = next_timer(script);
    int64_t longest = script->bpf && script->busy ? BUSY_WAIT : IDLE_WAIT;

    if (script->behind)
        return 0;
    if (!timer)
        return longest;

    int64_t wait = timer->due - metric_time_monotonic();
    if (wait < METRIC_MILLISECOND)
        return METRIC_MILLISECOND;
    return wait < longest ? wait : longest;
}

static void check_losses(struct probe_script *script)
{
    const struct probe_options *options = script->options;
    struct metric_error err;

    if (options->resident || script->lost <= (uint64_t)options->limits.lost)
        return;
    metric_fail(&err, -ENOBUFS,
                "%" PRIu64 " events were lost, because the handlers could not keep up; -s gives a larger buffer, "
                "--engine ptrace makes the target wait, and -D MAXSKIPPED=N puts up with N",
                script->lost);
    script_fail(script, &err);
}

void metricd_probe_step(struct probe_script *script)
{
    int64_t now = metric_time_monotonic();
    uint64_t hits = script->hits;

    if (script->history)
        history_read(script->history);
    script->behind = script->bpf && !bpf_source_drain(script, now + STEP_TIME);
    if (script->ptrace && !script->behind)
        ptrace_source_serve(script);
    if (!script->behind)
        run_timers(script, now);
    script->busy = script->hits != hits;
    reap_children(script, false);
    check_losses(script);
}

static void warn_of_losses(struct probe_script *script)
{
    uint64_t skipped = bpf_source_skipped(script);

    if (script->lost && !script->failed)
        script_warn(script, "%" PRIu64 " events were lost", script->lost);
    if (skipped)
        script_warn(script, "the kernel skipped %" PRIu64 " hits that came while their probe was running", skipped);
    if (script->missed_returns)
        script_warn(script,
                    "%" PRIu64 " returns were not seen: BPF follows calls 64 deep, and a longjmp, an exception or a "
                    "switch of stacks skips them",
                    script->missed_returns);
}

int metricd_probe_end(struct probe_script *script, struct metric_error *err)
{
    int64_t now = metric_time_monotonic();

    ptrace_source_close(script);
    if (script->bpf)
        bpf_source_finish(script);
    run_timers(script, now);
    check_losses(script);
    run_all(script, script->failed ? SITE_ERROR : SITE_END);
    if (!script->failed && !script->options->resident)
        globals_print_unread(script);
    if (!script->options->resident)
        warn_of_losses(script);
    script->options->print(script->options->listener, "", 0);
    reap_children(script, !script->options->resident);
    if (script->failed)
        *err = script->last_error;
    return script->failed ? err->code : 0;
}

struct probe_status metricd_probe_status(const struct probe_script *script)
{
    struct probe_status status = {.hits = script->hits,
                                  .lost = script->lost + script->missed_returns + bpf_source_skipped(script),
                                  .errors = script->errors,
                                  .last_error = script->last_error.text,
                                  .reads_arguments = script->reads_arguments};

    for (size_t i = 0; i < script->sites.count; i++) {
        const struct site *site = script->sites.items[i];

        if (site->is_opener)
            continue;
        status.sites++;
        if (site_uses_bpf(site))
            status.bpf_sites++;
        if (site->traced)
            status.ptrace_sites++;
    }
    return status;
}

void metricd_probe_free(struct probe_script *script)
{
    if (!script)
        return;
    ptrace_source_close(script);
    bpf_source_close(script);
    if (script->poller >= 0)
        close(script->poller);
    calls_free(script);
    symbols_free(script);
    machine_free(&script->machine);
    globals_free(script);
    patterns_free(script);
    images_free(script);
    kernel_free(script);
    free(script->children.items);
    metric_arena_free(&script->program.arena);
    free(script);
}
