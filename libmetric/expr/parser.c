/* The shared part of the two parsers.
 *
 * Binary operators are parsed by precedence climbing: after an operand, it takes each operator that is at least as
 * tight as the level it was asked for, and parses that operator's right side one level tighter. Operands and prefix
 * operators differ between the grammars, so they come from the parser's `term`. */
#include <metric-private/expr_parser.h>

#include "regex/regex.h"

#include <assert.h>
#include <math.h>
#include <metric/install.h>
#include <metric/query.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static const struct binary_operator {
    char sign[3];
    enum expr_op op;
    enum level level;
} binaries[] = {
    {"&&", OP_AND, LEVEL_LOGIC},       {"||", OP_OR, LEVEL_LOGIC},         {"<", OP_LESS, LEVEL_COMPARE},
    {"<=", OP_AT_MOST, LEVEL_COMPARE}, {">", OP_MORE, LEVEL_COMPARE},      {">=", OP_AT_LEAST, LEVEL_COMPARE},
    {"==", OP_EQUAL, LEVEL_COMPARE},   {"!=", OP_UNEQUAL, LEVEL_COMPARE},  {"+", OP_ADD, LEVEL_ADD},
    {"-", OP_SUBTRACT, LEVEL_ADD},     {"*", OP_MULTIPLY, LEVEL_MULTIPLY}, {"/", OP_DIVIDE, LEVEL_MULTIPLY},
};

void *metricd_parser_fail(struct expr_parser *parser, struct expr_place place, const char *format, ...)
{
    char text[sizeof parser->err->text];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!parser->failed)
        metricd_expr_fail(place, parser->err, "%s", text);
    parser->failed = true;
    return NULL;
}

void *metricd_parser_expected(struct expr_parser *parser, const char *what)
{
    const struct expr_token *token = parser->at;

    if (token->kind == TOKEN_END && !*token->text)
        return metricd_parser_fail(parser, token->place, "syntax error: expected %s, but the text ends", what);
    return metricd_parser_fail(parser, token->place, "syntax error: expected %s, not \"%.60s\"", what, token->text);
}

bool metricd_token_is(const struct expr_token *token, const char *text)
{
    return (token->kind == TOKEN_WORD || token->kind == TOKEN_SIGN) && strcmp(token->text, text) == 0;
}

bool metricd_parser_accept(struct expr_parser *parser, const char *text)
{
    bool found = metricd_token_is(parser->at, text);

    if (found)
        parser->at++;
    return found;
}

bool metricd_parser_require(struct expr_parser *parser, const char *text)
{
    if (metricd_parser_accept(parser, text))
        return true;
    metricd_parser_expected(parser, metric_arena_format(&parser->pool->arena, "\"%s\"", text));
    return false;
}

bool metricd_parser_descend(struct expr_parser *parser)
{
    if (++parser->nesting > EXPR_MOST_NESTING)
        metricd_parser_fail(parser, parser->at->place, "nesting passes the limit of %d levels", EXPR_MOST_NESTING);
    return !parser->failed;
}

struct expr_node *metricd_parser_leaf(struct expr_parser *parser, enum expr_op op, const struct expr_token *token)
{
    struct expr_node *node = metric_arena_alloc(&parser->pool->arena, 1, sizeof *node);

    *node = (struct expr_node){op,
                               .place = token->place,
                               .spelling = token->text,
                               .next_made = parser->pool->newest,
                               .fixed = op != OP_METRIC && op != OP_CLOCK,
                               .width = 1};
    parser->pool->newest = node;
    return node;
}

struct expr_node *metricd_parser_attach(struct expr_parser *parser, struct expr_node *node, struct expr_node *operand)
{
    if (!node || !operand)
        return NULL;
    if (node->width > 1 && operand->width > 1 && node->width != operand->width)
        return metricd_parser_fail(parser, node->place, "\"%s\" has %zu samples on its left and %zu on its right",
                                   node->spelling, node->width, operand->width);
    if (node->host_count > 1 && operand->host_count > 1 && node->host_count != operand->host_count)
        return metricd_parser_fail(parser, node->place, "\"%s\" has %zu hosts on its left and %zu on its right",
                                   node->spelling, node->host_count, operand->host_count);
    if (operand->height >= EXPR_MOST_HEIGHT)
        return metricd_parser_fail(parser, node->place, "a chain of operators passes the limit of %d",
                                   EXPR_MOST_HEIGHT);

    size_t position = 0;
    while (node->operands[position])
        position++;
    assert(position < METRIC_COUNT(node->operands));
    node->operands[position] = operand;
    operand->parent = node;
    if (!operand->fixed)
        node->fixed = false;
    if (operand->height >= node->height)
        node->height = operand->height + 1;
    if (operand->width > node->width)
        node->width = operand->width;
    if (operand->host_count > node->host_count) {
        node->host_count = operand->host_count;
        node->hosts = operand->hosts;
        node->hosts_named = operand->hosts_named;
    }
    return node;
}

struct expr_node *metricd_parser_unary(struct expr_parser *parser, enum expr_op op, const struct expr_token *token,
                                       struct expr_node *operand)
{
    return operand ? metricd_parser_attach(parser, metricd_parser_leaf(parser, op, token), operand) : NULL;
}

struct expr_node *metricd_parser_demand(struct expr_parser *parser, struct expr_node *node, bool truth,
                                        const char *user)
{
    if (!node || !parser->rules || node->truth == truth)
        return node;
    return metricd_parser_fail(parser, node->place,
                               truth ? "\"%s\" needs a condition, such as x > 0, and this is a value"
                                     : "\"%s\" needs a value, and this is a condition",
                               user);
}

static const struct binary_operator *find_binary(const struct expr_token *token)
{
    for (size_t i = 0; token->kind == TOKEN_SIGN && i < METRIC_COUNT(binaries); i++)
        if (strcmp(token->text, binaries[i].sign) == 0)
            return &binaries[i];
    return NULL;
}

static void warn_of_grouping(struct expr_parser *parser, const struct expr_token *token)
{
    struct metric_error note;

    metricd_expr_fail(token->place, &note, "warning: a || b && c means (a || b) && c here, unlike in C; add brackets");
    if (parser->warn)
        parser->warn(parser->state, note.text);
}

/* At a binary operator, whose left operand has been parsed. */
static struct expr_node *parse_right_side(struct expr_parser *parser, const struct binary_operator *binary,
                                          struct expr_node *left)
{
    const struct expr_token *token = parser->at++;
    bool takes_truths = binary->level == LEVEL_LOGIC;

    if (binary->op == OP_AND && left->op == OP_OR && !left->grouped)
        warn_of_grouping(parser, token);
    left = metricd_parser_demand(parser, left, takes_truths, token->text);

    struct expr_node *node = metricd_parser_unary(parser, binary->op, token, left);
    struct expr_node *right = metricd_parse_binary(parser, binary->level + 1);
    right = metricd_parser_demand(parser, right, takes_truths, token->text);
    node = metricd_parser_attach(parser, node, right);
    if (node)
        node->truth = binary->level <= LEVEL_COMPARE;
    return node;
}

struct expr_node *metricd_parse_binary(struct expr_parser *parser, enum level level)
{
    struct expr_node *left = metricd_parser_descend(parser) ? parser->term(parser) : NULL;

    parser->nesting--;
    while (left) {
        const struct binary_operator *binary = find_binary(parser->at);

        if (!binary || binary->level < level)
            break;
        /* In `count_inst x > 1 >= 2`, the second comparison is for whoever wanted the condition. */
        if (parser->rules && left->truth && binary->level != LEVEL_LOGIC)
            break;
        left = parse_right_side(parser, binary, left);
    }
    return left;
}

bool metricd_parse_number(struct expr_parser *parser, double *number)
{
    if (parser->at->kind != TOKEN_NUMBER)
        metricd_parser_expected(parser, "a number");
    else if (!metric_span_double(metric_span_of(parser->at->text), number) || !isfinite(*number))
        metricd_parser_fail(parser, parser->at->place, "the number %.60s is out of range", parser->at->text);
    else
        parser->at++;
    return !parser->failed;
}

static bool is_unit(const struct expr_token *token, struct metric_units *units)
{
    struct metric_error ignored;

    return token->kind == TOKEN_WORD && !metricd_token_is(token + 1, "(") && !metricd_token_is(token, "none") &&
           metric_units_parse(token->text, units, NULL, &ignored) == 0;
}

/* Multiplies `*number` into base units. In `100 / b`, b is taken for a metric; in `100 Kbyte / s`, s is not. */
static bool parse_units(struct expr_parser *parser, double *number, struct metric_units *total)
{
    for (bool first = true;; first = false) {
        bool per = metricd_token_is(parser->at, "/");
        const struct expr_token *word = per ? parser->at + 1 : parser->at;
        struct metric_units unit;
        double power = 1;

        if (!is_unit(word, &unit) || (first && per && strlen(word->text) < 3))
            return true;
        parser->at = word + 1;
        if (metricd_parser_accept(parser, "^") && !metricd_parse_number(parser, &power))
            return false;

        /* A power that is too large or not whole is made one that metric_units_valid refuses. */
        int times = power <= 7 && power == floor(power) ? (int)power : 99;
        if (per)
            times = -times;
        total->space = (int8_t)(total->space + times * unit.space);
        total->time = (int8_t)(total->time + times * unit.time);
        total->count = (int8_t)(total->count + times * unit.count);
        total->time_scale = METRIC_SEC;
        if (!metric_units_valid(*total)) {
            metricd_parser_fail(parser, word->place, "the power of a unit must be a whole number, at most 7");
            return false;
        }
        double factor = pow(metric_units_factor(unit, metric_units_base(unit)), power);
        *number = per ? *number / factor : *number * factor;
    }
}

struct expr_node *metricd_parse_constant(struct expr_parser *parser)
{
    const struct expr_token *token = parser->at;
    struct expr_node *node = metricd_parser_leaf(parser, OP_CONSTANT, token);
    uint64_t whole;

    node->type = (struct expr_type){METRIC_DOUBLE, METRIC_DISCRETE};
    if (token->kind == TOKEN_STRING) {
        node->type.type = METRIC_STRING;
        node->constant.s = parser->at++->text;
        return node;
    }
    if (!metricd_parse_number(parser, &node->constant.d) || !parse_units(parser, &node->constant.d, &node->type.units))
        return NULL;
    node->type.units = metric_units_base(node->type.units);
    node->type.bare = parser->at == token + 1;
    if (!parser->rules && node->type.bare && metric_span_u64(metric_span_of(token->text), &whole)) {
        node->type.type = whole > UINT32_MAX ? METRIC_U64 : METRIC_U32;
        node->constant.u = whole;
    }
    return node;
}

struct expr_node *metricd_parse_name(struct expr_parser *parser, enum expr_op op)
{
    const struct expr_token *token = parser->at;

    if (token->kind != TOKEN_WORD && !(token->kind == TOKEN_QUOTED && parser->rules))
        return metricd_parser_expected(parser, op == OP_METRIC ? "a metric or a number" : "a metric");
    if (!metric_name_valid(token->text))
        return metricd_parser_fail(parser, token->place, "\"%.255s\" cannot be the name of a metric", token->text);

    struct expr_node *node = metricd_parser_leaf(parser, op, parser->at++);
    node->name = token->text;
    return node;
}

struct expr_regex *metricd_parse_pattern(struct expr_parser *parser)
{
    const struct expr_token *token = parser->at;
    const struct expr_regex_module *module;
    struct expr_regex *regex;
    struct metric_error cause;

    if (token->kind != (parser->rules ? TOKEN_STRING : TOKEN_QUOTED))
        return metricd_parser_expected(parser, parser->rules ? "a pattern in double quotes" : "a /pattern/");
    parser->at++;
    if (metric_install_load("regex", "expr_regex_module", (const void **)&module, &cause) < 0 ||
        module->compile(&regex, token->text, &cause) < 0)
        return metricd_parser_fail(parser, token->place, "%s", cause.text);
    return regex;
}

struct expr_node *metricd_parse_percentile(struct expr_parser *parser, const struct expr_token *name,
                                           struct expr_node *histogram)
{
    struct expr_node *node = metricd_parser_unary(parser, OP_PERCENTILE, name, histogram);

    if (!node || !metricd_parser_require(parser, ",") || !metricd_parse_number(parser, &node->constant.d))
        return NULL;
    if (node->constant.d > 100)
        return metricd_parser_fail(parser, parser->at[-1].place, "a percentile is from 0 to 100");
    return metricd_parser_require(parser, ")") ? node : NULL;
}
