/* Fetches: joining the reads that a plan needs, waiting for them, and gathering their results.
 *
 * A fetch has one part for each step of its plan, which is one source on one target. Each part joins the read of that
 * source that has not yet begun, or queues a new one, and waits. When no part is waiting, the fetch goes into the
 * host's list of finished ones, and host_dispatch tells its owner. */
#include "provider.h"

#include "base/shared.h"
#include "timing.h"

#include <assert.h>
#include <metric-private/epoch.h>
#include <stdlib.h>
#include <utlist.h>

struct fetch {
    struct metric_host *host;
    struct plan *plan; /* NULL for a store */
    void (*done)(void *owner);
    void *owner;
    int64_t time, monotonic; /* of its start, for a sample in which nothing was read */
    size_t part_count, waiting;
    struct fetch_part *parts; /* one for each step */
    uint64_t met_in;          /* the last job in which job_mark_waits met it */
    METRIC_VECTOR(struct metric_instances *) kept;
    struct metric_arena arena;
    struct fetch *prev, *next; /* while it is in the host's list of finished ones */
};

struct feed_history {
    const struct source_feed *feed; /* only compared, since it may have gone */
    struct read_timing timing;
};

static struct fetch *fetch_new(struct metric_host *host, size_t parts, void (*done)(void *owner), void *owner)
{
    struct fetch *fetch = metric_alloc(1, sizeof *fetch + parts * sizeof(struct fetch_part));

    *fetch = (struct fetch){.host = host, .done = done, .owner = owner, .part_count = parts};
    fetch->parts = (struct fetch_part *)(fetch + 1);
    for (size_t i = 0; i < parts; i++)
        fetch->parts[i].fetch = fetch;
    return fetch;
}

static void set_failure(struct fetch_part *part, const struct metric_error *cause)
{
    read_unref(part->read);
    part->read = NULL;
    part->error = cause->code;
    part->message = metric_arena_strdup(&part->fetch->arena, cause->text);
}

static void wait_for(struct fetch_part *part, struct read *read)
{
    part->read = shared_ref(read);
    part->waiting = true;
    part->fetch->waiting++;
    DL_APPEND(read->waiters, part);
}

static void finish_if_complete(struct fetch *fetch)
{
    if (fetch->waiting == 0)
        DL_APPEND(fetch->host->finished, fetch);
}

void part_finish(struct fetch_part *part, const struct metric_error *cause)
{
    assert(part->waiting && part->fetch->waiting > 0);
    DL_DELETE(part->read->waiters, part);
    part->waiting = false;
    if (cause)
        set_failure(part, cause);
    part->fetch->waiting--;
    finish_if_complete(part->fetch);
}

/* The first to join a read lends it its list of rows. Only a fetch of other rows gives the read a list of its own. */
static const uint32_t *join_read(struct fetch *fetch, const struct plan_step *step)
{
    struct source_feed *feed = step->feed;

    if (!feed->joinable) {
        feed->joinable = lane_enqueue(feed, step->rows);
        feed->has_own_rows = false;
    }
    struct read *read = feed->joinable;
    if (row_list_equal(read->rows, step->rows))
        return step->positions;
    if (!feed->has_own_rows) {
        struct row_list *lent = read->rows;

        read->rows = shared_new(sizeof *read->rows);
        for (size_t i = 0; i < lent->count; i++)
            row_list_add(read->rows, &feed->places, lent->items[i]);
        row_list_unref(lent);
        feed->has_own_rows = true;
    }
    uint32_t *positions = metric_arena_alloc(&fetch->arena, step->count, sizeof *positions);
    for (size_t i = 0; i < step->count; i++)
        positions[i] = row_list_add(read->rows, &feed->places, step->rows->items[step->positions[i]]);
    return positions;
}

struct fetch *fetch_start(struct metric_host *host, struct plan *plan, void (*done)(void *owner), void *owner)
{
    struct fetch *fetch = fetch_new(host, plan->step_count, done, owner);

    fetch->plan = shared_ref(plan);
    fetch->time = metric_time_now();
    fetch->monotonic = metric_time_monotonic();
    for (size_t i = 0; i < plan->step_count; i++) {
        const struct plan_step *step = &plan->steps[i];
        struct metric_error refusal;

        if (lane_refusal(step->feed->lane, &refusal) != 0) {
            set_failure(&fetch->parts[i], &refusal);
            continue;
        }
        fetch->parts[i].positions = join_read(fetch, step);
        wait_for(&fetch->parts[i], step->feed->joinable);
    }
    finish_if_complete(fetch);
    return fetch;
}

/* The feed of the target that the instance names, or else the first. */
static struct source_feed *feed_for(const struct provider_source *source, const char *instance)
{
    for (size_t i = 0; instance && i < source->feeds.count; i++)
        if (same_text(source->feeds.items[i]->lane->name, instance))
            return source->feeds.items[i];
    return source->feeds.count ? source->feeds.items[0] : NULL;
}

struct fetch *fetch_start_store(struct metric_host *host, struct agent_row *row, const char *instance,
                                const char *value, void (*done)(void *owner), void *owner)
{
    struct fetch *fetch = fetch_new(host, 1, done, owner);
    struct source_feed *feed = feed_for(provider_source(row->provider, row->source), instance);
    struct metric_error refusal = {METRIC_EINSTANCE, "the agent has no target"};

    if (!feed || lane_refusal(feed->lane, &refusal) != 0) {
        set_failure(fetch->parts, &refusal);
    } else {
        struct row_list *rows = shared_new(sizeof *rows);

        METRIC_PUSH(*rows, shared_ref(row));
        struct read *read = lane_enqueue(feed, rows);
        row_list_unref(rows);
        read->instance = metric_arena_strdup(&read->arena, instance);
        read->value = metric_arena_strdup(&read->arena, value);
        feed->joinable = NULL; /* a later fetch must see what was stored */
        wait_for(fetch->parts, read);
    }
    finish_if_complete(fetch);
    return fetch;
}

void job_mark_waits(struct metric_host *host, struct read *job)
{
    uint64_t number = ++host->jobs;
    const struct fetch_part *part;

    /* From the last read to the first. The last cannot wait, even if nobody wants it any more. */
    for (struct read *last = job->prev, *read = last; read; read = read == job ? NULL : read->prev) {
        read->can_wait = read != last;
        DL_FOREACH (read->waiters, part) {
            read->can_wait = read->can_wait && part->fetch->met_in == number;
            part->fetch->met_in = number;
        }
    }
}

void host_dispatch(struct metric_host *host)
{
    if (host->delivering)
        return;
    host->delivering = true;
    while (host->due || host->finished) {
        lanes_start_due(host);
        while (host->finished) {
            struct fetch *fetch = host->finished;

            DL_DELETE(host->finished, fetch);
            fetch->prev = NULL;
            fetch->done(fetch->owner);
        }
    }
    host->delivering = false;
}

void fetch_keep(struct fetch *fetch, struct metric_instances *list)
{
    METRIC_PUSH(fetch->kept, list);
}

void fetch_free(struct fetch *fetch)
{
    if (fetch->prev)
        DL_DELETE(fetch->host->finished, fetch);
    for (struct fetch_part *part = fetch->parts; part < fetch->parts + fetch->part_count; part++) {
        if (part->waiting)
            DL_DELETE(part->read->waiters, part);
        read_unref(part->read);
    }
    for (size_t i = 0; i < fetch->kept.count; i++)
        metric_instances_unref(fetch->kept.items[i]);
    free(fetch->kept.items);
    plan_unref(fetch->plan);
    metric_arena_free(&fetch->arena);
    free(fetch);
}

static bool has_counter_values(const struct metric_result *result)
{
    return result->count > 0 && result->desc->semantics == METRIC_COUNTER;
}

/* What the part gave for a slot of its step. */
static struct metric_result result_of(const struct fetch_part *part, size_t index, const struct metric_desc *desc)
{
    struct metric_result result = {.error = part->error, .message = part->message};

    if (part->read)
        result = part->read->results[part->positions[index]];
    result.desc = desc;
    if (part->misdated && has_counter_values(&result)) {
        result.count = 0;
        result.message = "its read was held up, so a rate from it would be wrong";
    }
    return result;
}

/* Fills in the slots of one source, whose `feeds` steps begin at `first`. */
static void gather(struct fetch *fetch, size_t first, size_t feeds, const struct fetch_history *history,
                   const struct fetch_outcome *outcome)
{
    const struct plan_step *step = &fetch->plan->steps[first];
    struct metric_result *each = feeds > 1 ? metric_arena_alloc(&fetch->arena, feeds, sizeof *each) : NULL;
    struct metric_instances *last = NULL;
    uint64_t breaks = 0;

    for (size_t j = 0; j < feeds; j++)
        breaks += history->items[first + j].timing.breaks;
    for (size_t i = 0; i < step->count; i++) {
        struct metric_result *result = &outcome->results[step->slots[i]];

        if (each) {
            for (size_t j = 0; j < feeds; j++)
                each[j] = result_of(&fetch->parts[first + j], i, result->desc);
            *result = join_results(fetch, each, feeds, &last, &fetch->arena);
        } else {
            *result = result_of(&fetch->parts[first], i, result->desc);
        }
        if (!result->error && result->desc->semantics == METRIC_COUNTER)
            result->epoch += breaks * METRICD_EPOCH_BREAK;
    }
}

/* The sample is of the moment when its first read began. */
static void date_outcome(const struct fetch *fetch, struct fetch_outcome *outcome)
{
    for (size_t i = 0; i < fetch->part_count; i++) {
        const struct read *read = fetch->parts[i].read;

        if (read && read->time && (!outcome->time || read->monotonic < outcome->monotonic)) {
            outcome->time = read->time;
            outcome->monotonic = read->monotonic;
        }
    }
    if (!outcome->time) {
        outcome->time = fetch->time;
        outcome->monotonic = fetch->monotonic;
    }
}

static bool history_fits(const struct fetch_history *history, const struct plan *plan)
{
    if (history->count != plan->step_count)
        return false;
    for (size_t i = 0; i < history->count; i++)
        if (history->items[i].feed != plan->steps[i].feed)
            return false;
    return true;
}

/* Gives the history an item for each step. Rates go on across a change of plan, so what it knew is kept. */
static void fit_history(struct fetch_history *history, const struct plan *plan)
{
    struct feed_history *items = metric_alloc(plan->step_count, sizeof *items);
    size_t next = 0; /* steps mostly keep their order, so each search starts after the last find */

    for (size_t i = 0; i < plan->step_count; i++) {
        items[i].feed = plan->steps[i].feed;
        for (size_t tried = 0; tried < history->count; tried++) {
            size_t at = (next + tried) % history->count;

            if (history->items[at].feed == items[i].feed) {
                items[i] = history->items[at];
                next = at + 1;
                break;
            }
        }
    }
    free(history->items);
    history->items = items;
    history->count = plan->step_count;
}

static bool gave_counters(const struct fetch_part *part, const struct plan_step *step)
{
    for (size_t i = 0; part->read && i < step->count; i++)
        if (has_counter_values(&part->read->results[part->positions[i]]))
            return true;
    return false;
}

static void judge_timing(struct fetch *fetch, struct fetch_history *history, int64_t interval,
                         struct fetch_outcome *outcome)
{
    if (!history_fits(history, fetch->plan))
        fit_history(history, fetch->plan);
    for (size_t i = 0; i < fetch->part_count; i++) {
        struct fetch_part *part = &fetch->parts[i];

        if (!gave_counters(part, &fetch->plan->steps[i]))
            continue;
        struct read_span span = {outcome->monotonic, part->read->monotonic - outcome->monotonic, part->read->duration};
        part->misdated = !read_timing_accept(&history->items[i].timing, span, interval);
        if (span.delay + span.duration > outcome->duration)
            outcome->duration = span.delay + span.duration;
    }
}

struct fetch_outcome fetch_outcome(struct fetch *fetch, struct fetch_history *history, int64_t interval)
{
    struct plan *plan = fetch->plan;
    struct fetch_outcome outcome = {plan,
                                    .results = metric_arena_alloc(&fetch->arena, plan->count, sizeof *outcome.results)};

    date_outcome(fetch, &outcome);
    judge_timing(fetch, history, interval, &outcome);
    for (size_t i = 0; i < plan->count; i++) {
        outcome.results[i].desc = plan->slots[i].desc;
        outcome.results[i].error = plan->slots[i].row ? 0 : METRIC_ENAME;
    }
    for (size_t first = 0, end = 0; first < plan->step_count; first = end) {
        while (end < plan->step_count && plan->steps[end].slots == plan->steps[first].slots)
            end++;
        gather(fetch, first, end - first, history, &outcome);
    }
    return outcome;
}

int fetch_store_outcome(const struct fetch *fetch, struct metric_error *err)
{
    const struct fetch_part *part = fetch->parts;
    int error = part->read ? part->read->results->error : part->error;
    const char *message = part->read ? part->read->results->message : part->message;

    return error ? metric_fail(err, error, "%s", message) : 0;
}
