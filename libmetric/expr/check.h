/* The two halves of metricd_expr_check. */
#ifndef EXPR_CHECK_H
#define EXPR_CHECK_H

#include <metric-private/expr.h>
#include <metric-private/types.h>

/* For operators of two operands, and OP_CHOOSE, once their operands have types. */
int expr_check_pair(struct expr_node *node, const struct expr_env *env, struct metric_error *err);
/* Fails if an operand of the node is a string or a histogram. */
int expr_need_number(const struct expr_node *node, const struct expr_node *operand, struct metric_error *err);

/* The type that has room for a sum, or with `negative` for a difference. */
static inline enum metric_type expr_widen(enum metric_type type, bool negative)
{
    if (type == METRIC_NO_TYPE || type > METRIC_U64)
        return type;
    return negative || metricd_is_signed(type) ? METRIC_I64 : METRIC_U64;
}

#endif
