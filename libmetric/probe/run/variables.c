/* Reading and changing variables and the rows of arrays. */
#include "script.h"

#include <stdlib.h>

/* Keys are evaluated first and looked up last, since what comes between may change the array. */
static void keys_evaluate(struct machine *machine, const struct node *node, union value *keys)
{
    for (size_t i = 0; i < node->list.count; i++)
        keys[i] = node->list.items[i]->kind == NODE_ANY ? (union value){0} : evaluate(machine, node->list.items[i]);
}

static void keys_drop(const struct node *node, union value *keys)
{
    for (size_t i = 0; i < node->list.count; i++)
        value_drop(&keys[i], node->variable->key_types[i]);
}

/* Drops the keys. The result lasts until the next call. */
static struct metric_span keys_join(struct machine *machine, const struct node *node, union value *keys)
{
    machine->key.length = 0;
    for (size_t i = 0; i < node->list.count; i++)
        key_add(&machine->key, node->variable->key_types[i], keys[i]);
    keys_drop(node, keys);
    return (struct metric_span){machine->key.bytes, machine->key.length};
}

static union value *scalar(struct machine *machine, struct variable *variable)
{
    return variable->global ? &variable->value : &machine->locals[variable->slot];
}

static bool may_reshape(struct machine *machine, const struct node *node)
{
    if (node->variable->array.readers)
        machine_fail(machine, node, "%s cannot change while a foreach goes through it", node->variable->name);
    return !machine->flow;
}

/* NULL after an error. */
static union value *place_to_write(struct machine *machine, const struct node *node, union value *keys)
{
    struct variable *variable = node->variable;
    struct array *array = &variable->array;

    if (node->kind == NODE_VARIABLE)
        return machine->flow ? NULL : scalar(machine, variable);

    struct metric_span key = keys_join(machine, node, keys);
    struct array_row *row = array_find(array, key);

    if (machine->flow || (!row && !may_reshape(machine, node)))
        return NULL;
    if (row)
        return &row->value;
    if (array_count(array) >= array->limit) {
        if (!array->wraps) {
            machine_fail(
                machine, node,
                "the array %s is full, at %zu rows (MAXMAPENTRIES); declare it as %s[SIZE], or as %s%% to drop "
                "the oldest",
                variable->name, array->limit, variable->name, variable->name);
            return NULL;
        }
        array_remove(array, array->rows, variable->type);
    }
    return &array_add(array, key)->value;
}

static struct array_row *find_row(struct machine *machine, const struct node *node)
{
    union value keys[MAX_KEYS];

    keys_evaluate(machine, node, keys);
    return array_find(&node->variable->array, keys_join(machine, node, keys));
}

static union value peek(struct machine *machine, const struct node *node)
{
    if (node->kind == NODE_VARIABLE)
        return *scalar(machine, node->variable);

    const struct array_row *row = find_row(machine, node);
    return row ? row->value : (union value){0};
}

union value variable_read(struct machine *machine, const struct node *node)
{
    union value value = peek(machine, node);

    if (node->type == TYPE_STRING)
        text_hold(value.text);
    return value;
}

void variable_set(struct machine *machine, const struct node *target, union value value)
{
    union value *place = scalar(machine, target->variable);

    value_drop(place, target->variable->type);
    *place = value;
}

static struct text *assign_text(struct machine *machine, enum op op, union value *place, struct text *text)
{
    if (place && op == OP_JOIN) {
        struct text *joined = machine_join(machine, place->text, text);

        text_drop(text);
        text = joined;
    }
    if (place) {
        text_drop(place->text);
        place->text = text_hold(text);
    }
    return text;
}

union value variable_assign(struct machine *machine, const struct node *node)
{
    union value keys[MAX_KEYS];

    keys_evaluate(machine, node->a, keys);

    union value value = evaluate(machine, node->b);
    if ((node->op == OP_DIVIDE || node->op == OP_MODULO) && value.number == 0)
        machine_fail(machine, node, "division by 0");

    union value *place = place_to_write(machine, node->a, keys);
    if (node->type == TYPE_STRING)
        return (union value){.text = assign_text(machine, node->op, place, value.text)};
    if (!place)
        return (union value){0};

    int64_t old = place->number;
    place->number = arithmetic(node->op, old, value.number);
    return number_value(node->postfix ? old : place->number);
}

void variable_observe(struct machine *machine, const struct node *node)
{
    union value keys[MAX_KEYS];

    keys_evaluate(machine, node->a, keys);

    int64_t number = evaluate_number(machine, node->b);
    union value *place = place_to_write(machine, node->a, keys);

    if (place)
        stats_add(&place->stats, &node->a->variable->shape, number);
}

static int64_t variance_of(const struct stats *stats)
{
    double variance = stats->count > 1 ? stats->squares / (double)(stats->count - 1) : 0;

    return variance < 0x1p63 ? (int64_t)variance : INT64_MAX;
}

int64_t stats_figure(const struct stats *stats, enum op op)
{
    if (!stats)
        return 0;
    switch (op) {
    case OP_SUM:
        return stats->sum;
    case OP_MIN:
        return stats->min;
    case OP_MAX:
        return stats->max;
    case OP_AVG:
        return stats->sum / stats->count;
    case OP_VARIANCE:
        return variance_of(stats);
    default:
        return stats->count;
    }
}

union value variable_statistic(struct machine *machine, const struct node *node)
{
    const struct stats *stats = peek(machine, node->a).stats;

    if (node->op >= OP_HIST_LOG) {
        metric_buffer_clear(&machine->scratch);
        stats_draw(stats, &node->a->variable->shape, node->op == OP_HIST_LINEAR, &machine->scratch);
        return (union value){.text = text_new(machine->scratch.bytes, machine->scratch.length)};
    }
    if (!stats && node->op != OP_COUNT && node->op != OP_SUM)
        machine_fail(machine, node, "%s of %s, which is empty", op_spellings[node->op], node->a->variable->name);
    return number_value(stats_figure(stats, node->op));
}

static bool is_slice(const struct node *node)
{
    for (size_t i = 0; i < node->list.count; i++)
        if (node->list.items[i]->kind == NODE_ANY)
            return true;
    return false;
}

static bool row_matches(const struct array_row *row, const struct node *node, const union value *keys)
{
    const enum type *types = node->variable->key_types;

    for (size_t i = 0; i < node->list.count; i++) {
        struct metric_span part = key_part(row, types, i);

        if (node->list.items[i]->kind == NODE_ANY)
            continue;
        if (types[i] == TYPE_LONG && key_number(part) != keys[i].number)
            return false;
        if (types[i] == TYPE_STRING && span_compare(part, text_span(keys[i].text)) != 0)
            return false;
    }
    return true;
}

struct array_rows variable_rows(struct machine *machine, const struct node *node)
{
    union value keys[MAX_KEYS];
    struct array_rows rows = {0};

    keys_evaluate(machine, node, keys);
    /* Or a loop around a search could stay within its limit for hours. */
    machine->steps_left -= (int64_t)array_count(&node->variable->array) / 64;
    for (struct array_row *row = node->variable->array.rows; row && !machine->flow; row = row->hh.next)
        if (row_matches(row, node, keys))
            METRIC_PUSH(rows, row);
    keys_drop(node, keys);
    return rows;
}

bool variable_has(struct machine *machine, const struct node *row)
{
    if (!is_slice(row))
        return find_row(machine, row) != NULL;

    struct array_rows rows = variable_rows(machine, row);
    free(rows.items);
    return rows.count > 0;
}

void variable_delete(struct machine *machine, const struct node *target)
{
    struct variable *variable = target->variable;

    if (target->kind == NODE_VARIABLE) {
        if (!may_reshape(machine, target))
            return;
        variable->resets++;
        array_clear(&variable->array, variable->type);
        variable_set(machine, target, (union value){0});
    } else if (is_slice(target)) {
        struct array_rows rows = variable_rows(machine, target);

        for (size_t i = 0; i < rows.count && may_reshape(machine, target); i++)
            array_remove(&variable->array, rows.items[i], variable->type);
        free(rows.items);
    } else {
        struct array_row *row = find_row(machine, target);

        if (row && may_reshape(machine, target))
            array_remove(&variable->array, row, variable->type);
    }
}
