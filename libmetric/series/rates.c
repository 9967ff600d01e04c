/* Counters to rates, from sample to sample. */
#include <metric/sampler.h>

#include "change.h"

#include <assert.h>
#include <stdlib.h>

/* A counter's latest record, which need not be in the latest sample: an archive's groups take turns. */
struct latest {
    struct metric_sample *sample;
    const struct metric_result *result;
};

struct metric_rates {
    unsigned flags;
    struct metric_catalog *raw_catalog, *catalog;
    /* For each of their descriptors. */
    double *factors;
    struct latest *latest;
};

static bool is_plain_time(struct metric_units units)
{
    return units.time == 1 && units.space == 0 && units.count == 0;
}

/* Milliseconds a second has no dimension, so units cannot say it: without METRIC_UTILISATION it stays "millisec". */
struct metric_desc metric_rates_desc(const struct metric_desc *desc, unsigned flags)
{
    struct metric_desc rate = *desc;

    if (desc->semantics != METRIC_COUNTER || (flags & METRIC_RAW))
        return rate;
    rate.semantics = METRIC_INSTANT;
    if (desc->type == METRIC_HISTOGRAM)
        return rate;
    rate.type = METRIC_DOUBLE;
    if (!is_plain_time(desc->units) || (flags & METRIC_UTILISATION)) {
        rate.units.time--;
        rate.units.time_scale = rate.units.time ? METRIC_SEC : 0;
    }
    return rate;
}

static void rates_between(struct metric_result *rate, const struct metric_result *before,
                          const struct metric_result *after, double scale, struct metric_arena *arena)
{
    enum metric_type type = after->desc->type;
    size_t at = 0;

    for (const struct metric_value *value = after->values; value < after->values + after->count; value++) {
        const struct metric_value *earlier = value_seek(before, value_id(value), &at);
        struct metric_value *out = &rate->values[rate->count];

        if (!earlier)
            continue;
        out->instance = value->instance;
        if (type == METRIC_HISTOGRAM) {
            out->datum.h = histogram_increase(earlier->datum.h, value->datum.h, arena);
            rate->count += out->datum.h != NULL;
        } else if (counter_increase(type, earlier->datum, value->datum, &out->datum.d)) {
            out->datum.d *= scale;
            rate->count++;
        }
    }
}

static void rates_of_increases(struct metric_result *rate, const struct metric_result *raw, double factor)
{
    const struct increases *increases = increases_of(raw);
    size_t at = 0;

    for (const struct metric_value *value = raw->values; value < raw->values + raw->count; value++) {
        const struct increase *increase = increase_seek(increases, value_id(value), &at);

        if (!increase)
            continue;
        struct metric_value *out = &rate->values[rate->count++];
        *out = (struct metric_value){value->instance, increase->amount};
        if (raw->desc->type != METRIC_HISTOGRAM)
            out->datum.d = increase->rate * factor;
    }
}

static void forget(struct latest *latest)
{
    metric_sample_unref(latest->sample);
    *latest = (struct latest){0};
}

static void forget_all(struct metric_rates *rates)
{
    for (size_t i = 0; rates->raw_catalog && i < rates->raw_catalog->count; i++)
        forget(&rates->latest[i]);
}

static int compare_descs(const struct metric_desc *a, const struct metric_desc *b)
{
    if (a->selector != b->selector)
        return a->selector < b->selector ? -1 : 1;
    return strcmp(a->name, b->name);
}

static int compare_latest(const void *a, const void *b)
{
    return compare_descs(((const struct latest *)a)->result->desc, ((const struct latest *)b)->result->desc);
}

/* Carries the latest records over to their places in a new catalog. */
static struct latest *carry_over(struct metric_rates *rates, const struct metric_catalog *catalog)
{
    struct latest *latest = metric_alloc(catalog->count, sizeof *latest);
    size_t count = 0;

    for (size_t i = 0; rates->raw_catalog && i < rates->raw_catalog->count; i++)
        if (rates->latest[i].sample)
            rates->latest[count++] = rates->latest[i];
    if (count)
        qsort(rates->latest, count, sizeof *latest, compare_latest);
    for (size_t i = 0; count && i < catalog->count; i++) {
        struct latest sought = {.result = &(struct metric_result){&catalog->descs[i]}};
        const struct latest *found = bsearch(&sought, rates->latest, count, sizeof sought, compare_latest);

        if (found && metric_desc_same_series(found->result->desc, &catalog->descs[i]))
            latest[i] = (struct latest){metric_sample_ref(found->sample), found->result};
    }
    while (count)
        forget(&rates->latest[--count]);
    free(rates->latest);
    return latest;
}

static void renew_catalog(struct metric_rates *rates, const struct metric_catalog *raw)
{
    rates->latest = carry_over(rates, raw);
    metric_catalog_unref(rates->raw_catalog);
    metric_catalog_unref(rates->catalog);
    rates->raw_catalog = metric_catalog_ref(raw);
    rates->catalog = metric_catalog_new(raw->count);
    rates->factors = metric_arena_alloc(&rates->catalog->arena, raw->count, sizeof *rates->factors);
    for (size_t i = 0; i < raw->count; i++) {
        struct metric_desc desc = metric_rates_desc(&raw->descs[i], rates->flags);

        rates->catalog->descs[i] = metric_desc_copy(&desc, &rates->catalog->arena);
        rates->factors[i] = rate_factor(&raw->descs[i], rates->flags);
    }
}

static void convert(struct metric_rates *rates, const struct metric_sample *raw, size_t index,
                    struct metric_sample *sample)
{
    const struct metric_result *after = &raw->results[index];
    struct metric_result *rate = &sample->results[index];
    struct latest *latest = &rates->latest[index];

    rate->count = 0;
    rate->reserved = NULL;
    rate->values = metric_arena_alloc(&sample->arena, after->count, sizeof *rate->values);
    if (raw->error || !is_recorded(after))
        return;
    if (increases_of(after)) {
        rates_of_increases(rate, after, rates->factors[index]);
        forget(latest);
        return;
    }
    if (latest->sample && latest->result->epoch == after->epoch && raw->monotonic > latest->sample->monotonic) {
        double scale = (double)METRIC_SECOND / (double)(raw->monotonic - latest->sample->monotonic);

        rates_between(rate, latest->result, after, scale * rates->factors[index], &sample->arena);
    }
    forget(latest);
    *latest = (struct latest){metric_sample_ref(raw), after};
}

struct metric_rates *metric_rates_new(unsigned flags)
{
    struct metric_rates *rates = metric_alloc(1, sizeof *rates);

    rates->flags = flags;
    return rates;
}

struct metric_sample *metric_rates_next(struct metric_rates *rates, const struct metric_sample *raw)
{
    if (rates->flags & METRIC_RAW)
        return metric_sample_ref(raw);
    if (raw->error)
        forget_all(rates);
    if (rates->raw_catalog != raw->catalog)
        renew_catalog(rates, raw->catalog);
    assert(raw->count == rates->catalog->count);

    struct metric_sample *sample = metric_sample_derive(raw, rates->catalog);
    for (size_t i = 0; i < raw->count; i++) {
        sample->results[i] = raw->results[i];
        sample->results[i].desc = &rates->catalog->descs[i];
        metric_instances_ref(sample->results[i].instances);
        if (raw->results[i].desc->semantics == METRIC_COUNTER)
            convert(rates, raw, i, sample);
    }
    return sample;
}

void metric_rates_free(struct metric_rates *rates)
{
    if (!rates)
        return;
    forget_all(rates);
    free(rates->latest);
    metric_catalog_unref(rates->raw_catalog);
    metric_catalog_unref(rates->catalog);
    free(rates);
}
