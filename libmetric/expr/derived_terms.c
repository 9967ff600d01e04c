/* The operands and functions of derived metrics. */
#include "definitions.h"

#include <strings.h>

static const struct derived_function {
    char name[12];
    enum expr_op op;
} functions[] = {
    {"delta", OP_DELTA},     {"rate", OP_RATE},        {"instant", OP_INSTANT},
    {"sum", OP_SUM},         {"avg", OP_AVERAGE},      {"min", OP_MIN},
    {"max", OP_MAX},         {"count", OP_COUNT},      {"scalar", OP_FIRST},
    {"rescale", OP_RESCALE}, {"mkconst", OP_CONSTANT}, {"matchinst", OP_KEEP_MATCHING},
    {"defined", OP_DEFINED}, {"novalue", OP_NO_VALUE}, {"percentile", OP_PERCENTILE},
};

static bool parse_units_text(struct expr_parser *parser, struct metric_units *units)
{
    struct metric_error cause;

    if (parser->at->kind != TOKEN_STRING && parser->at->kind != TOKEN_WORD)
        metricd_parser_expected(parser, "units in double quotes");
    else if (metric_units_parse(parser->at->text, units, NULL, &cause) < 0)
        metricd_parser_fail(parser, parser->at->place, "%s", cause.text);
    else
        parser->at++;
    return !parser->failed;
}

static bool parse_type_name(struct expr_parser *parser, enum metric_type *type)
{
    const char *text = parser->at->text;

    for (*type = METRIC_I32; *type <= METRIC_DOUBLE; ++*type) {
        const char *name = metric_type_name(*type);

        if (strcasecmp(text, name) == 0 || (name[0] == 'i' && strcmp(text, name + 1) == 0)) {
            parser->at++;
            return true;
        }
    }
    metricd_parser_expected(parser, "i32, u32, i64, u64, float or double");
    return false;
}

static bool parse_semantics(struct expr_parser *parser, enum metric_semantics *semantics)
{
    for (*semantics = METRIC_COUNTER; *semantics <= METRIC_DISCRETE; ++*semantics)
        if (strcasecmp(parser->at->text, metric_semantics_name(*semantics)) == 0) {
            parser->at++;
            return true;
        }
    metricd_parser_expected(parser, "counter, instant or discrete");
    return false;
}

static bool parse_tag(struct expr_parser *parser, struct expr_type *type)
{
    if (metricd_parser_accept(parser, "type"))
        return metricd_parser_require(parser, "=") && parse_type_name(parser, &type->type);
    if (metricd_parser_accept(parser, "semantics"))
        return metricd_parser_require(parser, "=") && parse_semantics(parser, &type->semantics);
    if (metricd_parser_accept(parser, "units"))
        return metricd_parser_require(parser, "=") && parse_units_text(parser, &type->units);
    metricd_parser_expected(parser, "type, semantics or units");
    return false;
}

/* mkconst(1, units="Kbyte", type=u64, semantics=instant) */
static struct expr_node *parse_tagged_constant(struct expr_parser *parser)
{
    bool negative = metricd_parser_accept(parser, "-");
    const struct expr_token *number = parser->at;
    struct metric_error cause;

    if (number->kind != TOKEN_NUMBER)
        return metricd_parser_expected(parser, "a number");
    struct expr_node *node = metricd_parse_constant(parser);
    if (!node)
        return NULL;
    if (!node->type.bare)
        return metricd_parser_fail(parser, number[1].place, "mkconst takes its units as units=\"%s\"", number[1].text);
    if (negative && node->type.type != METRIC_DOUBLE)
        node->type.type = METRIC_I64;
    node->type.bare = false;
    while (metricd_parser_accept(parser, ","))
        if (!parse_tag(parser, &node->type))
            return NULL;

    const char *text = metric_arena_format(&parser->pool->arena, "%s%s", negative ? "-" : "", number->text);
    if (metric_datum_parse(node->type.type, text, &node->constant, &cause) < 0)
        return metricd_parser_fail(parser, number->place, "%s", cause.text);
    return node;
}

static struct expr_node *parse_arguments(struct expr_parser *parser, enum expr_op op, const struct expr_token *name)
{
    if (op == OP_CONSTANT)
        return parse_tagged_constant(parser);
    if (op == OP_DEFINED)
        return metricd_parse_name(parser, OP_DEFINED);

    struct expr_node *node = metricd_parser_leaf(parser, op, name);
    if (op == OP_NO_VALUE)
        return node;
    if (op == OP_KEEP_MATCHING) {
        node->inverted = metricd_parser_accept(parser, "!");
        node->regex = metricd_parse_pattern(parser);
        if (!node->regex || !metricd_parser_require(parser, ","))
            return NULL;
    }
    if (!metricd_parser_attach(parser, node, parse_derived(parser)))
        return NULL;
    if (op == OP_RESCALE && !(metricd_parser_require(parser, ",") && parse_units_text(parser, &node->type.units)))
        return NULL;
    return node;
}

static struct expr_node *parse_call(struct expr_parser *parser)
{
    const struct expr_token *name = parser->at;
    struct metric_suggestion suggestion = {name->text};

    parser->at += 2;
    for (const struct derived_function *function = functions; function < functions + METRIC_COUNT(functions);
         function++) {
        metric_suggestion_offer(&suggestion, function->name);
        if (!metricd_token_is(name, function->name))
            continue;
        if (function->op == OP_PERCENTILE)
            return metricd_parse_percentile(parser, name, parse_derived(parser));
        struct expr_node *node = parse_arguments(parser, function->op, name);
        return node && metricd_parser_require(parser, ")") ? node : NULL;
    }
    if (suggestion.best)
        return metricd_parser_fail(parser, name->place, "there is no function %.255s; did you mean %s?", name->text,
                                   suggestion.best);
    return metricd_parser_fail(parser, name->place, "there is no function %.255s", name->text);
}

static struct expr_node *parse_primary(struct expr_parser *parser)
{
    if (parser->at->kind == TOKEN_NUMBER || parser->at->kind == TOKEN_STRING)
        return metricd_parse_constant(parser);
    if (parser->at->kind == TOKEN_WORD && metricd_token_is(parser->at + 1, "("))
        return parse_call(parser);
    if (!metricd_parser_accept(parser, "("))
        return metricd_parse_name(parser, OP_METRIC);

    struct expr_node *node = parse_derived(parser);
    if (!node || !metricd_parser_require(parser, ")"))
        return NULL;
    node->grouped = true;
    return node;
}

struct expr_node *parse_derived_term(struct expr_parser *parser)
{
    const struct expr_token *token = parser->at;

    if (metricd_parser_accept(parser, "-"))
        return metricd_parser_unary(parser, OP_NEGATE, token, metricd_parse_binary(parser, LEVEL_TERM));
    if (metricd_parser_accept(parser, "!"))
        return metricd_parser_unary(parser, OP_NOT, token, metricd_parse_binary(parser, LEVEL_COMPARE));

    struct expr_node *node = parse_primary(parser);
    if (!node || parser->at->kind != TOKEN_QUOTED)
        return node;

    const struct expr_token *instance = parser->at++;
    node = metricd_parser_unary(parser, OP_KEEP_NAMED, instance, node);
    if (node) {
        node->name = instance->text;
        node->spelling = "[ ]";
    }
    return node;
}

struct expr_node *parse_derived(struct expr_parser *parser)
{
    struct expr_node *node = metricd_parse_binary(parser, LEVEL_LOGIC);

    if (!node || !metricd_token_is(parser->at, "?"))
        return node;
    node = metricd_parser_unary(parser, OP_CHOOSE, parser->at++, node);
    if (metricd_parser_descend(parser) && metricd_parser_attach(parser, node, parse_derived(parser)) &&
        metricd_parser_require(parser, ":"))
        metricd_parser_attach(parser, node, parse_derived(parser));
    parser->nesting--;
    return parser->failed ? NULL : node;
}
