/* Filling the row of an OP_METRIC node from a host's result. */
#include "evaluate.h"

#include <assert.h>
#include <metric/query.h>

static void add_member(const struct expr_node *node, struct expr_row *row, const struct metric_instance *instance,
                       struct expr_cell cell)
{
    struct expr_member member = {instance, instance ? instance->id : 0};

    *expr_row_add(node, row, &member, EXPR_NONE, EXPR_NONE) = cell;
}

static void add_value(const struct expr_node *node, struct expr_row *row, const struct metric_value *value)
{
    add_member(node, row, value->instance, (struct expr_cell){value->datum});
}

/* Adds the values, and among them the numbers that have only a floor, by rising id. */
static void add_all_with_floors(const struct expr_node *node, struct expr_row *row, const struct metric_result *result,
                                const struct expr_floors *floors)
{
    size_t next = 0;

    for (const struct expr_floor *floor = floors->items; floor < floors->items + floors->count; floor++) {
        const struct metric_instance *instance = metric_instances_find(result->instances, floor->id);

        while (next < result->count && result->values[next].instance->id < floor->id)
            add_value(node, row, &result->values[next++]);
        if (instance)
            add_member(node, row, instance, floor->cell);
    }
    while (next < result->count)
        add_value(node, row, &result->values[next++]);
}

/* Of several instances that match, it keeps to the one that it chose last time, whose id is `last_id`. Failing that it
 * takes the one with exactly this name, and failing that the first. */
static const struct metric_value *find_named(const struct metric_result *result, struct expr_name_index *index,
                                             const char *name, const uint64_t *last_id)
{
    const struct metric_value *last = last_id ? metric_result_find(result, *last_id) : NULL;

    if (last && metric_instance_matches(last->instance, name))
        return last;

    uint32_t exact = expr_result_find_name(result, index, name);
    if (exact != EXPR_NONE)
        return &result->values[exact];
    assert(result->values || result->count == 0);
    for (size_t i = 0; i < result->count; i++)
        if (metric_instance_matches(result->values[i].instance, name))
            return &result->values[i];
    return NULL;
}

static void add_named_floor(const struct expr_node *node, struct expr_row *row, const struct metric_result *result,
                            const char *name)
{
    const struct expr_floors *floors = expr_floors_of(result);

    for (size_t i = 0; floors && i < floors->count; i++) {
        const struct metric_instance *instance = metric_instances_find(result->instances, floors->items[i].id);

        if (instance && metric_instance_matches(instance, name)) {
            add_member(node, row, instance, floors->items[i].cell);
            return;
        }
    }
    add_member(node, row, NULL, expr_missing);
}

/* The row's storage still holds the members of the last evaluation, or zeros. Their instances may be gone. */
static void add_listed(const struct expr_node *node, struct expr_row *row, const struct metric_result *result,
                       struct expr_name_index *index)
{
    for (size_t i = 0; i < node->instance_count; i++) {
        const uint64_t *last_id = row->members[i].instance ? &row->members[i].id : NULL;
        const struct metric_value *value = find_named(result, index, node->instances[i], last_id);

        if (value)
            add_value(node, row, value);
        else
            add_named_floor(node, row, result, node->instances[i]);
    }
}

/* A single value and a listed instance have their members even when there is nothing to put in them. */
static void fill_without_values(const struct expr_node *node, struct expr_row *row)
{
    size_t count = node->instance_count;

    if (count == 0 && !node->type.indom)
        count = 1;
    expr_row_begin(node, row, count, NULL);
    for (size_t i = 0; i < count; i++)
        add_member(node, row, NULL, expr_missing);
}

void expr_fill_metric(struct expr_node *node, size_t index, const struct expr_env *env)
{
    uint32_t number = node->host_count ? node->hosts[index] : 0;
    const struct expr_host *host = &env->hosts[number];
    const struct metric_result *result = host->results[node->slot];
    const struct expr_floors *floors = result ? expr_floors_of(result) : NULL;
    struct expr_row *row = &node->rows[index];

    if (!result || (result->count == 0 && !floors) || !metricd_expr_accepts(node, result->desc)) {
        fill_without_values(node, row);
    } else {
        size_t available = result->count + (floors ? floors->count : 0);

        expr_row_begin(node, row, node->instance_count ? node->instance_count : available, NULL);
        row->instances = result->instances;
        row->epoch = result->epoch;
        if (node->instance_count)
            add_listed(node, row, result, &host->by_name[node->slot]);
        else if (!node->type.indom && floors)
            add_member(node, row, NULL, floors->items->cell);
        else if (floors)
            add_all_with_floors(node, row, result, floors);
        else
            for (size_t i = 0, count = node->type.indom ? result->count : 1; i < count; i++)
                add_value(node, row, &result->values[i]);
    }
    row->host = number;
    row->clock = host->clock;
}
