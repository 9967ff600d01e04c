/* The walk that evaluates a tree, and the simplest nodes: constants, clocks and the operators of one operand.
 *
 * Operands are evaluated before their node, and each node keeps its rows until the next evaluation. Rules may share a
 * subtree. A copy then only borrows the rows of its original, which is evaluated once in each round. */
#include "evaluate.h"

#include "model/histogram.h"

#include "regex/regex.h"

#include <metric/query.h>
#include <metric/time.h>
#include <stdlib.h>
#include <time.h>

void expr_row_grow(const struct expr_node *node, struct expr_row *row, size_t capacity)
{
    free(row->members);
    row->capacity = capacity + capacity / 4;
    row->members = metric_alloc(row->capacity, sizeof *row->members + node->width * sizeof *row->cells);
    row->cells = (struct expr_cell *)(row->members + row->capacity);
}

static double read_clock(enum expr_clock which, const struct expr_env *env)
{
    time_t time = env->time / METRIC_SECOND;
    struct tm local = {0};

    if (which == CLOCK_DELTA)
        return (double)env->interval / METRIC_SECOND;
    localtime_r(&time, &local);
    const int fields[] = {
        [CLOCK_MINUTE] = local.tm_min, [CLOCK_HOUR] = local.tm_hour,        [CLOCK_DAY] = local.tm_mday,
        [CLOCK_MONTH] = local.tm_mon,  [CLOCK_YEAR] = local.tm_year + 1900, [CLOCK_WEEKDAY] = local.tm_wday};
    return fields[which];
}

__attribute__((noinline)) static void fill_single(struct expr_node *node, const struct expr_env *env)
{
    struct expr_cell cell = {node->constant};

    if (node->op == OP_NO_VALUE)
        cell = expr_missing;
    else if (node->op == OP_CLOCK)
        cell = expr_real(read_clock(node->constant.u, env));
    expr_row_begin(node, node->rows, 1, NULL);
    *expr_row_add(node, node->rows, NULL, EXPR_NONE, EXPR_NONE) = cell;
}

enum name_match { NAME_UNKNOWN, NAME_DIFFERS, NAME_MATCHES };

static enum name_match match_name(const struct expr_node *node, const struct metric_instance *instance)
{
    if (!instance)
        return NAME_UNKNOWN;
    if (node->op == OP_KEEP_NAMED)
        return metric_instance_matches(instance, node->name) ? NAME_MATCHES : NAME_DIFFERS;

    int matches = node->regex->match(node->regex, instance->name);
    if (matches < 0)
        return NAME_UNKNOWN;
    return matches != node->inverted ? NAME_MATCHES : NAME_DIFFERS;
}

static struct expr_cell percentile_of(const struct metric_histogram *histogram, double percent)
{
    double value = metric_histogram_quantile(histogram, percent / 100);

    if (!isnan(value))
        return expr_real(value);
    if (metric_histogram_count(histogram) == 0)
        return expr_unknown;
    return expr_above(histogram_quantile_floor(histogram, percent / 100), false);
}

static struct expr_cell transform(const struct expr_node *node, struct expr_cell cell)
{
    enum metric_type from = node->operands[0]->type.type;

    if (cell.has_floor && node->op == OP_RESCALE)
        return expr_scale_floor(cell, node->scales[0]);
    if (cell.has_floor && (node->op == OP_NEGATE || node->op == OP_NOT))
        return expr_unbounded;
    if (cell.state != CELL_KNOWN)
        return cell;
    switch (node->op) {
    case OP_NEGATE:
        return expr_typed(node->type.type, 0 - expr_number(from, cell.datum));
    case OP_NOT:
        return expr_truth(expr_number(from, cell.datum) == 0);
    case OP_RESCALE:
        return expr_typed(METRIC_DOUBLE, expr_number(from, cell.datum) * node->scales[0]);
    case OP_PERCENTILE:
        return percentile_of(cell.datum.h, node->constant.d);
    default:
        return cell;
    }
}

__attribute__((noinline)) static void fill_unary(struct expr_node *node, size_t index, const struct expr_node *operand)
{
    const struct expr_row *from = expr_row(operand, index);
    struct expr_row *row = &node->rows[index];
    bool filters = node->op == OP_KEEP_MATCHING || node->op == OP_KEEP_NAMED;
    bool tests_names = filters || node->op == OP_MATCH;

    expr_row_begin(node, row, from->count, from);
    for (uint32_t i = 0; i < from->count; i++) {
        enum name_match match = tests_names ? match_name(node, from->members[i].instance) : NAME_MATCHES;

        if (filters && match != NAME_MATCHES)
            continue;
        struct expr_cell *cells = expr_row_add(node, row, &from->members[i], i, EXPR_NONE);
        for (size_t sample = 0; sample < node->width; sample++) {
            if (match == NAME_MATCHES)
                cells[sample] = transform(node, from->cells[i * node->width + sample]);
            else
                cells[sample] = match == NAME_DIFFERS ? expr_truth(false) : expr_unknown;
        }
    }
}

__attribute__((noinline)) static void fill_first(struct expr_node *node)
{
    const struct expr_row *from = node->operands[0]->rows;
    uint32_t first = 0;

    while (first < from->count && from->cells[first].state != CELL_KNOWN && !from->cells[first].has_floor)
        first++;
    expr_row_begin(node, node->rows, 1, from);
    *expr_row_add(node, node->rows, NULL, first, EXPR_NONE) = expr_cell(node->operands[0], from, first, 0);
    /* No rate is taken between two different instances. */
    if (first < from->count)
        node->rows->epoch = expr_mix(from->epoch, from->members[first].id);
}

/* Its larger cases stay out of line, so that the walk over the tree needs only a small frame. */
static void fill(struct expr_node *node, size_t row, const struct expr_env *env)
{
    if (node->op == OP_METRIC)
        expr_fill_metric(node, row, env);
    else if (!node->operands[0])
        fill_single(node, env);
    else if (node->op == OP_FIRST)
        fill_first(node);
    else if (node->op < OP_READING || node->chosen)
        fill_unary(node, row, node->chosen ? node->chosen : node->operands[0]);
    else if (node->op < OP_ADD)
        expr_fill_remembering(node, row, env);
    else if (node->op < OP_CHOOSE)
        expr_fill_pair(node, row, env);
    else if (node->op == OP_CHOOSE)
        expr_fill_choice(node);
    else
        expr_fill_reduction(node, row, env);
}

static inline bool was_evaluated(const struct expr_node *node, const struct expr_env *env)
{
    return env->round && node->round == env->round;
}

static inline void refresh(struct expr_node *node, const struct expr_env *env)
{
    struct expr_node *source = node->original ? node->original : node;
    bool is_current = source->op == OP_CONSTANT ? source->rows != NULL : was_evaluated(source, env);

    if (!is_current)
        metricd_expr_evaluate(source, env);
    node->rows = source->rows;
}

void metricd_expr_evaluate(struct expr_node *node, const struct expr_env *env)
{
    if (node->original || was_evaluated(node, env)) {
        refresh(node, env);
        return;
    }
    node->round = env->round;
    for (size_t i = 0; i < METRIC_COUNT(node->operands) && node->operands[i]; i++)
        if (!node->chosen || node->chosen == node->operands[i])
            refresh(node->operands[i], env);
    if (!node->rows)
        node->rows = metric_alloc(expr_row_count(node), sizeof *node->rows);
    for (size_t row = 0, rows = expr_row_count(node); row < rows; row++)
        fill(node, row, env);
}
