/* Inside a set of rules. */
#ifndef PMIE_ENGINE_H
#define PMIE_ENGINE_H

#include <metric-private/expr_parser.h>

#include <metric/rules.h>

/* A condition with its actions; or, with none, any expression. */
struct clause {
    struct expr_node *tree;
    int64_t must_hold; /* `for` */
    const struct metric_action *action, *recovery;
    bool tracked; /* it keeps alerts */
    bool checked; /* its types fit the present descriptors, so it can be evaluated */
    struct alert *alerts;
    int64_t *true_since; /* by row, for a condition that is of no one member */
};

struct statement {
    const char *name;
    uint64_t digest, key; /* of its tokens; the key also tells copies apart */
    int64_t interval;
    size_t count;
    struct clause *clauses;
    const struct metric_action *unknown, *otherwise; /* an action on its own is the latter, with no clauses */
    const struct expr_node *widest;                  /* the condition with the most hosts, or NULL */
    struct expr_place place;
    bool is_rule;
    bool was_known; /* at some evaluation */
};

/* Messages that are given once for as long as they stay true. */
struct troubles {
    struct expr_names now, before;
    struct metric_arena arenas[2];
};

struct causes {
    size_t count, capacity;
    struct cause *items;
};

struct rules_host {
    struct metric_context *context;
    bool down;
};

struct metric_rules {
    struct metric_rules_setup setup;
    struct metric_rules_status status;
    struct expr_pool pool;
    struct expr_macros macros;
    size_t token_count, unnamed_count;
    bool live;
    uint32_t *default_hosts;
    METRIC_VECTOR(struct rules_host) hosts;
    METRIC_VECTOR(struct statement) statements;
    struct troubles checked; /* what metric_rules_check has said */

    struct metric_window window;
    METRIC_VECTOR(struct group *) groups;
    METRIC_VECTOR(struct metric_figure) figures; /* for the callback in hand */
    struct causes causes;                        /* room that is used again */
};

/* Each of these has the contract of the function of <metric/rules.h> whose type it has. */
__typeof__(metric_rules_new) rules_new;
__typeof__(metric_rules_free) rules_free;
__typeof__(metric_rules_status) rules_status;
__typeof__(metric_rules_add_text) rules_add_text;
__typeof__(metric_rules_add_path) rules_add_path;
__typeof__(metric_rules_check) rules_check;
__typeof__(metric_rules_start) rules_start;
__typeof__(metric_rules_step) rules_step;
__typeof__(metric_action_text) message_format;
__typeof__(metric_buffer_add_figure) message_add_figure;

/* terms.c. One operand with its prefix operators. */
struct expr_node *parse_rule_term(struct parser *parser);
/* statements.c */
void rules_parse(struct metric_rules *rules, const char *origin, const char *text);
/* actions.c. `count` numbers the statement's actions. */
bool starts_action(const struct token *token);
const struct metric_action *parse_actions(struct parser *parser, unsigned *count);
/* An expression of constants, such as 2 * 5 min. */
bool fold_constant(struct parser *parser, struct expr_node *node, union metric_datum *value);
bool parse_duration(struct parser *parser, int64_t *duration);
/* message.c. Whether a shell would read an instance's or a host's name as arithmetic, where no quoting is safe. */
bool message_has_name_in_arithmetic(const struct metric_action *action);

/* rules.c */
void rules_report(const struct metric_rules *rules, const char *format, ...) METRIC_PRINTF(2, 3);
int rules_find_host(void *state, const char *name, uint32_t *host, struct metric_error *err);

/* One evaluation of the statements that share an interval. */
struct moment {
    struct metric_rules *rules;
    struct expr_env env;
    int64_t slack;
    uint32_t only_host; /* if they span just one; else EXPR_NONE */
};

/* figures.c */
struct metric_context *moment_host(const struct moment *moment, uint32_t host);
struct metric_figure figure_of(const struct moment *moment, const struct expr_node *node, const struct expr_row *row,
                               uint32_t member, size_t sample);
/* A clause's truth in one row: true if any member is. */
struct expr_cell clause_truth(const struct clause *clause, size_t row);
void statement_show(const struct moment *moment, const struct statement *statement, bool last);

/* A member that makes a condition true. */
struct cause {
    struct metric_figure figure;
    const struct expr_node *test; /* the comparison that it is of */
    uint32_t host;                /* what tells it from the condition's other causes: EXPR_NONE and NULL if nothing */
    const char *instance;
    bool of_many; /* it counts only as one of a share */
};

void causes_gather(struct causes *causes, const struct moment *moment, const struct expr_node *tree, size_t row);
/* The operand of a comparison that %v shows. */
const struct expr_node *cause_operand(const struct expr_node *test);

/* alerts.c */
void statement_judge(const struct moment *moment, struct statement *statement);
/* Moves the alerts and the earlier samples of one clause to another of the same text. */
void clause_inherit(struct clause *heir, struct clause *old);
void clause_clear(struct clause *clause);

#endif
