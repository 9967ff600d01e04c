/* Evaluation: leaves, and the operators that take one operand member by member. */
#include "rows.h"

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

uint32_t metricd_expr_row_find_name(const struct expr_row *row, const char *name, size_t hint)
{
    for (size_t i = 0; i < row->count; i++) {
        size_t at = (hint + i) % row->count;

        if (row->members[at].instance && strcmp(row->members[at].instance->name, name) == 0)
            return (uint32_t)at;
    }
    return EXPR_NONE;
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
    expr_row_begin(node, node->rows, 1, NULL);
    *expr_row_add(node, node->rows, NULL, EXPR_NONE, EXPR_NONE) = node->op == OP_NO_VALUE ? expr_missing
                                                                  : node->op == OP_CLOCK
                                                                      ? expr_real(read_clock(node->constant.u, env))
                                                                      : (struct expr_cell){node->constant};
}

static void add_value(const struct expr_node *node, struct expr_row *row, const struct metric_value *value)
{
    struct expr_member member = {value ? value->instance : NULL, value && value->instance ? value->instance->id : 0};

    *expr_row_add(node, row, &member, EXPR_NONE, EXPR_NONE) = value ? (struct expr_cell){value->datum} : expr_missing;
}

static const struct metric_value *find_named(const struct metric_result *result, const char *name)
{
    for (size_t i = 0; result && i < result->count; i++)
        if (metric_instance_matches(result->values[i].instance, name))
            return &result->values[i];
    return NULL;
}

__attribute__((noinline)) static void fill_metric(struct expr_node *node, size_t index, const struct expr_env *env)
{
    uint32_t host = node->host_count ? node->hosts[index] : 0;
    const struct metric_result *result = env->hosts[host].results[node->slot];
    struct expr_row *row = &node->rows[index];

    if (result && (result->count == 0 || !metricd_expr_accepts(node, result->desc)))
        result = NULL;
    size_t count = result ? result->count : 0;
    expr_row_begin(node, row, node->instance_count ? node->instance_count : count + 1, NULL);
    row->instances = result ? result->instances : NULL;
    row->host = host;
    row->epoch = result ? result->epoch : 0;
    row->clock = env->hosts[host].clock;
    for (size_t i = 0; i < node->instance_count; i++)
        add_value(node, row, find_named(result, node->instances[i]));
    if (!node->type.indom && !node->instance_count)
        add_value(node, row, result ? result->values : NULL);
    else if (!node->instance_count)
        for (size_t i = 0; i < count; i++)
            add_value(node, row, &result->values[i]);
}

/* 1, 0, or -1 for unknown. */
static int is_wanted(const struct expr_node *node, const struct metric_instance *instance)
{
    if (!instance)
        return -1;
    if (node->op == OP_KEEP_NAMED)
        return metric_instance_matches(instance, node->name);
    int matches = node->regex->match(node->regex, instance->name);
    return matches < 0 ? -1 : matches != node->inverted;
}

static struct expr_cell percentile_of(const struct metric_histogram *histogram, double percent)
{
    double value = metric_histogram_quantile(histogram, percent / 100);

    return isnan(value) ? expr_above(histogram_quantile_floor(histogram, percent / 100)) : expr_real(value);
}

static struct expr_cell transform(const struct expr_node *node, struct expr_cell cell)
{
    enum metric_type from = node->operands[0]->type.type;

    if (cell.has_floor && node->op == OP_RESCALE)
        return expr_above(cell.datum.d * node->scales[0]);
    if (cell.has_floor && (node->op == OP_NEGATE || node->op == OP_NOT))
        return expr_unknown;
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

    expr_row_begin(node, row, from->count, from);
    for (uint32_t i = 0; i < from->count; i++) {
        int wanted = filters || node->op == OP_MATCH ? is_wanted(node, from->members[i].instance) : 1;

        if (filters && wanted != 1)
            continue;
        struct expr_cell *cells = expr_row_add(node, row, &from->members[i], i, EXPR_NONE);
        for (size_t sample = 0; sample < node->width; sample++)
            cells[sample] = wanted == 1   ? transform(node, from->cells[i * node->width + sample])
                            : wanted == 0 ? expr_truth(false)
                                          : expr_unknown;
    }
}

__attribute__((noinline)) static void fill_first(struct expr_node *node)
{
    const struct expr_row *from = node->operands[0]->rows;
    uint32_t first = 0;

    while (first < from->count && from->cells[first].state != CELL_KNOWN)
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
        fill_metric(node, row, env);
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

static inline void refresh(struct expr_node *node, const struct expr_env *env)
{
    struct expr_node *source = node->leader ? node->leader : node;

    if (source->op == OP_CONSTANT ? !source->rows : !env->round || source->round != env->round)
        metricd_expr_evaluate(source, env);
    node->rows = source->rows;
}

void metricd_expr_evaluate(struct expr_node *node, const struct expr_env *env)
{
    if (node->leader || (env->round && node->round == env->round)) {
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
