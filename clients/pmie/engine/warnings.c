/* Rules that are sound, and yet keep quiet for a reason that their writer would want to know. */
#include "group.h"

void group_warn_of_idle(const struct group *group)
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

void group_warn_of_undecided(const struct group *group)
{
    struct metric_error err;

    for (size_t i = 0; !group->rules->setup.show && i < group->statements.count; i++) {
        const struct statement *statement = group->statements.items[i];

        if (!statement->is_rule || !statement->count || statement->was_known ||
            (group->rounds && (statement->unknown || !statement->clauses->checked)))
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

    if (node->op != OP_MATCH || node->inverted || !node->rows || (node->parent && node->parent->op == OP_NOT))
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

void group_warn_of_patterns(const struct group *group)
{
    for (size_t i = 0; i < group->statements.count; i++)
        for (size_t j = 0; j < group->statements.items[i]->count; j++)
            if (group->statements.items[i]->clauses[j].checked)
                metricd_expr_walk(group->statements.items[i]->clauses[j].tree, warn_of_pattern, group->rules);
}
