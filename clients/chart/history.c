/* Each series is a trail of stretches of time with one value, so those that keep still cost almost nothing. */
#include "history.h"

#include <stdlib.h>

struct stretch {
    int64_t from, to;
    double value;
};

struct trail {
    struct identity is;
    METRIC_VECTOR(struct stretch) stretches;
    UT_hash_handle hh;
    char key[]; /* which holds the names too; that of the instance domain follows it */
};

static struct trail *reach_trail(struct history *history, const struct identity *identity)
{
    struct trail *trail;

    identity_key(identity, &history->key);
    HASH_FIND(hh, history->trails, history->key.bytes, history->key.length, trail);
    if (trail || HASH_COUNT(history->trails) >= MOST_TRAILS)
        return trail;

    size_t length = history->key.length, instance = identity->instance ? strlen(identity->instance) + 1 : 0;
    size_t indom = identity->indom ? strlen(identity->indom) + 1 : 0;
    trail = metric_alloc(1, sizeof *trail + length + indom);
    memcpy(trail->key, history->key.bytes, length);
    trail->is = *identity;
    trail->is.indom = indom ? memcpy(trail->key + length, identity->indom, indom) : NULL;
    trail->is.instance = instance ? trail->key + length - instance : NULL;
    trail->is.metric = trail->key + length - instance - strlen(identity->metric) - 1;
    HASH_ADD_KEYPTR(hh, history->trails, trail->key, length, trail);
    return trail;
}

void history_add(struct history *history, const struct identity *identity, int64_t from, int64_t to, double value)
{
    struct trail *trail = reach_trail(history, identity);

    if (!trail)
        return;
    trail->is.restricted |= identity->restricted; /* for as long as it may hold a value that was */
    struct stretch *last = trail->stretches.count ? trail->stretches.items + trail->stretches.count - 1 : NULL;
    if (trail->stretches.count && to <= last->to)
        return;
    if (trail->stretches.count && from <= last->to && value == last->value) {
        last->to = to;
        return;
    }
    struct stretch stretch = {trail->stretches.count && from < last->to ? last->to : from, to, value};
    METRIC_PUSH(trail->stretches, stretch);
    history->stretches++;
}

static void forget_before(struct history *history, int64_t time, int64_t now)
{
    struct trail *trail, *next;

    HASH_ITER (hh, history->trails, trail, next) {
        struct stretch *items = trail->stretches.items;
        size_t old = 0;

        /* What lies ahead is from before the clock was set back. */
        while (trail->stretches.count && items[trail->stretches.count - 1].from > now) {
            trail->stretches.count--;
            history->stretches--;
        }
        while (old < trail->stretches.count && items[old].to <= time)
            old++;
        history->stretches -= old;
        trail->stretches.count -= old;
        memmove(items, items + old, trail->stretches.count * sizeof *items);
        if (trail->stretches.count) {
            items[0].from = items[0].from < time ? time : items[0].from;
            continue;
        }
        HASH_DEL(history->trails, trail); // NOLINT(clang-analyzer-unix.Malloc): it cannot follow uthash's lists
        free(items);
        free(trail);
    }
}

void history_trim(struct history *history, int64_t time, int64_t now)
{
    forget_before(history, time, now);
    while ((history->stretches > MOST_STRETCHES || HASH_COUNT(history->trails) >= MOST_TRAILS) &&
           now - time > 10 * METRIC_SECOND)
        forget_before(history, time += (now - time) / 4, now);
    history->forgotten = time > history->forgotten || history->forgotten > now ? time : history->forgotten;
}

static bool is_asked_for(const struct metric_query *query, const struct identity *identity)
{
    for (const struct metric_selector *selector = query->selectors; selector < query->selectors + query->count;
         selector++)
        if (metric_name_matches(identity->metric, selector->name) &&
            (!identity->instance ||
             metric_selector_takes_instance(selector, &(struct metric_instance){.name = identity->instance})))
            return true;
    return false;
}

void history_read(const struct history *history, const struct metric_query *query, int64_t since, struct table *table)
{
    for (const struct trail *trail = history->trails; trail && !table->full; trail = trail->hh.next) {
        struct series *series = is_asked_for(query, &trail->is) ? table_reach(table, &trail->is) : NULL;

        for (size_t i = trail->stretches.count; series && i-- > 0;) {
            const struct stretch *stretch = &trail->stretches.items[i];

            if (stretch->to <= since || stretch->to <= table->grid.start)
                break;

            int64_t from = stretch->from > since ? stretch->from : since;
            if (from < series_column_end(&table->grid, table->grid.columns - 1) && series_cells(table, series))
                metricd_series_spread(&table->grid, series->cells, from, stretch->to, stretch->value);
        }
    }
}

void history_free(struct history *history)
{
    forget_before(history, METRIC_NEVER, METRIC_NEVER);
    metric_buffer_free(&history->key);
}
