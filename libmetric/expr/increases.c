/* The increases of a sum of process counters, in a replay.
 *
 * A process that began within a step is not in the sample before, so two samples cannot give its rate. For a recorded
 * counter, the replay supplies each instance's increase in the step. A sum of such counters, or a multiple of one, has
 * increased by the same sum or multiple of their increases. */
#include "evaluate.h"

#include "series/change.h"

static bool is_constant(const struct expr_node *node)
{
    return node->op == OP_CONSTANT;
}

static bool has_increases(const struct expr_node *node, const struct expr_host *host)
{
    struct expr_node *const *operands = node->operands;

    switch (node->op) {
    case OP_METRIC: {
        const struct metric_result *result = host->results[node->slot];

        return result && increases_of(result) && has_transient_instances(result->desc) &&
               result->desc->type != METRIC_HISTOGRAM;
    }
    case OP_RESCALE:
        return has_increases(operands[0], host);
    case OP_ADD:
    case OP_SUBTRACT:
        return has_increases(operands[0], host) && has_increases(operands[1], host);
    case OP_MULTIPLY:
        return (is_constant(operands[0]) && has_increases(operands[1], host)) ||
               (is_constant(operands[1]) && has_increases(operands[0], host));
    case OP_DIVIDE:
        return is_constant(operands[1]) && has_increases(operands[0], host);
    default:
        return false;
    }
}

/* Works the tree out with the instance's increase, or its rate, in place of each counter. NaN if one is unknown. */
static double change_of(const struct expr_node *node, const struct expr_host *host, uint64_t id, bool as_rate)
{
    if (is_constant(node))
        return (double)expr_number(node->type.type, node->constant);
    if (node->op == OP_METRIC) {
        const struct increases *increases = increases_of(host->results[node->slot]);
        size_t at = expr_seek_increase(increases, id);
        const struct increase *increase = increase_seek(increases, id, &at);

        if (!increase)
            return NAN;
        return as_rate ? increase->rate : increase->amount.d;
    }

    double left = change_of(node->operands[0], host, id, as_rate) * node->scales[0];
    if (node->op == OP_RESCALE)
        return left;

    double right = change_of(node->operands[1], host, id, as_rate) * node->scales[1];
    switch (node->op) {
    case OP_ADD:
        return left + right;
    case OP_SUBTRACT:
        return left - right;
    case OP_MULTIPLY:
        return left * right;
    default:
        return left / right;
    }
}

size_t expr_seek_increase(const struct increases *increases, uint64_t id)
{
    size_t low = 0, high = increases->count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (increases->items[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct increases *expr_increases(const struct expr_node *node, const struct expr_row *row, const struct expr_env *env,
                                 struct metric_arena *arena)
{
    if (env->rules || !has_increases(node, env->hosts))
        return NULL;

    struct increases *increases =
        metric_arena_alloc(arena, 1, sizeof *increases + row->count * sizeof *increases->items);
    for (size_t i = 0; i < row->count; i++) {
        uint64_t id = row->members[i].id;
        double amount = change_of(node, env->hosts, id, false);

        if (isfinite(amount) && amount >= 0)
            increases->items[increases->count++] =
                (struct increase){id, {.d = amount}, change_of(node, env->hosts, id, true)};
    }
    return increases;
}
