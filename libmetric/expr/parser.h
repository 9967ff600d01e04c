/* What the two grammars share: binary operators by precedence, constants with units, and the making of nodes.
 *
 * A function that gives a node gives NULL after an error, and passes a NULL operand on. The first error stands. */
#ifndef EXPR_PARSER_H
#define EXPR_PARSER_H

#include "lexer.h"

/* Loosest first. */
enum level { LEVEL_LOGIC, LEVEL_COMPARE, LEVEL_ADD, LEVEL_MULTIPLY, LEVEL_TERM };

struct parser {
    bool rules;
    const struct token *at;
    struct expr_pool *pool;
    struct metric_error *err;
    bool failed;
    unsigned nesting;
    /* An operand with its prefix operators. */
    struct expr_node *(*term)(struct parser *parser);

    void *state;
    void (*warn)(void *state, const char *text);
    /* For rules: the hosts of a metric that names none, and the number of one that is named. */
    const uint32_t *default_hosts;
    size_t default_host_count;
    int (*find_host)(void *state, const char *name, uint32_t *host, struct metric_error *err);
};

/* These return NULL. */
void *parser_fail(struct parser *parser, struct expr_place place, const char *format, ...) METRIC_PRINTF(3, 4);
void *parser_expected(struct parser *parser, const char *what);

/* Whether the token is this word or sign. */
bool token_is(const struct token *token, const char *text);
bool parser_accept(struct parser *parser, const char *text);
bool parser_require(struct parser *parser, const char *text);
/* Counts a level of nesting, which the caller takes back. False past the limit. */
bool parser_descend(struct parser *parser);

struct expr_node *parser_leaf(struct parser *parser, enum expr_op op, const struct token *token);
struct expr_node *parser_unary(struct parser *parser, enum expr_op op, const struct token *token,
                               struct expr_node *operand);
/* Adds a second or third operand. */
struct expr_node *parser_attach(struct parser *parser, struct expr_node *node, struct expr_node *operand);
/* In a rule, a condition and a number cannot stand for each other. */
struct expr_node *parser_demand(struct parser *parser, struct expr_node *node, bool truth, const char *user);

/* Operators of this level and tighter. */
struct expr_node *parse_binary(struct parser *parser, enum level level);
bool parse_number(struct parser *parser, double *number);
/* A number and its units, or a string. */
struct expr_node *parse_constant(struct parser *parser);
/* OP_METRIC or OP_DEFINED. */
struct expr_node *parse_name(struct parser *parser, enum expr_op op);
/* Takes the pattern's token. */
struct expr_regex *parse_pattern(struct parser *parser);
/* The ", 99)" that ends percentile(histogram, 99). */
struct expr_node *parse_percentile(struct parser *parser, const struct token *name, struct expr_node *histogram);

/* The two grammars. */
struct expr_node *parse_rule_term(struct parser *parser);
struct expr_node *parse_derived_term(struct parser *parser);
struct expr_node *parse_derived(struct parser *parser);

#endif
