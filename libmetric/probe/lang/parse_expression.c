/* Expressions, by precedence climbing. Each binary operator has a level, and a higher one binds tighter.
 * parse_binary() reads an operand, and then takes operators for as long as their level is at least the one that it
 * was given; the right side of each is parsed with the next level up. Assignment and ?: are below all levels, and
 * group from the right. */
#include "tokens.h"

enum { LEVEL_IN = 6, LEVEL_COMPARE = 7 };

static const uint8_t levels[OP_LAST + 1] = {
    [OP_OR] = 1,       [OP_AND] = 2,       [OP_BIT_OR] = 3,         [OP_BIT_XOR] = 4, [OP_BIT_AND] = 5,
    [OP_EQUAL] = 7,    [OP_UNEQUAL] = 7,   [OP_LESS] = 7,           [OP_AT_MOST] = 7, [OP_GREATER] = 7,
    [OP_AT_LEAST] = 7, [OP_LEFT] = 8,      [OP_RIGHT_UNSIGNED] = 8, [OP_RIGHT] = 8,   [OP_JOIN] = 9,
    [OP_ADD] = 10,     [OP_SUBTRACT] = 10, [OP_MULTIPLY] = 11,      [OP_DIVIDE] = 11, [OP_MODULO] = 11,
};

static struct node *parse_unary(struct script_parser *parser);

static struct node *make(struct script_parser *parser, enum node_kind kind, const struct script_token *token,
                         struct node *a, struct node *b)
{
    return node_new(parser->program, kind, token->where, a, b);
}

static struct node *parse_string(struct script_parser *parser)
{
    const struct script_token *first = parser->token;
    size_t length = 0;

    if (first->kind != TOKEN_STRING)
        parser_reject(parser, "a string in quotes");
    for (; parser->token->kind == TOKEN_STRING; parser->token++)
        length += (size_t)parser->token->number;
    if (length > PROBE_MAX_SCRIPT)
        fail_at(parser->program, first->where, "this string is longer than %d bytes", PROBE_MAX_SCRIPT);

    char *joined = metric_arena_alloc(&parser->program->arena, length + 1, 1);
    char *end = joined;
    for (const struct script_token *token = first; token < parser->token; token++)
        end = mempcpy(end, token->text, (size_t)token->number);
    return node_string(parser->program, first->where, (struct metric_span){joined, length});
}

struct node *parse_literal(struct script_parser *parser)
{
    struct where where = parser->token->where;

    if (parser->token->kind == TOKEN_STRING)
        return parse_string(parser);

    bool negative = parser_take(parser, "-");
    if (parser->token->kind != TOKEN_NUMBER)
        parser_reject(parser, "a number or a string");

    int64_t number = parser->token->number;
    parser->token++;
    return node_number(parser->program, where, negative ? arithmetic(OP_NEGATE, number, 0) : number);
}

/* Up to and including the closing sign. */
static void parse_list(struct script_parser *parser, struct node *node, const char *closing)
{
    bool keys = *closing == ']';
    size_t most = keys ? MAX_KEYS : MAX_ARGUMENTS;

    if (!keys && parser_take(parser, closing))
        return;
    do {
        const struct script_token *token = parser->token;
        struct node *item =
            keys && parser_take(parser, "*") ? make(parser, NODE_ANY, token, NULL, NULL) : parse_expression(parser);

        if (node->list.count == most)
            fail_at(parser->program, token->where, "there can be at most %zu %s", most, keys ? "keys" : "arguments");
        APPEND(parser->program, node->list, item);
        node_deepen(node, item);
    } while (parser_take(parser, ","));
    parser_expect(parser, closing);
}

struct node *parse_row(struct script_parser *parser)
{
    struct node *node = make(parser, NODE_VARIABLE, parser->token, NULL, NULL);

    node->name = parser_name(parser, "the name of a variable");
    if (parser_take(parser, "[")) {
        node->kind = NODE_ROW;
        parse_list(parser, node, "]");
    }
    return node;
}

enum op statistic_of(const struct script_token *token)
{
    for (enum op op = OP_COUNT; op <= OP_LAST; op++)
        if (token_is(token, op_spellings[op]))
            return op;
    return OP_NONE;
}

/* Takes the dollars off the end of a name, and makes the node print its members if there were any. */
static struct node *named(struct script_parser *parser, struct node *node, const char *name)
{
    size_t length = strlen(name);
    size_t dollars = 0;

    while (dollars < length && name[length - dollars - 1] == '$')
        dollars++;
    if (dollars < length)
        node->name = metric_arena_copy(&parser->program->arena, name, length - dollars);
    if (!node->name && node->kind != NODE_ELEMENT && node->kind != NODE_CAST && node->kind != NODE_STATIC)
        fail_at(parser->program, node->where, "a name is missing here");
    if (dollars == 0)
        return node;
    node = node_new(parser->program, NODE_PRETTY, node->where, node, NULL);
    node->number = (int64_t)dollars;
    return node;
}

static struct node *parse_accessors(struct script_parser *parser, struct node *node, bool context)
{
    while (node->kind != NODE_PRETTY) {
        const struct script_token *token = parser->token;

        if (parser_take(parser, "->")) {
            if (parser->token->kind != TOKEN_NAME)
                parser_reject(parser, "the name of a member");
            node = named(parser, make(parser, NODE_MEMBER, parser->token, node, NULL), parser->token->text);
            parser->token++;
            context = true;
        } else if (context && parser_take(parser, "[")) {
            node = make(parser, NODE_ELEMENT, token, node, parse_expression(parser));
            parser_expect(parser, "]");
        } else if (context && (token_is(token, "$") || token_is(token, "$$"))) {
            parser->token++;
            node = named(parser, node, token->text);
        } else {
            break;
        }
    }
    return node;
}

static struct node *parse_statistic(struct script_parser *parser, const struct script_token *token)
{
    struct node *node = make(parser, NODE_STATISTIC, token, parse_row(parser), NULL);

    node->op = statistic_of(token);
    while (parser_take(parser, ",")) {
        struct node *number = parse_literal(parser);

        if (number->kind != NODE_NUMBER)
            fail_at(parser->program, number->where, "%s takes numbers here", token->text);
        APPEND(parser->program, node->list, number);
    }
    if (node->op == OP_HIST_LINEAR && node->list.count != 3)
        fail_at(parser->program, token->where, "@hist_linear takes an aggregate, a low and a high value, and a step");

    size_t most = node->op == OP_VARIANCE ? 1 : 0; /* SystemTap's takes a number of bits, which is ignored here */
    if (node->op != OP_HIST_LINEAR && node->list.count > most)
        fail_at(parser->program, token->where, "%s takes only an aggregate", token->text);
    return node;
}

/* What begins with an at sign. */
static struct node *parse_operator(struct script_parser *parser)
{
    const struct script_token *token = parser->token++;
    bool cast = token_is(token, "@cast");
    bool variable = token_is(token, "@var");
    bool entry = token_is(token, "@entry");
    struct node *node;

    if (!cast && !variable && !entry && !token_is(token, "@defined") && !statistic_of(token))
        fail_at(parser->program, token->where, "there is no operator or macro %s", token->text);
    parser_expect(parser, "(");
    if (statistic_of(token)) {
        node = parse_statistic(parser, token);
    } else if (cast || variable) {
        if (cast) {
            node = make(parser, NODE_CAST, token, parse_expression(parser), NULL);
            parser_expect(parser, ",");
        } else {
            node = make(parser, NODE_STATIC, token, NULL, NULL);
        }
        node->name = parse_string(parser)->name;
        node->b = parser_take(parser, ",") ? parse_string(parser) : NULL;
    } else {
        node = make(parser, entry ? NODE_ENTRY : NODE_DEFINED, token, parse_expression(parser), NULL);
    }
    parser_expect(parser, ")");
    if (node->op >= OP_HIST_LOG && token_is(parser->token, "["))
        fail_at(parser->program, parser->token->where, "a histogram can be printed, but its buckets cannot be read");
    return parse_accessors(parser, node, cast || variable);
}

static struct node *parse_membership(struct script_parser *parser, const struct script_token *token, struct nodes keys)
{
    struct node *row = make(parser, NODE_ROW, parser->token, NULL, NULL);

    row->name = parser_name(parser, "the name of an array");
    row->list = keys;
    for (size_t i = 0; i < keys.count; i++)
        node_deepen(row, keys.items[i]);
    return make(parser, NODE_IN, token, row, NULL);
}

static struct node *parse_primary(struct script_parser *parser)
{
    const struct script_token *token = parser->token;
    struct node *node;

    if (token->kind == TOKEN_STRING || token->kind == TOKEN_NUMBER)
        return parse_literal(parser);
    if (parser_take(parser, "(")) {
        node = parse_expression(parser);
        parser_expect(parser, ")");
    } else if (parser_take(parser, "[")) {
        struct node keys = {0};

        parse_list(parser, &keys, "]");
        parser_expect(parser, "in");
        return parse_membership(parser, token, keys.list);
    } else if (token->kind != TOKEN_NAME) {
        parser_reject(parser, "a value");
    } else if (token->text[0] == '@') {
        return parse_operator(parser);
    } else if (token->text[0] == '$') {
        parser->token++;
        node = named(parser, make(parser, NODE_CONTEXT, token, NULL, NULL), token->text + 1);
        return parse_accessors(parser, node, true);
    } else if (token_is(token + 1, "(")) {
        node = make(parser, NODE_CALL, token, NULL, NULL);
        node->name = parser_name(parser, "a value");
        parser->token++;
        parse_list(parser, node, ")");
    } else {
        node = parse_row(parser);
    }
    return parse_accessors(parser, node, false);
}

static struct node *assignment(struct script_parser *parser, const struct script_token *sign, enum op op,
                               struct node *target, struct node *value)
{
    struct node *node = make(parser, token_is(sign, "<<<") ? NODE_OBSERVE : NODE_ASSIGN, sign, target, value);
    bool context = target->kind == NODE_CONTEXT || target->kind == NODE_MEMBER || target->kind == NODE_ELEMENT ||
                   target->kind == NODE_STATIC;
    bool own = target->kind == NODE_VARIABLE || target->kind == NODE_ROW;

    if (!own && (!context || node->kind == NODE_OBSERVE))
        fail_at(parser->program, sign->where, "\"%s\" needs a variable to change", sign->text);
    node->op = op;
    return node;
}

static struct node *increment(struct script_parser *parser, const struct script_token *sign, struct node *target)
{
    return assignment(parser, sign, token_is(sign, "++") ? OP_ADD : OP_SUBTRACT, target,
                      node_number(parser->program, sign->where, 1));
}

static struct node *parse_prefixed(struct script_parser *parser)
{
    const struct script_token *token = parser->token;

    if (parser_take(parser, "+"))
        return parse_unary(parser);
    if (parser_take(parser, "&"))
        return make(parser, NODE_ADDRESS, token, parse_unary(parser), NULL);
    if (parser_take(parser, "++") || parser_take(parser, "--"))
        return increment(parser, token, parse_unary(parser));
    for (enum op op = OP_NEGATE; op <= OP_INVERT; op++)
        if (parser_take(parser, op_spellings[op])) {
            struct node *node = make(parser, NODE_UNARY, token, parse_unary(parser), NULL);

            node->op = op;
            return node;
        }
    struct node *node = parse_primary(parser);

    token = parser->token;
    if (parser_take(parser, "++") || parser_take(parser, "--")) {
        node = increment(parser, token, node);
        node->postfix = true;
    }
    return node;
}

static struct node *parse_unary(struct script_parser *parser)
{
    parser_nest(parser);

    struct node *node = parse_prefixed(parser);
    parser->depth--;
    return node;
}

/* The operation that a sign stands for, if `suffix` follows that. */
static enum op binary_of(const struct script_token *token, const char *suffix)
{
    for (enum op op = OP_ADD; token->kind == TOKEN_SIGN && op <= OP_JOIN; op++) {
        size_t length = strlen(op_spellings[op]);

        if (strncmp(token->text, op_spellings[op], length) == 0 && strcmp(token->text + length, suffix) == 0)
            return op;
    }
    return OP_NONE;
}

static struct node *parse_binary(struct script_parser *parser, unsigned least)
{
    struct node *left = parse_unary(parser);

    for (;;) {
        const struct script_token *token = parser->token;
        enum op op = binary_of(token, "");

        if (least <= LEVEL_IN && parser_take(parser, "in")) {
            struct nodes keys = {0};

            APPEND(parser->program, keys, left);
            left = parse_membership(parser, token, keys);
        } else if (least <= LEVEL_COMPARE && (parser_take(parser, "=~") || parser_take(parser, "!~"))) {
            left = make(parser, NODE_MATCH, token, left, parse_string(parser));
            if (token_is(token, "!~"))
                left = node_unary(parser->program, OP_NOT, left);
        } else if (levels[op] >= least) {
            parser->token++;
            left = make(parser, NODE_BINARY, token, left, parse_binary(parser, levels[op] + 1U));
            left->op = op;
        } else {
            return left;
        }
    }
}

struct node *parse_expression(struct script_parser *parser)
{
    parser_nest(parser);

    struct node *node = parse_binary(parser, 1);
    const struct script_token *token = parser->token;

    if (parser_take(parser, "?")) {
        node = make(parser, NODE_CHOICE, token, node, parse_expression(parser));
        parser_expect(parser, ":");
        node->c = parse_expression(parser);
        node_deepen(node, node->c);
    } else if (token_is(token, "=") || token_is(token, "<<<") || binary_of(token, "=")) {
        parser->token++;
        node = assignment(parser, token, binary_of(token, "="), node, parse_expression(parser));
    }
    parser->depth--;
    return node;
}
