/* Rules that are sound, and yet keep quiet for a reason that their writer would want to know. */
#include "group.h"

void group_warn_of_idle(const struct rule_group *group)
{
    struct metric_error err;

    for (size_t i = 0; !group->rules->setup.show && i < group->statements.count; i++) {
        const struct statement *statement = group->statements.items[i];

        if (statement->is_rule)
            continue;
        metricd_expr_fail(statement->place, &err,
                          "warning: %.100s has no action; add one with \"->\", or see its value with -v",
                          statement->name);
        rules_report(group->rules, "%s", err.text);
    }
}

void group_warn_of_undecided(const struct rule_group *group)
{
    struct metric_error err;

    for (size_t i = 0; !group->rules->setup.show && i < group->statements.count; i++) {
        const struct statement *statement = group->statements.items[i];

        if (!statement->is_rule || !statement->count || statement->was_known)
            continue;
        /* A ruleset's `unknown` action has spoken for itself, and a failed check has been reported. */
        if (group->rounds && (statement->unknown || !statement->clauses->checked))
            continue;
        metricd_expr_fail(statement->place, &err, "warning: %.100s was %s", statement->name,
                          group->rounds ? "unknown at every evaluation; it lacks values, or needs more samples"
                                        : "never evaluated; its metrics have no values in this window");
        rules_report(group->rules, "%s", err.text);
    }
}

static void warn_of_pattern(struct expr_node *node, void *rules)
{
    struct metric_error err;
    const char *example = NULL;

    if (node->op != OP_MATCH || !node->rows)
        return;
    /* A pattern that leaves instances out does no harm by matching none. */
    if (node->inverted || (node->parent && node->parent->op == OP_NOT))
        return;
    for (const struct expr_row *row = node->rows; row < node->rows + expr_row_count(node); row++)
        for (size_t i = 0; i < row->count; i++) {
            if (!row->members[i].instance)
                continue;
            example = row->members[i].instance->name;
            if (node->regex->match(node->regex, example) > 0)
                return;
        }
    if (!example)
        return;
    metricd_expr_fail(node->place, &err,
                      "warning: this pattern matches none of the present instances, such as \"%.100s\"", example);
    rules_report(rules, "%s", err.text);
}

/* A name after # stands for one instance, but a program's name may match several processes. */
static void warn_of_ambiguity(const struct rule_group *group, const struct named_instance *named)
{
    const struct expr_node *node = named->node;
    const struct metric_result *result = group->hosts[node->hosts[named->row]].results[node->slot];
    const char *name = node->instances[named->member];
    struct metric_error err;
    size_t count = 0;

    if (!result || !node->rows)
        return;

    const struct metric_instance *chosen = node->rows[named->row].members[named->member].instance;
    if (!chosen || strcmp(chosen->name, name) == 0)
        return;
    for (size_t i = 0; i < result->count; i++)
        if (metric_instance_matches(result->values[i].instance, name))
            count++;
    if (count < 2)
        return;
    metricd_expr_fail(node->place, &err,
                      "warning: \"%.100s\" matches %zu instances, and stands only for \"%.100s\"; "
                      "for all of them, use match_inst",
                      name, count, chosen->name);
    rules_report(group->rules, "%s", err.text);
}

void group_warn_of_patterns(const struct rule_group *group)
{
    for (size_t i = 0; i < group->clauses.count; i++)
        if (group->clauses.items[i]->checked)
            metricd_expr_walk(group->clauses.items[i]->tree, warn_of_pattern, group->rules);
    for (size_t i = 0; i < group->named.count; i++)
        warn_of_ambiguity(group, &group->named.items[i]);
}
