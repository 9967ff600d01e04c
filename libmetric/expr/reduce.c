/* Aggregates and quantifiers, which remove one domain. */
#include "rows.h"

struct tally {
    size_t known, unknown, missing, true_count;
    size_t floors;      /* how many of the unknown are known to be above some number */
    long double number; /* the sum, or the best so far */
    const struct expr_member *best;
    uint32_t best_host;
    bool best_is_floor;
};

static inline void count_cell(const struct expr_node *node, struct tally *tally, const struct expr_row *row,
                              uint32_t member, size_t sample)
{
    const struct expr_node *operand = node->operands[0];
    struct expr_cell cell = expr_cell(operand, row, member, sample);

    if (cell.state != CELL_KNOWN)
        ++*(cell.state == CELL_MISSING ? &tally->missing : &tally->unknown);
    else
        tally->known++;
    if (cell.has_floor && node->op < OP_COUNT)
        tally->floors++;
    else if (cell.state != CELL_KNOWN)
        return;
    if (node->op >= OP_COUNT) {
        tally->true_count += node->op == OP_COUNT || cell.datum.u;
        return;
    }
    long double number = expr_number(operand->type.type, cell.datum);
    if (node->op == OP_SUM || node->op == OP_AVERAGE) {
        tally->number += number;
    } else if (!tally->best || (node->op == OP_MIN ? number < tally->number : number > tally->number)) {
        tally->number = number;
        tally->best = &row->members[member];
        tally->best_host = row->host;
        tally->best_is_floor = cell.has_floor;
    }
}

/* The floors were counted as if they were values, so what was worked out from them is a floor too. To leave them out,
 * like other unknown members, would hide the very members that are greatest. */
static struct expr_cell conclude_with_floors(const struct expr_node *node, const struct tally *tally)
{
    if (node->op == OP_MIN && !tally->best_is_floor)
        return expr_typed(node->type.type, tally->number);
    if (node->op == OP_MIN || node->op == OP_MAX)
        return expr_above((double)tally->number);
    if (tally->unknown > tally->floors)
        return expr_unknown;
    size_t divisor = node->op == OP_SUM ? 1 : tally->known + tally->floors;
    return expr_above((double)(tally->number / divisor));
}

/* True if enough are true, false if too few could be, and else unknown. */
static struct expr_cell quantify(const struct expr_node *node, const struct tally *tally, size_t unknown)
{
    double total = (double)(tally->known + unknown);
    double needed = node->op == OP_SOME ? 1 : node->op == OP_ALL ? total : node->constant.d * total / 100;

    if ((double)tally->true_count >= needed)
        return expr_truth(true);
    return (double)(tally->true_count + unknown) < needed ? expr_truth(false) : expr_unknown;
}

/* An instance that is too new to have a value is left out. A host that has none is unknown, and so is a whole window
 * of samples that is not full. */
static inline struct expr_cell conclude(const struct expr_node *node, const struct tally *tally,
                                        const struct expr_env *env)
{
    size_t unknown = tally->unknown + (node->domain == OVER_HOSTS ? tally->missing : 0);

    if (node->op == OP_COUNT)
        return expr_typed(node->type.type, tally->true_count);
    if (node->domain == OVER_SAMPLES && tally->missing)
        return expr_missing;
    if (tally->floors)
        return conclude_with_floors(node, tally);
    if (tally->known == 0)
        return tally->unknown ? expr_unknown : expr_missing;
    if (node->op >= OP_SOME)
        return quantify(node, tally, unknown);
    if (node->op == OP_COUNT_TRUE)
        return expr_typed(node->type.type, tally->true_count);
    if (node->op == OP_MIN || node->op == OP_MAX)
        return expr_typed(node->type.type, tally->number);
    if (unknown && env->rules)
        return expr_unknown;
    return expr_typed(node->type.type, node->op == OP_SUM ? tally->number : tally->number / tally->known);
}

static uint64_t epoch_of_members(const struct expr_row *row)
{
    uint64_t epoch = row->epoch;

    for (size_t i = 0; row->members && i < row->count; i++)
        if (row->cells[i].state == CELL_KNOWN)
            epoch = expr_mix(epoch, row->members[i].id + 1);
    return epoch;
}

static void reduce_instances(struct expr_node *node, size_t index, const struct expr_env *env)
{
    const struct expr_row *from = expr_row(node->operands[0], index);
    struct expr_row *row = &node->rows[index];

    expr_row_begin(node, row, 1, from);
    struct expr_cell *cells = expr_row_add(node, row, NULL, EXPR_NONE, EXPR_NONE);
    for (size_t sample = 0; sample < node->width; sample++) {
        struct tally tally = {0};

        for (uint32_t i = 0; i < from->count; i++)
            count_cell(node, &tally, from, i, sample);
        cells[sample] = conclude(node, &tally, env);
        if (sample == 0 && tally.best && env->rules)
            row->members->instance = tally.best->instance;
    }
    /* A sum of counters jumps when an instance comes or goes, which is no rate. */
    if (node->type.semantics == METRIC_COUNTER)
        row->epoch = epoch_of_members(from);
}

static void reduce_samples(struct expr_node *node, size_t index, const struct expr_env *env)
{
    const struct expr_row *from = expr_row(node->operands[0], index);

    expr_row_begin(node, &node->rows[index], from->count, from);
    for (uint32_t i = 0; i < from->count; i++) {
        struct tally tally = {0};

        for (size_t sample = 0; sample < node->operands[0]->width; sample++)
            count_cell(node, &tally, from, i, sample);
        *expr_row_add(node, &node->rows[index], &from->members[i], i, EXPR_NONE) = conclude(node, &tally, env);
    }
}

/* A host that lacks the instance does not count, unless it has none at all, as when it is down. */
static void reduce_member_over_hosts(struct expr_node *node, const struct expr_member *like, uint32_t position,
                                     const struct expr_env *env)
{
    const struct expr_node *operand = node->operands[0];
    bool by_name = node->type.indom && !node->type.listed;
    struct expr_row *row = node->rows;
    struct expr_cell *cells = expr_row_add(node, row, like, position, EXPR_NONE);

    /* Ids are each host's own, so the name stands for the instance from one evaluation to the next. */
    row->members[row->count - 1].id = position;
    if (by_name) {
        uint64_t hash = 0;

        for (const char *c = like->instance->name; *c; c++)
            hash = expr_mix(hash, (unsigned char)*c);
        row->members[row->count - 1].id = hash;
    }
    for (size_t sample = 0; sample < node->width; sample++) {
        struct tally tally = {0};

        for (const struct expr_row *from = operand->rows; from < operand->rows + expr_row_count(operand); from++) {
            uint32_t member = by_name ? metricd_expr_row_find_name(from, like->instance->name, position) : position;

            if (member != EXPR_NONE || from->count == 0)
                count_cell(node, &tally, from, member, sample);
        }
        cells[sample] = conclude(node, &tally, env);
        if (sample == 0 && tally.best && !node->type.indom) {
            row->host = tally.best_host;
            row->members->instance = tally.best->instance;
        }
    }
}

static void reduce_hosts(struct expr_node *node, const struct expr_env *env)
{
    const struct expr_node *operand = node->operands[0];
    bool by_name = node->type.indom && !node->type.listed;
    size_t rows = expr_row_count(operand), members = 0;

    for (size_t i = 0; i < rows; i++)
        members += operand->rows[i].count;
    expr_row_begin(node, node->rows, members, NULL);
    for (const struct expr_row *from = operand->rows; from < operand->rows + rows; from++) {
        node->rows->epoch = expr_mix(node->rows->epoch, from->epoch);
        node->rows->clock = node->rows->clock ? node->rows->clock : from->clock;
        for (uint32_t i = 0; i < from->count; i++) {
            const struct metric_instance *instance = from->members[i].instance;

            if (by_name
                    ? from == operand->rows || metricd_expr_row_find_name(node->rows, instance->name, i) == EXPR_NONE
                    : from == operand->rows)
                reduce_member_over_hosts(node, &from->members[i], i, env);
            else if (!by_name && !node->rows->members[i].instance && node->type.listed)
                node->rows->members[i].instance = instance;
        }
    }
}

void expr_fill_reduction(struct expr_node *node, size_t row, const struct expr_env *env)
{
    if (node->domain == OVER_INSTANCES)
        reduce_instances(node, row, env);
    else if (node->domain == OVER_SAMPLES)
        reduce_samples(node, row, env);
    else
        reduce_hosts(node, env);
}
