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

struct metric_derived {
    void (*report)(void *state, const char *text);
    void *state;
    struct metric_arena arena;
    struct expr_names names;
    METRIC_VECTOR(struct definition) definitions; /* by slot */
};

/* The grammar of derived metrics: a whole expression, and one operand with its prefix operators. */
struct expr_node *parse_derived(struct parser *parser);
struct expr_node *parse_derived_term(struct parser *parser);

/* `derived` may be NULL. */
const struct definition *derived_find(const struct metric_derived *derived, const char *name);
/* A tree of its own for each caller; or NULL. `warner`, unless NULL, is told of doubtful syntax. */
struct expr_node *derived_parse(const struct definition *definition, struct expr_pool *pool,
                                const struct metric_derived *warner, struct metric_error *err);

/* Whether a ready metric has this name. It reads no file and parses nothing. */
bool derived_is_ready(const char *name);
struct metric_derived *derived_new_ready(void);

#endif
