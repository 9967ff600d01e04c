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

/* One stream from a host. */
struct host_watch {
    struct metric_query query;
    struct watched_name *names; /* one for each selector */
    struct metric_stream *stream;
    struct metric_rates *rates;
    struct metric_sample *latest;
    int64_t asked;      /* monotonic; METRIC_NEVER for good */
    int64_t first;      /* the tick of its first sample, or 0 */
    int64_t time, tick; /* of its latest sample; both 0 after a gap */
    unsigned samples;   /* so far, up to the two that a rate needs */
    struct metric_error failure;
    struct followed *host;
    struct metric_arena arena;
};

/* Which watch samples a name. */
struct watched_name {
    struct host_watch *watch;
    UT_hash_handle hh;
};

struct followed {
    struct follower *follower;
    struct metric_context *context;
    pthread_mutex_t lock; /* over the rest */
    METRIC_VECTOR(struct host_watch *) watches;
    struct watched_name *names; /* a hash table */
    struct host_history history;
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
    host->history.interval = follower->interval;
    snprintf(host->state.hostname, sizeof host->state.hostname, "%s", metric_context_about(context)->hostname);
    METRIC_PUSH(follower->hosts, host);
    METRIC_PUSH(follower->contexts, context);
    return host;
}

static void watch_free(struct host_watch *watch)
{
    for (size_t i = 0; i < watch->query.count; i++)
        HASH_DEL(watch->host->names, &watch->names[i]); // NOLINT(clang-analyzer-core.NullDereference): it is in there
    metric_stream_close(watch->stream);
    metric_rates_free(watch->rates);
    metric_sample_unref(watch->latest);
    metric_arena_free(&watch->arena);
    free(watch);
}

/* A sample's time by a clock that can be believed. */
static int64_t believed_time(const struct metric_sample *sample, int64_t interval)
{
    int64_t now = metric_time_now();
    bool is_believed = sample->time <= now + MOST_SKEW && sample->time >= now - MOST_SKEW - interval;

    return is_believed ? sample->time : now;
}

/* Whoever shows it names the host anyway. */
static void set_problem(struct followed *host, const char *text)
{
    struct metric_span rest = metric_span_of(text);
    bool named = metric_span_skip(&rest, metric_context_about(host->context)->origin) && metric_span_skip(&rest, ": ");

    snprintf(host->state.problem, sizeof host->state.problem, "%s", named ? rest.start : text);
}

static void add_to_history(struct host_watch *watch, const struct metric_sample *raw, const struct metric_sample *rates)
{
    struct followed *host = watch->host;
    int64_t interval = host->follower->interval;
    int64_t time = believed_time(raw, interval);
    /* The first sample comes at once, and so says nothing of how far apart they are. */
    int64_t previous = watch->time && time - watch->time > interval ? watch->time : time - interval;
    int64_t tick = metricd_series_tick(time, raw->monotonic, previous, 0, interval);

    history_add(&host->history, raw, rates, watch->tick, tick);
    watch->time = time;
    watch->tick = tick;
    if (!watch->first)
        watch->first = tick;
    if (!host->state.first)
        host->state.first = tick;
    if (watch->samples < 2)
        watch->samples++;
}

static void take_sample(struct host_watch *watch, struct metric_sample *raw)
{
    struct followed *host = watch->host;
    struct metric_sample *rates = metric_rates_next(watch->rates, raw);

    host->state.heard = true;
    host->state.up = !raw->error;
    set_problem(host, raw->error && raw->message ? raw->message : "");
    if (raw->error) {
        watch->time = 0;
        watch->tick = 0;
    } else {
        host->heard_at = metric_time_monotonic();
        snprintf(host->state.hostname, sizeof host->state.hostname, "%s",
                 metric_context_about(host->context)->hostname);
        add_to_history(watch, raw, rates);
    }
    metric_sample_unref(rates);
    metric_sample_unref(watch->latest);
    watch->latest = raw;
}

static void serve_watch(struct host_watch *watch)
{
    struct followed *host = watch->host;
    struct metric_window window = {.interval = host->follower->interval};
    struct metric_sample *raw;
    struct metric_error err;
    int rc = 0;

    if (watch->failure.code)
        return;
    if (!watch->stream)
        rc = metric_stream_open(&watch->stream, host->context, &watch->query, &window, &err);
    while (rc == 0) {
        rc = metric_stream_next(watch->stream, &raw, &err);
        if (rc == 0)
            take_sample(watch, raw);
    }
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

    bool is_time_to_tidy = now - host->trimmed_at > TRIM_PERIOD;
    for (size_t i = 0; i < host->watches.count; i++) {
        struct host_watch *watch = host->watches.items[i];

        if (watch->asked < now - IDLE_LIMIT) {
            watch_free(watch);
            continue;
        }
        if (is_time_to_tidy && watch->failure.code) { /* what was refused is tried again */
            metric_stream_close(watch->stream);
            watch->stream = NULL;
            watch->failure.code = 0;
            watch->tick = 0;
        }
        host->watches.items[kept++] = watch;
        serve_watch(watch);
    }
    host->watches.count = kept;
    if (is_time_to_tidy || host->history.added > MOST_PAST / 4) {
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

    bool is_known_to_be_down = state.heard && !state.up;
    if (!is_known_to_be_down && silence > 2 * host->follower->interval + 3 * METRIC_SECOND) {
        state.up = false;
        state.heard = true;
        snprintf(state.problem, sizeof state.problem, "no answer for %s",
                 metric_interval_format(silence / METRIC_SECOND * METRIC_SECOND).text);
    }
    return state;
}

static struct host_watch *watch_of(const struct followed *host, const char *name)
{
    const struct watched_name *found;

    HASH_FIND_STR(host->names, name, found);
    return found ? found->watch : NULL;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct metric_selector *)a)->name, ((const struct metric_selector *)b)->name);
}

/* Returns how many are left. */
static size_t remove_repeats(struct metric_selector *selectors, size_t count)
{
    size_t kept = 0;

    qsort(selectors, count, sizeof *selectors, compare_names);
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || compare_names(&selectors[kept - 1], &selectors[i]) != 0)
            selectors[kept++] = selectors[i];
    return kept;
}

static int add_watch(struct followed *host, const struct metric_query *query, int64_t asked, struct metric_error *err)
{
    if (HASH_COUNT(host->names) + query->count > MOST_FOLLOWED_NAMES || host->watches.count == MOST_WATCHES)
        return metric_fail(err, -E2BIG,
                           "past the limit of %d names in %d sets that are followed at once; try again later",
                           MOST_FOLLOWED_NAMES, MOST_WATCHES);

    struct host_watch *watch = metric_alloc(1, sizeof *watch);
    *watch = (struct host_watch){.rates = metric_rates_new(METRIC_UTILISATION), .asked = asked, .host = host};
    watch->query = metric_query_copy(query, &watch->arena);
    watch->names = metric_arena_alloc(&watch->arena, query->count, sizeof *watch->names);
    for (size_t i = 0; i < query->count; i++) {
        const char *name = watch->query.selectors[i].name;

        watch->names[i].watch = watch;
        HASH_ADD_KEYPTR(hh, host->names, name, strlen(name), &watch->names[i]);
    }
    METRIC_PUSH(host->watches, watch);
    eventfd_write(host->follower->wake, 1);
    return 0;
}

int followed_want(struct followed *host, const struct metric_query *query, bool for_good, struct metric_error *err)
{
    struct metric_selector *fresh = metric_alloc(query->count + 1, sizeof *fresh);
    int64_t asked = for_good ? METRIC_NEVER : metric_time_monotonic();
    size_t count = 0;
    int rc = 0;

    pthread_mutex_lock(&host->lock);
    for (size_t i = 0; i < query->count; i++) {
        struct host_watch *watch = watch_of(host, query->selectors[i].name);

        if (!watch)
            fresh[count++].name = query->selectors[i].name;
        else if (asked > watch->asked)
            watch->asked = asked;
    }
    if (count)
        rc = add_watch(host, &(struct metric_query){remove_repeats(fresh, count), fresh, query->flags}, asked, err);
    pthread_mutex_unlock(&host->lock);
    free(fresh);
    return rc;
}

int64_t followed_since(struct followed *host, const struct metric_query *query)
{
    int64_t now = metric_time_now();

    pthread_mutex_lock(&host->lock);

    int64_t since = history_complete_since(&host->history, query);
    if (since < now - host->follower->keep)
        since = now - host->follower->keep;
    for (size_t i = 0; i < query->count; i++) {
        const struct host_watch *watch = watch_of(host, query->selectors[i].name);
        int64_t first = watch && watch->first ? watch->first : now;

        if (first > since)
            since = first;
    }
    pthread_mutex_unlock(&host->lock);
    return since;
}

/* Notes why any of the watch's names gave nothing in its latest sample. */
static void note_absences(const struct host_watch *watch, struct chart_table *table)
{
    for (size_t i = 0; watch->failure.code && i < watch->query.count; i++)
        table_note_absence(table, watch->query.selectors[i].name, watch->failure.code, watch->failure.text);
    if (!watch->latest || watch->latest->error)
        return;
    for (size_t i = 0; i < watch->latest->count; i++) {
        const struct metric_result *result = &watch->latest->results[i];
        const char *name = watch->query.selectors[result->desc->selector].name;

        if (strcmp(result->desc->name, name) != 0)
            continue;
        if (result->error)
            table_note_absence(table, name, result->error,
                               result->message ? result->message : metric_strerror(result->error));
        else if (result->desc->type == METRIC_STRING)
            table_note_absence(table, name, -EINVAL, "its values are text, and cannot be drawn");
    }
}

void followed_read(struct followed *host, const struct metric_query *query, int64_t since, struct chart_table *table)
{
    const struct host_watch *previous = NULL;

    pthread_mutex_lock(&host->lock);
    history_read(&host->history, query, since, table);
    for (size_t i = 0; i < query->count; i++) {
        const struct host_watch *watch = watch_of(host, query->selectors[i].name);

        if (!watch || watch == previous)
            continue;
        if (watch->samples < 2 && !watch->failure.code)
            table->pending = true;
        note_absences(watch, table);
        previous = watch;
    }
    pthread_mutex_unlock(&host->lock);
}
