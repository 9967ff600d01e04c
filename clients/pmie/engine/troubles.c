/* Finding what keeps a rule from working, and saying so once. */
#include "group.h"

#include <stdlib.h>

void troubles_free(struct troubles *troubles)
{
    metricd_expr_names_free(&troubles->now);
    metricd_expr_names_free(&troubles->before);
    metric_arena_free(&troubles->arenas[0]);
    metric_arena_free(&troubles->arenas[1]);
}

/* Starts another look. What is not found again is forgotten, and is news if it comes back. */
static void troubles_turn(struct troubles *troubles)
{
    if (!troubles->now.list.count && !troubles->before.list.count)
        return;
    metricd_expr_names_free(&troubles->before);
    metric_arena_free(&troubles->arenas[1]);
    *troubles = (struct troubles){.before = troubles->now, .arenas[1] = troubles->arenas[0]};
}

/* Returns whether it is news. */
static bool troubles_add(struct troubles *troubles, const char *text)
{
    if (metricd_expr_names_find(&troubles->now, text) != SIZE_MAX)
        return false;
    metricd_expr_names_add(&troubles->now, metric_arena_strdup(&troubles->arenas[0], text));
    return metricd_expr_names_find(&troubles->before, text) == SIZE_MAX;
}

struct inspection {
    struct group *group;
    bool thorough;
    const struct metric_rules *previous;
};

static bool is_news(const struct inspection *inspection, const char *text)
{
    struct group *group = inspection->group;

    if (inspection->thorough)
        return troubles_add(&group->rules->checked, text);
    return troubles_add(&group->of_names, text) &&
           (group->rounds || metricd_expr_names_find(&group->rules->checked.now, text) == SIZE_MAX);
}

static const char *origin_of(const struct group *group, uint32_t host)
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

static void check_name(const struct inspection *inspection, const struct expr_node *node)
{
    struct metric_rules *rules = inspection->group->rules;
    size_t lacking = 0;
    uint32_t first = 0;
    struct metric_error err;

    for (size_t i = 0; i < node->host_count; i++) {
        const struct expr_host *host = &inspection->group->hosts[node->hosts[i]];

        if (host->answered && !host->descs[node->slot] && lacking++ == 0)
            first = node->hosts[i];
    }
    if (lacking == 0)
        return;
    metricd_expr_fail(node->place, &err, "%s: %s%s%.100s%s", node->name, metric_strerror(METRIC_ENAME),
                      rules->hosts.count > 1 ? " on " : "",
                      rules->hosts.count > 1 ? origin_of(inspection->group, first) : "",
                      lacking > 1 ? " and other hosts" : "");
    if (!is_news(inspection, err.text))
        return;
    ++*(inspection->previous && !was_used(inspection->previous, node->name) ? &rules->status.faults
                                                                            : &rules->status.unknown);

    char *suggestion =
        inspection->thorough ? metric_context_suggest(rules->hosts.items[first].context, node->name) : NULL;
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
    const struct inspection *inspection = state;
    struct metric_error err;

    for (size_t i = 0; node->op == OP_METRIC && i < node->host_count; i++) {
        const struct metric_desc *desc = inspection->group->hosts[node->hosts[i]].descs[node->slot];

        if (!desc || metricd_expr_accepts(node, desc))
            continue;
        metricd_expr_fail(node->place, &err, "%s is another kind of metric on %.100s, so it is unknown there",
                          node->name, origin_of(inspection->group, node->hosts[i]));
        if (is_news(inspection, err.text)) {
            inspection->group->rules->status.unknown++;
            rules_report(inspection->group->rules, "%s", err.text);
        }
    }
}

static int check_clause(const struct inspection *inspection, const struct clause *clause, struct metric_error *err)
{
    struct expr_node *tree = clause->tree;
    const struct expr_node *unknown;

    if (metricd_expr_check(tree, &(struct expr_env){.rules = true, .hosts = inspection->group->hosts}, &unknown, err) <
        0)
        return err->code;
    metricd_expr_walk(tree, warn_of_other_kinds, (void *)inspection);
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
    if (is_news(inspection, err->text))
        rules_report(inspection->group->rules, "%s", err->text);
    return 0;
}

void group_check(struct group *group, bool thorough, const struct metric_rules *previous)
{
    const struct inspection inspection = {group, thorough, previous};
    struct metric_error err;

    troubles_turn(&group->of_names);
    for (size_t i = 0; i < group->metrics.count; i++)
        check_name(&inspection, group->metrics.items[i]);
    for (size_t i = 0; i < group->statements.count; i++)
        for (size_t j = 0; j < group->statements.items[i]->count; j++) {
            struct clause *clause = &group->statements.items[i]->clauses[j];
            int rc = check_clause(&inspection, clause, &err);

            if (rc < 0 && clause->checked)
                metricd_expr_forget(clause->tree);
            clause->checked = rc == 0;
            if (rc < 0 && rc != METRIC_ENAME && is_news(&inspection, err.text)) {
                group->rules->status.faults++;
                rules_report(group->rules, "%s", err.text);
            }
        }
}

static void watch_instances(struct group *group, const struct expr_node *node)
{
    struct metric_error err;

    for (size_t i = 0; node->rows && i < node->host_count; i++) {
        const struct metric_result *result = group->hosts[node->hosts[i]].results[node->slot];

        for (size_t j = 0; result && result->count && j < node->rows[i].count; j++) {
            if (node->rows[i].members[j].instance)
                continue;
            metricd_expr_fail(node->place, &err, "%s has no instance \"%.100s\" on %.100s", node->name,
                              node->instances[j], origin_of(group, node->hosts[i]));
            if (troubles_add(&group->of_values, err.text))
                rules_report(group->rules, "%s", err.text);
        }
    }
}

void group_watch_values(struct group *group)
{
    struct metric_error key;

    troubles_turn(&group->of_values);
    for (size_t i = 0; i < group->metrics.count; i++)
        if (group->metrics.items[i]->instance_count)
            watch_instances(group, group->metrics.items[i]);
    for (const struct group_source *source = group->sources; source < group->sources + group->source_count; source++)
        for (size_t slot = 0; slot < group->query.count; slot++) {
            const struct metric_result *result = group->hosts[source->host].results[slot];

            if (!result || !result->error)
                continue;
            metric_fail(&key, result->error, "%u %zu %d", source->host, slot, result->error);
            if (troubles_add(&group->of_values, key.text))
                rules_report(group->rules, "%s has no values on %s: %s", result->desc->name,
                             origin_of(group, source->host),
                             result->message ? result->message : metric_strerror(result->error));
        }
}
