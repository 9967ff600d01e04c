/* Inside the rule engine.
 *
 * Text becomes statements (statements.c, terms.c, actions.c), each of which has clauses, and each clause an expression
 * tree. Statements with the same interval form a group, which has one query and one sampler (group.c, run.c). The trees
 * are checked whenever a host's descriptors change (check.c), and equal subtrees are then shared (sharing.c). At each
 * round the trees are evaluated, the members that make a condition true are found (causes.c), and alerts.c decides
 * what fires. The engine runs no action: it tells the program which are due. */
#ifndef PMIE_ENGINE_H
#define PMIE_ENGINE_H

#include <metric-private/expr_parser.h>
#include <metric/rules.h>

/* What a clause remembers of one row: of one host if the rule is judged for each, and else of all together. */
struct clause_state {
    struct alert *alerts; /* by host and instance */
    int64_t true_since;   /* the clock since which the whole condition has been true, or 0 */
};

/* A condition with its actions; or, with none, any expression. */
struct clause {
    struct expr_node *tree;
    int64_t must_hold; /* `for` */
    const struct metric_action *action, *recovery;
    bool keeps_alerts; /* it has `for`, `recovered` or a webhook */
    bool checked;      /* its types fit the present descriptors, so it can be evaluated */
    size_t state_count;
    struct clause_state *states; /* by row; NULL until it is first judged */
    size_t alert_count;          /* in all of those */
};

/* A rule, a ruleset, or an expression to show. */
struct statement {
    const char *name;
    uint64_t digest; /* of its tokens and its interval */
    size_t copy;     /* how many statements before it have the same digest */
    int64_t interval;
    size_t count;
    struct clause *clauses;
    const struct metric_action *unknown, *otherwise; /* an action on its own is the latter, with no clauses */
    const struct expr_node *widest;                  /* the condition with the most hosts, or NULL */
    struct expr_place place;
    bool is_rule;
    bool was_known; /* at some evaluation */
};

/* A statement is judged once for each row of its widest condition. */
static inline size_t statement_row_count(const struct statement *statement)
{
    return statement->widest ? expr_row_count(statement->widest) : 1;
}

/* Problems, each of which is reported once for as long as it lasts. All zeros is an empty set. */
struct problems {
    struct expr_names now, before; /* those found in this look, and in the one before */
    struct metric_arena now_arena, before_arena;
};

/* A member that makes a condition true. */
struct cause {
    struct metric_figure figure;
    const struct expr_node *test; /* the comparison that it is of */
    uint32_t host;                /* what tells it from the condition's other causes: EXPR_NONE and NULL if nothing */
    const char *instance;
    bool of_many; /* it counts only as one of a share */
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
    size_t token_count, unnamed_count, suggestion_count;
    bool live; /* time passes by itself, and is not that of a recording */
    uint32_t *default_hosts;
    METRIC_VECTOR(struct rules_host) hosts; /* a host's number is its position here */
    METRIC_VECTOR(struct statement) statements;
    struct statement_copies *by_digest;
    struct problems checked; /* what metric_rules_check has said */

    struct metric_window window;
    METRIC_VECTOR(struct rule_group *) groups;

    /* Room that is used again at every evaluation. */
    METRIC_VECTOR(struct metric_figure) figures; /* for the callback in hand */
    struct causes causes;
    struct metric_buffer alert_key;
};

/* One evaluation of the statements that share an interval. */
struct evaluation {
    struct metric_rules *rules;
    struct expr_env env;
    int64_t slack;      /* how much too soon it may seem to come */
    uint32_t only_host; /* if they span just one; else EXPR_NONE */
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

/* rules.c */

/* Passes a message to the program. */
void rules_report(const struct metric_rules *rules, const char *format, ...) METRIC_PRINTF(2, 3);
/* The number of the host that a rule names, which is added if it is new. `state` is the rules. */
int rules_find_host(void *state, const char *name, uint32_t *host, struct metric_error *err);
/* Adds a copy of the statement, and sets its `copy`. */
void rules_add_statement(struct metric_rules *rules, const struct statement *statement);
/* The statement of `rules` that is the same as one of another set, or NULL. */
struct statement *rules_find_same(const struct metric_rules *rules, const struct statement *other);

/* Parsing: statements.c, terms.c, actions.c and message.c. After an error, these give NULL or false. */

/* Adds the statements of the text. It reports and counts those that are wrong. */
void rules_parse(struct metric_rules *rules, const char *origin, const char *text);
/* One operand with its prefix operators. */
struct expr_node *parse_rule_term(struct expr_parser *parser);
/* Works out an expression of constants, such as 2 * 5 min. */
bool fold_constant(struct expr_parser *parser, struct expr_node *node, union metric_datum *value);
/* Such an expression that is a time, in nanoseconds. */
bool parse_duration(struct expr_parser *parser, int64_t *duration);
/* Whether the token is the name of an action. */
bool starts_action(const struct expr_token *token);
/* One action, or several with & and | between them. `count` numbers the statement's actions. */
const struct metric_action *parse_actions(struct expr_parser *parser, unsigned *count);
/* Whether a shell would read an instance's or a host's name as arithmetic, where no quoting is safe. */
bool message_has_name_in_arithmetic(const struct metric_action *action);

/* Values, as the program is given them. statement_show is in show.c. */

/* The context of a host. EXPR_NONE gives the only host, or NULL if there are several. */
static inline struct metric_context *evaluation_host(const struct evaluation *evaluation, uint32_t host)
{
    if (host == EXPR_NONE)
        host = evaluation->only_host;
    return host == EXPR_NONE ? NULL : evaluation->rules->hosts.items[host].context;
}

/* One cell of a node, as the program is given it. */
static inline struct metric_figure figure_of(const struct evaluation *evaluation, const struct expr_node *node,
                                             const struct expr_row *row, uint32_t member, size_t sample)
{
    struct expr_cell cell = expr_cell(node, row, member, sample);
    const struct metric_instance *instance = member < row->count ? row->members[member].instance : NULL;

    return (struct metric_figure){
        .host = evaluation_host(evaluation, row->host),
        .instance = instance ? instance->name : NULL,
        .sample = sample,
        .type = cell.state == CELL_KNOWN ? node->type.type : METRIC_NO_TYPE,
        .datum = cell.datum,
    };
}

/* A clause's truth in one row: true if any member is. */
static inline struct expr_cell clause_truth(const struct clause *clause, size_t row)
{
    if (!clause->checked)
        return (struct expr_cell){.state = CELL_UNKNOWN};

    const struct expr_row *values = expr_row(clause->tree, row);
    struct expr_cell truth = {.state = values->count ? CELL_KNOWN : CELL_UNKNOWN};
    for (size_t i = 0; i < values->count; i++) {
        if (expr_is(values->cells[i], true))
            return values->cells[i];
        if (values->cells[i].state != CELL_KNOWN)
            truth.state = CELL_UNKNOWN;
    }
    return truth;
}

/* Gives the statement's values to the program's `show`. `last` says that it ends its round. */
void statement_show(const struct evaluation *evaluation, const struct statement *statement, bool last);

/* causes.c */

/* Appends the causes of a condition in one of its rows. */
void causes_gather(struct causes *causes, const struct evaluation *evaluation, const struct expr_node *tree,
                   size_t row);
/* The operand of a comparison that %v shows. */
const struct expr_node *cause_operand(const struct expr_node *test);

/* alerts.c */

/* Brings the alerts of a rule that has just been evaluated up to date, and fires what is due. */
void statement_judge(const struct evaluation *evaluation, struct statement *statement);
/* Moves the alerts and the earlier samples of one clause to another of the same text. */
void clause_inherit(struct clause *heir, struct clause *old);
/* Releases its alerts. */
void clause_clear(struct clause *clause);

#endif
