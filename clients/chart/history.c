/* Keeping a live host's values, making room for more, and putting them into columns. */
#include "history.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

enum {
    COST_OF_A_SERIES = 6,  /* in periods */
    LARGEST_TO_KEEP = 200, /* of one metric; a page can ask for no more lines */
};

/* A gauge had the value in each sample from `first` to `last`. A rate lasted from just after `first` until `last`. */
struct period {
    int64_t first, last;
    double value;
    bool is_linked; /* no gap lies between it and the period before */
};

struct kept_series {
    METRIC_VECTOR(struct period) periods; /* in order of time; never empty */
    double peak;                          /* the largest magnitude among them */
    bool restricted;                      /* for as long as it may hold a value that was */
    UT_hash_handle hh;
    char instance[];
};

struct kept_metric {
    struct identity is; /* its instance is "" if it has instances, and else NULL */
    bool is_rate;
    struct kept_series *series;
    int64_t newest;        /* the tick of its last sample */
    int64_t thinned_until; /* values up to this time have been dropped for want of room; or 0 */
    size_t past;           /* what it costs, as of the last trimming */
    UT_hash_handle hh;
    char key[]; /* followed by the name of the instance domain */
};

/* Adding */

static struct kept_metric *open_metric(struct host_history *history, const struct identity *identity)
{
    struct kept_metric *metric;

    identity_metric_key(identity, &history->key);
    HASH_FIND(hh, history->metrics, history->key.bytes, history->key.length, metric);
    if (metric)
        return metric;

    size_t length = history->key.length;
    size_t indom_size = identity->indom ? strlen(identity->indom) + 1 : 0;
    metric = metric_alloc(1, sizeof *metric + length + 1 + indom_size);
    memcpy(metric->key, history->key.bytes, length);
    metric->is = *identity;
    metric->is.metric = metric->key + length - strlen(identity->metric);
    if (identity->indom)
        metric->is.indom = memcpy(metric->key + length + 1, identity->indom, indom_size);
    HASH_ADD_KEYPTR(hh, history->metrics, metric->key, length, metric);
    return metric;
}

static struct kept_series *open_series(struct host_history *history, struct kept_metric *metric, const char *instance)
{
    size_t length = strlen(instance);
    struct kept_series *series;

    HASH_FIND(hh, metric->series, instance, length, series);
    if (series)
        return series;
    series = metric_alloc(1, sizeof *series + length + 1);
    memcpy(series->instance, instance, length + 1);
    series->periods.items = metric_alloc(1, sizeof *series->periods.items); /* most never need more */
    series->periods.capacity = 1;
    HASH_ADD_KEYPTR(hh, metric->series, series->instance, length, series);
    history->added += COST_OF_A_SERIES;
    return series;
}

/* Two streams may both have the metric, so time that the series already covers is left as it is. */
static void add_value(struct host_history *history, struct kept_series *series, struct period period, int64_t previous)
{
    if (series->periods.count) {
        struct period *latest = &series->periods.items[series->periods.count - 1];

        if (period.last <= latest->last)
            return;
        period.is_linked = previous && previous <= latest->last;
        if (period.is_linked && period.value == latest->value) {
            latest->last = period.last;
            return;
        }
        if (period.first < latest->last)
            period.first = latest->last;
    }
    METRIC_PUSH(series->periods, period);
    series->peak = fmax(series->peak, fabs(period.value));
    history->added++;
}

static void add_result(struct host_history *history, const struct metric_desc *raw, const struct metric_result *result,
                       unsigned percentile, int64_t previous, int64_t tick)
{
    double factor = metric_units_factor(result->desc->units, metric_units_base(result->desc->units));
    struct identity identity = identity_of(raw, NULL);
    bool is_rate = raw->semantics == METRIC_COUNTER;

    if (is_rate && (!previous || previous >= tick))
        return;
    identity.percentile = percentile;
    identity.instance = result->values->instance ? "" : NULL;

    struct kept_metric *metric = open_metric(history, &identity);
    metric->is_rate = is_rate;
    metric->newest = tick;
    for (const struct metric_value *value = result->values; value < result->values + result->count; value++) {
        double number = percentile ? metric_histogram_quantile(value->datum.h, percentile / 100.0)
                                   : metric_datum_double(result->desc->type, value->datum);

        if (!isfinite(number))
            continue;

        struct kept_series *series = open_series(history, metric, value->instance ? value->instance->name : "");
        if (is_restricted(result->desc, value->instance))
            series->restricted = true;
        add_value(history, series, (struct period){is_rate ? previous : tick, tick, number * factor}, previous);
    }
}

void history_add(struct host_history *history, const struct metric_sample *raw, const struct metric_sample *rates,
                 int64_t previous, int64_t tick)
{
    static const unsigned percentiles[] = SERIES_PERCENTILES;

    for (size_t i = 0; i < rates->count; i++) {
        const struct metric_result *result = &rates->results[i];
        const struct metric_desc *desc = raw->results[i].desc;

        if (!result->count || desc->type == METRIC_STRING)
            continue;
        if (desc->type != METRIC_HISTOGRAM) {
            add_result(history, desc, result, 0, previous, tick);
            continue;
        }
        for (size_t j = 0; j < METRIC_COUNT(percentiles); j++)
            add_result(history, desc, result, percentiles[j], previous, tick);
    }
}

/* Trimming */

static const struct period *latest_period(const struct kept_series *series)
{
    assert(series->periods.count > 0);
    return &series->periods.items[series->periods.count - 1];
}

/* What it holds beyond its present value. */
static size_t past_of(const struct kept_metric *metric, const struct kept_series *series)
{
    bool has_ended = latest_period(series)->last < metric->newest;

    return has_ended ? series->periods.count + COST_OF_A_SERIES : series->periods.count - 1;
}

/* Drops the periods that are over by `oldest`, and those that begin after `now`, which are from before the clock was
 * set back. A series that has none left is freed. Returns the past that remains. */
static size_t trim_series(struct kept_metric *metric, struct kept_series *series, int64_t oldest, int64_t now)
{
    struct period *periods = series->periods.items;
    size_t begin = 0;
    size_t end = series->periods.count;

    while (end > 0 && periods[end - 1].first > now)
        end--;
    while (begin < end && periods[begin].last <= oldest)
        begin++;
    if (begin == end) {
        HASH_DEL(metric->series, series); // NOLINT(clang-analyzer-*): it cannot follow uthash's lists
        free(periods);
        free(series);
        return 0;
    }
    if (end - begin == series->periods.count)
        return past_of(metric, series);

    /* A new list, so that the memory really is given back. */
    series->periods.count = end - begin;
    series->periods.capacity = end - begin;
    series->periods.items = metric_alloc(end - begin, sizeof *periods);
    series->peak = 0;
    for (size_t i = begin; i < end; i++) {
        series->periods.items[i - begin] = periods[i];
        series->peak = fmax(series->peak, fabs(periods[i].value));
    }
    free(periods);
    return past_of(metric, series);
}

static void trim_metric(struct kept_metric *metric, int64_t oldest, int64_t now)
{
    struct kept_series *series, *next;

    metric->past = 0;
    HASH_ITER (hh, metric->series, series, next)
        metric->past += trim_series(metric, series, oldest, now);
}

static void note_thinning(struct kept_metric *metric, int64_t until)
{
    if (until > metric->thinned_until)
        metric->thinned_until = until;
}

static int smallest_first(const void *left, const void *right)
{
    const struct kept_series *a = *(struct kept_series *const *)left;
    const struct kept_series *b = *(struct kept_series *const *)right;
    int64_t a_last = latest_period(a)->last;
    int64_t b_last = latest_period(b)->last;

    if (a->peak != b->peak)
        return a->peak < b->peak ? -1 : 1;
    return (a_last > b_last) - (a_last < b_last);
}

/* Drops the past of the smallest series, until the metric has no more than `target` or only the largest are left. */
static void drop_smallest(struct kept_metric *metric, size_t target)
{
    size_t count = HASH_COUNT(metric->series);
    size_t listed = 0;

    if (count <= LARGEST_TO_KEEP)
        return;

    struct kept_series **list = metric_alloc(count, sizeof *list);
    for (struct kept_series *series = metric->series; series; series = series->hh.next)
        list[listed++] = series;
    qsort(list, count, sizeof *list, smallest_first);
    for (size_t i = 0; i < count - LARGEST_TO_KEEP && metric->past > target; i++) {
        size_t past = past_of(metric, list[i]);
        const struct period *dropped = latest_period(list[i]);

        if (past == 0)
            continue;
        if (dropped->last >= metric->newest) /* that is its present value */
            dropped--;
        note_thinning(metric, dropped->last);
        metric->past -= past - trim_series(metric, list[i], dropped->last, METRIC_NEVER);
    }
    free(list);
}

/* Drops the first quarter of the metric's time. It must have some past. */
static void drop_oldest(struct kept_metric *metric)
{
    int64_t until = METRIC_NEVER;

    for (const struct kept_series *series = metric->series; series; series = series->hh.next)
        if (past_of(metric, series) > 0 && series->periods.items->last < until)
            until = series->periods.items->last;
    assert(until != METRIC_NEVER);
    if (until < metric->newest)
        until += (metric->newest - until) / 4;
    note_thinning(metric, until);
    trim_metric(metric, until, METRIC_NEVER);
}

/* Takes about a quarter from each metric that holds at least the average. Returns what all hold then. */
static size_t shrink_largest_metrics(struct host_history *history, size_t total)
{
    size_t average = total / HASH_COUNT(history->metrics);

    for (struct kept_metric *metric = history->metrics; metric; metric = metric->hh.next) {
        size_t before = metric->past;

        if (before == 0 || before < average)
            continue;
        drop_smallest(metric, before - before / 4 - 1);
        if (metric->past >= before - before / 8)
            drop_oldest(metric);
        total -= before - metric->past;
    }
    return total;
}

void history_trim(struct host_history *history, int64_t oldest, int64_t now)
{
    struct kept_metric *metric, *next;
    size_t total = 0;

    HASH_ITER (hh, history->metrics, metric, next) {
        if (metric->thinned_until > now)
            metric->thinned_until = 0;
        trim_metric(metric, oldest, now);
        total += metric->past;
        if (!metric->series) {
            HASH_DEL(history->metrics, metric); // NOLINT(clang-analyzer-*): as above
            free(metric);
        }
    }
    while (total > MOST_PAST)
        total = shrink_largest_metrics(history, total);
    history->added = 0;
}

void history_free(struct host_history *history)
{
    history_trim(history, METRIC_NEVER, METRIC_NEVER);
    assert(!history->metrics);
    metric_buffer_free(&history->key);
}

/* Reading */

typedef METRIC_VECTOR(const struct metric_selector *) selector_list;

static void find_selectors(const struct metric_query *query, const struct kept_metric *metric, selector_list *found)
{
    found->count = 0;
    for (size_t i = 0; i < query->count; i++)
        if (metric_name_matches(metric->is.metric, query->selectors[i].name))
            METRIC_PUSH(*found, &query->selectors[i]);
}

static bool takes_instance(const selector_list *selectors, const char *instance)
{
    for (size_t i = 0; instance && i < selectors->count; i++)
        if (metric_selector_takes_instance(selectors->items[i], &(struct metric_instance){.name = instance}))
            return true;
    return !instance;
}

int64_t history_complete_since(const struct host_history *history, const struct metric_query *query)
{
    selector_list selectors = {0};
    int64_t since = 0;

    for (const struct kept_metric *metric = history->metrics; metric; metric = metric->hh.next) {
        if (metric->thinned_until <= since)
            continue;
        find_selectors(query, metric, &selectors);
        if (selectors.count)
            since = metric->thinned_until;
    }
    free(selectors.items);
    return since;
}

struct history_reading {
    struct chart_table *table;
    int64_t interval;
    struct series_total *spare; /* one for each column; all zeros between series */
    int64_t after;              /* earlier values of the metric at hand are not wanted */
};

/* Only the first and last samples of a period have their times kept. The others are taken to lie on the ticks. */
static void add_samples(const struct history_reading *reading, const struct period *period)
{
    const struct series_grid *grid = &reading->table->grid;
    int64_t time = period->first;

    if (time <= reading->after) {
        time = metric_time_align(reading->after + 1, reading->interval);
        if (time > period->last)
            time = period->last;
        metricd_series_hold(grid, reading->spare, reading->after, time, period->value);
    }
    for (ptrdiff_t column = series_column_of(grid, time); column < (ptrdiff_t)grid->columns;) {
        int64_t end = series_column_end(grid, (size_t)column);
        int64_t last = end < period->last ? end : period->last;
        int64_t samples = (last - time) / reading->interval + 1;

        series_total_add(&reading->spare[column], period->value, (double)samples);
        if (last == period->last)
            return;
        time = metric_time_align(last + 1, reading->interval);
        if (time > period->last)
            time = period->last;
        metricd_series_hold(grid, reading->spare, last, time, period->value);
        column = series_column_of(grid, time);
    }
}

static void add_period(const struct history_reading *reading, const struct kept_series *series, size_t index,
                       bool is_rate)
{
    const struct series_grid *grid = &reading->table->grid;
    const struct period *period = &series->periods.items[index];

    if (is_rate) {
        int64_t from = period->first > reading->after ? period->first : reading->after;

        metricd_series_spread(grid, reading->spare, from, period->last, period->value);
        return;
    }
    if (index > 0 && period->is_linked && period->first > reading->after) {
        int64_t from = period[-1].last > reading->after ? period[-1].last : reading->after;

        metricd_series_hold(grid, reading->spare, from, period->first, period[-1].value);
    }
    add_samples(reading, period);
}

static void read_series(const struct history_reading *reading, const struct kept_metric *metric,
                        const struct kept_series *kept, const struct identity *identity)
{
    const struct series_grid *grid = &reading->table->grid;
    struct chart_series *series = table_open_series(reading->table, identity);

    if (!series)
        return;
    for (size_t i = kept->periods.count; i > 0 && kept->periods.items[i - 1].last > reading->after; i--)
        add_period(reading, kept, i - 1, metric->is_rate);

    ptrdiff_t first = series_column_of(grid, kept->periods.items->first);
    ptrdiff_t last = series_column_of(grid, latest_period(kept)->last);
    for (size_t column = first < 0 ? 0 : (size_t)first; (ptrdiff_t)column <= last && column < grid->columns; column++) {
        if (reading->spare[column].weight > 0)
            table_add(reading->table, series, column, &reading->spare[column]);
        reading->spare[column] = (struct series_total){0};
    }
    table_end_series(reading->table, series);
}

/* Whether the table has had values of it from elsewhere. */
static bool metric_is_recorded(struct chart_table *table, const struct kept_metric *metric)
{
    const struct table_metric *found = table_find_metric(table, &metric->is);

    return found && found->was_read;
}

static void read_metric(struct history_reading *reading, const struct kept_metric *metric,
                        const selector_list *selectors, int64_t since)
{
    struct chart_table *table = reading->table;

    reading->after = table->grid.start;
    table->first_observed = 0;
    if (since > reading->after && metric_is_recorded(table, metric)) {
        reading->after = since;
        if (table->is_second_reading)
            table->first_observed = (size_t)series_column_of(&table->grid, since) + 1;
    }
    if (metric->thinned_until > reading->after && metric->thinned_until > table->thinned_until) {
        table->thinned_metric = metric_arena_strdup(&table->arena, metric->is.metric);
        table->thinned_until = metric->thinned_until;
    }
    for (const struct kept_series *series = metric->series; series; series = series->hh.next) {
        struct identity identity = metric->is;

        identity.instance = metric->is.instance ? series->instance : NULL;
        identity.restricted = series->restricted;
        if (takes_instance(selectors, identity.instance))
            read_series(reading, metric, series, &identity);
    }
}

void history_read(const struct host_history *history, const struct metric_query *query, int64_t since,
                  struct chart_table *table)
{
    struct history_reading reading = {table, history->interval};
    selector_list selectors = {0};

    reading.spare = metric_alloc(table->grid.columns, sizeof *reading.spare);
    for (const struct kept_metric *metric = history->metrics; metric; metric = metric->hh.next) {
        find_selectors(query, metric, &selectors);
        if (selectors.count)
            read_metric(&reading, metric, &selectors, since);
    }
    free(selectors.items);
    free(reading.spare);
}
