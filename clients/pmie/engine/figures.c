/* From the rows of a tree to figures: its values, and the members that make it true. */
#include "engine.h"

#include <stdlib.h>

struct metric_context *moment_host(const struct moment *moment, uint32_t host)
{
    host = host == EXPR_NONE ? moment->only_host : host;
    return host == EXPR_NONE ? NULL : moment->rules->hosts.items[host].context;
}

struct metric_figure figure_of(const struct moment *moment, const struct expr_node *node, const struct expr_row *row,
                               uint32_t member, size_t sample)
{
    struct expr_cell cell = expr_cell(node, row, member, sample);
    const struct metric_instance *instance = member < row->count ? row->members[member].instance : NULL;

    return (struct metric_figure){moment_host(moment, row->host), instance ? instance->name : NULL, sample,
                                  cell.state == CELL_KNOWN ? node->type.type : METRIC_NO_TYPE, cell.datum};
}

struct expr_cell clause_truth(const struct clause *clause, size_t row)
{
    const struct expr_row *values = clause->checked ? expr_row(clause->tree, row) : NULL;
    struct expr_cell truth = {.state = values && values->count ? CELL_KNOWN : CELL_UNKNOWN};

    for (size_t i = 0; values && i < values->count; i++) {
        if (expr_is(values->cells[i], true))
            return values->cells[i];
        if (values->cells[i].state != CELL_KNOWN)
            truth.state = CELL_UNKNOWN;
    }
    return truth;
}

/* The left operand, unless only the right one varies, or has instances or hosts to tell apart. */
static size_t leading_side(const struct expr_node *node)
{
    const struct expr_node *left = node->operands[0], *right = node->operands[1];

    return (left->height == 0 && right->height > 0) || (left->fixed && !right->fixed) ||
           (right->type.indom && !left->type.indom) || (right->host_count > 1 && left->host_count <= 1);
}

const struct expr_node *cause_operand(const struct expr_node *test)
{
    return expr_is_comparison(test->op) ? test->operands[leading_side(test)] : test;
}

struct search {
    struct causes *causes;
    const struct moment *moment;
};

/* A cell that has the truth `wanted`, and what is known so far of the cause beneath it. */
struct lead {
    const struct expr_node *node;
    size_t row, sample;
    uint32_t member;
    uint32_t host;
    const char *instance;
    bool wanted, of_many;
};

static void pursue(const struct search *search, struct lead lead);

static bool holds(const struct lead *lead)
{
    return expr_is(expr_cell(lead->node, expr_row(lead->node, lead->row), lead->member, lead->sample), lead->wanted);
}

static struct lead to_operand(struct lead lead, size_t side)
{
    lead.member = expr_row(lead.node, lead.row)->members[lead.member].from[side];
    lead.node = lead.node->operands[side];
    return lead;
}

static void pursue_instances(const struct search *search, struct lead lead)
{
    const struct expr_row *row = expr_row(lead.node, lead.row);

    for (lead.member = 0; lead.member < row->count; lead.member++) {
        if (lead.node->type.indom)
            lead.instance = row->members[lead.member].instance ? row->members[lead.member].instance->name : "";
        if (holds(&lead))
            pursue(search, lead);
    }
}

static uint32_t find_member(const struct expr_row *row, const struct metric_instance *instance)
{
    for (uint32_t i = 0; instance && i < row->count; i++)
        if (row->members[i].instance && strcmp(row->members[i].instance->name, instance->name) == 0)
            return i;
    return EXPR_NONE;
}

static void pursue_quantifier(const struct search *search, struct lead lead)
{
    const struct expr_node *quantifier = lead.node;
    const struct metric_instance *instance = expr_row(quantifier, lead.row)->members[lead.member].instance;

    lead.of_many |= quantifier->op == OP_SHARE && quantifier->domain != OVER_SAMPLES;
    lead = to_operand(lead, 0);
    if (quantifier->domain == OVER_INSTANCES) {
        pursue_instances(search, lead);
    } else if (quantifier->domain == OVER_SAMPLES) {
        for (lead.sample = 0; lead.sample < lead.node->width && !holds(&lead);)
            lead.sample++;
        if (lead.sample < lead.node->width)
            pursue(search, lead);
    } else {
        for (lead.row = 0; lead.row < expr_row_count(lead.node); lead.row++) {
            lead.host = lead.node->host_count ? lead.node->hosts[lead.row] : EXPR_NONE;
            if (lead.node->type.indom && !lead.node->type.listed)
                lead.member = find_member(expr_row(lead.node, lead.row), instance);
            if (holds(&lead))
                pursue(search, lead);
        }
    }
}

static void pursue(const struct search *search, struct lead lead)
{
    const struct expr_node *node = lead.node;

    if (node->op >= OP_SOME) {
        pursue_quantifier(search, lead);
    } else if (node->op == OP_AND || node->op == OP_OR) {
        struct lead first = to_operand(lead, leading_side(node));

        pursue(search, holds(&first) ? first : to_operand(lead, !leading_side(node)));
    } else if (node->operands[0] && !expr_is_comparison(node->op)) {
        lead = to_operand(lead, 0);
        lead.wanted ^= node->op == OP_NOT || node->op == OP_FALLING;
        if (holds(&lead))
            pursue(search, lead);
    } else {
        if (node->operands[0])
            lead = to_operand(lead, leading_side(node));

        struct metric_figure figure =
            figure_of(search->moment, lead.node, expr_row(lead.node, lead.row), lead.member, lead.sample);
        figure.sample = 0;
        figure.instance = lead.instance ? lead.instance : figure.instance;
        METRIC_PUSH(*search->causes, (struct cause){figure, node, lead.host, lead.instance, lead.of_many});
    }
}

void causes_gather(struct causes *causes, const struct moment *moment, const struct expr_node *tree, size_t row)
{
    struct lead lead = {tree, row, .wanted = true};

    lead.host = tree->host_count ? tree->hosts[tree->host_count > 1 ? row : 0] : EXPR_NONE;
    for (; lead.sample < tree->width; lead.sample++)
        pursue_instances(&(struct search){causes, moment}, lead);
}

static void list_causes(const struct moment *moment, const struct clause *clause)
{
    struct causes causes = {0};

    for (size_t row = 0; clause->checked && row < expr_row_count(clause->tree); row++)
        causes_gather(&causes, moment, clause->tree, row);
    for (size_t i = 0; i < causes.count; i++)
        METRIC_PUSH(moment->rules->figures, causes.items[i].figure);
    free(causes.items);
}

static void list_values(const struct moment *moment, const struct clause *clause)
{
    const struct expr_node *tree = clause->tree;

    for (size_t index = 0; index < expr_row_count(tree); index++) {
        const struct expr_row *row = clause->checked ? expr_row(tree, index) : NULL;

        if (!row || row->count == 0)
            METRIC_PUSH(moment->rules->figures,
                        (struct metric_figure){moment_host(moment, tree->host_count ? tree->hosts[index] : EXPR_NONE)});
        for (uint32_t member = 0; row && member < row->count; member++)
            for (size_t sample = 0; sample < tree->width; sample++) {
                struct metric_figure figure = figure_of(moment, tree, row, member, sample);

                figure.instance = tree->type.indom || tree->type.listed ? figure.instance : NULL;
                METRIC_PUSH(moment->rules->figures, figure);
            }
    }
}

/* A ruleset is true if it has something to do. */
static void list_verdicts(const struct moment *moment, const struct statement *statement)
{
    size_t rows = statement->widest ? expr_row_count(statement->widest) : 1;

    for (size_t row = 0; row < rows; row++) {
        bool known = false, fired = false;

        for (size_t i = 0; i < statement->count; i++) {
            known |= clause_truth(&statement->clauses[i], row).state == CELL_KNOWN;
            fired |= expr_is(clause_truth(&statement->clauses[i], row), true);
        }
        fired |= statement->otherwise || (statement->unknown && !known);
        METRIC_PUSH(moment->rules->figures,
                    (struct metric_figure){rows > 1 ? moment_host(moment, statement->widest->hosts[row]) : NULL,
                                           .type = known || fired ? METRIC_U32 : METRIC_NO_TYPE, .datum.u = fired});
    }
}

void statement_show(const struct moment *moment, const struct statement *statement, bool last)
{
    struct metric_rules *rules = moment->rules;
    bool is_truth = statement->is_rule || statement->clauses->tree->truth;

    rules->figures.count = 0;
    for (size_t i = 0; rules->setup.show_causes && is_truth && i < statement->count; i++)
        list_causes(moment, &statement->clauses[i]);
    if (!rules->setup.show_causes || !is_truth) {
        if (statement->is_rule)
            list_verdicts(moment, statement);
        else
            list_values(moment, statement->clauses);
    }
    rules->setup.show(rules->setup.state, &(struct metric_outcome){statement->name, moment->env.time, is_truth, last,
                                                                   rules->figures.count, rules->figures.items});
}
