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
static struct how_recorded apply_rules(const struct settings *settings, const struct metric_desc *desc,
                                       const struct metric_instance *instance)
{
    int64_t advised = 0, demanded = 0;
    bool mandatory = false, some_instances = false;

    for (const struct rule *rule = settings->rules.items; rule < settings->rules.items + settings->rules.count;
         rule++) {
        if (!rule_takes(settings, rule, desc))
            continue;

        bool partial = rule->selector.instance_count && desc->indom;
        some_instances = some_instances || partial;
        if (partial && (instance ? !names_instance(rule, instance) : rule->state != RULE_ON))
            continue;

        int64_t *interval = rule->mandatory ? &demanded : &advised;
        int64_t own = rule->interval ? rule->interval : settings->interval;
        if (rule->state != RULE_ON)
            *interval = 0;
        else if (!*interval || own < *interval)
            *interval = own;
        if (rule->mandatory)
            mandatory = rule->state != RULE_MAYBE;
    }
    return (struct how_recorded){mandatory ? demanded : advised, some_instances};
}

struct how_recorded recording_of(const struct settings *settings, const struct metric_desc *desc)
{
    return apply_rules(settings, desc, NULL);
}

bool is_instance_recorded(const struct settings *settings, const struct metric_desc *desc,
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
    struct how_recorded newcomer = recording_of(settings, &(struct metric_desc){name, .indom = ""});

    free(name);
    if (newcomer.interval != interval || newcomer.some_instances)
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
        struct how_recorded recording =
            desc->type == METRIC_NO_TYPE ? (struct how_recorded){0} : recording_of(settings, desc);
        bool hidden = (desc->flags & METRIC_COSTLY) && !settings->all;

        if (recording.interval != interval)
            fits[i] = hidden ? UNSEEN : UNWANTED;
        else
            fits[i] = hidden || recording.some_instances ? APART : PLAIN;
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

void sample_filter_clear(struct sample_filter *filter)
{
    metric_catalog_unref(filter->from);
    metric_catalog_unref(filter->to);
    free(filter->kept);
    *filter = (struct sample_filter){0};
}

static void sample_filter_prepare(struct sample_filter *filter, const struct settings *settings, int64_t interval,
                                  const struct metric_catalog *catalog)
{
    size_t count = 0;
    bool some_instances = false;

    sample_filter_clear(filter);
    filter->from = metric_catalog_ref(catalog);
    filter->kept = metric_alloc(catalog->count, sizeof *filter->kept);
    for (size_t i = 0; i < catalog->count; i++) {
        struct how_recorded recording = recording_of(settings, &catalog->descs[i]);

        if (recording.interval == interval)
            filter->kept[count++] = (struct kept){i, recording.some_instances};
        some_instances = some_instances || recording.some_instances;
    }
    if (count == catalog->count && !some_instances)
        return;
    filter->to = metric_catalog_new(count);
    for (size_t i = 0; i < count; i++)
        filter->to->descs[i] = metric_desc_copy(&catalog->descs[filter->kept[i].index], &filter->to->arena);
}

struct metric_sample *sample_filter_apply(struct sample_filter *filter, const struct settings *settings,
                                          int64_t interval, struct metric_sample *sample)
{
    if (filter->from != sample->catalog)
        sample_filter_prepare(filter, settings, interval, sample->catalog);
    if (!filter->to)
        return sample;

    struct metric_sample *passed = metric_sample_derive(sample, filter->to);
    for (size_t i = 0; i < passed->count; i++) {
        const struct metric_result *from = &sample->results[filter->kept[i].index];
        struct metric_result *result = &passed->results[i];

        *result = *from;
        result->desc = &filter->to->descs[i];
        metric_instances_ref(result->instances);
        if (!filter->kept[i].some_instances)
            continue;
        result->values = metric_arena_alloc(&passed->arena, from->count, sizeof *result->values);
        result->count = 0;
        for (size_t j = 0; j < from->count; j++)
            if (is_instance_recorded(settings, from->desc, from->values[j].instance))
                result->values[result->count++] = from->values[j];
    }
    metric_sample_unref(sample);
    return passed;
}
