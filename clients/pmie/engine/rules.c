/* A set of rules, from its text to its check. */
#include "group.h"

#include <errno.h>
#include <metric-private/uthash.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* The statements that have one digest. There is nearly always just one. */
struct statement_copies {
    uint64_t digest;
    METRIC_VECTOR(size_t) positions; /* in the rules' `statements` */
    UT_hash_handle hh;
};

void rules_report(const struct metric_rules *rules, const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    rules->setup.report(rules->setup.state, text);
}

struct metric_rules *rules_new(const struct metric_rules_setup *setup)
{
    struct metric_rules *rules = metric_alloc(1, sizeof *rules);

    rules->setup = *setup;
    rules->setup.hosts = NULL;
    rules->live = metric_context_about(setup->hosts[0])->live;
    rules->default_hosts = metric_arena_alloc(&rules->pool.arena, setup->host_count, sizeof *rules->default_hosts);
    for (uint32_t i = 0; i < setup->host_count; i++) {
        rules->default_hosts[i] = i;
        METRIC_PUSH(rules->hosts, (struct rules_host){setup->hosts[i]});
    }
    return rules;
}

void rules_free(struct metric_rules *rules)
{
    if (!rules)
        return;
    for (size_t i = 0; i < rules->groups.count; i++)
        group_free(rules->groups.items[i]);
    for (size_t i = 0; i < rules->statements.count; i++)
        for (size_t j = 0; j < rules->statements.items[i].count; j++)
            clause_clear(&rules->statements.items[i].clauses[j]);
    for (struct statement_copies *copies = rules->by_digest; copies; copies = copies->hh.next)
        free(copies->positions.items);
    HASH_CLEAR(hh, rules->by_digest);
    problems_free(&rules->checked);
    metric_buffer_free(&rules->alert_key);
    metricd_expr_macros_free(&rules->macros);
    metricd_expr_pool_free(&rules->pool);
    free(rules->groups.items);
    free(rules->statements.items);
    free(rules->hosts.items);
    free(rules->figures.items);
    free(rules->causes.items);
    free(rules);
}

const struct metric_rules_status *rules_status(const struct metric_rules *rules)
{
    return &rules->status;
}

int rules_find_host(void *state, const char *name, uint32_t *host, struct metric_error *err)
{
    struct metric_rules *rules = state;
    struct metric_context *context;

    if (rules->setup.find_host(rules->setup.state, name, &context, err) < 0)
        return err->code;
    for (*host = 0; *host < rules->hosts.count; ++*host)
        if (rules->hosts.items[*host].context == context)
            return 0;
    METRIC_PUSH(rules->hosts, (struct rules_host){context});
    return 0;
}

void rules_add_statement(struct metric_rules *rules, const struct statement *statement)
{
    size_t position = rules->statements.count;
    struct statement_copies *copies;

    HASH_FIND(hh, rules->by_digest, &statement->digest, sizeof statement->digest, copies);
    if (!copies) {
        copies = metric_arena_alloc(&rules->pool.arena, 1, sizeof *copies);
        copies->digest = statement->digest;
        HASH_ADD(hh, rules->by_digest, digest, sizeof copies->digest, copies);
    }
    METRIC_PUSH(rules->statements, *statement);
    rules->statements.items[position].copy = copies->positions.count;
    METRIC_PUSH(copies->positions, position);
    rules->status.statements++;
}

struct statement *rules_find_same(const struct metric_rules *rules, const struct statement *other)
{
    struct statement_copies *copies;

    HASH_FIND(hh, rules->by_digest, &other->digest, sizeof other->digest, copies);
    if (!copies || other->copy >= copies->positions.count)
        return NULL;
    return &rules->statements.items[copies->positions.items[other->copy]];
}

int rules_add_text(struct metric_rules *rules, const char *origin, const char *text, struct metric_error *err)
{
    if (strlen(text) > EXPR_LARGEST_FILE)
        return metric_fail(err, -EFBIG, "%s: more than the limit of %d bytes", origin, EXPR_LARGEST_FILE);
    rules_parse(rules, origin, text);
    return 0;
}

static int take_text(void *rules, const char *origin, const char *text, struct metric_error *err)
{
    return rules_add_text(rules, origin, text, err);
}

int rules_add_path(struct metric_rules *rules, const char *path, struct metric_error *err)
{
    return metricd_expr_read_path(path, take_text, rules, err);
}

static int describe_archives(struct rule_group *group, struct metric_error *err)
{
    for (size_t i = 0; i < group->source_count; i++) {
        struct metric_catalog *catalog;

        if (metric_context_describe(group->contexts[i], &group->query, &catalog, err) != 0)
            return err->code;
        group_describe(group, i, catalog);
        metric_catalog_unref(catalog);
    }
    return 0;
}

/* One round of a sampler asks all the hosts at once, and does not wait long for a silent one. */
static int describe_hosts(struct rule_group *group, struct metric_error *err)
{
    struct metric_rules *rules = group->rules;

    if (metric_sampler_open(&group->sampler, group->contexts, group->source_count, &group->query,
                            &(struct metric_window){0}, METRIC_RAW, err) != 0 ||
        metric_sampler_next(group->sampler, -1, &group->round, err) != 0)
        return err->code;
    for (size_t i = 0; i < group->source_count; i++) {
        const struct metric_sample *sample = group->round->readings[i].raw;

        group_take_sample(group, i, sample);
        if (!sample->error)
            continue;
        rules->status.unreachable++;
        rules->hosts.items[group->sources[i].host].down = true;
        rules_report(rules, "%s; the rules cannot be checked against it, and are unknown there until it answers",
                     sample->message);
    }
    return 0;
}

int rules_check(struct metric_rules *rules, const struct metric_rules *previous, struct metric_error *err)
{
    struct rule_group *group = group_new(rules, 0);
    int rc = 0;

    for (size_t i = 0; i < rules->statements.count; i++)
        group_add(group, &rules->statements.items[i]);
    group_prepare(group);
    if (group->source_count > 0)
        rc = rules->live ? describe_hosts(group, err) : describe_archives(group, err);
    if (rc == 0) {
        group_check(group, true, previous);
        group_check_instances(group);
    }
    group_free(group);
    return rc;
}
