/* Deciding what fires.
 *
 * A clause with `for`, `recovered` or a webhook keeps an alert for each host and instance. The alert begins when the
 * condition is first true of that instance, waits through `for`, fires, and ends when the condition is known to be
 * false of it again. While its value is missing it is neither true nor recovered.
 *
 * Each evaluation makes two passes over a row. raise_alerts renews the alerts of the condition's causes, and
 * settle_alerts then looks at those that were not renewed. Everything reaches the program through fire(). */
#include "engine.h"

#include <assert.h>
#include <metric-private/uthash.h>
#include <stdlib.h>

enum { MOST_ALERTS = 100000 }; /* of one condition */

/* Instances come and go, so an alert that has had no value for this long is given up. */
static const int64_t forget_after = 24 * 3600 * METRIC_SECOND;

struct alert {
    UT_hash_handle hh;
    const struct expr_node *test;  /* the comparison that was last true of it */
    int64_t since, since_clock;    /* when it became true, by the wall clock and by the evaluations' clock */
    int64_t last_true, last_known; /* the clock when it was last true, and when it last had a value */
    uint32_t host_number;          /* only a hint, since a reload may number the hosts anew */
    bool interrupted;              /* it has not been true all the time since `since_clock` */
    bool fired;                    /* an action has run for it, so its recovery is to be told */
    bool has_instance;
    /* The key: the host, and then the instance's name. */
    struct metric_context *host;
    char instance[];
};

static_assert(offsetof(struct alert, instance) == offsetof(struct alert, host) + sizeof(struct metric_context *),
              "an alert's key has no padding");

/* One row of one clause, in one evaluation. */
struct judgement {
    const struct evaluation *evaluation;
    const struct statement *statement;
    struct clause *clause;
    size_t row;
};

/* NULL if it is new and there is no room for it. */
static struct alert *find_or_add_alert(const struct judgement *judgement, const struct cause *cause)
{
    struct clause *clause = judgement->clause;
    struct alert **table = &clause->states[judgement->row].alerts;
    struct metric_buffer *key = &judgement->evaluation->rules->alert_key;
    struct metric_context *host = cause->host == EXPR_NONE ? NULL : evaluation_host(judgement->evaluation, cause->host);
    struct alert *alert;

    metric_buffer_clear(key);
    metric_buffer_add(key, (const char *)&host, sizeof(struct metric_context *));
    if (cause->instance)
        metric_buffer_add_text(key, cause->instance);
    HASH_FIND(hh, *table, key->bytes, key->length, alert);
    if (alert || clause->alert_count == MOST_ALERTS)
        return alert;

    alert = metric_alloc(1, sizeof *alert + key->length + 1);
    char *own_key = (char *)alert + offsetof(struct alert, host);
    memcpy(own_key, key->bytes, key->length);
    alert->has_instance = cause->instance != NULL;
    alert->interrupted = true;
    HASH_ADD_KEYPTR(hh, *table, own_key, key->length, alert);
    clause->alert_count++;
    return alert;
}

/* Notes that the cause is true now. Returns whether it has been so for as long as `for` asks. */
static bool renew_alert(const struct judgement *judgement, struct alert *alert, const struct cause *cause)
{
    const struct evaluation *evaluation = judgement->evaluation;
    int64_t now = evaluation->env.clock;

    if (alert->interrupted && !alert->fired) {
        alert->since = evaluation->env.time;
        alert->since_clock = now;
    }
    alert->interrupted = false;
    alert->test = cause->test;
    alert->host_number = cause->host;
    alert->last_true = now;
    alert->last_known = now;

    int64_t since = cause->of_many ? judgement->clause->states[judgement->row].true_since : alert->since_clock;
    return now - since >= judgement->clause->must_hold - evaluation->slack;
}

/* Tells the program that an action is due for the rules' `figures`. Returns false if it was held off. */
static bool fire(const struct judgement *judgement, const struct metric_action *action, bool recovered)
{
    const struct evaluation *evaluation = judgement->evaluation;
    const struct statement *statement = judgement->statement;
    struct metric_rules *rules = evaluation->rules;

    if (rules->figures.count == 0) {
        const struct expr_node *widest = statement->widest;
        uint32_t host = widest && widest->host_count ? widest->hosts[judgement->row] : EXPR_NONE;

        METRIC_PUSH(rules->figures, (struct metric_figure){evaluation_host(evaluation, host)});
    }

    struct metric_firing firing = {
        .rule = statement->name,
        .key = expr_mix(expr_mix(statement->digest, statement->copy), judgement->row),
        .time = evaluation->env.time,
        .clock = evaluation->env.clock,
        .slack = evaluation->slack,
        .recovered = recovered,
        .action = action,
        .count = rules->figures.count,
        .figures = rules->figures.items,
    };
    return rules->setup.fire(rules->setup.state, &firing);
}

/* Sets the rules' `causes`. A condition in which no cause is found is its own. */
static void find_causes(const struct judgement *judgement)
{
    const struct expr_node *tree = judgement->clause->tree;
    struct causes *causes = &judgement->evaluation->rules->causes;

    causes->count = 0;
    causes_gather(causes, judgement->evaluation, tree, judgement->row);
    if (causes->count > 0)
        return;

    struct metric_figure figure = figure_of(judgement->evaluation, tree, expr_row(tree, judgement->row), 0, 0);
    uint32_t host = tree->host_count > 1 ? tree->hosts[judgement->row] : EXPR_NONE;
    METRIC_PUSH(*causes, (struct cause){figure, tree, host});
}

/* For a clause that is true in this row. Returns whether it was due; it fires only if `may_fire`.
 * A cause that there is no room to follow is not kept back. */
static bool raise_alerts(const struct judgement *judgement, bool may_fire)
{
    struct metric_rules *rules = judgement->evaluation->rules;
    METRIC_VECTOR(struct alert *) due = {0};

    find_causes(judgement);
    rules->figures.count = 0;
    for (size_t i = 0; i < rules->causes.count; i++) {
        struct cause *cause = &rules->causes.items[i];
        struct alert *alert = judgement->clause->keeps_alerts ? find_or_add_alert(judgement, cause) : NULL;

        if (alert) {
            if (!renew_alert(judgement, alert, cause))
                continue;
            cause->figure.since = alert->since;
            METRIC_PUSH(due, alert);
        }
        METRIC_PUSH(rules->figures, cause->figure);
    }

    bool is_due = rules->figures.count > 0;
    if (is_due && may_fire && fire(judgement, judgement->clause->action, false))
        for (size_t i = 0; i < due.count; i++)
            due.items[i]->fired = true;
    free(due.items);
    return is_due;
}

/* The node's row for the alert's host, or else its first. */
static struct expr_row *row_of_alert(const struct evaluation *evaluation, const struct expr_node *node,
                                     const struct alert *alert)
{
    size_t likely = alert->host_number;

    if (likely < node->host_count && evaluation_host(evaluation, node->hosts[likely]) == alert->host)
        return expr_row(node, likely);
    for (size_t i = 0; i < node->host_count; i++)
        if (evaluation_host(evaluation, node->hosts[i]) == alert->host)
            return expr_row(node, i);
    return expr_row(node, 0);
}

static uint32_t member_of_alert(const struct expr_node *node, struct expr_row *row, const struct alert *alert)
{
    return node->type.indom ? metricd_expr_row_find_name(row, alert->instance, 0) : 0;
}

/* Whether the condition is now known to be false of the alert's host and instance, whatever it is of the others.
 * It goes up from the comparison. A node that is not itself false, since others keep it true or unknown, passes on
 * what was found beneath it if it merely gathers such members. */
static bool has_ended(const struct evaluation *evaluation, const struct alert *alert)
{
    bool ended = false;

    for (const struct expr_node *node = alert->test; node; node = node->parent) {
        struct expr_row *row = row_of_alert(evaluation, node, alert);
        struct expr_cell own = expr_cell(node, row, member_of_alert(node, row, alert), 0);
        bool gathers = node->op >= OP_SOME && node->domain != OVER_SAMPLES;
        bool passes_on = gathers || node->op == OP_AND || (node->op == OP_OR && own.state == CELL_KNOWN);

        if (expr_is(own, false))
            ended = true;
        else if (!passes_on)
            ended = false;
    }
    return ended;
}

/* The present value of what the alert is about. It has METRIC_NO_TYPE if that is unknown. */
static struct metric_figure figure_of_alert(const struct evaluation *evaluation, const struct alert *alert)
{
    const struct expr_node *operand = cause_operand(alert->test);
    struct expr_row *row = row_of_alert(evaluation, operand, alert);
    struct metric_figure figure = figure_of(evaluation, operand, row, member_of_alert(operand, row, alert), 0);

    if (alert->has_instance)
        figure.instance = alert->instance;
    figure.since = alert->since;
    return figure;
}

/* For an alert that is not true now. Returns whether it is over, and adds it to the `figures` if it has recovered. */
static bool settle_alert(const struct judgement *judgement, struct alert *alert)
{
    const struct evaluation *evaluation = judgement->evaluation;

    alert->interrupted = true;
    if (!alert->fired)
        return true;

    struct metric_figure figure = {0};
    if (judgement->clause->checked)
        figure = figure_of_alert(evaluation, alert);
    if (figure.type == METRIC_NO_TYPE)
        return evaluation->env.clock - alert->last_known > forget_after;
    alert->last_known = evaluation->env.clock;
    if (!has_ended(evaluation, alert))
        return false;
    METRIC_PUSH(evaluation->rules->figures, figure);
    return true;
}

/* Tells of the row's recoveries, and then drops the alerts that are over, whose names the figures borrow. */
static void settle_alerts(const struct judgement *judgement)
{
    struct metric_rules *rules = judgement->evaluation->rules;
    struct clause *clause = judgement->clause;
    struct alert **table = &clause->states[judgement->row].alerts;
    METRIC_VECTOR(struct alert *) over = {0};

    rules->figures.count = 0;
    for (struct alert *alert = *table; alert; alert = alert->hh.next)
        if (alert->last_true != judgement->evaluation->env.clock && settle_alert(judgement, alert))
            METRIC_PUSH(over, alert);
    if (rules->figures.count && clause->recovery)
        fire(judgement, clause->recovery, true);
    for (size_t i = 0; i < over.count; i++) {
        assert(*table);
        HASH_DEL(*table, over.items[i]); // NOLINT(clang-analyzer-unix.Malloc): it cannot follow uthash
        free(over.items[i]);
        clause->alert_count--;
    }
    free(over.items);
}

static void note_truth(const struct judgement *judgement, bool is_true)
{
    struct clause *clause = judgement->clause;

    if (!clause->states) {
        clause->state_count = statement_row_count(judgement->statement);
        clause->states = metric_alloc(clause->state_count, sizeof *clause->states);
    }
    assert(judgement->row < clause->state_count);

    struct clause_state *state = &clause->states[judgement->row];
    if (!is_true)
        state->true_since = 0;
    else if (!state->true_since)
        state->true_since = judgement->evaluation->env.clock;
}

/* Of a ruleset, only the first clause that is due fires. The alerts of the later ones are still kept up to date. */
static void judge_row(const struct evaluation *evaluation, struct statement *statement, size_t row)
{
    struct metric_rules_status *status = &evaluation->rules->status;
    struct judgement judgement = {evaluation, statement, .row = row};
    bool is_bare_action = statement->count == 0;
    bool any_known = is_bare_action, any_true = is_bare_action, any_due = false;

    for (size_t i = 0; i < statement->count; i++) {
        struct clause *clause = &statement->clauses[i];
        struct expr_cell truth = clause_truth(clause, row);
        bool is_true = expr_is(truth, true);

        judgement.clause = clause;
        if (truth.state == CELL_KNOWN)
            any_known = true;
        if (is_true)
            any_true = true;
        if (clause->keeps_alerts)
            note_truth(&judgement, is_true);
        if (is_true && (!any_due || clause->keeps_alerts) && raise_alerts(&judgement, !any_due))
            any_due = true;
        if (clause->alert_count)
            settle_alerts(&judgement);
    }

    if (any_known)
        statement->was_known = true;
    if (any_true)
        status->true_count++;
    else if (any_known)
        status->false_count++;
    else
        status->unknown_count++;

    const struct metric_action *fallback = !any_known && statement->unknown ? statement->unknown : statement->otherwise;
    if (!any_due && fallback) {
        evaluation->rules->figures.count = 0;
        fire(&judgement, fallback, false);
    }
}

void statement_judge(const struct evaluation *evaluation, struct statement *statement)
{
    for (size_t row = 0, rows = statement_row_count(statement); row < rows; row++)
        judge_row(evaluation, statement, row);
}

/* The node of `heir` that stands where `node` does in its own tree, which has the same shape. */
static const struct expr_node *counterpart(const struct expr_node *heir, const struct expr_node *node)
{
    if (!node->parent)
        return heir;
    return counterpart(heir, node->parent)->operands[node == node->parent->operands[0] ? 0 : 1];
}

static void inherit_rows(struct expr_node *heir, struct expr_node *old)
{
    if (old->original)
        old = old->original;
    if (old->op != OP_CONSTANT) {
        heir->rows = old->rows;
        old->rows = NULL;
    }
    for (size_t i = 0; i < METRIC_COUNT(old->operands) && old->operands[i]; i++)
        inherit_rows(heir->operands[i], old->operands[i]);
}

void clause_inherit(struct clause *heir, struct clause *old)
{
    assert(!heir->states);
    metricd_expr_forget(heir->tree);
    inherit_rows(heir->tree, old->tree);
    for (size_t row = 0; row < old->state_count; row++)
        for (struct alert *alert = old->states[row].alerts; alert; alert = alert->hh.next)
            alert->test = counterpart(heir->tree, alert->test);
    heir->states = old->states;
    heir->state_count = old->state_count;
    heir->alert_count = old->alert_count;
    old->states = NULL;
    old->state_count = 0;
    old->alert_count = 0;
}

void clause_clear(struct clause *clause)
{
    for (size_t row = 0; row < clause->state_count; row++) {
        struct alert *alert = clause->states[row].alerts;

        HASH_CLEAR(hh, clause->states[row].alerts);
        while (alert) {
            struct alert *next = alert->hh.next;

            free(alert);
            alert = next;
        }
    }
    free(clause->states);
}
