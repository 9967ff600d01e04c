/* Statements. */
#include "tokens.h"

static struct node *parse_condition(struct script_parser *parser)
{
    parser_expect(parser, "(");

    struct node *condition = parse_expression(parser);
    parser_expect(parser, ")");
    return condition;
}

static struct node *parse_optional(struct script_parser *parser, const char *closing)
{
    struct node *node = token_is(parser->token, closing) ? NULL : parse_expression(parser);

    parser_expect(parser, closing);
    return node;
}

static struct node *parse_variable(struct script_parser *parser)
{
    struct node *node = node_new(parser->program, NODE_VARIABLE, parser->token->where, NULL, NULL);

    node->name = parser_name(parser, "the name of a variable");
    return node;
}

static void parse_order(struct script_parser *parser, struct node *loop, int64_t column)
{
    const struct script_token *token = parser->token;

    if (!parser_take(parser, "+") && !parser_take(parser, "-"))
        return;
    if (loop->number)
        fail_at(parser->program, token->where, "a loop can be sorted by one thing only");
    loop->number = column;
    loop->descending = token_is(token, "-");
}

static void parse_foreach(struct script_parser *parser, struct node *loop)
{
    parser_expect(parser, "(");
    if (parser->token->kind == TOKEN_NAME && token_is(parser->token + 1, "=")) {
        loop->b = parse_variable(parser);
        parser->token++;
    }
    bool bracketed = parser_take(parser, "[");
    do {
        struct node *key = parse_variable(parser);

        if (loop->list.count == MAX_KEYS)
            fail_at(parser->program, key->where, "there can be at most %d keys", MAX_KEYS);
        APPEND(parser->program, loop->list, key);
        parse_order(parser, loop, (int64_t)loop->list.count);
    } while (bracketed && parser_take(parser, ","));
    if (bracketed)
        parser_expect(parser, "]");
    parser_expect(parser, "in");
    loop->a = parse_row(parser);

    enum op figure = statistic_of(parser->token);
    if (figure != OP_NONE && figure < OP_HIST_LOG) {
        loop->op = figure;
        parser->token++;
    }
    parse_order(parser, loop, -1);
    if (parser_take(parser, "limit"))
        loop->c = parse_expression(parser);
    parser_expect(parser, ")");
    loop->d = parse_statement(parser);
}

static void parse_try(struct script_parser *parser, struct node *node)
{
    node->a = parse_block(parser);
    parser_expect(parser, "catch");
    if (parser_take(parser, "(")) {
        node->b = parse_variable(parser);
        parser_expect(parser, ")");
    }
    node->c = parse_block(parser);
}

static void parse_rest(struct script_parser *parser, struct node *node, const struct script_token *keyword)
{
    if (node->kind == NODE_IF) {
        node->a = parse_condition(parser);
        node->b = parse_statement(parser);
        node->c = parser_take(parser, "else") ? parse_statement(parser) : NULL;
    } else if (token_is(keyword, "while")) {
        node->b = parse_condition(parser);
        node->d = parse_statement(parser);
    } else if (node->kind == NODE_FOR) {
        parser_expect(parser, "(");
        node->a = parse_optional(parser, ";");
        node->b = parse_optional(parser, ";");
        node->c = parse_optional(parser, ")");
        node->d = parse_statement(parser);
    } else if (node->kind == NODE_FOREACH) {
        parse_foreach(parser, node);
    } else if (node->kind == NODE_TRY) {
        parse_try(parser, node);
    } else if (node->kind == NODE_DELETE) {
        node->a = parse_row(parser);
    } else if (node->kind == NODE_RETURN && !token_is(parser->token, ";") && !token_is(parser->token, "}")) {
        node->a = parse_expression(parser);
    }
}

struct node *parse_statement(struct script_parser *parser)
{
    static const struct {
        const char *word;
        enum node_kind kind;
    } keywords[] = {
        {"if", NODE_IF},         {"while", NODE_FOR},    {"for", NODE_FOR},           {"foreach", NODE_FOREACH},
        {"try", NODE_TRY},       {"break", NODE_BREAK},  {"continue", NODE_CONTINUE}, {"next", NODE_NEXT},
        {"return", NODE_RETURN}, {"delete", NODE_DELETE}};
    const struct script_token *token = parser->token;
    struct node *node = NULL;

    if (parser_take(parser, ";"))
        return node_new(parser->program, NODE_BLOCK, token->where, NULL, NULL);
    parser_nest(parser);
    for (size_t i = 0; i < METRIC_COUNT(keywords) && !node; i++)
        if (parser_take(parser, keywords[i].word)) {
            node = node_new(parser->program, keywords[i].kind, token->where, NULL, NULL);
            parse_rest(parser, node, token);
        }
    if (!node)
        node = token_is(token, "{") ? parse_block(parser) : parse_expression(parser);
    parser_take(parser, ";");
    parser->depth--;
    return node;
}

struct node *parse_block(struct script_parser *parser)
{
    struct node *block = node_new(parser->program, NODE_BLOCK, parser->token->where, NULL, NULL);

    parser_expect(parser, "{");
    while (!parser_take(parser, "}")) {
        if (parser->token->kind == TOKEN_END)
            fail_at(parser->program, block->where, "this \"{\" has no closing \"}\"");
        if (parser_take(parser, ";"))
            continue;
        struct node *statement = parse_statement(parser);

        APPEND(parser->program, block->list, statement);
    }
    return block;
}
