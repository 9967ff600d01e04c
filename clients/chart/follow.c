/* The thread that samples live hosts into their histories. Names that were asked for together share a stream. */
#include "follow.h"

#include "history.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define IDLE_LIMIT (600 * METRIC_SECOND)
#define TRIM_PERIOD (10 * METRIC_SECOND)
/* A host's clock that is further from ours than this, and one interval, is not believed. */
#define MOST_SKEW (2 * METRIC_SECOND)

enum { MOST_WATCHES = 200 };

struct watch {
    struct metric_query query;
    struct metric_stream *stream;
    struct metric_rates *rates;
    struct metric_sample *latest;
    int64_t asked; /* monotonic; METRIC_NEVER for good */
    int64_t first, before, time;
    unsigned samples;
    struct metric_error failure;
    struct followed *host;
    struct metric_arena arena;
};

struct followed {
    struct follower *follower;
    struct metric_context *context;
    pthread_mutex_t lock; /* over the rest */
    METRIC_VECTOR(struct watch *) watches;
    size_t names;
    struct history history;
    struct host_state state;
    int64_t heard_at, trimmed_at; /* monotonic */
};

struct follower {
    int64_t interval, keep;
    METRIC_VECTOR(struct followed *) hosts;
    METRIC_VECTOR(struct metric_context *) contexts;
    int wake;
    pthread_t thread;
    bool started;
    _Atomic bool stopping;
};

struct follower *follower_new(int64_t interval, int64_t keep)
{
    struct follower *follower = metric_alloc(1, sizeof *follower);

    *follower = (struct follower){interval, keep, .wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    return follower;
}

struct followed *follower_add(struct follower *follower, struct metric_context *context)
{
    struct followed *host = metric_alloc(1, sizeof *host);

    *host = (struct followed){follower, context, PTHREAD_MUTEX_INITIALIZER, .heard_at = metric_time_monotonic()};
    snprintf(host->state.hostname, sizeof host->state.hostname, "%s", metric_context_about(context)->hostname);
    METRIC_PUSH(follower->hosts, host);
    METRIC_PUSH(follower->contexts, context);
    return host;
}

static void watch_free(struct watch *watch)
{
    watch->host->names -= watch->query.count;
    metric_stream_close(watch->stream);
    metric_rates_free(watch->rates);
    metric_sample_unref(watch->latest);
    metric_arena_free(&watch->arena);
    free(watch);
}

static void take_number(void *state, const struct identity *identity, double value, bool is_rate)
{
    struct watch *watch = state;
    int64_t one_back = watch->time - watch->host->follower->interval;

    history_add(&watch->host->history, identity, is_rate && watch->before < one_back ? watch->before : one_back,
                watch->time, value);
}

/* The tick that a sample belongs to, so that each column holds exactly one. */
static int64_t tick_of(const struct metric_sample *sample, int64_t interval)
{
    int64_t now = metric_time_now();
    int64_t time = sample->time > now + MOST_SKEW || sample->time < now - MOST_SKEW - interval ? now : sample->time;

    return (time + interval / 10) / interval * interval;
}

/* Whoever shows it names the host anyway. */
static void set_problem(struct followed *host, const char *text)
{
    struct metric_span rest = metric_span_of(text);
    bool named = metric_span_skip(&rest, metric_context_about(host->context)->origin) && metric_span_skip(&rest, ": ");

    snprintf(host->state.problem, sizeof host->state.problem, "%s", named ? rest.start : text);
}

static void take_sample(struct watch *watch, struct metric_sample *raw)
{
    struct followed *host = watch->host;
    struct metric_sample *rates = metric_rates_next(watch->rates, raw);

    host->state.heard = true;
    host->state.up = !raw->error;
    set_problem(host, raw->error && raw->message ? raw->message : "");
    if (!raw->error) {
        watch->before = watch->time;
        watch->time = tick_of(raw, host->follower->interval);
        watch->first = watch->first ? watch->first : watch->time;
        watch->samples += watch->samples < 2;
        host->heard_at = metric_time_monotonic();
        host->state.first = host->state.first ? host->state.first : watch->time;
        snprintf(host->state.hostname, sizeof host->state.hostname, "%s",
                 metric_context_about(host->context)->hostname);
        each_number(raw, rates, take_number, watch);
    }
    metric_sample_unref(rates);
    metric_sample_unref(watch->latest);
    watch->latest = raw;
}

static void serve_watch(struct watch *watch)
{
    struct followed *host = watch->host;
    struct metric_sample *raw;
    struct metric_error err;
    int rc = 0;

    if (watch->failure.code)
        return;
    if (!watch->stream)
        rc = metric_stream_open(&watch->stream, host->context, &watch->query,
                                &(struct metric_window){.interval = host->follower->interval}, &err);
    while (rc == 0 && (rc = metric_stream_next(watch->stream, &raw, &err)) == 0)
        take_sample(watch, raw);
    if (rc == METRIC_EAGAIN)
        return;
    watch->failure = err;
    if (!host->state.up) {
        host->state.heard = true;
        set_problem(host, err.text);
    }
}

static void serve_host(struct followed *host, int64_t now)
{
    size_t kept = 0;

    pthread_mutex_lock(&host->lock);
    bool tidy = now - host->trimmed_at > TRIM_PERIOD;
    for (size_t i = 0; i < host->watches.count; i++) {
        struct watch *watch = host->watches.items[i];

        if (watch->asked < now - IDLE_LIMIT) {
            watch_free(watch);
            continue;
        }
        if (tidy && watch->failure.code) { /* what was refused is tried again */
            metric_stream_close(watch->stream);
            watch->stream = NULL;
            watch->failure.code = 0;
        }
        serve_watch(host->watches.items[kept++] = watch);
    }
    host->watches.count = kept;
    if (tidy || host->history.stretches > MOST_STRETCHES + MOST_STRETCHES / 4) {
        int64_t wall = metric_time_now();

        history_trim(&host->history, wall - host->follower->keep, wall + MOST_SKEW);
        host->trimmed_at = now;
    }
    pthread_mutex_unlock(&host->lock);
}

static void *follow(void *argument)
{
    struct follower *follower = argument;
    eventfd_t unused;

    while (!follower->stopping) {
        int64_t now = metric_time_monotonic();

        for (size_t i = 0; i < follower->hosts.count; i++)
            serve_host(follower->hosts.items[i], now);
        if (metric_context_wait(follower->contexts.items, follower->contexts.count, follower->wake, now + TRIM_PERIOD))
            eventfd_read(follower->wake, &unused);
    }
    return NULL;
}

int follower_start(struct follower *follower, struct metric_error *err)
{
    sigset_t all, before;

    if (follower->hosts.count == 0)
        return 0;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    errno = follower->wake < 0 ? EMFILE : pthread_create(&follower->thread, NULL, follow, follower);
    follower->started = errno == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return follower->started ? 0 : metric_fail_errno(err, "cannot start a thread");
}

void follower_free(struct follower *follower)
{
    if (!follower)
        return;
    follower->stopping = true;
    eventfd_write(follower->wake, 1);
    if (follower->started)
        pthread_join(follower->thread, NULL);
    for (size_t i = 0; i < follower->hosts.count; i++) {
        struct followed *host = follower->hosts.items[i];

        while (host->watches.count)
            watch_free(host->watches.items[--host->watches.count]);
        free(host->watches.items);
        history_free(&host->history);
        free(host);
    }
    close(follower->wake);
    free(follower->hosts.items);
    free(follower->contexts.items);
    free(follower);
}

int64_t followed_interval(const struct followed *host)
{
    return host->follower->interval;
}

struct host_state followed_state(struct followed *host)
{
    pthread_mutex_lock(&host->lock);
    struct host_state state = host->state;
    int64_t silence = metric_time_monotonic() - host->heard_at;
    pthread_mutex_unlock(&host->lock);

    if ((state.up || !state.heard) && silence > 2 * host->follower->interval + 3 * METRIC_SECOND) {
        state.up = false;
        state.heard = true;
        snprintf(state.problem, sizeof state.problem, "no answer for %s",
                 metric_interval_format(silence / METRIC_SECOND * METRIC_SECOND).text);
    }
    return state;
}

static struct watch *watch_of(const struct followed *host, const char *name, size_t *selector)
{
    for (size_t i = 0; i < host->watches.count; i++)
        for (*selector = 0; *selector < host->watches.items[i]->query.count; ++*selector)
            if (strcmp(host->watches.items[i]->query.selectors[*selector].name, name) == 0)
                return host->watches.items[i];
    return NULL;
}

int followed_want(struct followed *host, const struct metric_query *query, bool for_good, struct metric_error *err)
{
    struct metric_selector *fresh = metric_alloc(query->count + 1, sizeof *fresh);
    int64_t asked = for_good ? METRIC_NEVER : metric_time_monotonic();
    size_t count = 0, unused;
    int rc = 0;

    pthread_mutex_lock(&host->lock);
    for (size_t i = 0; i < query->count; i++) {
        struct watch *watch = watch_of(host, query->selectors[i].name, &unused);
        bool listed = false;

        for (size_t j = 0; !watch && j < count; j++)
            listed |= strcmp(fresh[j].name, query->selectors[i].name) == 0;
        if (watch)
            watch->asked = asked > watch->asked ? asked : watch->asked;
        else if (!listed)
            fresh[count++].name = query->selectors[i].name;
    }
    if (count && (host->names + count > MOST_FOLLOWED_NAMES || host->watches.count == MOST_WATCHES)) {
        rc =
            metric_fail(err, -E2BIG, "past the limit of %d names in %d sets that are followed at once; try again later",
                        MOST_FOLLOWED_NAMES, MOST_WATCHES);
    } else if (count) {
        struct watch *watch = metric_alloc(1, sizeof *watch);

        *watch = (struct watch){.rates = metric_rates_new(METRIC_UTILISATION), .asked = asked, .host = host};
        watch->query = metric_query_copy(&(struct metric_query){count, fresh, query->flags}, &watch->arena);
        METRIC_PUSH(host->watches, watch);
        host->names += count;
        eventfd_write(host->follower->wake, 1);
    }
    pthread_mutex_unlock(&host->lock);
    free(fresh);
    return rc;
}

int64_t followed_since(struct followed *host, const struct metric_query *query)
{
    int64_t now = metric_time_now(), since = now - host->follower->keep;
    size_t unused;

    pthread_mutex_lock(&host->lock);
    since = since > host->history.forgotten ? since : host->history.forgotten;
    for (size_t i = 0; i < query->count; i++) {
        const struct watch *watch = watch_of(host, query->selectors[i].name, &unused);
        int64_t first = watch && watch->first ? watch->first : now;

        since = first > since ? first : since;
    }
    pthread_mutex_unlock(&host->lock);
    return since;
}

static void explain(const struct watch *watch, size_t selector, struct table *table)
{
    const char *name = watch->query.selectors[selector].name;

    if (watch->failure.code)
        table_note_absence(table, name, watch->failure.code, watch->failure.text);
    for (size_t i = 0; watch->latest && !watch->latest->error && i < watch->latest->count; i++) {
        const struct metric_result *result = &watch->latest->results[i];

        if (result->desc->selector != selector || strcmp(result->desc->name, name) != 0)
            continue;
        if (result->error)
            table_note_absence(table, name, result->error,
                               result->message ? result->message : metric_strerror(result->error));
        else if (result->desc->type == METRIC_STRING)
            table_note_absence(table, name, -EINVAL, "its values are text, and cannot be drawn");
    }
}

void followed_read(struct followed *host, const struct metric_query *query, int64_t since, struct table *table)
{
    pthread_mutex_lock(&host->lock);
    history_read(&host->history, query, since, table);
    for (size_t i = 0, selector; i < query->count; i++) {
        const struct watch *watch = watch_of(host, query->selectors[i].name, &selector);

        if (!watch)
            continue;
        table->pending |= watch->samples < 2 && !watch->failure.code;
        explain(watch, selector, table);
    }
    pthread_mutex_unlock(&host->lock);
}
