/* Deciding what fires. An alert follows one host and instance from when a condition is first true of it, through
 * `for`, until it is known to be false again. While its value is missing it is neither true nor recovered. */
#include "engine.h"

#include <metric-private/uthash.h>
#include <stdlib.h>

enum { MOST_ALERTS = 100000 }; /* of one condition */

/* Instances come and go, so an alert that has had no value for this long is given up. */
static const int64_t forget_after = 24 * 3600 * METRIC_SECOND;

struct alert {
    UT_hash_handle hh;
    const struct expr_node *test;
    size_t row;
    int64_t since, since_clock;
    int64_t seen, known; /* the clock when it was last true, and when it last had a value */
    bool broken;         /* it has not been true all the time since `since_clock` */
    bool told;
    bool has_instance;
    /* The key: the host, and then the instance's name. */
    struct metric_context *host;
    char instance[];
};

static struct alert *find_alert(const struct moment *moment, struct clause *clause, const struct cause *cause)
{
    struct metric_context *host = cause->host == EXPR_NONE ? NULL : moment_host(moment, cause->host);
    size_t length = cause->instance ? strlen(cause->instance) : 0;
    struct alert *alert = metric_alloc(1, sizeof *alert + length + 1), *known;

    alert->host = host;
    memcpy(alert->instance, cause->instance ? cause->instance : "", length);
    const char *key = (const char *)alert + offsetof(struct alert, host);
    HASH_FIND(hh, clause->alerts, key, sizeof host + length, known);
    if (known || HASH_COUNT(clause->alerts) == MOST_ALERTS) {
        free(alert);
        return known;
    }
    alert->has_instance = cause->instance;
    alert->broken = true;
    HASH_ADD_KEYPTR(hh, clause->alerts, key, sizeof host + length, alert);
    return alert;
}

/* Returns whether the cause has held for long enough. One that there is no room to follow is not kept back. */
static bool renew(const struct moment *moment, struct clause *clause, size_t row, struct cause *cause,
                  struct alert **out)
{
    struct alert *alert = *out = find_alert(moment, clause, cause);
    int64_t now = moment->env.clock;

    if (!alert)
        return true;
    if (alert->broken && !alert->told) {
        alert->since = moment->env.time;
        alert->since_clock = now;
    }
    alert->broken = false;
    alert->test = cause->test;
    alert->row = row;
    alert->seen = alert->known = now;
    cause->figure.since = alert->since;
    return now - (cause->of_many ? clause->true_since[row] : alert->since_clock) >= clause->must_hold - moment->slack;
}

static bool fire(const struct moment *moment, const struct statement *statement, const struct metric_action *action,
                 size_t row, bool recovered)
{
    struct metric_rules *rules = moment->rules;
    const struct expr_node *widest = statement->widest;
    struct metric_context *host = moment_host(moment, widest && widest->host_count ? widest->hosts[row] : EXPR_NONE);

    if (rules->figures.count == 0)
        METRIC_PUSH(rules->figures, (struct metric_figure){host});
    return rules->setup.fire(rules->setup.state,
                             &(struct metric_firing){statement->name, expr_mix(statement->key, row), moment->env.time,
                                                     moment->env.clock, moment->slack, recovered, action,
                                                     rules->figures.count, rules->figures.items});
}

/* For a clause that is true in this row. Returns whether it was due; it fires only if `may_fire`. */
static bool raise_alerts(const struct moment *moment, const struct statement *statement, struct clause *clause,
                         size_t row, bool may_fire)
{
    struct metric_rules *rules = moment->rules;
    METRIC_VECTOR(struct alert *) due = {0};
    struct causes causes = {0, rules->causes.capacity, rules->causes.items};

    rules->figures.count = 0;
    causes_gather(&causes, moment, clause->tree, row);
    if (causes.count == 0)
        METRIC_PUSH(causes,
                    (struct cause){figure_of(moment, clause->tree, expr_row(clause->tree, row), 0, 0), clause->tree,
                                   clause->tree->host_count > 1 ? clause->tree->hosts[row] : EXPR_NONE});
    for (struct cause *cause = causes.items; cause < causes.items + causes.count; cause++) {
        struct alert *alert = NULL;

        if (clause->tracked && !renew(moment, clause, row, cause, &alert))
            continue;
        METRIC_PUSH(rules->figures, cause->figure);
        if (alert)
            METRIC_PUSH(due, alert);
    }
    bool is_due = rules->figures.count > 0;
    if (is_due && may_fire && fire(moment, statement, clause->action, row, false))
        for (size_t i = 0; i < due.count; i++)
            due.items[i]->told = true;
    free(due.items);
    rules->causes = causes;
    return is_due;
}

/* The alert's own row and member of a node. */
static const struct expr_row *locate(const struct moment *moment, const struct expr_node *node,
                                     const struct alert *alert, uint32_t *member)
{
    size_t index = node->host_count > 1 ? SIZE_MAX : 0;

    for (size_t i = 0; i < node->host_count && index == SIZE_MAX; i++)
        if (moment_host(moment, node->hosts[i]) == alert->host)
            index = i;
    const struct expr_row *row = expr_row(node, index == SIZE_MAX ? 0 : index);
    *member = !node->type.indom ? 0 : metricd_expr_row_find_name(row, alert->instance, 0);
    return row;
}

/* Whether the condition is now known to be false of the alert's host and instance, whatever it is of the others. */
static bool has_ended(const struct moment *moment, const struct alert *alert)
{
    bool ended = false;

    for (const struct expr_node *node = alert->test; node; node = node->parent) {
        uint32_t member;
        const struct expr_row *row = locate(moment, node, alert, &member);
        struct expr_cell own = expr_cell(node, row, member, 0);
        bool passes_on = node->op == OP_AND || (node->op == OP_OR && own.state == CELL_KNOWN) ||
                         (node->op >= OP_SOME && node->domain != OVER_SAMPLES);

        ended = expr_is(own, false) || (ended && passes_on);
    }
    return ended;
}

/* Drops the alerts of a row that are over, and lists those that somebody was told of. */
static void settle_alerts(const struct moment *moment, const struct statement *statement, struct clause *clause,
                          size_t index)
{
    struct metric_rules *rules = moment->rules;
    METRIC_VECTOR(struct alert *) over = {0};

    rules->figures.count = 0;
    for (struct alert *alert = clause->alerts; alert; alert = alert->hh.next) {
        struct metric_figure figure = {0};

        if (alert->row != index || alert->seen == moment->env.clock)
            continue;
        alert->broken = true;
        if (alert->told && clause->checked) {
            const struct expr_node *operand = cause_operand(alert->test);
            uint32_t member;
            const struct expr_row *row = locate(moment, operand, alert, &member);

            figure = figure_of(moment, operand, row, member, 0);
            figure.instance = alert->has_instance ? alert->instance : figure.instance;
            figure.since = alert->since;
        }
        alert->known = figure.type ? moment->env.clock : alert->known;
        bool recovered = figure.type && has_ended(moment, alert);
        if (recovered)
            METRIC_PUSH(rules->figures, figure);
        if (recovered || !alert->told || moment->env.clock - alert->known > forget_after)
            METRIC_PUSH(over, alert);
    }
    if (rules->figures.count && clause->recovery)
        fire(moment, statement, clause->recovery, index, true);
    for (size_t i = 0; i < over.count && clause->alerts; i++) {
        HASH_DEL(clause->alerts, over.items[i]); // NOLINT(clang-analyzer-unix.Malloc): it cannot follow uthash
        free(over.items[i]);
    }
    free(over.items);
}

static void judge_row(const struct moment *moment, struct statement *statement, size_t row, size_t rows)
{
    struct metric_rules_status *status = &moment->rules->status;
    bool fired = false, known = statement->count == 0, any_true = known;

    for (struct clause *clause = statement->clauses; clause < statement->clauses + statement->count; clause++) {
        struct expr_cell truth = clause_truth(clause, row);
        bool is_true = expr_is(truth, true);

        if (clause->tracked && !clause->true_since)
            clause->true_since = metric_alloc(rows, sizeof *clause->true_since);
        if (clause->tracked && (!is_true || !clause->true_since[row]))
            clause->true_since[row] = is_true ? moment->env.clock : 0;
        known |= truth.state == CELL_KNOWN;
        any_true |= is_true;
        if (is_true && (!fired || clause->tracked))
            fired |= raise_alerts(moment, statement, clause, row, !fired);
        if (clause->alerts)
            settle_alerts(moment, statement, clause, row);
    }
    statement->was_known |= known;
    ++*(any_true ? &status->true_count : known ? &status->false_count : &status->unknown_count);

    const struct metric_action *fallback = !known && statement->unknown ? statement->unknown : statement->otherwise;
    moment->rules->figures.count = 0;
    if (!fired && fallback)
        fire(moment, statement, fallback, row, false);
}

void statement_judge(const struct moment *moment, struct statement *statement)
{
    size_t rows = statement->widest ? expr_row_count(statement->widest) : 1;

    for (size_t row = 0; row < rows; row++)
        judge_row(moment, statement, row, rows);
}

static void inherit_node(struct expr_node *heir, struct expr_node *old, struct alert *alerts)
{
    old = old->leader ? old->leader : old;
    if (old->op != OP_CONSTANT) {
        heir->rows = old->rows;
        old->rows = NULL;
    }
    for (struct alert *alert = alerts; old->truth && alert; alert = alert->hh.next)
        if (alert->test == old)
            alert->test = heir;
    for (size_t i = 0; i < METRIC_COUNT(old->operands) && old->operands[i]; i++)
        inherit_node(heir->operands[i], old->operands[i], alerts);
}

void clause_inherit(struct clause *heir, struct clause *old)
{
    metricd_expr_forget(heir->tree);
    inherit_node(heir->tree, old->tree, old->alerts);
    heir->alerts = old->alerts;
    heir->true_since = old->true_since;
    old->alerts = NULL;
    old->true_since = NULL;
}

void clause_clear(struct clause *clause)
{
    struct alert *alert = clause->alerts;

    HASH_CLEAR(hh, clause->alerts);
    for (struct alert *next; alert; alert = next) {
        next = alert->hh.next;
        free(alert);
    }
    free(clause->true_since);
}
