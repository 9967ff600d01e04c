/* Joining what several targets gave for one metric. A target that failed becomes a warning beside the rest.
 * Where two give different values for one instance, or for a metric that has none, neither can be believed. */
#include "provider.h"

#include <stdlib.h>

enum { LONGEST_MESSAGE = 1000 };

static int compare_ids(const void *a, const void *b)
{
    uint64_t x = ((const struct metric_instance *)a)->id, y = ((const struct metric_instance *)b)->id;

    return (x > y) - (x < y);
}

static int compare_values(const void *a, const void *b)
{
    return compare_ids(((const struct metric_value *)a)->instance, ((const struct metric_value *)b)->instance);
}

static struct metric_instances *join_lists(const struct metric_result *parts, size_t count)
{
    size_t total = 0, kept = 0;

    for (size_t i = 0; i < count; i++)
        total += parts[i].instances ? parts[i].instances->count : 0;
    struct metric_instances *list = metric_instances_new(total);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; parts[i].instances && j < parts[i].instances->count; j++)
            metric_instances_add(list, &parts[i].instances->items[j]);
    qsort(list->items, list->count, sizeof *list->items, compare_ids);
    for (size_t i = 0; i < list->count && kept < METRIC_MAX_INSTANCES; i++)
        if (kept == 0 || list->items[kept - 1].id != list->items[i].id)
            list->items[kept++] = list->items[i];
    list->count = kept;
    return list;
}

/* Returns whether any instance was left out because the targets disagree on it. */
static bool join_values(struct metric_result *joined, const struct metric_result *parts, size_t count,
                        struct metric_arena *arena)
{
    size_t total = 0;

    for (size_t i = 0; i < count; i++)
        total += parts[i].count;
    struct metric_value *values = metric_arena_alloc(arena, total, sizeof *values);
    total = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < parts[i].count; j++) {
            values[total] = parts[i].values[j];
            values[total].instance = metric_instances_find(joined->instances, values[total].instance->id);
            if (values[total].instance)
                total++;
        }
    qsort(values, total, sizeof *values, compare_values);
    joined->values = values;

    bool any_disputed = false;
    for (size_t first = 0, end = 0; first < total; first = end) {
        bool disputed = false;

        for (end = first + 1; end < total && values[end].instance == values[first].instance; end++)
            if (!metricd_datum_equal(joined->desc->type, values[first].datum, values[end].datum))
                disputed = true;
        if (disputed)
            any_disputed = true;
        else
            values[joined->count++] = values[first];
    }
    return any_disputed;
}

/* The same for a metric without instances. */
static bool join_single_value(struct metric_result *joined, const struct metric_result *parts, size_t count)
{
    for (const struct metric_result *part = parts; part < parts + count; part++) {
        if (part->count == 0)
            continue;
        if (joined->count && !metricd_datum_equal(joined->desc->type, joined->values->datum, part->values->datum)) {
            joined->count = 0;
            return true;
        }
        joined->count = 1;
        joined->values = part->values;
    }
    return false;
}

static void warn_of_dispute(struct metric_result *joined, struct metric_arena *arena)
{
    static const char warning[] = "a value is left out, since two targets gave different ones for it";

    joined->message = joined->message ? metric_arena_format(arena, "%s; %s", joined->message, warning) : warning;
}

static void join_messages(struct metric_result *joined, const struct metric_result *parts, size_t count,
                          struct metric_arena *arena)
{
    for (size_t i = 0; i < count; i++) {
        const char *message = parts[i].message;

        /* That one target lacks the metric is no reason to doubt the others' values. */
        if (!message || (parts[i].error == METRIC_EABSENT && !joined->error))
            continue;
        if (!joined->message)
            joined->message = message;
        else if (strlen(joined->message) < LONGEST_MESSAGE && !strstr(joined->message, message))
            joined->message = metric_arena_format(arena, "%s; %s", joined->message, message);
    }
}

struct metric_result join_results(struct fetch *fetch, const struct metric_result *parts, size_t count,
                                  struct metric_instances **last, struct metric_arena *arena)
{
    struct metric_result joined = {.desc = parts[0].desc, .error = parts[0].error};

    for (size_t i = 0; i < count; i++) {
        if (parts[i].error)
            continue;
        joined.error = 0;
        joined.epoch = parts[i].epoch > joined.epoch ? parts[i].epoch : joined.epoch;
    }
    join_messages(&joined, parts, count, arena);
    if (!joined.desc->indom && join_single_value(&joined, parts, count))
        warn_of_dispute(&joined, arena);
    if (joined.error || !joined.desc->indom)
        return joined;

    struct metric_instances *list = join_lists(parts, count);
    struct metric_instances_change change = metric_instances_diff(*last, list, arena);
    if (*last && change.added_count == 0 && change.removed_count == 0) {
        metric_instances_unref(list);
    } else {
        *last = list;
        fetch_keep(fetch, list);
    }
    joined.instances = *last;
    if (join_values(&joined, parts, count, arena))
        warn_of_dispute(&joined, arena);
    return joined;
}
