/* Probe points. */
#include "tokens.h"

enum { MAX_PARTS = 16, MAX_POINTS = 4096 };

/* The lexer cuts a name like sys_*at into several tokens. */
static const char *parse_glob(struct script_parser *parser)
{
    const char *name = "";

    for (bool after_word = false; strlen(name) < METRIC_MAX_NAME; parser->token++) {
        const struct script_token *token = parser->token;
        bool word = token->kind == TOKEN_NAME || token->kind == TOKEN_NUMBER;
        bool is_condition = *name && token_is(token, "if");

        if (!word && !token_is(token, "*"))
            break;
        if (word && (after_word || is_condition))
            break;
        name = FORMAT(parser->program, "%s%s", name, token->text);
        after_word = word;
    }
    if (!*name)
        parser_reject(parser, "a probe point");
    return name;
}

static struct point_part parse_part(struct script_parser *parser)
{
    struct point_part part = {parse_glob(parser)};

    if (parser_take(parser, "(")) {
        part.argument = parse_literal(parser);
        parser_expect(parser, ")");
    }
    return part;
}

static struct points parse_alternatives(struct script_parser *parser, struct points stems);

static struct points with_part(struct script_parser *parser, struct points stems)
{
    struct point_part part = parse_part(parser);
    struct points longer = {0};

    for (size_t i = 0; i < stems.count; i++) {
        struct point point = stems.items[i];

        if (point.parts.count == MAX_PARTS)
            fail_at(parser->program, point.where, "a probe point has at most %d parts", MAX_PARTS);
        point.parts.capacity = 0; /* so that APPEND copies the list, which other points share */
        APPEND(parser->program, point.parts, part);
        APPEND(parser->program, longer, point);
    }
    return longer;
}

/* Adds a.b.{c,d} to each stem, with the marks and the condition that follow it. */
static struct points parse_path(struct script_parser *parser, struct points points)
{
    struct node *condition = NULL;

    do {
        if (parser_take(parser, "{")) {
            points = parse_alternatives(parser, points);
            parser_expect(parser, "}");
        } else {
            points = with_part(parser, points);
        }
    } while (parser_take(parser, "."));

    bool sufficient = parser_take(parser, "!");
    bool optional = sufficient || parser_take(parser, "?");
    if (parser_take(parser, "if")) {
        parser_expect(parser, "(");
        condition = parse_expression(parser);
        parser_expect(parser, ")");
    }
    for (size_t i = 0; i < points.count; i++) {
        if (optional)
            points.items[i].optional = true;
        if (sufficient && i + 1 == points.count)
            points.items[i].sufficient = true;
        if (condition)
            points.items[i].condition = condition;
    }
    return points;
}

/* Without stems, each alternative is a point from its beginning. */
static struct points parse_alternatives(struct script_parser *parser, struct points stems)
{
    struct points all = {0};

    parser_nest(parser);
    do {
        struct point empty = {.where = parser->token->where};
        struct points points = parse_path(parser, stems.count ? stems : (struct points){&empty, 1});

        if (all.count + points.count > MAX_POINTS)
            fail_at(parser->program, empty.where, "a probe has at most %d points", MAX_POINTS);
        for (size_t i = 0; i < points.count; i++)
            APPEND(parser->program, all, points.items[i]);
    } while (parser_take(parser, ","));
    parser->depth--;
    return all;
}

struct points parse_points(struct script_parser *parser)
{
    return parse_alternatives(parser, (struct points){0});
}
