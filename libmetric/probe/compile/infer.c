/* Types. A script declares none, so they follow from use: what is added to is a number, and what is joined is a
 * string. Each pass hands the type that is wanted down every tree and the type that is known back up, and so from
 * uses to variables and back, until nothing changes. What is still unknown then becomes a number, and the passes run
 * once more. */
#include "compile.h"

struct inference {
    struct program *program;
    struct script_function *function;
    bool changed;
    bool last; /* what is still unknown is a number */
};

static enum type infer(struct inference *inference, struct node *node, enum type wanted);
static enum type infer_any(struct inference *inference, struct node *node, enum type wanted);

static const char *type_name(enum type type)
{
    static const char *const names[] = {"a value", "a number", "a string", "an aggregate", "nothing"};

    return names[type];
}

static enum type unify(struct inference *inference, enum type *known, enum type wanted, const struct node *node,
                       const char *what)
{
    if (!*known && (wanted || inference->last)) {
        *known = wanted ? wanted : TYPE_LONG;
        inference->changed = true;
    }
    if (wanted && *known != wanted)
        fail_at(inference->program, node->where, "%s is %s elsewhere, but %s is needed here", what, type_name(*known),
                type_name(wanted));
    return *known;
}

/* Gives a node the type in `known`, or the other way round. */
static void agree(struct inference *inference, struct node *node, enum type *known, const char *what)
{
    unify(inference, known, infer(inference, node, *known), node, what);
}

static enum type infer_variable(struct inference *inference, struct node *node, enum type wanted)
{
    struct variable *variable = node->variable;

    for (size_t i = 0; i < node->list.count; i++)
        if (node->list.items[i]->kind != NODE_ANY)
            agree(inference, node->list.items[i], &variable->key_types[i], "this key");
    node->type = unify(inference, &variable->type, wanted, node, variable->name);
    return node->type;
}

/* Two nodes that are of one type. */
static enum type infer_pair(struct inference *inference, struct node *a, struct node *b, enum type wanted)
{
    enum type first = infer(inference, a, wanted);
    enum type second = infer(inference, b, first);

    if (first == TYPE_UNKNOWN && second != TYPE_UNKNOWN)
        return infer(inference, a, second);
    return first;
}

/* For a conversion of printf, or a letter in the signature of a built-in function. */
static enum type letter_type(char letter)
{
    switch (letter) {
    case 's':
        return TYPE_STRING;
    case 'v':
        return TYPE_UNKNOWN;
    case '-':
        return TYPE_NONE;
    default:
        return TYPE_LONG;
    }
}

static enum type infer_print(struct inference *inference, struct node *node)
{
    struct node **argument = node->list.items;

    for (size_t i = 0; i < node->format->conversions.count; i++) {
        const struct conversion *conversion = &node->format->conversions.items[i];

        if (conversion->width == FROM_ARGUMENT)
            infer(inference, *argument++, TYPE_LONG);
        if (conversion->precision == FROM_ARGUMENT)
            infer(inference, *argument++, TYPE_LONG);
        if (conversion->letter)
            infer(inference, *argument++, letter_type(conversion->letter));
    }
    return node->to_string ? TYPE_STRING : TYPE_NONE;
}

static enum type infer_call(struct inference *inference, struct node *node, enum type wanted)
{
    struct script_function *function = node->instance->function;

    for (size_t i = 0; i < node->list.count; i++)
        agree(inference, node->list.items[i], &function->scope.locals.items[i]->type, "this argument");
    return function->returns_value ? unify(inference, &function->type, wanted, node, function->name) : TYPE_NONE;
}

static bool gives_nothing(const struct node *node)
{
    return (node->kind == NODE_CALL && !node->instance->function->returns_value) ||
           (node->kind == NODE_BUILTIN && node->builtin->signature[0] == '-') ||
           (node->kind == NODE_PRINT && !node->to_string);
}

/* `wanted` is the type of the result. */
static enum type operand_type(enum op op, enum type wanted)
{
    if (op == OP_JOIN)
        return TYPE_STRING;
    if (op == OP_NONE)
        return wanted;
    return op_compares(op) ? TYPE_UNKNOWN : TYPE_LONG;
}

static bool reads_text(const struct node *node)
{
    return node->kind == NODE_READ_TEXT || (node->kind == NODE_TASK && node->number == TASK_NAME);
}

static enum type infer_operation(struct inference *inference, struct node *node, enum type wanted)
{
    enum type operands = operand_type(node->op, wanted);

    /* As in "done && exit()": what gives nothing counts as 0. */
    if ((node->op == OP_AND || node->op == OP_OR) && gives_nothing(node->b)) {
        infer_any(inference, node->b, TYPE_UNKNOWN);
        return infer(inference, node->a, TYPE_LONG);
    }
    operands = infer_pair(inference, node->a, node->b, operands);
    return op_compares(node->op) ? TYPE_LONG : operands;
}

static enum type infer_any(struct inference *inference, struct node *node, enum type wanted)
{
    switch (node->kind) {
    case NODE_STRING:
        return TYPE_STRING;
    case NODE_VARIABLE:
    case NODE_ROW:
        if (node->variable->type == TYPE_STATS)
            fail_at(inference->program, node->where,
                    "%s is an aggregate; use <<< to add to it, and @count, @sum or "
                    "the like to read it",
                    node->name);
        return infer_variable(inference, node, wanted);
    case NODE_IN:
        infer_variable(inference, node->a, TYPE_UNKNOWN);
        return TYPE_LONG;
    case NODE_BINARY:
    case NODE_ASSIGN:
    case NODE_FALLBACK:
        return infer_operation(inference, node, wanted);
    case NODE_CHOICE:
        infer(inference, node->a, TYPE_LONG);
        return infer_pair(inference, node->b, node->c, wanted);
    case NODE_MATCH:
        infer(inference, node->a, TYPE_STRING);
        return TYPE_LONG;
    case NODE_OBSERVE:
        infer_variable(inference, node->a, TYPE_STATS);
        infer(inference, node->b, TYPE_LONG);
        return TYPE_NONE;
    case NODE_STATISTIC:
        infer_variable(inference, node->a, TYPE_STATS);
        return node->op >= OP_HIST_LOG ? TYPE_STRING : TYPE_LONG;
    case NODE_CALL:
        return infer_call(inference, node, wanted);
    case NODE_BUILTIN:
        for (size_t i = 0; i < node->list.count; i++)
            infer(inference, node->list.items[i], letter_type(node->builtin->signature[i + 1]));
        return letter_type(node->builtin->signature[0]);
    case NODE_PRINT:
        return infer_print(inference, node);
    case NODE_SAVED:
        return infer(inference, node->saved, wanted);
    default:
        for (size_t i = 0; i < 2; i++)
            if (node_child(node, i))
                infer(inference, node_child(node, i), TYPE_LONG);
        return reads_text(node) ? TYPE_STRING : TYPE_LONG;
    }
}

static enum type infer(struct inference *inference, struct node *node, enum type wanted)
{
    enum type type = infer_any(inference, node, wanted);

    if (type == TYPE_NONE)
        fail_at(inference->program, node->where, "%s is needed here, but this gives nothing", type_name(wanted));
    if (wanted && type != wanted)
        fail_at(inference->program, node->where, "%s is needed here, but this is %s", type_name(wanted),
                type_name(type));
    node->type = type;
    return type;
}

static void infer_foreach(struct inference *inference, struct node *loop)
{
    struct variable *array = loop->a->variable;

    infer_variable(inference, loop->a, loop->op ? TYPE_STATS : TYPE_UNKNOWN);
    for (size_t i = 0; i < loop->list.count; i++)
        agree(inference, loop->list.items[i], &array->key_types[i], "this key");
    if (loop->b && array->type == TYPE_STATS)
        fail_at(inference->program, loop->b->where, "the rows of %s are aggregates, which no variable can hold",
                array->name);
    if (loop->b)
        agree(inference, loop->b, &array->type, array->name);
    if (loop->c)
        infer(inference, loop->c, TYPE_LONG);
}

static void infer_statement(struct inference *inference, struct node *node)
{
    if (!node)
        return;
    switch (node->kind) {
    case NODE_BLOCK:
        for (size_t i = 0; i < node->list.count; i++)
            infer_statement(inference, node->list.items[i]);
        break;
    case NODE_IF:
        infer(inference, node->a, TYPE_LONG);
        infer_statement(inference, node->b);
        infer_statement(inference, node->c);
        break;
    case NODE_FOR:
    case NODE_TRY:
        infer_statement(inference, node->a);
        if (node->b)
            infer(inference, node->b, node->kind == NODE_FOR ? TYPE_LONG : TYPE_STRING);
        infer_statement(inference, node->c);
        infer_statement(inference, node->d);
        break;
    case NODE_FOREACH:
        infer_foreach(inference, node);
        infer_statement(inference, node->d);
        break;
    case NODE_RETURN:
        if (node->a && inference->function)
            agree(inference, node->a, &inference->function->type, "the result");
        break;
    case NODE_DELETE:
        infer_variable(inference, node->a, TYPE_UNKNOWN);
        break;
    default:
        if (node->kind < NODE_BLOCK)
            node->type = infer_any(inference, node, TYPE_UNKNOWN);
    }
}

static void infer_once(struct inference *inference, const struct probe_script *script)
{
    inference->changed = false;
    inference->function = NULL;
    for (size_t i = 0; i < script->sites.count; i++) {
        infer_statement(inference, script->sites.items[i]->body);
        infer_statement(inference, script->sites.items[i]->frame);
    }
    for (size_t i = 0; i < script->instances.count; i++) {
        inference->function = script->instances.items[i]->function;
        infer_statement(inference, script->instances.items[i]->body);
    }
}

static void infer_all(struct inference *inference, const struct probe_script *script)
{
    do
        infer_once(inference, script);
    while (inference->changed);
}

void infer_types(struct probe_script *script)
{
    struct program *program = &script->program;
    struct inference inference = {program};

    infer_all(&inference, script);
    inference.last = true;
    infer_all(&inference, script);
    for (size_t i = 0; i < program->globals.count; i++) {
        struct variable *global = program->globals.items[i];

        if (global->type == TYPE_UNKNOWN)
            global->type = TYPE_LONG;
        if (global->keys < 0)
            global->keys = 0;
        for (int key = 0; key < global->keys; key++)
            if (global->key_types[key] == TYPE_UNKNOWN)
                global->key_types[key] = TYPE_LONG;
    }
}
