/* Listing what a statement gave in one evaluation, for pmie's -v, -V and -W. */
#include "engine.h"

static void list_causes(const struct evaluation *evaluation, const struct clause *clause)
{
    struct metric_rules *rules = evaluation->rules;

    rules->causes.count = 0;
    for (size_t row = 0; clause->checked && row < expr_row_count(clause->tree); row++)
        causes_gather(&rules->causes, evaluation, clause->tree, row);
    for (size_t i = 0; i < rules->causes.count; i++)
        METRIC_PUSH(rules->figures, rules->causes.items[i].figure);
}

static void list_row(const struct evaluation *evaluation, const struct expr_node *tree, const struct expr_row *row)
{
    for (uint32_t member = 0; member < row->count; member++)
        for (size_t sample = 0; sample < tree->width; sample++) {
            struct metric_figure figure = figure_of(evaluation, tree, row, member, sample);

            if (!tree->type.indom && !tree->type.listed)
                figure.instance = NULL;
            METRIC_PUSH(evaluation->rules->figures, figure);
        }
}

/* A host with no members gives one unknown value. */
static void list_values(const struct evaluation *evaluation, const struct clause *clause)
{
    const struct expr_node *tree = clause->tree;

    for (size_t index = 0; index < expr_row_count(tree); index++) {
        uint32_t host = tree->host_count ? tree->hosts[index] : EXPR_NONE;

        if (clause->checked && expr_row(tree, index)->count > 0)
            list_row(evaluation, tree, expr_row(tree, index));
        else
            METRIC_PUSH(evaluation->rules->figures, (struct metric_figure){evaluation_host(evaluation, host)});
    }
}

/* A rule or a ruleset is true if it has something to do. */
static struct metric_figure verdict_of(const struct statement *statement, size_t row)
{
    const struct metric_figure acts = {.type = METRIC_U32, .datum.u = true};
    bool known = false;

    for (size_t i = 0; i < statement->count; i++) {
        struct expr_cell truth = clause_truth(&statement->clauses[i], row);

        if (expr_is(truth, true))
            return acts;
        if (truth.state == CELL_KNOWN)
            known = true;
    }
    if (statement->otherwise || (statement->unknown && !known))
        return acts;
    return (struct metric_figure){.type = known ? METRIC_U32 : METRIC_NO_TYPE};
}

static void list_verdicts(const struct evaluation *evaluation, const struct statement *statement)
{
    size_t rows = statement_row_count(statement);

    for (size_t row = 0; row < rows; row++) {
        struct metric_figure verdict = verdict_of(statement, row);

        if (rows > 1)
            verdict.host = evaluation_host(evaluation, statement->widest->hosts[row]);
        METRIC_PUSH(evaluation->rules->figures, verdict);
    }
}

void statement_show(const struct evaluation *evaluation, const struct statement *statement, bool last)
{
    struct metric_rules *rules = evaluation->rules;
    bool is_truth = statement->is_rule || statement->clauses->tree->truth;

    rules->figures.count = 0;
    if (is_truth && rules->setup.show_causes) {
        for (size_t i = 0; i < statement->count; i++)
            list_causes(evaluation, &statement->clauses[i]);
    } else if (statement->is_rule) {
        list_verdicts(evaluation, statement);
    } else {
        list_values(evaluation, statement->clauses);
    }

    struct metric_outcome outcome = {
        .name = statement->name,
        .time = evaluation->env.time,
        .is_truth = is_truth,
        .last = last,
        .count = rules->figures.count,
        .figures = rules->figures.items,
    };
    rules->setup.show(rules->setup.state, &outcome);
}
