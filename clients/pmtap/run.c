/* One run, from the first sample to the last. The first is taken while the command is still held back, and the last
 * while it is a zombie, so that they hold all that it used. Those between come from a stream at the chosen interval.
 * Each sample has its secrets masked, and then goes to the archive, to the files of lines and into the totals. */
#include "command.h"
#include "output.h"
#include "target.h"

#include <errno.h>
#include <metric-private/secrets.h>
#include <metric/archive.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The archive outlives a killed pmtap without a sync, and waiting for a busy disk would distort the run's time. */
static const struct metric_writer_options archive_options = {METRIC_WRITER_NEW, .sync_period = 3600 * METRIC_SECOND};

struct tap_run {
    struct tap_request *request;
    struct signals *signals;
    const char *folder;
    struct tapped_command command;

    struct metric_context *context;
    struct metric_query query;
    struct metric_stream *stream;
    struct metric_redactor redactor;
    struct metric_writer *writer;
    struct tap_output *output;
    struct tap_lines lines;
    struct run_totals totals;

    int64_t began, ended; /* monotonic */
    long samples;
    bool target_gone;
    struct metric_error failure; /* the first; recording goes on, since the disk may get room again */
    struct {
        char *problem;
        bool told, has_lines;
    } taps[MOST_TAPS];
};

static void note_failure(struct tap_run *run, const struct metric_error *err)
{
    if (run->failure.code)
        return;
    run->failure = *err;
    cli_note(&run->request->cli, "%s", err->text);
}

static void tell_problem(struct tap_run *run, size_t position)
{
    if (!run->taps[position].problem || run->taps[position].told)
        return;

    /* The user never saw the configuration in which the watch has that name. */
    struct metric_span problem = metric_span_of(run->taps[position].problem);
    metric_span_skip(&problem, "watch target: ");
    cli_note(&run->request->cli, "tap %s: %s", run->request->taps.items[position].name, problem.start);
    run->taps[position].told = true;
}

/* A command's own output is not broken into: its taps' problems wait until it has ended. */
static void keep_problems(struct tap_run *run)
{
    for (size_t i = 0; i < run->lines.lines.count; i++)
        run->taps[run->lines.lines.items[i].tap].has_lines = true;
    for (size_t i = 0; i < run->request->taps.count; i++) {
        if (!run->lines.problems[i] || run->target_gone)
            continue;
        free(run->taps[i].problem);
        run->taps[i].problem = metric_strdup(run->lines.problems[i]);
        if (!run->request->command)
            tell_problem(run, i);
    }
}

/* An expression may well fail at first, before the program has defined what it uses. */
static void tell_last_problems(struct tap_run *run)
{
    for (size_t i = 0; i < run->request->taps.count; i++) {
        const struct tap *tap = &run->request->taps.items[i];
        bool may_recover = tap->expression || (tap->subject & (OF_NODE | OF_MNESIA));

        if (!run->taps[i].has_lines || !may_recover)
            tell_problem(run, i);
        if (tap->named && !run->taps[i].has_lines && !run->taps[i].problem)
            cli_note(&run->request->cli, "tap %s had no values%s", tap->name,
                     tap->subject == OF_RUBY ? ": no Ruby was started, or it was not given RUBYOPT" : "");
    }
}

static void take_sample(struct tap_run *run, struct metric_sample *raw)
{
    struct metric_sample *sample = metricd_redact(&run->redactor, raw);
    const struct metric_result *living = run->request->pid ? metric_sample_find(sample, "tap.processes.count") : NULL;
    struct metric_error err;

    if (run->samples++ == 0)
        run->began = sample->monotonic;
    if (metric_writer_add(run->writer, metric_context_about(run->context), sample, &err) < 0)
        note_failure(run, &err);
    if (!sample->error) {
        if (living && living->count && living->values[0].datum.u == 0)
            run->target_gone = true;
        lines_make(&run->lines, sample, sample->monotonic > run->began ? sample->monotonic - run->began : 0,
                   &run->totals);
        totals_add(&run->totals, sample);
        keep_problems(run);
        if (output_add(run->output, &run->lines, &err) < 0)
            note_failure(run, &err);
    }
    if (!run->request->command)
        run->ended = sample->monotonic;
    metric_sample_unref(sample);
}

static bool has_enough(const struct tap_run *run)
{
    return run->target_gone || (run->request->samples && run->samples >= run->request->samples);
}

/* Takes those that have come, if they were read from the start of the run up to `until`. */
static void take_samples(struct tap_run *run, int64_t until)
{
    struct metric_sample *sample;
    struct metric_error err;

    while (!has_enough(run)) {
        int rc = metric_stream_next(run->stream, &sample, &err);

        if (rc < 0 && rc != METRIC_EAGAIN)
            note_failure(run, &err);
        if (rc != 0)
            return;
        if (sample->error || (sample->monotonic >= run->began && sample->monotonic < until))
            take_sample(run, sample);
        else
            metric_sample_unref(sample);
    }
}

static int take_first_sample(struct tap_run *run, struct metric_error *err)
{
    struct metric_sample *sample;
    int rc = metric_stream_next(run->stream, &sample, err);

    while (rc == METRIC_EAGAIN) {
        metric_context_wait(&run->context, 1, -1, METRIC_NEVER);
        rc = metric_stream_next(run->stream, &sample, err);
    }
    if (rc == 0)
        take_sample(run, sample);
    return rc;
}

static bool is_unknown(const struct metric_catalog *catalog, const char *name)
{
    for (size_t i = 0; i < catalog->count; i++)
        if (catalog->descs[i].type == METRIC_NO_TYPE && strcmp(catalog->descs[i].name, name) == 0)
            return true;
    return false;
}

static int fail_unknown_tap(struct tap_run *run, const char *name, struct metric_error *err)
{
    const char *ready = taps_suggest(name);

    if (ready)
        return metric_fail(err, METRIC_ENAME, "unknown tap %s; did you mean %s?", name, ready);
    cli_unknown_metric(run->context, name, err);
    return metric_wrap(err, "--tap");
}

static int check_names(struct tap_run *run, struct metric_error *err)
{
    const struct taps *taps = &run->request->taps;
    struct metric_catalog *catalog;
    int rc = 0;

    if (metric_context_describe(run->context, &run->query, &catalog, err) < 0)
        return err->code;
    for (size_t i = 0; i < taps->count && rc == 0; i++)
        if (is_unknown(catalog, taps->items[i].name))
            rc = fail_unknown_tap(run, taps->items[i].name, err);
    metric_catalog_unref(catalog);
    return rc;
}

static int begin(struct tap_run *run, const char *scratch, struct run_outcome *outcome, struct metric_error *err)
{
    struct tap_request *request = run->request;
    struct metric_window window = {.interval = request->cli.window.interval};
    const char *more[MOST_TOTAL_METRICS];

    totals_metrics(request, more);
    run->query = taps_query(&request->taps, more, &request->cli.arena);
    if (request->command && command_prepare(&run->command, request->command, run->signals, err) < 0)
        return err->code;
    outcome->started = metric_time_now();

    pid_t pid = request->command ? run->command.gate.pid : (pid_t)request->pid;
    if (agents_open(&run->context, request, pid, scratch, err) < 0)
        return err->code;
    if (check_names(run, err) < 0)
        return err->code;
    if (metric_writer_open(&run->writer, run->folder, &archive_options, err) < 0)
        return err->code;
    if (outcome_write(outcome, request, run->folder, err) < 0)
        return err->code;
    if (metric_stream_open(&run->stream, run->context, &run->query, &window, err) < 0)
        return err->code;
    run->output = output_new(request, run->folder);
    return take_first_sample(run, err);
}

static void follow_command(struct tap_run *run)
{
    bool ended = false;

    while (!ended) {
        if (metric_context_wait(&run->context, 1, run->signals->fd, METRIC_NEVER)) {
            signals_take(run->signals, &run->command);
            ended = command_has_ended(&run->command);
            run->ended = metric_time_monotonic();
        }
        take_samples(run, METRIC_NEVER);
    }
}

/* A kernel without pidfd_open leaves it to the next sample to find the process gone. */
static void follow_running(struct tap_run *run)
{
    const struct tap_request *request = run->request;
    int64_t end = request->duration ? run->began + request->duration : METRIC_NEVER;
    int events = epoll_create1(EPOLL_CLOEXEC);
    int process = request->pid ? (int)syscall(SYS_pidfd_open, request->pid, 0) : -1;
    struct epoll_event event;
    bool ended = false;

    epoll_ctl(events, EPOLL_CTL_ADD, run->signals->fd, &(struct epoll_event){EPOLLIN, {.fd = run->signals->fd}});
    epoll_ctl(events, EPOLL_CTL_ADD, process, &(struct epoll_event){EPOLLIN, {.fd = process}});
    while (!ended && !has_enough(run) && metric_time_monotonic() < end) {
        if (metric_context_wait(&run->context, 1, events, end) && epoll_wait(events, &event, 1, 0) == 1) {
            signals_take(run->signals, NULL);
            ended = run->signals->stop || event.data.fd == process;
        }
        take_samples(run, METRIC_NEVER);
    }
    if (process >= 0)
        close(process);
    close(events);
}

/* Samples that are still on their way may hold the last figures of a process, so the stream is not closed before. */
static void take_last_sample(struct tap_run *run)
{
    struct metric_sample *sample;
    struct metric_error err;

    if (has_enough(run))
        return;
    if (metric_context_fetch(run->context, &run->query, 0, &sample, &err) < 0) {
        note_failure(run, &err);
        return;
    }
    take_samples(run, sample->monotonic);
    if (has_enough(run))
        metric_sample_unref(sample);
    else
        take_sample(run, sample);
}

static void finish(struct tap_run *run, struct run_outcome *outcome)
{
    struct metric_error err;

    metric_stream_close(run->stream);
    run->stream = NULL;
    outcome->finished = true;
    outcome->figures[ELAPSED] = (double)(run->ended - run->began) / METRIC_SECOND;
    totals_get(&run->totals, outcome->figures);
    if (metric_writer_close(run->writer, &err) < 0)
        note_failure(run, &err);
    run->writer = NULL;
    if (outcome_write(outcome, run->request, run->folder, &err) < 0)
        note_failure(run, &err);
    tell_last_problems(run);
    if (!run->request->quiet)
        outcome_print(outcome, run->request, run->folder);
}

static void release(struct tap_run *run)
{
    struct metric_error ignored;

    metric_stream_close(run->stream);
    metric_context_close(run->context);
    metric_writer_close(run->writer, &ignored);
    command_free(&run->command);
    metricd_redactor_clear(&run->redactor);
    output_free(run->output);
    lines_free(&run->lines);
    totals_free(&run->totals);
    for (size_t i = 0; i < MOST_TAPS; i++)
        free(run->taps[i].problem);
}

int record_run(struct tap_request *request, struct signals *signals, const char *folder, const char *scratch,
               struct metric_error *err)
{
    struct tap_run run = {request,
                          signals,
                          folder,
                          .redactor = {METRIC_MASK_SECRETS},
                          .lines.request = request,
                          .totals.request = request};
    struct run_outcome outcome = {0};
    int rc = begin(&run, scratch, &outcome, err);

    if (rc == 0 && request->command) {
        run.began = metric_time_monotonic();
        run.ended = run.began;
        if (command_release(&run.command, request->command[0], err) < 0)
            note_failure(&run, err);
        follow_command(&run);
    } else if (rc == 0) {
        follow_running(&run);
    }
    if (rc == 0)
        take_last_sample(&run);
    if (run.command.gate.pid)
        outcome.status = command_finish(&run.command, &outcome.signal_number);
    if (rc == 0)
        finish(&run, &outcome);
    release(&run);
    if (rc < 0)
        return rc;
    if (outcome.status)
        return outcome.status;
    return run.failure.code ? EXIT_FAILURE : EXIT_SUCCESS;
}
