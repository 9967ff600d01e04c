/* One host's streams: opening them, renewing them as its metrics change, and passing their samples on. */
#include "recorder.h"

#include "health.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define PLAN_PERIOD (10 * METRIC_SECOND)
#define REPORT_PERIOD (10 * METRIC_SECOND)
#define RETRY_PERIOD (250 * METRIC_MILLISECOND)

int recorder_describe(struct metric_context *context, struct metric_catalog **catalog, struct metric_error *err)
{
    return metric_context_describe(context, &(struct metric_query){1, &(struct metric_selector){""}, METRIC_QUERY_ALL},
                                   catalog, err);
}

void recorder_check(const struct cli *cli, const struct settings *settings, struct metric_context *context,
                    const struct metric_catalog *catalog)
{
    for (const struct rule *rule = settings->rules.items; rule < settings->rules.items + settings->rules.count;
         rule++) {
        bool matches = false, takes = false;
        struct metric_error err;

        for (size_t i = 0; rule->place && !takes && i < catalog->count; i++) {
            matches = matches || metric_name_matches(catalog->descs[i].name, rule->selector.name);
            takes = rule_takes(settings, rule, &catalog->descs[i]);
        }
        if (!rule->place)
            continue;
        if (takes) {
            struct metric_query query = {1, &rule->selector, METRIC_QUERY_ALL};

            /* Only a warning, since a disk or a process that is to be recorded may come later. */
            if (rule->by_number || rule->state != RULE_ON ||
                cli_check_instances(cli, &context, 1, &query, &err) != METRIC_EINSTANCE)
                continue;
        } else if (matches) {
            metric_fail(&err, -EINVAL, "%s: its metrics are costly, sensitive or excluded; name them in full",
                        rule->selector.name);
        } else {
            cli_unknown_metric(context, rule->selector.name, &err);
        }
        cli_note(cli, "%s: warning: %s%s%s", metric_context_about(context)->origin, rule->place,
                 *rule->place ? ": " : "", err.text);
    }
}

static void open_stream(struct recorder *recorder, struct interval_group *group)
{
    struct metric_window window = {.interval = group->interval == ONCE ? 0 : group->interval};

    metric_stream_close(group->stream);
    group->stream = NULL;
    if (group->query.count)
        metric_stream_open(&group->stream, recorder->context, &group->query, &window, &recorder->failure);
}

static void record_once_again(struct recorder *recorder)
{
    recorder->once_at = recorder->rows;
    for (size_t i = 0; i < recorder->groups.count; i++)
        if (recorder->groups.items[i].interval == ONCE)
            open_stream(recorder, &recorder->groups.items[i]);
}

static void make_groups(struct recorder *recorder)
{
    const struct settings *settings = recorder->settings;

    for (const struct rule *rule = settings->rules.items; rule < settings->rules.items + settings->rules.count;
         rule++) {
        int64_t interval = rule->interval ? rule->interval : settings->interval;
        bool known = rule->state != RULE_ON;

        for (size_t i = 0; i < recorder->groups.count; i++)
            known = known || recorder->groups.items[i].interval == interval;
        if (!known)
            METRIC_PUSH(recorder->groups, (struct interval_group){interval, .redactor = {METRIC_MASK_SECRETS}});
    }
}

static void set_gap(struct recorder *recorder, const struct metric_error *cause)
{
    const struct metric_about *about = metric_context_about(recorder->context);

    if (cause && !recorder->in_gap) {
        cli_note(recorder->cli, "%s; waiting for it", cause->text);
        if (recorder->last_time)
            spool_push(recorder->spool, about,
                       metric_sample_gap(NULL, recorder->last_time + METRIC_MILLISECOND, cause));
    } else if (!cause && recorder->in_gap) {
        cli_note(recorder->cli, "%s: recording%s", about->origin, recorder->last_time ? " again" : "");
        recorder->plan_due = recorder->report_due = metric_time_monotonic() + RETRY_PERIOD;
        if (recorder->last_time)
            record_once_again(recorder);
    }
    recorder->in_gap = cause;
}

static bool has_ticks(const struct recorder *recorder)
{
    for (size_t i = 0; i < recorder->groups.count; i++)
        if (recorder->groups.items[i].stream && recorder->groups.items[i].interval != ONCE)
            return true;
    return false;
}

/* Only a warning: a machine that was renamed must go on being recorded. */
static void check_host(const struct recorder *recorder)
{
    const char *host = metric_context_about(recorder->context)->hostname;
    struct metric_context *archive;
    struct metric_error unused;

    if (metric_context_open(&archive, &(struct metric_origin){METRIC_ORIGIN_ARCHIVE, recorder->folder}, 0, &unused) < 0)
        return;

    const struct metric_about *before = metric_context_about(archive);
    if (before->last && host && before->hostname && strcmp(before->hostname, host) != 0)
        cli_note(recorder->cli, "warning: %s was recorded from %s, but this is %s; they will replay as one host",
                 recorder->folder, before->hostname, host);
    metric_context_close(archive);
}

/* Streams bring the new metrics of their own subtrees. This finds the others. */
static void plan(struct recorder *recorder)
{
    struct metric_catalog *catalog;
    struct metric_error err;

    if (recorder_describe(recorder->context, &catalog, &err) < 0) {
        if (!has_ticks(recorder)) /* or else their stream says so */
            set_gap(recorder, &err);
        recorder->plan_due = metric_time_monotonic() + (has_ticks(recorder) ? PLAN_PERIOD : RETRY_PERIOD);
        return;
    }
    if (!has_ticks(recorder))
        set_gap(recorder, NULL);
    if (!recorder->checked) {
        check_host(recorder);
        recorder_check(recorder->cli, recorder->settings, recorder->context, catalog);
    }
    for (struct interval_group *group = recorder->groups.items; group < recorder->groups.items + recorder->groups.count;
         group++) {
        struct metric_arena arena = {0};
        struct metric_query query = plan_query(recorder->settings, catalog, group->interval, &arena);

        if (!metric_query_equal(&query, &group->query)) {
            metric_arena_free(&group->arena);
            group->query = metric_query_copy(&query, &group->arena);
            open_stream(recorder, group);
        }
        metric_arena_free(&arena);
    }
    /* Agents are still adding their metrics in a daemon's first moments. */
    recorder->plan_due =
        metric_time_monotonic() + (has_ticks(recorder) && recorder->checked ? PLAN_PERIOD : METRIC_SECOND);
    recorder->checked = true;
    metric_catalog_unref(catalog);
}

static int compare_samples(const void *left, const void *right)
{
    const struct metric_sample *a = *(struct metric_sample *const *)left, *b = *(struct metric_sample *const *)right;

    return (a->monotonic > b->monotonic) - (a->monotonic < b->monotonic);
}

static bool is_over(const struct recorder *recorder)
{
    const struct amount *limit = &recorder->limit;

    return recorder->failure.code || (limit->rows && recorder->rows >= limit->rows) ||
           (limit->bytes && spool_status(recorder->spool).bytes >= limit->bytes);
}

/* Passes on what has come, in order, and each stream's only as far as its first gap. False if nothing had come. */
static bool drain(struct recorder *recorder)
{
    METRIC_VECTOR(struct metric_sample *) samples = {0};
    struct metric_error gap = {0}, err;
    struct metric_sample *sample;

    for (struct interval_group *group = recorder->groups.items; group < recorder->groups.items + recorder->groups.count;
         group++) {
        int rc = METRIC_EAGAIN;

        while (group->stream) {
            rc = metric_stream_next(group->stream, &sample, &err);
            if (rc != 0 || sample->error)
                break;
            sample = sample_filter_apply(&group->filter, recorder->settings, group->interval, sample);
            METRIC_PUSH(samples, metricd_redact(&group->redactor, sample));
        }
        if (rc == 0) {
            metric_fail(&gap, sample->error, "%s", sample->message);
            metric_sample_unref(sample);
        } else if (rc != METRIC_EAGAIN && rc != METRIC_EEND) {
            recorder->failure = err;
        }
    }
    if (samples.count) {
        qsort(samples.items, samples.count, sizeof *samples.items, compare_samples);
        set_gap(recorder, NULL);
    }
    for (size_t i = 0; i < samples.count; i++) {
        if (is_over(recorder)) {
            metric_sample_unref(samples.items[i]);
            continue;
        }
        recorder->rows++;
        recorder->last_time = samples.items[i]->time;
        spool_push(recorder->spool, metric_context_about(recorder->context), samples.items[i]);
    }
    free(samples.items);
    if (gap.code)
        set_gap(recorder, &gap);
    return samples.count || gap.code;
}

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* What is recorded only once is needed in each file, since those before it will be deleted, and after dropped samples,
 * since no value crosses their gap. */
static void renew_once(struct recorder *recorder)
{
    struct spool_status status = spool_status(recorder->spool);
    bool resumed = status.drops > recorder->drops && !status.problem.code;
    bool new_file = recorder->files && status.files > recorder->files;
    bool just_recorded = recorder->rows <= recorder->once_at + 1;

    if (resumed || (new_file && !just_recorded))
        record_once_again(recorder);
    recorder->files = status.files;
    if (resumed)
        recorder->drops = status.drops;
}

static void record(struct recorder *recorder)
{
    int64_t now = metric_time_monotonic(), end = recorder->limit.time ? now + recorder->limit.time : METRIC_NEVER;

    recorder->report_due = now + RETRY_PERIOD;
    for (bool stop = false; !stop && !is_over(recorder); now = metric_time_monotonic()) {
        if (now >= recorder->plan_due && !(recorder->in_gap && has_ticks(recorder)))
            plan(recorder);
        if (now >= recorder->report_due) {
            recorder_report(recorder, false);
            bool settled = spool_status(recorder->spool).last_success || recorder->in_gap;
            recorder->report_due = now + (settled ? REPORT_PERIOD : METRIC_SECOND);
        }
        while (drain(recorder))
            continue;

        renew_once(recorder);

        int64_t plan_due = recorder->in_gap && has_ticks(recorder) ? METRIC_NEVER : recorder->plan_due;
        stop = now >= end || is_over(recorder) ||
               metric_context_wait(&recorder->context, 1, recorder->stop_fd,
                                   earlier(end, earlier(plan_due, recorder->report_due)));
    }
    drain(recorder);
}

void *recorder_run(void *argument)
{
    struct recorder *recorder = argument;

    make_groups(recorder);
    record(recorder);
    /* Said now, since the other hosts may go on being recorded for months. */
    if (recorder->failure.code)
        cli_note(recorder->cli, "%s; nothing more is recorded in %s", recorder->failure.text, recorder->folder);
    recorder_report(recorder, true);
    for (struct interval_group *group = recorder->groups.items; group < recorder->groups.items + recorder->groups.count;
         group++) {
        metric_stream_close(group->stream);
        sample_filter_clear(&group->filter);
        metricd_redactor_clear(&group->redactor);
        metric_arena_free(&group->arena);
    }
    free(recorder->groups.items);
    health_free(recorder->health);
    return write(recorder->done_fd, &(uint64_t){1}, sizeof(uint64_t)) < 0 ? NULL : recorder;
}
