/* Counters to rates. */
#include <metric/sampler.h>

#include <stdlib.h>

struct metric_rates {
    unsigned flags;
    const struct metric_sample *previous;
    const struct metric_catalog *raw_catalog;
    struct metric_catalog *catalog;
    double *factors; /* for each of its descriptors, in its arena */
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

/* What turns the counter's own time scale into the seconds of its rate. */
static double factor_for(const struct metric_desc *desc, unsigned flags)
{
    struct metric_units in_seconds = desc->units;

    if (desc->units.time == 0 || (is_plain_time(desc->units) && !(flags & METRIC_UTILISATION)))
        return 1;
    in_seconds.time_scale = METRIC_SEC;
    return metric_units_factor(desc->units, in_seconds);
}

/* Integers are subtracted as integers, so that large counters keep their last bits. */
static bool increase(enum metric_type type, union metric_datum before, union metric_datum after, double *amount)
{
    if (type == METRIC_FLOAT || type == METRIC_DOUBLE) {
        *amount = after.d - before.d;
        return *amount >= 0;
    }
    *amount = (double)(after.u - before.u);
    return type == METRIC_I32 || type == METRIC_I64 ? after.i >= before.i : after.u >= before.u;
}

static const struct metric_histogram *histogram_increase(const struct metric_histogram *before,
                                                         const struct metric_histogram *after,
                                                         struct metric_arena *arena)
{
    if (before->buckets != after->buckets)
        return NULL;
    uint64_t *counts = metric_arena_alloc(arena, after->buckets, sizeof *counts);
    for (size_t i = 0; i < after->buckets; i++) {
        if (after->counts[i] < before->counts[i] || after->bounds[i] != before->bounds[i])
            return NULL;
        counts[i] = after->counts[i] - before->counts[i];
    }
    struct metric_histogram *change = metric_arena_alloc(arena, 1, sizeof *change);
    *change = (struct metric_histogram){after->buckets, after->bounds, counts, after->sum - before->sum};
    return change;
}

static uint64_t id_of(const struct metric_value *value)
{
    return value->instance ? value->instance->id : 0;
}

static void take_rates(struct metric_result *rate, const struct metric_result *before,
                       const struct metric_result *after, double scale, struct metric_arena *arena)
{
    enum metric_type type = after->desc->type;
    size_t at = 0;

    rate->values = metric_arena_alloc(arena, after->count, sizeof *rate->values);
    for (const struct metric_value *value = after->values; value < after->values + after->count; value++) {
        struct metric_value *out = &rate->values[rate->count];

        while (at < before->count && id_of(&before->values[at]) < id_of(value))
            at++;
        if (at == before->count || id_of(&before->values[at]) != id_of(value))
            continue;
        out->instance = value->instance;
        if (type == METRIC_HISTOGRAM) {
            out->datum.h = histogram_increase(before->values[at].datum.h, value->datum.h, arena);
            rate->count += out->datum.h != NULL;
        } else if (increase(type, before->values[at].datum, value->datum, &out->datum.d)) {
            out->datum.d *= scale;
            rate->count++;
        }
    }
}

/* Catalogs change seldom and little, so the search starts just after the last find. */
static const struct metric_result *find_before(const struct metric_sample *previous, const struct metric_desc *desc,
                                               size_t *hint)
{
    for (size_t i = 0; i < previous->count; i++) {
        size_t at = (*hint + i) % previous->count;
        const struct metric_result *result = &previous->results[at];

        if (result->desc->selector == desc->selector && metric_desc_same_series(result->desc, desc)) {
            *hint = at + 1;
            return result;
        }
    }
    return NULL;
}

static void renew_catalog(struct metric_rates *rates, const struct metric_catalog *raw)
{
    metric_catalog_unref(rates->raw_catalog);
    metric_catalog_unref(rates->catalog);
    rates->raw_catalog = metric_catalog_ref(raw);
    rates->catalog = metric_catalog_new(raw->count);
    rates->factors = metric_arena_alloc(&rates->catalog->arena, raw->count, sizeof *rates->factors);
    for (size_t i = 0; i < raw->count; i++) {
        struct metric_desc desc = metric_rates_desc(&raw->descs[i], rates->flags);
        rates->catalog->descs[i] = metric_desc_copy(&desc, &rates->catalog->arena);
        rates->factors[i] = raw->descs[i].semantics == METRIC_COUNTER ? factor_for(&raw->descs[i], rates->flags) : 1;
    }
}

static struct metric_sample *convert(struct metric_rates *rates, const struct metric_sample *raw)
{
    const struct metric_sample *previous = rates->previous;
    bool comparable = previous && !previous->error && !raw->error && raw->monotonic > previous->monotonic;
    double per_second = comparable ? (double)METRIC_SECOND / (double)(raw->monotonic - previous->monotonic) : 0;
    struct metric_sample *sample = metric_sample_derive(raw, rates->catalog);
    size_t hint = 0;

    for (size_t i = 0; i < raw->count; i++) {
        const struct metric_result *after = &raw->results[i];
        struct metric_result *rate = &sample->results[i];

        *rate = *after;
        rate->desc = &rates->catalog->descs[i];
        metric_instances_ref(rate->instances);
        if (after->desc->semantics != METRIC_COUNTER)
            continue;
        rate->count = 0;
        if (!comparable || after->count == 0)
            continue;
        const struct metric_result *before =
            previous->catalog == raw->catalog ? &previous->results[i] : find_before(previous, after->desc, &hint);
        if (before && before->epoch == after->epoch)
            take_rates(rate, before, after, per_second * rates->factors[i], &sample->arena);
    }
    return sample;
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
    if (rates->raw_catalog != raw->catalog)
        renew_catalog(rates, raw->catalog);

    struct metric_sample *sample = convert(rates, raw);
    metric_sample_unref(rates->previous);
    rates->previous = metric_sample_ref(raw);
    return sample;
}

void metric_rates_free(struct metric_rates *rates)
{
    if (!rates)
        return;
    metric_sample_unref(rates->previous);
    metric_catalog_unref(rates->raw_catalog);
    metric_catalog_unref(rates->catalog);
    free(rates);
}
