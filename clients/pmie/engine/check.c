/* Finding what keeps a rule from working, and saying so once.
 *
 * Names and types are checked before the rules start, and again whenever a host's descriptors change. Values are
 * watched at every round. A problem's text is its identity: it is reported if the look before did not find it. */
#include "group.h"

#include <stdio.h>
#include <stdlib.h>

void problems_free(struct problems *problems)
{
    metricd_expr_names_free(&problems->now);
    metricd_expr_names_free(&problems->before);
    metric_arena_free(&problems->now_arena);
    metric_arena_free(&problems->before_arena);
}

/* Starts another look. What is not found again is forgotten, and is news if it comes back. */
static void problems_look_again(struct problems *problems)
{
    if (!problems->now.list.count && !problems->before.list.count)
        return;
    metricd_expr_names_free(&problems->before);
    metric_arena_free(&problems->before_arena);
    *problems = (struct problems){.before = problems->now, .before_arena = problems->now_arena};
}

/* Returns whether it is news. */
static bool problems_add(struct problems *problems, const char *text)
{
    if (metricd_expr_names_find(&problems->now, text) != SIZE_MAX)
        return false;
    metricd_expr_names_add(&problems->now, metric_arena_strdup(&problems->now_arena, text));
    return metricd_expr_names_find(&problems->before, text) == SIZE_MAX;
}

struct group_check {
    struct rule_group *group;
    bool thorough; /* it is that of metric_rules_check, before the rules start */
    const struct metric_rules *previous;
};

static bool was_said_at_start(const struct rule_group *group, const char *text)
{
    return group->rounds == 0 && metricd_expr_names_find(&group->rules->checked.now, text) != SIZE_MAX;
}

static bool is_news(const struct group_check *check, const char *text)
{
    struct rule_group *group = check->group;

    if (check->thorough)
        return problems_add(&group->rules->checked, text);
    return problems_add(&group->of_names, text) && !was_said_at_start(group, text);
}

static const char *origin_of(const struct rule_group *group, uint32_t host)
{
    return metric_context_about(group->rules->hosts.items[host].context)->origin;
}

static bool was_used(const struct metric_rules *previous, const char *name)
{
    for (size_t i = 0; i < previous->groups.count; i++)
        if (metricd_expr_names_find(&previous->groups.items[i]->names, name) != SIZE_MAX)
            return true;
    return false;
}

static void check_name(const struct group_check *check, const struct expr_node *node)
{
    struct metric_rules *rules = check->group->rules;
    size_t lacking = 0;
    uint32_t first = 0;
    struct metric_error err;

    for (size_t i = 0; i < node->host_count; i++) {
        const struct expr_host *host = &check->group->hosts[node->hosts[i]];

        if (!host->answered || host->descs[node->slot])
            continue;
        if (lacking == 0)
            first = node->hosts[i];
        lacking++;
    }
    if (lacking == 0)
        return;

    char where[128] = "";
    if (rules->hosts.count > 1)
        snprintf(where, sizeof where, " on %.100s", origin_of(check->group, first));
    metricd_expr_fail(node->place, &err, "%s: %s%s%s", node->name, metric_strerror(METRIC_ENAME), where,
                      lacking > 1 ? " and other hosts" : "");
    if (!is_news(check, err.text))
        return;
    if (check->previous && !was_used(check->previous, node->name))
        rules->status.faults++;
    else
        rules->status.unknown++;

    char *suggestion = NULL;
    if (check->thorough && rules->suggestion_count < EXPR_MOST_SUGGESTIONS) {
        rules->suggestion_count++;
        suggestion = metric_context_suggest(rules->hosts.items[first].context, node->name);
    }
    if (!suggestion)
        rules_report(rules, "%s", err.text);
    else if (strcmp(suggestion, node->name) == 0)
        rules_report(rules, "%s; it is a subtree, and a rule needs one of the metrics in it", err.text);
    else
        rules_report(rules, "%s; did you mean %s?", err.text, suggestion);
    free(suggestion);
}

static void warn_of_other_kinds(struct expr_node *node, void *state)
{
    const struct group_check *check = state;
    struct metric_error err;

    for (size_t i = 0; node->op == OP_METRIC && i < node->host_count; i++) {
        const struct metric_desc *desc = check->group->hosts[node->hosts[i]].descs[node->slot];

        if (!desc || metricd_expr_accepts(node, desc))
            continue;
        metricd_expr_fail(node->place, &err, "%s is another kind of metric on %.100s, so it is unknown there",
                          node->name, origin_of(check->group, node->hosts[i]));
        if (is_news(check, err.text)) {
            check->group->rules->status.unknown++;
            rules_report(check->group->rules, "%s", err.text);
        }
    }
}

static int check_clause(const struct group_check *check, const struct clause *clause, struct metric_error *err)
{
    struct expr_node *tree = clause->tree;
    const struct expr_node *unknown;

    if (metricd_expr_check(tree, &(struct expr_env){.rules = true, .hosts = check->group->hosts}, &unknown, err) < 0)
        return err->code;
    metricd_expr_walk(tree, warn_of_other_kinds, (void *)check);
    if (tree->type.type == METRIC_HISTOGRAM)
        return metricd_expr_fail(tree->place, err, "this is a histogram; try percentile(..., 99)");
    if (!clause->action || !tree->type.indom)
        return 0;
    /* PCP's own rules leave some_inst out beneath some_host, where its meaning is plain. */
    if (tree->op != OP_SOME || tree->domain != OVER_HOSTS)
        return metricd_expr_fail(
            tree->place, err,
            "a rule needs one truth, and this has one for each instance; use some_inst, all_inst or N%%_inst");
    metricd_expr_fail(tree->place, err, "warning: this has a truth for each instance, and is taken to mean some_inst");
    if (is_news(check, err->text))
        rules_report(check->group->rules, "%s", err->text);
    return 0;
}

void group_check(struct rule_group *group, bool thorough, const struct metric_rules *previous)
{
    const struct group_check check = {group, thorough, previous};
    struct metric_error err;

    problems_look_again(&group->of_names);
    for (size_t i = 0; i < group->metrics.count; i++)
        check_name(&check, group->metrics.items[i]);
    for (size_t i = 0; i < group->clauses.count; i++) {
        struct clause *clause = group->clauses.items[i];
        int rc = check_clause(&check, clause, &err);

        if (rc < 0 && clause->checked)
            metricd_expr_forget(clause->tree);
        clause->checked = rc == 0;
        if (rc < 0 && rc != METRIC_ENAME && is_news(&check, err.text)) {
            group->rules->status.faults++;
            rules_report(group->rules, "%s", err.text);
        }
    }
}

static const struct metric_result *result_of(const struct rule_group *group, const struct named_instance *named)
{
    return group->hosts[named->node->hosts[named->row]].results[named->node->slot];
}

/* False for a node that is not evaluated, since its clause is wrong or an equal one stands in for it. */
static bool is_evaluated(const struct named_instance *named)
{
    return named->node->rows && named->member < named->node->rows[named->row].count;
}

static bool is_found(const struct named_instance *named)
{
    return named->node->rows[named->row].members[named->member].instance != NULL;
}

static void describe_absence(const struct rule_group *group, const struct named_instance *named,
                             struct metric_error *err)
{
    const struct expr_node *node = named->node;

    metricd_expr_fail(node->place, err, "%s has no instance \"%.100s\" on %.100s", node->name,
                      node->instances[named->member], origin_of(group, node->hosts[named->row]));
}

/* An instance that exists is no mistake, even if it has no value now. */
static bool exists_without_value(const struct metric_result *result, const char *name)
{
    if (!result->instances || result->instances->count == result->count)
        return false;
    for (size_t i = 0; i < result->instances->count; i++)
        if (metric_instance_matches(&result->instances->items[i], name))
            return true;
    return false;
}

static bool is_known_to_exist(const struct rule_group *group, const struct named_instance *named)
{
    const struct metric_result *result = result_of(group, named);

    return is_found(named) || (result && exists_without_value(result, named->node->instances[named->member]));
}

void group_check_instances(struct rule_group *group)
{
    const struct expr_env env = {.rules = true, .hosts = group->hosts};
    struct metric_error err;

    for (size_t i = 0; i < group->named.count; i++) {
        const struct named_instance *named = &group->named.items[i];
        const struct metric_result *result = result_of(group, named);
        struct expr_node *node = named->node;

        if (!result || result->count == 0 || !node->type.listed)
            continue;
        if (!node->rows)
            metricd_expr_evaluate(node, &env);
        if (is_known_to_exist(group, named))
            continue;
        describe_absence(group, named, &err);
        if (problems_add(&group->rules->checked, err.text)) {
            group->rules->status.unknown++;
            rules_report(group->rules, "%s", err.text);
        }
    }
    for (size_t i = 0; i < group->named.count; i++)
        metricd_expr_forget(group->named.items[i].node);
}

static void watch_instance(struct rule_group *group, struct named_instance *named)
{
    const struct metric_result *result = result_of(group, named);
    struct metric_error err;

    if (!is_evaluated(named))
        return;
    if (is_known_to_exist(group, named)) {
        named->was_found = true;
        return;
    }
    if (result && !result->error)
        named->was_sought = true;
    if (!result || result->count == 0)
        return;
    describe_absence(group, named, &err);
    named->was_reported = true;
    if (problems_add(&group->of_values, err.text) && !was_said_at_start(group, err.text))
        rules_report(group->rules, "%s", err.text);
}

void group_conclude_instances(struct rule_group *group)
{
    struct metric_error err;

    for (size_t i = 0; i < group->named.count; i++) {
        const struct named_instance *named = &group->named.items[i];

        if (named->was_found || !named->was_sought)
            continue;
        describe_absence(group, named, &err);
        if (!problems_add(&group->rules->checked, err.text))
            continue;
        group->rules->status.unknown++;
        if (!named->was_reported)
            rules_report(group->rules, "%s", err.text);
    }
}

static void watch_errors(struct rule_group *group, uint32_t host)
{
    for (size_t slot = 0; slot < group->query.count; slot++) {
        const struct metric_result *result = group->hosts[host].results[slot];
        char key[64]; /* the message may vary while the problem stays */

        if (!result || !result->error)
            continue;
        snprintf(key, sizeof key, "%u %zu %d", host, slot, result->error);
        if (problems_add(&group->of_values, key))
            rules_report(group->rules, "%s has no values on %s: %s", result->desc->name, origin_of(group, host),
                         result->message ? result->message : metric_strerror(result->error));
    }
}

void group_watch_values(struct rule_group *group)
{
    problems_look_again(&group->of_values);
    for (size_t i = 0; i < group->named.count; i++)
        watch_instance(group, &group->named.items[i]);
    for (size_t i = 0; i < group->source_count; i++)
        watch_errors(group, group->sources[i].host);
}
