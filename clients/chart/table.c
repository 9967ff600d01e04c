/* Columns of time, and putting values into them. */
#include "table.h"

#include <math.h>
#include <metric-private/secrets.h>
#include <stdlib.h>

int64_t round_step(int64_t least)
{
    static const int64_t milliseconds[] = {1,       2,       5,       10,       20,       50,      100,
                                           200,     500,     1000,    2000,     5000,     10000,   15000,
                                           30000,   60000,   120000,  180000,   300000,   600000,  900000,
                                           1800000, 3600000, 7200000, 10800000, 21600000, 43200000};

    for (size_t i = 0; i < METRIC_COUNT(milliseconds); i++)
        if (milliseconds[i] * METRIC_MILLISECOND >= least)
            return milliseconds[i] * METRIC_MILLISECOND;
    return metric_time_align(least, 86400 * METRIC_SECOND);
}

struct series_grid grid_over(int64_t from, int64_t to, int64_t step)
{
    int64_t start = metric_time_align(from, step) - step;

    return (struct series_grid){start, step, (size_t)((metric_time_align(to, step) - start) / step)};
}

struct identity identity_of(const struct metric_desc *raw, const struct metric_instance *instance, double *factor)
{
    struct identity identity = {raw->name, instance ? instance->name : NULL, 0, metric_units_base(raw->units)};

    identity.restricted = is_restricted(raw, instance);
    identity.indom = raw->indom;
    *factor = metric_units_factor(raw->units, identity.units);
    if (raw->semantics == METRIC_COUNTER && raw->type != METRIC_HISTOGRAM) {
        identity.share = raw->units.time == 1 && !raw->units.space && !raw->units.count;
        identity.units.time--;
        identity.units.time_scale = METRIC_SEC;
    }
    return identity;
}

void identity_key(const struct identity *identity, struct metric_buffer *key)
{
    const char head[] = {(char)identity->percentile, (char)identity->units.space, (char)identity->units.time};
    const char *instance = identity->raw_instance ? identity->raw_instance : identity->instance;

    metric_buffer_clear(key);
    metric_buffer_add(key, head, sizeof head);
    metric_buffer_add(key, identity->metric, strlen(identity->metric) + 1);
    if (instance)
        metric_buffer_add(key, instance, strlen(instance) + 1);
}

struct series *table_find(struct table *table, const struct identity *identity)
{
    struct series *series;

    identity_key(identity, &table->key);
    HASH_FIND(hh, table->index, table->key.bytes, table->key.length, series);
    return series;
}

/* PCP names a process by its whole command line. */
static void name_instance(struct table *table, struct identity *is)
{
    const char *raw = metric_arena_strdup(&table->arena, is->raw_instance ? is->raw_instance : is->instance);
    enum metric_redaction redaction = table->public_only ? METRIC_HIDE_ARGUMENTS : METRIC_MASK_SECRETS;
    struct metric_buffer redacted = {0};

    is->instance = raw;
    is->raw_instance = NULL;
    if (raw && metricd_redact_name(&redacted, is->indom, raw, redaction)) {
        is->instance = metric_arena_strdup(&table->arena, redacted.bytes);
        is->raw_instance = raw;
    }
    metric_buffer_free(&redacted);
}

struct series *table_reach(struct table *table, const struct identity *identity)
{
    struct series *series = table_find(table, identity);

    if (table->public_only && identity->restricted) {
        table_note_absence(table, identity->metric, METRIC_EDENIED, "it is not public");
        return NULL;
    }
    if (series || table->closed)
        return series;
    if (table->series.count == MOST_SERIES) {
        table->full = true;
        return NULL;
    }
    const char *key = metric_arena_copy(&table->arena, table->key.bytes, table->key.length);
    series = metric_arena_alloc(&table->arena, 1, sizeof *series);
    series->is = *identity;
    series->is.metric = metric_arena_strdup(&table->arena, identity->metric);
    series->is.indom = metric_arena_strdup(&table->arena, identity->indom);
    name_instance(table, &series->is);
    HASH_ADD_KEYPTR(hh, table->index, key, table->key.length, series);
    METRIC_PUSH(table->series, series);
    return series;
}

const struct absence *table_absence(const struct table *table, const char *name)
{
    for (size_t i = 0; i < table->absences.count; i++)
        if (strcmp(table->absences.items[i].name, name) == 0)
            return &table->absences.items[i];
    return NULL;
}

void table_note_absence(struct table *table, const char *name, int code, const char *cause)
{
    struct metric_buffer masked = {0};

    if (table_absence(table, name))
        return;
    metricd_mask(&masked, cause, METRIC_TEXT_PROSE);
    METRIC_PUSH(table->absences, (struct absence){metric_arena_strdup(&table->arena, name),
                                                  metric_arena_strdup(&table->arena, masked.bytes), code});
    metric_buffer_free(&masked);
}

void table_free(struct table *table)
{
    HASH_CLEAR(hh, table->index);
    free(table->series.items);
    free(table->absences.items);
    metric_buffer_free(&table->key);
    metric_arena_free(&table->arena);
    *table = (struct table){0};
}

struct series_total *series_cells(struct table *table, struct series *series)
{
    size_t columns = table->grid.columns;

    if (series->cells)
        return series->cells;
    table->full |= table->cells + columns > MOST_CELLS;
    if (table->full)
        return NULL;
    table->cells += columns;
    series->cells = metric_arena_alloc(&table->arena, columns, sizeof *series->cells);
    return series->cells;
}

struct summary series_at(const struct series *series, size_t column)
{
    const struct series_total *cell = series->cells ? &series->cells[column] : NULL;

    if (!cell || cell->weight == 0)
        return (struct summary){NAN, NAN, NAN};

    struct series_total total = series_total_widened(*cell);
    double mean = total.sum / total.weight;
    /* One value, but for rounding, has no spread. */
    if (total.max - total.min <= 1e-12 * fabs(mean))
        return (struct summary){cell->min, cell->min, cell->min};
    return (struct summary){total.min, mean, total.max};
}

void each_number(const struct metric_sample *raw, const struct metric_sample *rates, number_fn *take, void *state)
{
    static const unsigned percentiles[] = {50, 90, 99};

    for (size_t i = 0; i < rates->count; i++) {
        const struct metric_result *result = &rates->results[i];
        enum metric_type type = result->desc->type;
        bool is_rate = raw->results[i].desc->semantics == METRIC_COUNTER;
        double factor;

        if (!result->count || type == METRIC_STRING)
            continue;
        struct identity identity = identity_of(raw->results[i].desc, NULL, &factor);
        factor = metric_units_factor(result->desc->units, metric_units_base(result->desc->units));
        for (const struct metric_value *value = result->values; value < result->values + result->count; value++) {
            identity.instance = value->instance ? value->instance->name : NULL;
            identity.restricted = is_restricted(result->desc, value->instance);
            for (size_t j = 0; j < (type == METRIC_HISTOGRAM ? METRIC_COUNT(percentiles) : 1); j++) {
                identity.percentile = type == METRIC_HISTOGRAM ? percentiles[j] : 0;

                double number = identity.percentile ? metric_histogram_quantile(value->datum.h, percentiles[j] / 100.0)
                                                    : metric_datum_double(type, value->datum);
                if (isfinite(number))
                    take(state, &identity, number * factor, is_rate);
            }
        }
    }
}
