/* Aggregates and quantifiers, which remove one domain: the instances, the samples or the hosts.
 *
 * All three work alike. The cells that become one are added to a tally, and the tally is then turned into a cell. */
#include "evaluate.h"

#include <metric-private/hash.h>

struct tally {
    size_t known, unknown, missing; /* cells in each state */
    size_t true_count;
    size_t floors;                  /* how many of the unknown have a floor */
    bool is_above;                  /* a floor that was added to the sum cannot be equalled */
    long double number;             /* the sum, or the least or greatest so far; floors count as if they were values */
    const struct expr_member *best; /* the member that has that least or greatest number */
    struct expr_cell best_cell;
    uint32_t best_host;
};

static inline void add_number(const struct expr_node *node, struct tally *tally, const struct expr_row *row,
                              uint32_t member, struct expr_cell cell)
{
    long double number = expr_least(node->operands[0]->type.type, cell);

    if (node->op == OP_SUM || node->op == OP_AVERAGE) {
        tally->number += number;
        return;
    }

    bool is_better = node->op == OP_MIN ? number < tally->number : number > tally->number;
    if (!tally->best || is_better) {
        tally->number = number;
        tally->best = &row->members[member];
        tally->best_cell = cell;
        tally->best_host = row->host;
    }
}

static inline void count_cell(const struct expr_node *node, struct tally *tally, const struct expr_row *row,
                              uint32_t member, size_t sample)
{
    struct expr_cell cell = expr_cell(node->operands[0], row, member, sample);

    if (cell.state == CELL_KNOWN) {
        tally->known++;
        if (node->op < OP_COUNT)
            add_number(node, tally, row, member, cell);
        else if (cell.datum.u)
            tally->true_count++;
    } else if (cell.state == CELL_MISSING) {
        tally->missing++;
    } else {
        tally->unknown++;
        if (!cell.has_floor)
            return;
        tally->floors++;
        if (!cell.may_equal_floor)
            tally->is_above = true;
        if (node->op < OP_COUNT)
            add_number(node, tally, row, member, cell);
    }
}

/* True if enough are true, false if too few could be, and else unknown. */
static struct expr_cell quantify(const struct expr_node *node, const struct tally *tally, size_t unknown)
{
    double total = (double)(tally->known + unknown);
    double needed = total;

    if (node->op == OP_SOME)
        needed = 1;
    else if (node->op == OP_SHARE)
        needed = node->constant.d * total / 100;
    if ((double)tally->true_count >= needed)
        return expr_truth(true);
    if ((double)(tally->true_count + unknown) < needed)
        return expr_truth(false);
    return tally->floors ? expr_unbounded : expr_unknown;
}

/* The floors were counted as if they were values, so what was worked out from them is a floor too. To leave them out,
 * like other unknown members, would hide the very members that are greatest. */
static struct expr_cell conclude_with_floors(const struct expr_node *node, const struct tally *tally, size_t unknown)
{
    if (node->op >= OP_SOME)
        return quantify(node, tally, unknown);
    if (node->op == OP_COUNT_TRUE)
        return expr_above((double)tally->true_count, true);
    if (node->op == OP_MIN || node->op == OP_MAX) {
        if (tally->best_cell.has_floor || node->op == OP_MIN)
            return tally->best_cell;
        return expr_above((double)tally->number, true);
    }
    if (tally->unknown > tally->floors)
        return expr_unbounded;

    size_t divisor = node->op == OP_SUM ? 1 : tally->known + tally->floors;
    return expr_above((double)(tally->number / divisor), !tally->is_above);
}

/* An instance that is too new to have a value is left out. A host that has none is unknown, and so is a whole window
 * of samples that is not full. */
static inline struct expr_cell conclude(const struct expr_node *node, const struct tally *tally,
                                        const struct expr_env *env)
{
    size_t unknown = tally->unknown + (node->domain == OVER_HOSTS ? tally->missing : 0);

    if (node->op == OP_COUNT)
        return expr_typed(node->type.type, tally->known);
    if (node->domain == OVER_SAMPLES && tally->missing)
        return expr_missing;
    if (tally->floors)
        return conclude_with_floors(node, tally, unknown);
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

/* Whether the members of different hosts pair by name. Single values and listed instances pair by position. */
static bool pairs_by_name(const struct expr_node *node)
{
    return node->type.indom && !node->type.listed;
}

/* A host that lacks the instance does not count, unless it has none at all, as when it is down. */
static void reduce_member_over_hosts(struct expr_node *node, const struct metric_instance *instance, uint32_t position,
                                     const struct expr_env *env)
{
    const struct expr_node *operand = node->operands[0];
    bool by_name = pairs_by_name(node);
    /* Ids are each host's own, so the name stands for the instance from one evaluation to the next. */
    struct expr_member like = {instance, by_name ? metricd_hash_text(instance->name, 0) : position};
    struct expr_row *row = node->rows;
    struct expr_cell *cells = expr_row_add(node, row, &like, position, EXPR_NONE);

    for (size_t sample = 0; sample < node->width; sample++) {
        struct tally tally = {0};

        for (struct expr_row *from = operand->rows; from < operand->rows + expr_row_count(operand); from++) {
            uint32_t member = by_name ? metricd_expr_row_find_name(from, instance->name, position) : position;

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

/* The result has every member of the first host, and then each instance that a later host is the first to have. */
static void reduce_hosts(struct expr_node *node, const struct expr_env *env)
{
    const struct expr_node *operand = node->operands[0];
    const struct expr_row *first = operand->rows, *end = first + expr_row_count(operand);
    struct expr_row *row = node->rows;
    size_t members = 0;

    for (const struct expr_row *from = first; from < end; from++)
        members += from->count;
    expr_row_begin(node, row, members, NULL);
    for (const struct expr_row *from = first; from < end; from++) {
        row->epoch = expr_mix(row->epoch, from->epoch);
        if (!row->clock)
            row->clock = from->clock;
        for (uint32_t i = 0; i < from->count; i++) {
            const struct metric_instance *instance = from->members[i].instance;
            bool is_new = from == first;

            if (!is_new && pairs_by_name(node))
                is_new = metricd_expr_row_find_name(row, instance->name, i) == EXPR_NONE;
            if (is_new)
                reduce_member_over_hosts(node, instance, i, env);
            else if (node->type.listed && !row->members[i].instance)
                row->members[i].instance = instance; /* the hosts before this one lack it */
        }
    }
}

void expr_fill_reduction(struct expr_node *node, size_t index, const struct expr_env *env)
{
    if (node->domain == OVER_INSTANCES)
        reduce_instances(node, index, env);
    else if (node->domain == OVER_SAMPLES)
        reduce_samples(node, index, env);
    else
        reduce_hosts(node, env);
}
