/* Checking a tree. Each node gets its type, semantics, units and instance domain from those of its operands, and the
 * leaves get theirs from the hosts' descriptors. check_pair.c has the operators of two operands. */
#include "check.h"

#include <metric-private/secrets.h>

static const struct metric_units seconds = {.time = 1, .time_scale = METRIC_SEC}, counts = {.count = 1};

static const struct metric_desc *find_desc(const struct expr_node *node, const struct expr_env *env)
{
    for (size_t i = 0; i < expr_row_count(node); i++) {
        const struct metric_desc *desc = env->hosts[node->host_count ? node->hosts[i] : 0].descs[node->slot];

        if (desc)
            return desc;
    }
    return NULL;
}

bool metricd_expr_accepts(const struct expr_node *node, const struct metric_desc *desc)
{
    const struct expr_type *type = &node->type;

    if (desc->type != type->type && !(metric_type_is_numeric(desc->type) && metric_type_is_numeric(type->type)))
        return false;
    if ((desc->semantics == METRIC_COUNTER) != (type->semantics == METRIC_COUNTER))
        return false;
    if (desc->units.space != type->units.space || desc->units.time != type->units.time)
        return false;

    bool has_instances = type->indom || type->listed;
    return has_instances == (desc->indom != NULL);
}

static int check_metric(struct expr_node *node, const struct metric_desc *desc, struct metric_error *err)
{
    if (node->instance_count && !desc->indom)
        return metricd_expr_fail(node->place, err, "%s has no instances for # to choose from", node->name);
    node->type = (struct expr_type){
        .type = desc->type,
        .semantics = desc->semantics,
        .units = desc->units,
        .indom = node->instance_count == 1 ? NULL : desc->indom,
        .listed = node->instance_count,
        .flags = desc->flags,
    };
    if (metricd_desc_has_arguments(desc)) /* what is derived from it has another name, so it needs the flag */
        node->type.flags |= METRIC_ARGUMENTS;
    return 0;
}

int expr_need_number(const struct expr_node *node, const struct expr_node *operand, struct metric_error *err)
{
    if (operand->type.type == METRIC_STRING)
        return metricd_expr_fail(operand->place, err, "\"%s\" needs a number, and this is a string", node->spelling);
    if (operand->type.type == METRIC_HISTOGRAM)
        return metricd_expr_fail(operand->place, err,
                                 "\"%s\" needs a number, and this is a histogram; try percentile(..., 99)",
                                 node->spelling);
    return 0;
}

static int make_rate(struct expr_node *node, struct metric_error *err)
{
    struct metric_units in_seconds = node->type.units;

    in_seconds.time_scale = METRIC_SEC;
    node->scales[0] = metric_units_factor(node->type.units, in_seconds);
    node->type.type = METRIC_DOUBLE;
    node->type.semantics = METRIC_INSTANT;
    node->type.bare = false;
    node->type.units = in_seconds;
    node->type.units.time--;
    return metric_units_valid(node->type.units)
               ? 0
               : metricd_expr_fail(node->place, err, "the power of time is out of range");
}

static int check_reading(struct expr_node *node, struct metric_error *err)
{
    bool counts_up = node->type.semantics == METRIC_COUNTER && !node->raw;

    node->type.semantics = METRIC_INSTANT;
    node->type.units = metric_units_base(node->type.units);
    if (!metric_type_is_numeric(node->type.type))
        return 0;
    node->type.type = METRIC_DOUBLE;
    return counts_up ? make_rate(node, err) : 0;
}

static int check_rescale(struct expr_node *node, struct metric_units wanted, struct metric_error *err)
{
    struct metric_units given = node->type.units;

    node->type.units = wanted;
    node->type.type = METRIC_DOUBLE;
    node->type.bare = false;
    if (!metric_units_same_dimension(given, wanted))
        return metricd_expr_fail(node->place, err, "units of %s cannot be rescaled to %s",
                                 metric_units_format(given).text, metric_units_format(wanted).text);
    node->scales[0] = metric_units_factor(given, wanted);
    return 0;
}

static void check_reduction(struct expr_node *node, const struct expr_env *env)
{
    struct expr_type *type = &node->type;

    if (node->domain == OVER_INSTANCES) {
        type->indom = NULL;
        type->listed = 0;
    }
    if (node->op != OP_SUM)
        type->semantics = METRIC_INSTANT;
    if (node->op == OP_SUM)
        type->type = expr_widen(type->type, false);
    if (node->op == OP_AVERAGE)
        type->type = METRIC_DOUBLE;
    if (node->op == OP_COUNT || node->op == OP_COUNT_TRUE) {
        type->type = env->rules ? METRIC_DOUBLE : METRIC_U32;
        type->units = counts;
        type->bare = false;
    }
}

static bool takes_numbers(const struct expr_node *node)
{
    if (node->op == OP_DELTA)
        return node->operands[0]->type.type != METRIC_HISTOGRAM;
    return node->op == OP_NEGATE || node->op == OP_NOT || node->op == OP_RESCALE || node->op == OP_RATE ||
           (node->op >= OP_SUM && node->op <= OP_MAX);
}

static int check_unary(struct expr_node *node, const struct expr_env *env, struct metric_error *err)
{
    const struct expr_node *operand = node->operands[0];
    struct expr_type *type = &node->type;
    struct metric_units own_units = type->units;

    if (takes_numbers(node) && expr_need_number(node, operand, err) < 0)
        return err->code;
    *type = operand->type;
    switch (node->op) {
    case OP_READING:
        return check_reading(node, err);
    case OP_RATE:
        return make_rate(node, err);
    case OP_RESCALE:
        return check_rescale(node, own_units, err);
    case OP_DELTA:
        if (type->semantics != METRIC_COUNTER)
            type->type = expr_widen(type->type, true); /* a gauge can fall */
        type->semantics = METRIC_INSTANT;
        return 0;
    case OP_NEGATE:
        type->type = expr_widen(type->type, true);
        break;
    case OP_NOT:
        *type = (struct expr_type){METRIC_U32, type->semantics, {0}, type->indom, type->listed, type->flags};
        break;
    case OP_PERCENTILE:
        if (type->type != METRIC_HISTOGRAM)
            return metricd_expr_fail(operand->place, err, "percentile needs a histogram, and this is not one");
        type->type = METRIC_DOUBLE;
        break;
    case OP_INSTANT:
        break;
    case OP_FIRST:
        type->indom = NULL;
        return 0;
    case OP_MATCH:
    case OP_KEEP_MATCHING:
    case OP_KEEP_NAMED:
        if (!type->indom && !type->listed)
            return metricd_expr_fail(node->place, err, "\"%s\" needs instances, and this has none", node->spelling);
        return 0;
    default:
        if (node->op >= OP_SUM)
            check_reduction(node, env);
        return 0;
    }
    if (type->semantics == METRIC_COUNTER)
        type->semantics = METRIC_INSTANT;
    return 0;
}

static void check_leaf(struct expr_node *node, const struct expr_env *env)
{
    if (node->op == OP_CLOCK) {
        bool is_delta = node->constant.u == CLOCK_DELTA;

        node->type = (struct expr_type){METRIC_DOUBLE, METRIC_INSTANT, is_delta ? seconds : (struct metric_units){0},
                                        .bare = !is_delta};
    } else if (node->op == OP_DEFINED) {
        node->type = (struct expr_type){METRIC_U32, METRIC_DISCRETE, .bare = true};
        node->constant.u = find_desc(node, env) != NULL;
    } else if (node->op == OP_NO_VALUE) {
        node->type = (struct expr_type){METRIC_NO_TYPE, METRIC_DISCRETE, .bare = true};
    }
}

/* A guard that needs no sample is decided now, so that the other arm may name metrics that do not exist. */
static struct expr_node *decide(struct expr_node *choice, const struct expr_env *env)
{
    struct expr_node *guard = choice->operands[0];

    if (!guard->fixed || !metric_type_is_numeric(guard->type.type))
        return NULL;
    metricd_expr_evaluate(guard, env);
    struct expr_cell cell = expr_cell(guard, guard->rows, 0, 0);
    if (cell.state != CELL_KNOWN)
        return NULL;
    return metric_datum_double(guard->type.type, cell.datum) != 0 ? choice->operands[1] : choice->operands[2];
}

int metricd_expr_check(struct expr_node *node, const struct expr_env *env, const struct expr_node **unknown,
                       struct metric_error *err)
{
    node->scales[0] = 1;
    node->scales[1] = 1;
    for (size_t i = 0; i < METRIC_COUNT(node->operands) && node->operands[i]; i++) {
        if (metricd_expr_check(node->operands[i], env, unknown, err) < 0)
            return err->code;
        if (i == 0 && node->op == OP_CHOOSE)
            node->chosen = decide(node, env);
        if (node->chosen) {
            int rc = metricd_expr_check(node->chosen, env, unknown, err);

            node->type = node->chosen->type;
            return rc;
        }
    }
    if (node->operands[1])
        return expr_check_pair(node, env, err);
    if (node->operands[0])
        return check_unary(node, env, err);
    if (node->op != OP_METRIC) {
        check_leaf(node, env);
        return 0;
    }

    const struct metric_desc *desc = find_desc(node, env);
    if (desc)
        return check_metric(node, desc, err);
    *unknown = node;
    metricd_expr_fail(node->place, err, "%s: %s", node->name, metric_strerror(METRIC_ENAME));
    err->code = METRIC_ENAME;
    return METRIC_ENAME;
}
