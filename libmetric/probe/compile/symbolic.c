/* Following values through locals and simple functions, back to the event's registers. After `p = $order`, the read
 * `user_long(p + 8)` becomes a read at "register di, plus 8", which BPF can carry out at the event. A value that
 * depends on a global, a string or a loop has no such form, and neither has one whose tree grows too large. */
#include "compile.h"

enum { MAX_SYMBOLIC_DEPTH = 40, MAX_SYMBOLIC_SIZE = 400 };

struct known known_new(struct program *program, const struct scope *scope)
{
    size_t count = scope->locals.count;
    struct known known = {metric_arena_alloc(&program->arena, count + 1, sizeof *known.locals), count};

    for (size_t i = 0; i < count; i++)
        if (scope->locals.items[i]->type == TYPE_LONG)
            known.locals[i] = node_number(program, scope->locals.items[i]->where, 0);
    return known;
}

/* Subtrees are shared, so a tree can be far larger than the text that made it. */
static bool fits(const struct node *node, int *room)
{
    if (!node)
        return true;
    --*room;
    return *room >= 0 && fits(node->a, room) && fits(node->b, room) && fits(node->c, room);
}

static struct node *bounded(struct node *node)
{
    return node->depth <= MAX_SYMBOLIC_DEPTH && fits(node, &(int){MAX_SYMBOLIC_SIZE}) ? node : NULL;
}

bool symbolic_equal(const struct node *a, const struct node *b)
{
    if (a == b || !a || !b)
        return a == b;
    return a->kind == b->kind && a->op == b->op && a->number == b->number && a->size == b->size &&
           a->is_signed == b->is_signed && a->kernel == b->kernel && a->terminated == b->terminated &&
           symbolic_equal(a->a, b->a) && symbolic_equal(a->b, b->b) && symbolic_equal(a->c, b->c);
}

struct node *symbolic_choice(struct program *program, struct node *test, struct node *yes, struct node *no)
{
    if (symbolic_equal(yes, no))
        return yes;
    if (!test || !yes || !no)
        return NULL;
    if (test->kind == NODE_NUMBER)
        return test->number ? yes : no;

    struct node *node = node_new(program, NODE_CHOICE, test->where, test, yes);
    node->c = no;
    node_deepen(node, no);
    return bounded(node);
}

/* A function counts if it does no more than set locals and return a number. */
static struct node *symbolic_call(struct program *program, const struct known *known, const struct node *call)
{
    const struct lowered_function *instance = call->instance;

    if (instance->recursive || call->type != TYPE_LONG)
        return NULL;

    struct known inner = known_new(program, &instance->function->scope);
    for (size_t i = 0; i < call->list.count; i++) {
        inner.locals[i] = symbolic(program, known, call->list.items[i]);
        if (!inner.locals[i])
            return NULL;
    }
    for (size_t i = 0; i < instance->body->list.count; i++) {
        const struct node *statement = instance->body->list.items[i];

        if (statement->kind == NODE_RETURN)
            return statement->a ? symbolic(program, &inner, statement->a) : NULL;
        if (statement->kind != NODE_ASSIGN || statement->op || statement->a->variable->global)
            return NULL;

        struct node *value = symbolic(program, &inner, statement->b);
        if (!value)
            return NULL;
        inner.locals[statement->a->variable->slot] = value;
    }
    return NULL;
}

static struct node *symbolic_operation(struct program *program, const struct known *known, const struct node *node)
{
    struct node *a = symbolic(program, known, node->a);
    struct node *b = a && node->b ? symbolic(program, known, node->b) : NULL;

    if (!a || (node->b && (!b || node->b->type == TYPE_STRING)))
        return NULL;
    if (node->kind == NODE_UNARY)
        return bounded(node_unary(program, node->op, a));
    if (node->kind == NODE_BINARY && b) {
        struct node *made = node_binary(program, node->op, a, b);

        /* BPF divides with a sign only in the latest kernels. */
        return made->op == OP_DIVIDE || made->op == OP_MODULO ? NULL : bounded(made);
    }
    struct node *made = node_new(program, node->kind, node->where, a, b);
    uint16_t depth = made->depth;

    *made = *node;
    made->a = a;
    made->b = b;
    made->depth = depth;
    return bounded(made);
}

struct node *symbolic(struct program *program, const struct known *known, const struct node *node)
{
    switch (node->kind) {
    case NODE_NUMBER:
    case NODE_REGISTER:
    case NODE_ARGUMENT:
    case NODE_TASK:
        return node_leaf(program, node->kind, node->where, node->number);
    case NODE_VARIABLE:
        return node->variable->global || node->type != TYPE_LONG ? NULL : known->locals[node->variable->slot];
    case NODE_CALL:
        return symbolic_call(program, known, node);
    case NODE_CHOICE: {
        struct node *test = node->type == TYPE_LONG ? symbolic(program, known, node->a) : NULL;

        if (!test)
            return NULL;
        return symbolic_choice(program, test, symbolic(program, known, node->b), symbolic(program, known, node->c));
    }
    case NODE_UNARY:
    case NODE_BINARY:
    case NODE_EXTEND:
    case NODE_READ:
    case NODE_READ_TEXT:
        return symbolic_operation(program, known, node);
    default:
        return NULL;
    }
}
