/* What two operands must have in common, and what they make together. */
#include "check.h"

static int join_instances(struct expr_node *node, const struct expr_type *operand, struct metric_error *err)
{
    struct expr_type *type = &node->type;

    type->flags |= operand->flags;
    if (!operand->indom) {
        if (!type->indom && !type->listed)
            type->listed = operand->listed;
        return 0;
    }
    if (type->indom && strcmp(type->indom, operand->indom) != 0)
        return metricd_expr_fail(node->place, err,
                                 "\"%s\" cannot pair the instances of different domains, %.100s and %.100s",
                                 node->spelling, type->indom, operand->indom);
    if (type->indom && type->listed && operand->listed && type->listed != operand->listed)
        return metricd_expr_fail(node->place, err, "\"%s\" has %zu instances on its left and %zu on its right",
                                 node->spelling, type->listed, operand->listed);
    if (!type->indom || !type->listed)
        type->listed = operand->listed;
    type->indom = operand->indom;
    return 0;
}

static void take_larger_scale(int power, int8_t *scale, int other_power, int8_t *other_scale)
{
    if (power && (!other_power || *scale > *other_scale))
        *other_scale = *scale;
    else
        *scale = *other_scale;
}

/* Brings both to the larger scale of each dimension. */
static void share_scales(struct expr_node *node, struct metric_units units[2])
{
    struct metric_units given[2] = {units[0], units[1]};

    take_larger_scale(units[0].space, &units[0].space_scale, units[1].space, &units[1].space_scale);
    take_larger_scale(units[0].time, &units[0].time_scale, units[1].time, &units[1].time_scale);
    take_larger_scale(units[0].count, &units[0].count_scale, units[1].count, &units[1].count_scale);
    for (size_t i = 0; i < 2; i++)
        node->scales[i] = metric_units_factor(given[i], units[i]);
}

/* Agents disagree on whether a number of things has the unit "count", so rules let that power differ. */
static int match_units(struct expr_node *node, const struct expr_type *left, const struct expr_type *right,
                       const struct expr_env *env, struct metric_error *err)
{
    struct metric_units units[2] = {left->bare ? right->units : left->units, right->bare ? left->units : right->units};
    bool counts_fit = env->rules || units[0].count == units[1].count;

    if (units[0].space != units[1].space || units[0].time != units[1].time || !counts_fit)
        return metricd_expr_fail(node->place, err,
                                 "\"%s\" has units that do not fit: %s on its left and %s on its right",
                                 node->op == OP_CHOOSE ? ":" : node->spelling, metric_units_format(units[0]).text,
                                 metric_units_format(units[1]).text);
    share_scales(node, units);
    node->type.units = units[0];
    return 0;
}

static int multiply_units(struct expr_node *node, const struct expr_type *left, const struct expr_type *right,
                          struct metric_error *err)
{
    struct metric_units units[2] = {left->units, right->units}, *product = &node->type.units;
    int sign = node->op == OP_MULTIPLY ? 1 : -1;

    share_scales(node, units);
    *product = units[0];
    product->space = (int8_t)(product->space + sign * units[1].space);
    product->time = (int8_t)(product->time + sign * units[1].time);
    product->count = (int8_t)(product->count + sign * units[1].count);
    return metric_units_valid(*product) ? 0
                                        : metricd_expr_fail(node->place, err, "the power of a unit is out of range");
}

static int join_semantics(struct expr_node *node, const struct expr_type *left, const struct expr_type *right,
                          struct metric_error *err)
{
    bool counters[2] = {left->semantics == METRIC_COUNTER, right->semantics == METRIC_COUNTER};
    bool fits = counters[0] == counters[1];

    if (node->op == OP_MULTIPLY)
        fits = !(counters[0] && counters[1]);
    else if (node->op == OP_DIVIDE)
        fits = !counters[1];
    else if (node->op == OP_CHOOSE)
        fits = fits || left->bare || right->bare;
    if (!fits)
        return metricd_expr_fail(node->place, err, "\"%s\" cannot join %s and %s; use delta(), rate() or instant()",
                                 node->spelling, counters[0] ? "a counter" : "a gauge",
                                 counters[1] ? "a counter" : "a gauge");
    if (counters[0] || counters[1])
        node->type.semantics = METRIC_COUNTER;
    return 0;
}

static enum metric_type wider(const struct expr_node *node, enum metric_type left, enum metric_type right)
{
    enum metric_type widest = left > right ? left : right;

    if (node->op == OP_DIVIDE || node->scales[0] != 1 || node->scales[1] != 1)
        return METRIC_DOUBLE;
    if (node->op == OP_CHOOSE && (left == right || !left || !right))
        return widest;
    return expr_widen(widest, node->op == OP_SUBTRACT || metricd_is_signed(left) || metricd_is_signed(right));
}

static int check_operand_types(const struct expr_node *node, struct expr_node *const *pair, struct metric_error *err)
{
    enum metric_type left = pair[0]->type.type, right = pair[1]->type.type;

    if (node->op == OP_CHOOSE && expr_need_number(node, node->operands[0], err) < 0)
        return err->code;
    if (node->op == OP_CHOOSE && (left == right || !left || !right))
        return 0;
    if ((node->op == OP_EQUAL || node->op == OP_UNEQUAL) && (left == METRIC_STRING || right == METRIC_STRING))
        return left == right ? 0 : metricd_expr_fail(node->place, err, "a string can only be compared with a string");
    if (expr_need_number(node, pair[0], err) < 0)
        return err->code;
    return expr_need_number(node, pair[1], err);
}

int expr_check_pair(struct expr_node *node, const struct expr_env *env, struct metric_error *err)
{
    /* Of `? :`, the pair is the two arms. */
    struct expr_node *const *pair = node->op == OP_CHOOSE ? &node->operands[1] : &node->operands[0];
    const struct expr_type *left = &pair[0]->type, *right = &pair[1]->type;
    struct expr_type *type = &node->type;

    *type = (struct expr_type){METRIC_U32, METRIC_DISCRETE};
    for (size_t i = 0; i < (node->op == OP_CHOOSE ? 3 : 2); i++) {
        if (join_instances(node, &node->operands[i]->type, err) < 0)
            return err->code;
        if (node->operands[i]->type.semantics != METRIC_DISCRETE)
            type->semantics = METRIC_INSTANT;
    }
    if (check_operand_types(node, pair, err) < 0)
        return err->code;
    if (node->op == OP_AND || node->op == OP_OR)
        return 0;

    bool multiplies = node->op == OP_MULTIPLY || node->op == OP_DIVIDE;
    int rc = multiplies ? multiply_units(node, left, right, err) : match_units(node, left, right, env, err);
    if (rc < 0)
        return rc;
    if (expr_is_comparison(node->op)) {
        type->units = (struct metric_units){0};
        return 0;
    }
    type->type = wider(node, left->type, right->type);
    type->bare = left->bare && right->bare;
    return join_semantics(node, left, right, err);
}
