/* The operators that look back: rates, differences, edges and earlier samples. None looks across an epoch.
 *
 * Each row has two snapshots of its operand, which change places at every evaluation: one is of the last evaluation,
 * and the other is filled now. Whether a counter fell, and what a histogram gained, is for the series layer to say. */
#include "evaluate.h"

#include "series/change.h"

#include <metric/time.h>
#include <stdlib.h>

/* The operand's values at one evaluation; for OP_HISTORY, at the last `depth` of them. */
struct snapshot {
    size_t count, capacity;
    uint64_t *ids;
    uint32_t *by_id; /* positions in the order of their ids; NULL until recall needs it */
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
        free(memory->snapshots[i].by_id);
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
    if (snapshot->by_id) {
        free(snapshot->by_id);
        snapshot->by_id = NULL;
    }
    if (snapshot->arena.chunks)
        metric_arena_free(&snapshot->arena);
}

/* Copies the strings and histograms, which belong to a sample that will be gone by the next evaluation. */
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

static int compare_by_id(const void *first, const void *second, void *state)
{
    const uint64_t *ids = state;
    uint64_t a = ids[*(const uint32_t *)first], b = ids[*(const uint32_t *)second];

    return (a > b) - (a < b);
}

static void sort_by_id(struct snapshot *snapshot)
{
    bool is_sorted = true;

    snapshot->by_id = metric_alloc(snapshot->count, sizeof *snapshot->by_id);
    for (uint32_t i = 0; i < snapshot->count; i++) {
        snapshot->by_id[i] = i;
        if (i > 0 && snapshot->ids[i] < snapshot->ids[i - 1])
            is_sorted = false;
    }
    if (!is_sorted)
        qsort_r(snapshot->by_id, snapshot->count, sizeof *snapshot->by_id, compare_by_id, snapshot->ids);
}

__attribute__((noinline)) static size_t search_id(struct snapshot *snapshot, uint64_t id)
{
    size_t low = 0, high = snapshot->count;

    if (high > 0 && !snapshot->by_id)
        sort_by_id(snapshot);
    while (low < high) {
        size_t middle = (low + high) / 2, position = snapshot->by_id[middle];

        if (snapshot->ids[position] == id)
            return position;
        if (snapshot->ids[position] < id)
            low = middle + 1;
        else
            high = middle;
    }
    return SIZE_MAX;
}

/* The cells that the member with this id had, or NULL. Members nearly always come in the order of last time, so it
 * first tries `*next`, the position after the last find. */
static inline const struct expr_cell *recall(struct snapshot *then, uint64_t id, size_t depth, size_t *next)
{
    size_t at = *next < then->count && then->ids[*next] == id ? *next : search_id(then, id);

    if (at == SIZE_MAX)
        return NULL;
    *next = at + 1;
    return &then->cells[at * depth];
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
        return expr_undecided(before, after);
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

/* The increases that a replay has worked out, if the operand is a counter of one, or a sum of them. */
static const struct increases *replayed_increases(const struct expr_node *node, const struct expr_row *from,
                                                  const struct expr_env *env, struct metric_arena *arena)
{
    const struct expr_node *operand = node->operands[0];
    bool takes_change = node->op == OP_READING || node->op == OP_RATE || node->op == OP_DELTA;

    if (!takes_change || node->width != 1)
        return NULL;
    if (operand->op != OP_METRIC)
        return expr_increases(operand, from, env, arena);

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
    return expr_typed(node->type.type,
                      metricd_is_real(node->type.type) ? increase->amount.d : round(increase->amount.d));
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

        if (cell.has_floor)
            cell = expr_scale_floor(cell, now->scale);
        else if (cell.state == CELL_KNOWN && now->type == METRIC_HISTOGRAM)
            cell = rescale_histogram(cell, now->scale, &now->arena);
        else if (cell.state == CELL_KNOWN && now->type != METRIC_STRING)
            cell = expr_real((double)expr_number(now->type, cell.datum) * now->scale);
        *expr_row_add(node, row, &from->members[i], i, EXPR_NONE) = cell;
    }
}

static void fill_from_snapshots(const struct expr_node *node, struct expr_row *row, const struct expr_row *from,
                                struct snapshot *then, struct snapshot *now, const struct expr_env *env)
{
    size_t depth = node->skipped + node->width; /* how many cells are kept of each member */
    size_t fresh = node->operands[0]->width;    /* how many of those are of this evaluation */
    bool comparable = then->epoch == now->epoch && then->type == now->type && then->scale == now->scale;
    bool has_ids = node->type.indom || node->type.listed;
    size_t next_recalled = 0, next_increase = 0;

    begin_snapshot(now, from->count, depth);

    const struct increases *increases = replayed_increases(node, from, env, &now->arena);
    for (uint32_t i = 0; i < from->count; i++) {
        uint64_t id = has_ids ? from->members[i].id : 0;
        const struct expr_cell *earlier = comparable ? recall(then, id, depth, &next_recalled) : NULL;
        struct expr_cell *kept = &now->cells[i * depth];

        now->ids[i] = id;
        for (size_t j = 0; j < fresh; j++)
            kept[j] = from->cells[i * fresh + j];
        for (size_t j = fresh; j < depth; j++)
            kept[j] = earlier ? earlier[j - fresh] : expr_missing;
        own_cells(now, kept, depth);

        struct expr_cell *cells = expr_row_add(node, row, &from->members[i], i, EXPR_NONE);
        for (size_t j = 0; j < node->width; j++) {
            if (node->op == OP_HISTORY)
                cells[j] = kept[node->skipped + j];
            else
                cells[j] = change_between(node, then, now, earlier ? earlier[j] : expr_missing, kept[j]);
        }
        if (increases && kept->state == CELL_KNOWN) {
            if (node->type.listed)
                next_increase = expr_seek_increase(increases, id); /* listed instances come in any order */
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

    bool becomes_rate = !node->raw && node->operands[0]->type.semantics == METRIC_COUNTER && now->type != METRIC_STRING;
    if (node->op == OP_READING && !becomes_rate)
        fill_gauge(node, row, from, now);
    else
        fill_from_snapshots(node, row, from, then, now, env);
    /* Among an archive's records, those of other metrics come between two of this one. */
    if (env->rules || env->hosts->gap || has_values(from))
        row->memory->newest = !row->memory->newest;
}
