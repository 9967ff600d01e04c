/* Rules are taken in order, and mandatory ones outrank the others. Of several that record a metric, the shortest
 * interval holds, for all the instances that they name. */
#include "plan.h"

#include <stdlib.h>

bool rule_takes(const struct settings *settings, const struct rule *rule, const struct metric_desc *desc)
{
    if (rule->state != RULE_ON)
        return metric_name_matches(desc->name, rule->selector.name);
    if (desc->flags & METRIC_SENSITIVE)
        return strcmp(desc->name, rule->selector.name) == 0;
    for (size_t i = 0; i < rule->except.count; i++)
        if (metric_name_matches(desc->name, rule->except.items[i].text))
            return false;
    return metric_selector_takes(&rule->selector, settings->all ? METRIC_QUERY_ALL : 0, desc);
}

static bool names_instance(const struct rule *rule, const struct metric_instance *instance)
{
    uint64_t number;

    for (size_t i = 0; rule->by_number && i < rule->selector.instance_count; i++)
        if (metric_span_u64(metric_span_of(rule->selector.instances[i]), &number) &&
            number == metric_instance_number(instance))
            return true;
    return metric_selector_takes_instance(&rule->selector, instance);
}

/* With no instance, a rule that turns off only some is passed over, and one that turns on some counts in full. */
static struct verdict apply_rules(const struct settings *settings, const struct metric_desc *desc,
                                  const struct metric_instance *instance)
{
    int64_t advised = 0, demanded = 0;
    bool mandatory = false, picky = false;

    for (const struct rule *rule = settings->rules.items; rule < settings->rules.items + settings->rules.count;
         rule++) {
        if (!rule_takes(settings, rule, desc))
            continue;

        bool partial = rule->selector.instance_count && desc->indom;
        picky = picky || partial;
        if (partial && (instance ? !names_instance(rule, instance) : rule->state != RULE_ON))
            continue;

        int64_t *interval = rule->mandatory ? &demanded : &advised,
                own = rule->interval ? rule->interval : settings->interval;
        *interval = rule->state != RULE_ON ? 0 : *interval && *interval < own ? *interval : own;
        mandatory = rule->mandatory ? rule->state != RULE_MAYBE : mandatory;
    }
    return (struct verdict){mandatory ? demanded : advised, picky};
}

struct verdict judge(const struct settings *settings, const struct metric_desc *desc)
{
    return apply_rules(settings, desc, NULL);
}

bool judge_instance(const struct settings *settings, const struct metric_desc *desc,
                    const struct metric_instance *instance)
{
    return apply_rules(settings, desc, instance).interval != 0;
}

/* The daemon need read only the instances that the rules name, if every rule that records the metric names some. */
static struct metric_selector select_metric(const struct settings *settings, const struct metric_desc *desc,
                                            struct metric_arena *arena)
{
    struct metric_selector all = {metric_arena_strdup(arena, desc->name)}, some = all;

    for (const struct rule *rule = settings->rules.items; rule < settings->rules.items + settings->rules.count;
         rule++) {
        if (rule->state != RULE_ON || !rule_takes(settings, rule, desc))
            continue;
        if (!rule->selector.instance_count || rule->by_number || !desc->indom)
            return all;

        const char **names =
            metric_arena_alloc(arena, some.instance_count + rule->selector.instance_count, sizeof *names);
        for (size_t i = 0; i < some.instance_count; i++)
            names[i] = some.instances[i];
        for (size_t i = 0; i < rule->selector.instance_count; i++)
            names[some.instance_count++] = rule->selector.instances[i];
        some.instances = names;
    }
    return some;
}

enum fit { UNWANTED, PLAIN, APART /* it is wanted, but must be named */, UNSEEN /* a subtree would not bring it */ };

/* Whether metrics `at` and after can be asked for as this subtree. The catalog is in the order of names. */
static bool covers(const struct settings *settings, const struct metric_catalog *catalog, const enum fit *fits,
                   size_t at, const char *subtree, int64_t interval)
{
    char *name = metric_format("%s%sfuture_", subtree, *subtree ? "." : "");
    struct verdict newcomer = judge(settings, &(struct metric_desc){name, .indom = ""});

    free(name);
    if (newcomer.interval != interval || newcomer.picky)
        return false;
    for (size_t i = at; i-- > 0 && metric_name_within(catalog->descs[i].name, subtree);)
        if (fits[i] != UNSEEN)
            return false;
    for (size_t i = at; i < catalog->count && metric_name_within(catalog->descs[i].name, subtree); i++)
        if (fits[i] != PLAIN && fits[i] != UNSEEN)
            return false;
    return true;
}

struct metric_query plan_query(const struct settings *settings, const struct metric_catalog *catalog, int64_t interval,
                               struct metric_arena *arena)
{
    struct metric_selector *selectors = metric_arena_alloc(arena, catalog->count, sizeof *selectors);
    struct metric_query query = {0, selectors, METRIC_QUERY_HELP | (settings->all ? METRIC_QUERY_ALL : 0)};
    enum fit *fits = metric_alloc(catalog->count, sizeof *fits);
    const char *covered = NULL;

    for (size_t i = 0; i < catalog->count; i++) {
        const struct metric_desc *desc = &catalog->descs[i];
        struct verdict verdict = desc->type == METRIC_NO_TYPE ? (struct verdict){0} : judge(settings, desc);
        bool hidden = (desc->flags & METRIC_COSTLY) && !settings->all;

        fits[i] = verdict.interval != interval ? (hidden ? UNSEEN : UNWANTED) : hidden || verdict.picky ? APART : PLAIN;
    }
    for (size_t i = 0; i < catalog->count; i++) {
        const char *name = catalog->descs[i].name;

        if (fits[i] == UNWANTED || fits[i] == UNSEEN || (covered && metric_name_within(name, covered)))
            continue;
        covered = NULL;
        for (size_t length = 0; fits[i] == PLAIN && !covered && name[length];
             length += 1 + strcspn(name + length + 1, ".")) {
            const char *subtree = metric_arena_copy(arena, name, length);
            covered = covers(settings, catalog, fits, i, subtree, interval) ? subtree : NULL;
        }
        selectors[query.count++] =
            covered ? (struct metric_selector){covered} : select_metric(settings, &catalog->descs[i], arena);
    }
    free(fits);
    return query;
}

void sieve_clear(struct sieve *sieve)
{
    metric_catalog_unref(sieve->from);
    metric_catalog_unref(sieve->to);
    free(sieve->kept);
    *sieve = (struct sieve){0};
}

static void sieve_prepare(struct sieve *sieve, const struct settings *settings, int64_t interval,
                          const struct metric_catalog *catalog)
{
    size_t count = 0;
    bool picky = false;

    sieve_clear(sieve);
    sieve->from = metric_catalog_ref(catalog);
    sieve->kept = metric_alloc(catalog->count, sizeof *sieve->kept);
    for (size_t i = 0; i < catalog->count; i++) {
        struct verdict verdict = judge(settings, &catalog->descs[i]);

        if (verdict.interval == interval)
            sieve->kept[count++] = (struct kept){i, verdict.picky};
        picky = picky || verdict.picky;
    }
    if (count == catalog->count && !picky)
        return;
    sieve->to = metric_catalog_new(count);
    for (size_t i = 0; i < count; i++)
        sieve->to->descs[i] = metric_desc_copy(&catalog->descs[sieve->kept[i].index], &sieve->to->arena);
}

struct metric_sample *sieve_pass(struct sieve *sieve, const struct settings *settings, int64_t interval,
                                 struct metric_sample *sample)
{
    if (sieve->from != sample->catalog)
        sieve_prepare(sieve, settings, interval, sample->catalog);
    if (!sieve->to)
        return sample;

    struct metric_sample *passed = metric_sample_derive(sample, sieve->to);
    for (size_t i = 0; i < passed->count; i++) {
        const struct metric_result *from = &sample->results[sieve->kept[i].index];
        struct metric_result *result = &passed->results[i];

        *result = *from;
        result->desc = &sieve->to->descs[i];
        metric_instances_ref(result->instances);
        if (!sieve->kept[i].picky)
            continue;
        result->values = metric_arena_alloc(&passed->arena, from->count, sizeof *result->values);
        result->count = 0;
        for (size_t j = 0; j < from->count; j++)
            if (judge_instance(settings, from->desc, from->values[j].instance))
                result->values[result->count++] = from->values[j];
    }
    metric_sample_unref(sample);
    return passed;
}
