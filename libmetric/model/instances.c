/* Lists of instances, and the changes between them. */
#include <metric/model.h>

#include "base/shared.h"

#include <stdlib.h>

static const struct metric_instances no_instances;

struct metric_instances *metric_instances_new(size_t capacity)
{
    struct metric_instances *list = shared_new(sizeof *list);

    list->items = metric_arena_alloc(&list->arena, capacity, sizeof *list->items);
    return list;
}

void metric_instances_add(struct metric_instances *list, const struct metric_instance *instance)
{
    struct metric_instance *copy = &list->items[list->count++];

    *copy = *instance;
    copy->name = metric_arena_strdup(&list->arena, instance->name);
    copy->labels = metric_arena_strdup(&list->arena, instance->labels);
}

struct metric_instances *metric_instances_ref(const struct metric_instances *list)
{
    return shared_ref(list);
}

static void clear_list(void *list)
{
    metric_arena_free(&((struct metric_instances *)list)->arena);
}

void metric_instances_unref(const struct metric_instances *list)
{
    shared_unref(list, clear_list);
}

static int compare_with_id(const void *key, const void *item)
{
    uint64_t id = *(const uint64_t *)key, other = ((const struct metric_instance *)item)->id;

    return (id > other) - (id < other);
}

const struct metric_instance *metric_instances_find(const struct metric_instances *list, uint64_t id)
{
    return list ? bsearch(&id, list->items, list->count, sizeof *list->items, compare_with_id) : NULL;
}

static bool same_details(const struct metric_instance *a, const struct metric_instance *b)
{
    return a->owner == b->owner && a->hidden == b->hidden && same_text(a->name, b->name) &&
           same_text(a->labels, b->labels);
}

static void note_removed(struct metric_instances_change *change, uint64_t id)
{
    if (change->removed)
        change->removed[change->removed_count] = id;
    change->removed_count++;
}

static void note_added(struct metric_instances_change *change, const struct metric_instance *instance)
{
    if (change->added)
        change->added[change->added_count] = *instance;
    change->added_count++;
}

/* Counts the differences, and records them if the change has arrays. */
static void walk(const struct metric_instances *before, const struct metric_instances *after,
                 struct metric_instances_change *change)
{
    size_t old = 0;

    change->removed_count = 0;
    change->added_count = 0;
    for (size_t i = 0; i < after->count; i++) {
        const struct metric_instance *now = &after->items[i];

        for (; old < before->count && before->items[old].id < now->id; old++)
            note_removed(change, before->items[old].id);

        bool was_there = old < before->count && before->items[old].id == now->id;
        if (!was_there || !same_details(&before->items[old], now))
            note_added(change, now);
        if (was_there)
            old++;
    }
    for (; old < before->count; old++)
        note_removed(change, before->items[old].id);
}

struct metric_instances_change metric_instances_diff(const struct metric_instances *before,
                                                     const struct metric_instances *after, struct metric_arena *arena)
{
    struct metric_instances_change change = {0};

    if (before == after)
        return change;
    before = before ? before : &no_instances;
    after = after ? after : &no_instances;
    walk(before, after, &change);
    if (change.removed_count || change.added_count) {
        change.removed = metric_arena_alloc(arena, change.removed_count, sizeof *change.removed);
        change.added = metric_arena_alloc(arena, change.added_count, sizeof *change.added);
        walk(before, after, &change);
    }
    return change;
}

struct metric_instances *metric_instances_apply(const struct metric_instances *before,
                                                const struct metric_instances_change *change)
{
    before = before ? before : &no_instances;
    if (change->added_count > METRIC_MAX_INSTANCES)
        return NULL;
    for (size_t i = 1; i < change->added_count; i++)
        if (change->added[i - 1].id >= change->added[i].id)
            return NULL;

    struct metric_instances *list = metric_instances_new(before->count + change->added_count);
    size_t added = 0, removed = 0;

    for (size_t i = 0; i < before->count; i++) {
        const struct metric_instance *old = &before->items[i];
        bool replaced = false;

        for (; added < change->added_count && change->added[added].id <= old->id; added++) {
            replaced = change->added[added].id == old->id;
            metric_instances_add(list, &change->added[added]);
        }
        if (removed < change->removed_count && change->removed[removed] == old->id)
            removed++;
        else if (!replaced)
            metric_instances_add(list, old);
    }
    while (added < change->added_count)
        metric_instances_add(list, &change->added[added++]);
    if (removed == change->removed_count && list->count <= METRIC_MAX_INSTANCES)
        return list;
    metric_instances_unref(list);
    return NULL;
}
