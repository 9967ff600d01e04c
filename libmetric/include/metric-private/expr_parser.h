/* What the two grammars share: binary operators by precedence, constants with units, and the making of nodes.
 *
 * A function that gives a node gives NULL after an error, and passes a NULL operand on. The first error stands. */
#ifndef METRIC_PRIVATE_EXPR_PARSER_H
#define METRIC_PRIVATE_EXPR_PARSER_H

#include <metric-private/expr_lexer.h>

/* Loosest first. */
enum level { LEVEL_LOGIC, LEVEL_COMPARE, LEVEL_ADD, LEVEL_MULTIPLY, LEVEL_TERM };

struct expr_parser {
    bool rules;                  /* else a derived metric */
    const struct expr_token *at; /* the next token */
    struct expr_pool *pool;
    struct metric_error *err;
    bool failed;
    unsigned nesting;
    /* An operand with its prefix operators. */
    struct expr_node *(*term)(struct expr_parser *parser);

    void *state; /* for the two callbacks */
    void (*warn)(void *state, const char *text);
    /* For rules: the hosts of a metric that names none, and the number of one that is named. */
    const uint32_t *default_hosts;
    size_t default_host_count;
    int (*find_host)(void *state, const char *name, uint32_t *host, struct metric_error *err);
};

/* These note an error and return NULL. The second says "expected WHAT, not" the next token. */
void *metricd_parser_fail(struct expr_parser *parser, struct expr_place place, const char *format, ...)
    METRIC_PRINTF(3, 4);
void *metricd_parser_expected(struct expr_parser *parser, const char *what);

/* Whether the token is this word or sign. */
bool metricd_token_is(const struct expr_token *token, const char *text);
/* Steps over the word or sign if it comes next, and returns whether it did. */
bool metricd_parser_accept(struct expr_parser *parser, const char *text);
/* The same, but its absence is an error. */
bool metricd_parser_require(struct expr_parser *parser, const char *text);
/* Counts a level of nesting, which the caller takes back. False past the limit. */
bool metricd_parser_descend(struct expr_parser *parser);

/* A new node in the pool, with the token's place: with no operand, and with one. */
struct expr_node *metricd_parser_leaf(struct expr_parser *parser, enum expr_op op, const struct expr_token *token);
struct expr_node *metricd_parser_unary(struct expr_parser *parser, enum expr_op op, const struct expr_token *token,
                                       struct expr_node *operand);
/* Adds a second or third operand. */
struct expr_node *metricd_parser_attach(struct expr_parser *parser, struct expr_node *node, struct expr_node *operand);
/* In a rule, a condition and a number cannot stand for each other. */
struct expr_node *metricd_parser_demand(struct expr_parser *parser, struct expr_node *node, bool truth,
                                        const char *user);

/* Operators of this level and tighter. */
struct expr_node *metricd_parse_binary(struct expr_parser *parser, enum level level);
/* A finite number, with no sign and no units. */
bool metricd_parse_number(struct expr_parser *parser, double *number);
/* A number and its units, or a string. */
struct expr_node *metricd_parse_constant(struct expr_parser *parser);
/* OP_METRIC or OP_DEFINED. */
struct expr_node *metricd_parse_name(struct expr_parser *parser, enum expr_op op);
/* Takes the pattern's token. */
struct expr_regex *metricd_parse_pattern(struct expr_parser *parser);
/* The ", 99)" that ends percentile(histogram, 99). */
struct expr_node *metricd_parse_percentile(struct expr_parser *parser, const struct expr_token *name,
                                           struct expr_node *histogram);

#endif
