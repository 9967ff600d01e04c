/* Telling a daemon how pmie is doing. Storing waits for an answer, so it has a thread and a connection of its own. */
#include "pmie.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* It looks every second, and reports at once what has gone wrong. */
static const int64_t between_reports = 10 * METRIC_SECOND;

struct report {
    struct metric_rules_status status;
    struct action_counts actions;
    uint64_t failed_reloads;
};

struct publisher {
    const struct cli *cli;
    struct runner *runner;
    char *instance;
    struct metric_origin
        origins[2]; /* the first host; then this machine's daemon, if that one lets only others store */
    size_t origin;
    struct metric_context *context;

    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct report latest;
    bool stopping;
};

static int store_all(struct publisher *publisher, const struct report *report, struct metric_error *err)
{
    const struct {
        const char *name;
        uint64_t value;
    } numbers[] = {
        {"pid", (uint64_t)getpid()},
        {"rules", report->status.statements},
        {"failed_reloads", report->failed_reloads},
        {"evaluations.true", report->status.true_count},
        {"evaluations.false", report->status.false_count},
        {"evaluations.unknown", report->status.unknown_count},
        {"actions.succeeded", report->actions.succeeded},
        {"actions.pending", report->actions.pending},
        {"actions.failed", report->actions.failed},
    };
    struct metric_arena arena = {0};
    int rc = metric_context_store(publisher->context, "metricd.pmie.actions.last_failure", publisher->instance,
                                  report->actions.last_failure, err);

    if (rc == 0 && report->status.last_time)
        rc = metric_context_store(publisher->context, "metricd.pmie.last_evaluation", publisher->instance,
                                  metric_arena_format(&arena, "%.3f", (double)report->status.last_time / METRIC_SECOND),
                                  err);
    for (size_t i = 0; rc == 0 && i < METRIC_COUNT(numbers); i++)
        rc = metric_context_store(publisher->context, metric_arena_format(&arena, "metricd.pmie.%s", numbers[i].name),
                                  publisher->instance, metric_arena_format(&arena, "%" PRIu64, numbers[i].value), err);
    metric_arena_free(&arena);
    return rc;
}

/* The connection is kept only while it works. */
static int send_report(struct publisher *publisher, const struct report *report, struct metric_error *err)
{
    int rc = publisher->context
                 ? 0
                 : metric_context_open(&publisher->context, &publisher->origins[publisher->origin], 0, err);

    if (rc == 0 && (rc = store_all(publisher, report, err)) == 0)
        return 0;
    metric_context_close(publisher->context);
    publisher->context = NULL;
    if (rc != METRIC_EDENIED || publisher->origin > 0)
        return rc;

    struct metric_error second;
    publisher->origin++;
    if ((rc = send_report(publisher, report, &second)) < 0)
        cli_note(publisher->cli, "this pmie is left out of metricd.pmie.*: %s", err->text);
    return rc;
}

static bool is_urgent(const struct report *report, const struct report *sent)
{
    return report->actions.failed != sent->actions.failed || report->failed_reloads != sent->failed_reloads ||
           report->status.statements != sent->status.statements || !report->status.last_time != !sent->status.last_time;
}

static void *publish(void *argument)
{
    struct publisher *publisher = argument;
    struct report sent = {0};
    struct metric_error err;
    int64_t due = 0;

    pthread_mutex_lock(&publisher->lock);
    while (!publisher->stopping) {
        struct report report = publisher->latest;

        pthread_mutex_unlock(&publisher->lock);
        report.actions = runner_counts(publisher->runner);
        if (report.status.statements && (is_urgent(&report, &sent) || metric_time_monotonic() >= due)) {
            send_report(publisher, &report, &err);
            sent = report;
            due = metric_time_monotonic() + between_reports;
        }
        int64_t wake = metric_time_monotonic() + METRIC_SECOND;
        pthread_mutex_lock(&publisher->lock);
        if (!publisher->stopping && (sent.status.last_time || !publisher->latest.status.last_time))
            pthread_cond_clockwait(&publisher->wake, &publisher->lock, CLOCK_MONOTONIC,
                                   &(struct timespec){wake / METRIC_SECOND, wake % METRIC_SECOND});
    }
    pthread_mutex_unlock(&publisher->lock);
    if (publisher->context)
        metric_context_store(publisher->context, "metricd.pmie.pid", publisher->instance, "0", &err);
    metric_context_close(publisher->context);
    return NULL;
}

struct publisher *publisher_start(const struct cli *cli, const char *rule_file, struct runner *runner)
{
    struct metric_origin origin = cli->origins.items[0];

    if (origin.kind == METRIC_ORIGIN_LOCAL || origin.kind == METRIC_ORIGIN_ARCHIVE)
        return NULL;
    struct publisher *publisher = metric_alloc(1, sizeof *publisher);
    char *path = realpath(rule_file, NULL);
    *publisher = (struct publisher){cli,
                                    runner,
                                    metric_format("%d %.1000s", getpid(), path ? path : rule_file),
                                    {origin, {METRIC_ORIGIN_DEFAULT}},
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .wake = PTHREAD_COND_INITIALIZER};
    free(path);
    if (pthread_create(&publisher->thread, NULL, publish, publisher) == 0)
        return publisher;
    cli_note(cli, "this pmie is left out of metricd.pmie.*: cannot start a thread");
    free(publisher->instance);
    free(publisher);
    return NULL;
}

void publisher_update(struct publisher *publisher, const struct metric_rules_status *status, uint64_t failed_reloads)
{
    if (!publisher)
        return;
    pthread_mutex_lock(&publisher->lock);
    if (!publisher->latest.status.last_time)
        pthread_cond_signal(&publisher->wake);
    publisher->latest.status = *status;
    publisher->latest.failed_reloads = failed_reloads;
    pthread_mutex_unlock(&publisher->lock);
}

bool publisher_stop(struct publisher *publisher)
{
    int64_t deadline = metric_time_now() + 2 * METRIC_SECOND;

    if (!publisher)
        return true;
    pthread_mutex_lock(&publisher->lock);
    publisher->stopping = true;
    pthread_cond_signal(&publisher->wake);
    pthread_mutex_unlock(&publisher->lock);
    if (pthread_timedjoin_np(publisher->thread, NULL,
                             &(struct timespec){deadline / METRIC_SECOND, deadline % METRIC_SECOND}) != 0)
        return false;
    free(publisher->instance);
    free(publisher);
    return true;
}
