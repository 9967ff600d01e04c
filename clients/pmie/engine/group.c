/* Making groups. */
#include "group.h"

#include <stdlib.h>

static void note_metric(struct expr_node *node, void *state)
{
    struct group *group = state;

    if (node->op != OP_METRIC)
        return;
    node->slot = metricd_expr_names_add(&group->names, node->name);
    METRIC_PUSH(group->metrics, node);
}

static void add_source(struct group *group, uint32_t host)
{
    struct metric_arena *arena = &group->arena;
    size_t slots = group->names.list.count;

    group->hosts[host].descs = metric_arena_alloc(arena, slots, sizeof *group->hosts->descs);
    group->hosts[host].results = metric_arena_alloc(arena, slots, sizeof *group->hosts->results);
    group->contexts[group->source_count] = group->rules->hosts.items[host].context;
    group->sources[group->source_count++] =
        (struct group_source){host, NULL, metric_arena_alloc(arena, slots, sizeof *group->sources->indexes)};
}

struct group *group_new(struct metric_rules *rules, int64_t interval)
{
    struct group *group = metric_alloc(1, sizeof *group);
    struct metric_arena *arena = &group->arena;

    group->rules = rules;
    group->interval = interval;
    for (size_t i = 0; i < rules->statements.count; i++) {
        struct statement *statement = &rules->statements.items[i];

        if (interval && statement->interval != interval)
            continue;
        METRIC_PUSH(group->statements, statement);
        for (size_t j = 0; j < statement->count; j++) {
            statement->clauses[j].checked = false;
            metricd_expr_walk(statement->clauses[j].tree, note_metric, group);
        }
    }

    struct metric_selector *selectors = metric_arena_alloc(arena, group->names.list.count, sizeof *selectors);
    for (size_t slot = 0; slot < group->names.list.count; slot++)
        selectors[slot].name = group->names.list.items[slot];
    group->query = (struct metric_query){group->names.list.count, selectors};

    group->hosts = metric_arena_alloc(arena, rules->hosts.count, sizeof *group->hosts);
    group->sources = metric_arena_alloc(arena, rules->hosts.count, sizeof *group->sources);
    group->contexts = metric_arena_alloc(arena, rules->hosts.count, sizeof *group->contexts);
    for (size_t i = 0; i < group->metrics.count; i++)
        for (size_t j = 0; j < group->metrics.items[i]->host_count; j++)
            if (!group->hosts[group->metrics.items[i]->hosts[j]].descs)
                add_source(group, group->metrics.items[i]->hosts[j]);
    return group;
}

void group_free(struct group *group)
{
    metric_sampler_close(group->sampler);
    for (size_t i = 0; i < group->source_count; i++)
        metric_catalog_unref(group->sources[i].catalog);
    troubles_free(&group->of_names);
    troubles_free(&group->of_values);
    metricd_expr_names_free(&group->names);
    metric_arena_free(&group->arena);
    free(group->statements.items);
    free(group->metrics.items);
    free(group);
}

bool group_describe(struct group *group, size_t source, const struct metric_catalog *catalog)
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

        if (desc->type != METRIC_NO_TYPE && desc->selector < group->query.count &&
            strcmp(desc->name, group->query.selectors[desc->selector].name) == 0) {
            descs[desc->selector] = desc;
            from->indexes[desc->selector] = i;
        }
    }
    return true;
}
