/* Making nodes, and failing. */
#include "syntax.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

// clang-format off
const char *const op_spellings[] = {
    "", "+", "-", "*", "/", "%", "<<", ">>", ">>>", "&", "|", "^", "==", "!=", "<", "<=", ">", ">=",
    "&&", "||", ".", "-", "!", "~",
    "@count", "@sum", "@min", "@max", "@avg", "@variance", "@hist_log", "@hist_linear",
};
// clang-format on

int attempt(struct program *program, void (*work)(void *state), void *state)
{
    jmp_buf escape, *outer = program->escape;

    program->escape = &escape;
    if (setjmp(escape)) {
        program->escape = outer;
        return program->failure.code;
    }
    work(state);
    program->escape = outer;
    return 0;
}

void fail_with(struct program *program, int code, struct where where, const char *format, ...)
{
    char text[sizeof program->failure.text];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    metric_fail(&program->failure, code, "%s", text);
    if (where.source && where.source->name)
        metric_wrap(&program->failure, "%s:%u:%u", where.source->name, where.line, where.column);
    fail_again(program);
}

void fail_again(struct program *program)
{
    assert(program->escape && program->failure.code < 0);
    longjmp(*program->escape, 1);
}

const char *hint(struct program *program, const struct metric_suggestion *suggestion)
{
    return suggestion->best ? FORMAT(program, "; did you mean %s?", suggestion->best) : "";
}

void *list_grow(struct program *program, void *items, size_t count, size_t *capacity, size_t size)
{
    if (items && count < *capacity)
        return items;
    *capacity = count ? 2 * count : 2;

    void *larger = metric_arena_alloc(&program->arena, *capacity, size);
    return items ? memcpy(larger, items, count * size) : larger;
}

struct node *node_new(struct program *program, enum node_kind kind, struct where where, struct node *a, struct node *b)
{
    struct node *node = NEW(program, struct node);
    unsigned below = a ? a->depth : 0;

    if (b && b->depth > below)
        below = b->depth;
    program->node_count++;
    if (program->node_count > MAX_NODES)
        fail_at(program, where, "the handlers come to more than %d operations; probe fewer places", MAX_NODES);
    if (below >= MAX_DEPTH)
        fail_at(program, where, "this nests more than %d deep", MAX_DEPTH);
    *node = (struct node){.kind = kind, .depth = below + 1, .where = where, .a = a, .b = b};
    return node;
}

struct node *node_leaf(struct program *program, enum node_kind kind, struct where where, int64_t number)
{
    struct node *node = node_new(program, kind, where, NULL, NULL);

    node->number = number;
    return node;
}

struct node *node_number(struct program *program, struct where where, int64_t number)
{
    return node_leaf(program, NODE_NUMBER, where, number);
}

struct node *node_string(struct program *program, struct where where, struct metric_span text)
{
    struct node *node = node_new(program, NODE_STRING, where, NULL, NULL);

    /* The node's own reference is never dropped. */
    node->text = metric_arena_alloc(&program->arena, 1, sizeof *node->text + text.length + 1);
    *node->text = (struct text){1, (uint32_t)text.length};
    node->name = memcpy(node->text->bytes, text.start, text.length);
    return node;
}

int64_t arithmetic(enum op op, int64_t a, int64_t b)
{
    uint64_t x = (uint64_t)a;
    uint64_t y = (uint64_t)b;

    // clang-format off
    switch (op) {
    case OP_ADD:            return (int64_t)(x + y);
    case OP_SUBTRACT:       return (int64_t)(x - y);
    case OP_MULTIPLY:       return (int64_t)(x * y);
    /* INT64_MIN / -1 would trap. */
    case OP_DIVIDE:         return b == -1 || b == 0 ? (int64_t)(x * y) : a / b;
    case OP_MODULO:         return b == -1 || b == 0 ? 0 : a % b;
    case OP_LEFT:           return (int64_t)(x << (y & 63));
    case OP_RIGHT:          return a >> (y & 63);
    case OP_RIGHT_UNSIGNED: return (int64_t)(x >> (y & 63));
    case OP_BIT_AND:        return a & b;
    case OP_BIT_OR:         return a | b;
    case OP_BIT_XOR:        return a ^ b;
    case OP_EQUAL:          return a == b;
    case OP_UNEQUAL:        return a != b;
    case OP_LESS:           return a < b;
    case OP_AT_MOST:        return a <= b;
    case OP_GREATER:        return a > b;
    case OP_AT_LEAST:       return a >= b;
    case OP_AND:            return a && b;
    case OP_OR:             return a || b;
    case OP_NEGATE:         return (int64_t)-x;
    case OP_NOT:            return !a;
    case OP_INVERT:         return ~a;
    default:                return b;
    }
    // clang-format on
}

struct node *node_unary(struct program *program, enum op op, struct node *a)
{
    if (a->kind == NODE_NUMBER)
        return node_number(program, a->where, arithmetic(op, a->number, 0));
    struct node *node = node_new(program, NODE_UNARY, a->where, a, NULL);

    node->op = op;
    return node;
}

struct node *node_binary(struct program *program, enum op op, struct node *a, struct node *b)
{
    bool undefined = (op == OP_DIVIDE || op == OP_MODULO) && b->number == 0;

    if (a->kind == NODE_NUMBER && b->kind == NODE_NUMBER && op != OP_JOIN && !undefined)
        return node_number(program, a->where, arithmetic(op, a->number, b->number));
    struct node *node = node_new(program, NODE_BINARY, a->where, a, b);

    node->op = op;
    return node;
}

struct node *node_offset(struct program *program, struct node *a, int64_t offset)
{
    if (a->kind == NODE_BINARY && a->op == OP_ADD && a->b->kind == NODE_NUMBER)
        return node_offset(program, a->a, arithmetic(OP_ADD, a->b->number, offset));
    return offset ? node_binary(program, OP_ADD, a, node_number(program, a->where, offset)) : a;
}

struct node *node_extend(struct program *program, struct node *a, unsigned bits, bool is_signed)
{
    if (bits == 0 || bits >= 64 || (a->kind == NODE_READ && a->size * 8 == bits && !is_signed))
        return a;
    if (a->kind == NODE_NUMBER)
        return node_number(program, a->where, extend_bits(a->number, bits, is_signed));
    struct node *node = node_new(program, NODE_EXTEND, a->where, a, NULL);

    node->number = bits;
    node->is_signed = is_signed;
    return node;
}

struct node *node_read(struct program *program, struct node *address, unsigned size, bool kernel)
{
    struct node *node = node_new(program, NODE_READ, address->where, address, NULL);

    node->size = size;
    node->kernel = kernel;
    return node;
}

bool node_any(const struct node *node, bool (*test)(const struct node *node, const void *state), const void *state)
{
    if (!node)
        return false;
    if (test(node, state))
        return true;
    for (size_t i = 0; i < node_children(node); i++)
        if (node_any(node_child(node, i), test, state))
            return true;
    return false;
}
