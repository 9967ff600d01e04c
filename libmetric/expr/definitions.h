/* Inside a set of derived metrics. */
#ifndef EXPR_DEFINITIONS_H
#define EXPR_DEFINITIONS_H

#include <metric-private/expr_parser.h>
#include <metric/derived.h>

struct definition {
    const char *name, *expression;
    const char *help; /* the comment above it, or NULL */
    struct expr_place place, expression_place;
};

/* Some of a set's definitions, as their positions in it. */
struct definition_list {
    size_t *items;
    size_t count, capacity;
};

struct metric_derived {
    void (*report)(void *state, const char *text);
    void *state;
    struct metric_arena arena;
    struct expr_names names;
    METRIC_VECTOR(struct definition) definitions; /* in the order of `names` */
    struct expr_names subtrees;                   /* every name, and every subtree that holds one */
    METRIC_VECTOR(struct definition_list) within; /* the definitions of each of those */
};

/* The grammar of derived metrics: a whole expression, and one operand with its prefix operators. */
struct expr_node *parse_derived(struct expr_parser *parser);
struct expr_node *parse_derived_term(struct expr_parser *parser);

/* `derived` may be NULL. */
const struct definition *derived_find(const struct metric_derived *derived, const char *name);
/* The next definition that a name, subtree or glob takes in, or NULL after the last. `*at` begins as 0. Only a glob
 * makes it look at the others. `derived` may be NULL. */
const struct definition *derived_next_match(const struct metric_derived *derived, const char *pattern, size_t *at);
/* A tree of its own for each caller; or NULL. The set `warner`, unless NULL, reports doubtful syntax. */
struct expr_node *derived_parse(const struct definition *definition, struct expr_pool *pool,
                                const struct metric_derived *warner, struct metric_error *err);

/* Whether a ready metric has this name. It reads no file and parses nothing. */
bool derived_is_ready(const char *name);
/* The set of the ready metrics, for metric_derived_free. */
struct metric_derived *derived_new_ready(void);

#endif
