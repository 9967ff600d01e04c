/* Expressions. */
#include "script.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

void machine_fail(struct machine *machine, const struct node *node, const char *format, ...)
{
    va_list arguments;

    if (machine->flow)
        return;
    va_start(arguments, format);
    vsnprintf(machine->error, sizeof machine->error, format, arguments);
    va_end(arguments);
    machine->error_where = node->where;
    machine->flow = FLOW_ERROR;
}

struct text *machine_text(struct machine *machine, const char *bytes, size_t length)
{
    size_t limit = (size_t)machine->limits->string;

    return text_new(bytes, length < limit ? length : limit);
}

struct text *machine_join(struct machine *machine, const struct text *a, const struct text *b)
{
    metric_buffer_clear(&machine->scratch);
    metric_buffer_add(&machine->scratch, text_chars(a), text_span(a).length);
    metric_buffer_add(&machine->scratch, text_chars(b), text_span(b).length);
    return machine_text(machine, machine->scratch.bytes, machine->scratch.length);
}

static union value combine_texts(struct machine *machine, const struct node *node)
{
    struct text *a = evaluate(machine, node->a).text;
    struct text *b = evaluate(machine, node->b).text;
    union value result;

    if (node->op == OP_JOIN)
        result.text = machine_join(machine, a, b);
    else
        result.number = arithmetic(node->op, span_compare(text_span(a), text_span(b)), 0);
    text_drop(a);
    text_drop(b);
    return result;
}

static int64_t combine_numbers(struct machine *machine, const struct node *node)
{
    int64_t a = evaluate_number(machine, node->a);

    if (machine->flow || (node->op == OP_AND && !a))
        return 0;
    if (node->op == OP_OR && a)
        return 1;

    int64_t b = evaluate_number(machine, node->b);
    if (b == 0 && (node->op == OP_DIVIDE || node->op == OP_MODULO)) {
        machine_fail(machine, node, "division by 0");
        return 0;
    }
    return arithmetic(node->op, a, b);
}

static union value call_builtin(struct machine *machine, const struct node *node)
{
    union value arguments[4] = {0};
    union value result = {0};

    assert(node->list.count <= METRIC_COUNT(arguments));
    for (size_t i = 0; i < node->list.count; i++)
        arguments[i] = evaluate(machine, node->list.items[i]);
    if (!machine->flow)
        result = node->builtin->run(&(struct call){machine, node, arguments});
    for (size_t i = 0; i < node->list.count; i++)
        value_drop(&arguments[i], node->list.items[i]->type);
    return result;
}

static union value fall_back(struct machine *machine, const struct node *node)
{
    if (machine->flow)
        return (union value){0};

    union value value = evaluate(machine, node->a);
    if (machine->flow != FLOW_ERROR)
        return value;
    value_drop(&value, node->type);
    machine->flow = FLOW_ON;
    return evaluate(machine, node->b);
}

union value evaluate(struct machine *machine, const struct node *node)
{
    switch (node->kind) {
    case NODE_NUMBER:
        return number_value(node->number);
    case NODE_STRING:
        return (union value){.text = text_hold(node->text)};
    case NODE_VARIABLE:
    case NODE_ROW:
        return variable_read(machine, node);
    case NODE_IN:
        return number_value(variable_has(machine, node->a));
    case NODE_UNARY:
        return number_value(arithmetic(node->op, evaluate_number(machine, node->a), 0));
    case NODE_EXTEND:
        return number_value(extend_bits(evaluate_number(machine, node->a), (unsigned)node->number, node->is_signed));
    case NODE_BINARY:
        if (node->a->type == TYPE_STRING)
            return combine_texts(machine, node);
        return number_value(combine_numbers(machine, node));
    case NODE_CHOICE:
        return evaluate(machine, evaluate_number(machine, node->a) ? node->b : node->c);
    case NODE_MATCH:
        return number_value(pattern_matches(machine, node));
    case NODE_ASSIGN:
        return variable_assign(machine, node);
    case NODE_OBSERVE:
        variable_observe(machine, node);
        return (union value){0};
    case NODE_CALL:
        return call_function(machine, node);
    case NODE_STATISTIC:
        return variable_statistic(machine, node);
    case NODE_BUILTIN:
        return call_builtin(machine, node);
    case NODE_PRINT:
        return evaluate_print(machine, node);
    case NODE_FALLBACK:
        return fall_back(machine, node);
    default:
        return evaluate_context(machine, node);
    }
}
