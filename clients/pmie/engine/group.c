/* Making a group and its query, and taking in what its hosts answer. */
#include "group.h"

#include <stdlib.h>

static void note_metric(struct expr_node *node, void *state)
{
    struct rule_group *group = state;

    if (node->op != OP_METRIC)
        return;
    node->slot = metricd_expr_names_add(&group->names, node->name);
    METRIC_PUSH(group->metrics, node);
    for (uint32_t member = 0; member < node->instance_count; member++)
        for (uint32_t row = 0; row < node->host_count; row++)
            METRIC_PUSH(group->named, (struct named_instance){node, row, member});
}

static void add_source(struct rule_group *group, uint32_t host)
{
    struct metric_arena *arena = &group->arena;
    size_t slots = group->names.list.count;

    group->hosts[host].descs = metric_arena_alloc(arena, slots, sizeof *group->hosts->descs);
    group->hosts[host].results = metric_arena_alloc(arena, slots, sizeof *group->hosts->results);
    group->hosts[host].by_name = metric_arena_alloc(arena, slots, sizeof *group->hosts->by_name);
    group->contexts[group->source_count] = group->rules->hosts.items[host].context;
    group->sources[group->source_count++] =
        (struct group_source){host, NULL, metric_arena_alloc(arena, slots, sizeof *group->sources->indexes)};
}

struct rule_group *group_new(struct metric_rules *rules, int64_t interval)
{
    struct rule_group *group = metric_alloc(1, sizeof *group);

    group->rules = rules;
    group->interval = interval;
    return group;
}

void group_add(struct rule_group *group, struct statement *statement)
{
    METRIC_PUSH(group->statements, statement);
    for (size_t i = 0; i < statement->count; i++) {
        struct clause *clause = &statement->clauses[i];

        clause->checked = false;
        METRIC_PUSH(group->clauses, clause);
        metricd_expr_walk(clause->tree, note_metric, group);
    }
}

void group_prepare(struct rule_group *group)
{
    const struct metric_rules *rules = group->rules;
    struct metric_arena *arena = &group->arena;

    struct metric_selector *selectors = metric_arena_alloc(arena, group->names.list.count, sizeof *selectors);
    for (size_t slot = 0; slot < group->names.list.count; slot++)
        selectors[slot].name = group->names.list.items[slot];
    group->query = (struct metric_query){group->names.list.count, selectors};

    group->hosts = metric_arena_alloc(arena, rules->hosts.count, sizeof *group->hosts);
    group->sources = metric_arena_alloc(arena, rules->hosts.count, sizeof *group->sources);
    group->contexts = metric_arena_alloc(arena, rules->hosts.count, sizeof *group->contexts);
    for (size_t i = 0; i < group->metrics.count; i++) {
        const struct expr_node *metric = group->metrics.items[i];

        for (size_t row = 0; row < metric->host_count; row++)
            if (!group->hosts[metric->hosts[row]].descs)
                add_source(group, metric->hosts[row]);
    }
}

void group_free(struct rule_group *group)
{
    metric_sampler_close(group->sampler);
    for (size_t i = 0; i < group->source_count; i++) {
        metric_catalog_unref(group->sources[i].catalog);
        for (size_t slot = 0; slot < group->query.count; slot++)
            free(group->hosts[group->sources[i].host].by_name[slot].buckets);
    }
    problems_free(&group->of_names);
    problems_free(&group->of_values);
    metricd_expr_names_free(&group->names);
    metric_arena_free(&group->arena);
    free(group->statements.items);
    free(group->clauses.items);
    free(group->metrics.items);
    free(group->named.items);
    free(group);
}

bool group_describe(struct rule_group *group, size_t source, const struct metric_catalog *catalog)
{
    struct group_source *from = &group->sources[source];
    const struct metric_desc **descs = group->hosts[from->host].descs;

    if (from->catalog == catalog)
        return false;
    metric_catalog_unref(from->catalog);
    from->catalog = metric_catalog_ref(catalog);
    group->hosts[from->host].answered = true;
    memset(descs, 0, group->query.count * sizeof *descs);
    for (size_t i = 0; i < catalog->count; i++) {
        const struct metric_desc *desc = &catalog->descs[i];

        /* A name that is a subtree brings the metrics within it, which are no use here. */
        if (desc->type != METRIC_NO_TYPE && desc->selector < group->query.count &&
            strcmp(desc->name, group->query.selectors[desc->selector].name) == 0) {
            descs[desc->selector] = desc;
            from->indexes[desc->selector] = i;
        }
    }
    return true;
}

bool group_take_sample(struct rule_group *group, size_t source, const struct metric_sample *sample)
{
    const struct group_source *from = &group->sources[source];
    struct expr_host *host = &group->hosts[from->host];
    bool changed = false;

    host->gap = sample->error != 0;
    host->clock = sample->monotonic;
    if (!host->gap)
        changed = group_describe(group, source, sample->catalog);
    for (size_t slot = 0; slot < group->query.count; slot++) {
        host->results[slot] = host->gap || !host->descs[slot] ? NULL : &sample->results[from->indexes[slot]];
        host->by_name[slot].count = 0;
    }
    return changed;
}
