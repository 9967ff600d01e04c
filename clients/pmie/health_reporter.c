/* Telling a daemon how pmie is doing. A report waits for the daemon's answer, so it has a thread of its own.
 *
 * The evaluator leaves its latest figures under a lock. The thread looks at them every second, and sends them at once
 * if something has gone wrong, and otherwise every ten seconds. */
#include "pmie.h"

#include "health.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static const int64_t between_looks = METRIC_SECOND, between_reports = 10 * METRIC_SECOND;
static const int64_t longest_stop = 2 * METRIC_SECOND;

struct pmie_figures {
    struct metric_rules_status status;
    struct action_counts actions;
    uint64_t failed_reloads;
};

struct health_reporter {
    struct health *health;
    struct runner *runner;
    pthread_t thread;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t wake;
    struct pmie_figures latest;
    bool stopping;
};

static struct timespec timespec_of(int64_t time)
{
    return (struct timespec){time / METRIC_SECOND, time % METRIC_SECOND};
}

/* A report that fails is not tried again, since the next one replaces it. */
static void send_figures(struct health *health, const struct pmie_figures *figures)
{
    health_text(health, "actions.last_failure", figures->actions.last_failure);
    if (figures->status.last_time)
        health_seconds(health, "last_evaluation", figures->status.last_time);
    health_count(health, "rules", figures->status.statements);
    health_count(health, "failed_reloads", figures->failed_reloads);
    health_count(health, "evaluations.true", figures->status.true_count);
    health_count(health, "evaluations.false", figures->status.false_count);
    health_count(health, "evaluations.unknown", figures->status.unknown_count);
    health_count(health, "actions.succeeded", figures->actions.succeeded);
    health_count(health, "actions.pending", figures->actions.pending);
    health_count(health, "actions.failed", figures->actions.failed);
    health_send(health);
}

static bool has_first_evaluation(const struct pmie_figures *figures, const struct pmie_figures *sent)
{
    return figures->status.last_time && !sent->status.last_time;
}

static bool is_urgent(const struct pmie_figures *figures, const struct pmie_figures *sent)
{
    if (figures->actions.failed != sent->actions.failed || figures->failed_reloads != sent->failed_reloads)
        return true;
    return figures->status.statements != sent->status.statements || has_first_evaluation(figures, sent);
}

static void *keep_reporting(void *argument)
{
    struct health_reporter *reporter = argument;
    struct pmie_figures sent = {0};
    int64_t due = 0;

    pthread_mutex_lock(&reporter->lock);
    while (!reporter->stopping) {
        struct pmie_figures figures = reporter->latest;

        pthread_mutex_unlock(&reporter->lock);
        figures.actions = runner_counts(reporter->runner);
        if (figures.status.statements && (is_urgent(&figures, &sent) || metric_time_monotonic() >= due)) {
            send_figures(reporter->health, &figures);
            sent = figures;
            due = metric_time_monotonic() + between_reports;
        }

        struct timespec next_look = timespec_of(metric_time_monotonic() + between_looks);
        pthread_mutex_lock(&reporter->lock);
        if (!reporter->stopping && !has_first_evaluation(&reporter->latest, &sent))
            pthread_cond_clockwait(&reporter->wake, &reporter->lock, CLOCK_MONOTONIC, &next_look);
    }
    pthread_mutex_unlock(&reporter->lock);
    if (sent.status.statements)
        health_leave(reporter->health);
    return NULL;
}

static struct health *new_health(const struct cli *cli, const char *rule_file)
{
    char *path = realpath(rule_file, NULL);
    char *instance = metric_format("%d %.1000s", getpid(), path ? path : rule_file);
    struct health *health = health_new(&(struct health_options){
        .cli = cli,
        .subject = "this pmie",
        .prefix = "metricd.pmie",
        .instance = instance,
        .origin = cli->origins.items[0],
    });

    free(instance);
    free(path);
    return health;
}

struct health_reporter *health_reporter_start(const struct cli *cli, const char *rule_file, struct runner *runner)
{
    struct health_reporter *reporter = metric_alloc(1, sizeof *reporter);

    *reporter = (struct health_reporter){
        .health = new_health(cli, rule_file),
        .runner = runner,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .wake = PTHREAD_COND_INITIALIZER,
    };
    if (pthread_create(&reporter->thread, NULL, keep_reporting, reporter) == 0)
        return reporter;
    cli_note(cli, "this pmie is left out of metricd.pmie.*: cannot start a thread");
    health_free(reporter->health);
    free(reporter);
    return NULL;
}

void health_reporter_update(struct health_reporter *reporter, const struct metric_rules_status *status,
                            uint64_t failed_reloads)
{
    if (!reporter)
        return;
    pthread_mutex_lock(&reporter->lock);
    if (!reporter->latest.status.last_time)
        pthread_cond_signal(&reporter->wake);
    reporter->latest.status = *status;
    reporter->latest.failed_reloads = failed_reloads;
    pthread_mutex_unlock(&reporter->lock);
}

bool health_reporter_stop(struct health_reporter *reporter)
{
    struct timespec deadline = timespec_of(metric_time_now() + longest_stop);

    if (!reporter)
        return true;
    pthread_mutex_lock(&reporter->lock);
    reporter->stopping = true;
    pthread_cond_signal(&reporter->wake);
    pthread_mutex_unlock(&reporter->lock);
    if (pthread_timedjoin_np(reporter->thread, NULL, &deadline) != 0)
        return false;
    health_free(reporter->health);
    free(reporter);
    return true;
}
