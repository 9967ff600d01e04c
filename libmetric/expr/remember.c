/* The operators that look back: rates, differences, edges and earlier samples. None looks across an epoch. */
#include "rows.h"

#include "series/change.h"

#include <metric/time.h>
#include <stdlib.h>

/* The operand's values at one evaluation; for OP_HISTORY, at the last `depth` of them. */
struct snapshot {
    size_t count, capacity;
    uint64_t *ids;
    struct expr_cell *cells;
    struct metric_arena arena; /* copies of strings and histograms */
    uint64_t epoch;
    int64_t clock;
    enum metric_type type;
    double scale;
};

struct expr_memory {
    struct snapshot snapshots[2];
    size_t newest;
    struct metric_units units; /* the last that a reading had, and what brings them to base units */
    double factor;
};

void expr_memory_free(struct expr_memory *memory)
{
    for (size_t i = 0; memory && i < 2; i++) {
        free(memory->snapshots[i].ids);
        free(memory->snapshots[i].cells);
        metric_arena_free(&memory->snapshots[i].arena);
    }
    free(memory);
}

static void begin_snapshot(struct snapshot *snapshot, size_t count, size_t depth)
{
    if (count > snapshot->capacity) {
        free(snapshot->ids);
        free(snapshot->cells);
        snapshot->capacity = count + count / 4;
        snapshot->ids = metric_alloc(snapshot->capacity, sizeof *snapshot->ids);
        snapshot->cells = metric_alloc(snapshot->capacity, depth * sizeof *snapshot->cells);
    }
    snapshot->count = count;
    if (snapshot->arena.chunks)
        metric_arena_free(&snapshot->arena);
}

static void own_cells(struct snapshot *snapshot, struct expr_cell *cells, size_t count)
{
    for (size_t i = 0; snapshot->type >= METRIC_STRING && i < count; i++) {
        if (cells[i].state != CELL_KNOWN)
            continue;
        if (snapshot->type == METRIC_STRING)
            cells[i].datum.s = metric_arena_strdup(&snapshot->arena, cells[i].datum.s);
        else
            cells[i].datum.h = metric_histogram_copy(cells[i].datum.h, &snapshot->arena);
    }
}

/* Members nearly always come in the order of last time, so the search goes on from the last find. */
static size_t recall(const struct snapshot *before, uint64_t id, bool by_rising_id, size_t *next)
{
    if (by_rising_id) {
        while (*next < before->count && before->ids[*next] < id)
            ++*next;
        return *next < before->count && before->ids[*next] == id ? *next : SIZE_MAX;
    }
    for (size_t i = 0, at = *next; i < before->count; i++, at++) {
        at = at < before->count ? at : 0;
        if (before->ids[at] == id) {
            *next = at + 1;
            return at;
        }
    }
    return SIZE_MAX;
}

static struct expr_cell rescale_histogram(struct expr_cell cell, double scale, struct metric_arena *arena)
{
    if (cell.state != CELL_KNOWN || scale == 1)
        return cell;
    struct metric_histogram *copy = (struct metric_histogram *)metric_histogram_copy(cell.datum.h, arena);
    for (size_t i = 0; i < copy->buckets; i++)
        ((double *)copy->bounds)[i] *= scale;
    copy->sum *= scale;
    return (struct expr_cell){{.h = copy}};
}

static struct expr_cell histogram_cell(const struct metric_histogram *added, struct snapshot *now)
{
    return added ? rescale_histogram((struct expr_cell){{.h = added}}, now->scale, &now->arena) : expr_unknown;
}

static struct expr_cell change_between(const struct expr_node *node, const struct snapshot *then, struct snapshot *now,
                                       struct expr_cell before, struct expr_cell after)
{
    double increase;

    if (before.state != CELL_KNOWN || after.state != CELL_KNOWN)
        return (struct expr_cell){.state = before.state > after.state ? before.state : after.state};
    if (node->op == OP_RISING || node->op == OP_FALLING)
        return expr_truth(expr_is(before, node->op == OP_FALLING) && expr_is(after, node->op == OP_RISING));
    if (now->type == METRIC_HISTOGRAM)
        return histogram_cell(histogram_increase(before.datum.h, after.datum.h, &now->arena), now);
    if (node->operands[0]->type.semantics == METRIC_COUNTER &&
        !counter_increase(now->type, before.datum, after.datum, &increase))
        return expr_unknown;

    long double change = expr_number(now->type, after.datum) - expr_number(now->type, before.datum);
    if (node->op == OP_DELTA)
        return expr_typed(node->type.type, change);
    if (now->clock <= then->clock)
        return expr_missing;
    return expr_real((double)change * now->scale / seconds_of(now->clock - then->clock));
}

/* The increases that a replay has worked out, if the operand is just a counter of one. */
static const struct increases *replayed_increases(const struct expr_node *node, const struct expr_row *from,
                                                  const struct expr_env *env)
{
    const struct expr_node *operand = node->operands[0];
    bool takes_change = node->op == OP_READING || node->op == OP_RATE || node->op == OP_DELTA;

    if (!takes_change || operand->op != OP_METRIC || node->width != 1)
        return NULL;

    const struct metric_result *result = env->hosts[from->host].results[operand->slot];
    return result ? increases_of(result) : NULL;
}

/* The differences of whole numbers are exact, and add up; so delta() takes an increase only where it has none. */
static struct expr_cell replayed_change(const struct expr_node *node, struct snapshot *now,
                                        const struct increase *increase, struct expr_cell difference)
{
    if (!increase)
        return difference.state == CELL_MISSING ? expr_missing : expr_unknown;
    if (now->type == METRIC_HISTOGRAM)
        return histogram_cell(increase->amount.h, now);
    if (node->op != OP_DELTA)
        return expr_real(increase->rate * now->scale);
    if (difference.state == CELL_KNOWN)
        return difference;
    return expr_typed(node->type.type, expr_is_real(node->type.type) ? increase->amount.d : round(increase->amount.d));
}

static double factor_to_base(struct metric_units units, struct expr_memory *memory)
{
    if (memory->factor == 0 || memcmp(&units, &memory->units, sizeof units) != 0) {
        memory->units = units;
        memory->factor = metric_units_factor(units, metric_units_base(units));
    }
    return memory->factor;
}

/* Hosts may give one metric in different types and scales, so a reading goes by each one's own descriptor. */
static void describe_operand(struct snapshot *now, struct expr_memory *memory, const struct expr_node *node,
                             const struct expr_row *from, const struct expr_env *env)
{
    const struct metric_result *result =
        node->op == OP_READING ? env->hosts[from->host].results[node->operands[0]->slot] : NULL;

    now->type = result ? result->desc->type : node->operands[0]->type.type;
    now->scale = result ? factor_to_base(result->desc->units, memory) : node->scales[0];
    now->clock = from->clock ? from->clock : env->clock;
    now->epoch = node->op == OP_RISING || node->op == OP_FALLING ? 0 : from->epoch;
}

static void fill_gauge(const struct expr_node *node, struct expr_row *row, const struct expr_row *from,
                       struct snapshot *now)
{
    begin_snapshot(now, 0, 1);
    for (uint32_t i = 0; i < from->count; i++) {
        struct expr_cell cell = from->cells[i];

        if (cell.state == CELL_KNOWN && now->type == METRIC_HISTOGRAM)
            cell = rescale_histogram(cell, now->scale, &now->arena);
        else if (cell.state == CELL_KNOWN && now->type != METRIC_STRING)
            cell = expr_real((double)expr_number(now->type, cell.datum) * now->scale);
        *expr_row_add(node, row, &from->members[i], i, EXPR_NONE) = cell;
    }
}

static void fill_from_snapshots(const struct expr_node *node, struct expr_row *row, const struct expr_row *from,
                                const struct snapshot *then, struct snapshot *now, const struct expr_env *env)
{
    size_t depth = node->skipped + node->width, next = 0;
    bool comparable = then->epoch == now->epoch && then->type == now->type && then->scale == now->scale;
    bool by_rising_id = !node->type.listed && (node->host_count == 1 || !env->rules);
    const struct increases *increases = replayed_increases(node, from, env);
    size_t next_increase = 0;

    begin_snapshot(now, from->count, depth);
    for (uint32_t i = 0; i < from->count; i++) {
        struct expr_cell *kept = &now->cells[i * depth];
        struct expr_cell *cells = expr_row_add(node, row, &from->members[i], i, EXPR_NONE);

        now->ids[i] = node->type.indom || node->type.listed ? from->members[i].id : 0;
        size_t at = comparable ? recall(then, now->ids[i], by_rising_id, &next) : SIZE_MAX;
        const struct expr_cell *earlier = at == SIZE_MAX ? NULL : &then->cells[at * depth];
        size_t fresh = node->operands[0]->width;

        for (size_t j = 0; j < fresh; j++)
            kept[j] = from->cells[i * fresh + j];
        for (size_t j = fresh; j < depth; j++)
            kept[j] = earlier ? earlier[j - fresh] : expr_missing;
        own_cells(now, kept, depth);
        for (size_t j = 0; j < node->width; j++)
            cells[j] = node->op == OP_HISTORY
                           ? kept[node->skipped + j]
                           : change_between(node, then, now, earlier ? earlier[j] : expr_missing, kept[j]);
        if (increases && kept->state == CELL_KNOWN) {
            next_increase = node->type.listed ? 0 : next_increase;
            *cells = replayed_change(node, now, increase_seek(increases, from->members[i].id, &next_increase), *cells);
        }
    }
}

static bool has_values(const struct expr_row *row)
{
    for (size_t i = 0; i < row->count; i++)
        if (row->cells[i].state != CELL_MISSING)
            return true;
    return false;
}

void expr_fill_remembering(struct expr_node *node, size_t index, const struct expr_env *env)
{
    const struct expr_row *from = expr_row(node->operands[0], index);
    struct expr_row *row = &node->rows[index];

    if (!row->memory)
        row->memory = metric_alloc(1, sizeof *row->memory);
    struct snapshot *then = &row->memory->snapshots[row->memory->newest];
    struct snapshot *now = &row->memory->snapshots[!row->memory->newest];

    describe_operand(now, row->memory, node, from, env);
    expr_row_begin(node, row, from->count, from);
    if (node->op == OP_READING &&
        (node->raw || node->operands[0]->type.semantics != METRIC_COUNTER || now->type == METRIC_STRING))
        fill_gauge(node, row, from, now);
    else
        fill_from_snapshots(node, row, from, then, now, env);
    /* Among an archive's records, those of other metrics come between two of this one. */
    if (env->rules || env->hosts->gap || has_values(from))
        row->memory->newest = !row->memory->newest;
}
