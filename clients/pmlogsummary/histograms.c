/* Histograms have no runs, so they are read record by record, and their observations are added up. */
#include "summary.h"

#include <math.h>
#include <stdlib.h>

/* Where observations of at most `bound` go. If the bounds change, the total has all of them, up to the limit. */
static size_t place_of(struct pile *pile, double bound, size_t from)
{
    size_t at = from, count = pile->bounds.count;

    while (at < count && pile->bounds.items[at] < bound)
        at++;
    if (at < count && (pile->bounds.items[at] == bound || count == METRIC_MAX_BUCKETS))
        return at;
    if (count == METRIC_MAX_BUCKETS) {
        pile->bounds.items[count - 1] = bound;
        return count - 1;
    }
    METRIC_PUSH(pile->bounds, 0);
    METRIC_PUSH(pile->counts, 0);
    memmove(&pile->bounds.items[at + 1], &pile->bounds.items[at], (count - at) * sizeof(double));
    memmove(&pile->counts.items[at + 1], &pile->counts.items[at], (count - at) * sizeof(uint64_t));
    pile->bounds.items[at] = bound;
    pile->counts.items[at] = 0;
    return at;
}

/* The greatest finite bound, or 0 if it has none. */
static double last_finite_bound(const struct metric_histogram *histogram)
{
    for (size_t i = histogram->buckets; i-- > 0;)
        if (isfinite(histogram->bounds[i]))
            return histogram->bounds[i];
    return 0;
}

static void widen_extremes(struct series *series, const struct metric_histogram *histogram, int64_t time)
{
    double least = metric_histogram_quantile(histogram, 0), most = metric_histogram_quantile(histogram, 1);
    size_t last = histogram->buckets - 1;
    bool open_below = histogram->counts[0] > 0 && isnan(least);
    bool open_above = histogram->counts[last] > 0 && isinf(histogram->bounds[last]);
    double low_end = isfinite(histogram->bounds[0]) ? histogram->bounds[0] : 0, high_end = last_finite_bound(histogram);

    if (isnan(least))
        least = open_below ? low_end : high_end;
    if (isnan(most))
        most = open_above ? high_end : low_end;
    series->pile.open_below |= open_below;
    series->pile.open_above |= open_above;
    figures_widen(&series->figures, least, most, time);
}

static void add_observations(struct series *series, const struct metric_histogram *histogram, int64_t time)
{
    struct figures *figures = &series->figures;
    uint64_t count = metric_histogram_count(histogram);

    if (!count)
        return;
    widen_extremes(series, histogram, time);
    figures->count += count;
    figures->total += histogram->sum;
    for (size_t i = 0, at = 0; i < histogram->buckets; i++) {
        at = place_of(&series->pile, histogram->bounds[i], at);
        series->pile.counts.items[at] += histogram->counts[i];
    }
}

/* Nothing is added if the buckets have changed, or a count fell. */
static void add_increase(struct series *series, const struct metric_histogram *now, int64_t time)
{
    const struct metric_histogram *before = series->last.h;
    uint64_t counts[METRIC_MAX_BUCKETS];

    if (before->buckets != now->buckets)
        return;
    for (size_t i = 0; i < now->buckets; i++) {
        if (now->bounds[i] != before->bounds[i] || now->counts[i] < before->counts[i])
            return;
        counts[i] = now->counts[i] - before->counts[i];
    }
    add_observations(series, &(struct metric_histogram){now->buckets, now->bounds, counts, now->sum - before->sum},
                     time);
}

static void take_value(struct summary *summary, const struct metric_sample *record, const struct metric_result *result,
                       const struct metric_value *value)
{
    const struct metric *metric;
    struct series *series = summary_find(
        summary,
        &(struct metric_run){result->desc, value->instance, result->epoch, 1, &record->time, &record->monotonic},
        &metric);
    bool follows = series->has_last && series->gaps == summary->gaps && series->epoch == result->epoch;

    if (follows && series->monotonic == record->monotonic)
        return; /* two selectors chose it */
    if (metric->desc.semantics != METRIC_COUNTER)
        add_observations(series, value->datum.h, record->time);
    else if (follows)
        add_increase(series, value->datum.h, record->time);
    metric_arena_free(&series->pile.arena);
    series->last.h = metric_histogram_copy(value->datum.h, &series->pile.arena);
    series->has_last = true;
    series->monotonic = record->monotonic;
    series->epoch = result->epoch;
    series->gaps = summary->gaps;
}

static int take_records(struct summary *summary, const struct metric_query *query, struct metric_error *err)
{
    struct metric_window window = summary->cli->window;
    struct metric_stream *stream = NULL;
    struct metric_sample *record;

    window.replay = METRIC_REPLAY_RECORDS;
    int rc = metric_stream_open(&stream, summary->cli->contexts.items[0], query, &window, err);
    while (rc == 0 && (rc = metric_stream_next(stream, &record, err)) == 0) {
        summary->gaps += record->error != 0;
        for (const struct metric_result *result = record->results; result < record->results + record->count; result++)
            for (size_t i = 0; result->desc->type == METRIC_HISTOGRAM && i < result->count; i++)
                take_value(summary, record, result, &result->values[i]);
        progress_show(&summary->progress, record->time);
        metric_sample_unref(record);
    }
    metric_stream_close(stream);
    return rc == METRIC_EEND ? 0 : rc;
}

int histograms_take(struct summary *summary, const struct metric_query *query, const struct metric_catalog *catalog,
                    struct metric_error *err)
{
    struct metric_selector *selectors = metric_arena_alloc(&summary->arena, catalog->count, sizeof *selectors);
    size_t count = 0;

    for (const struct metric_desc *desc = catalog->descs; desc < catalog->descs + catalog->count; desc++)
        if (desc->type == METRIC_HISTOGRAM) {
            selectors[count] = query->selectors[desc->selector];
            selectors[count++].name = desc->name;
        }
    return count ? take_records(summary, &(struct metric_query){count, selectors}, err) : 0;
}

double pile_percentile(const struct pile *pile, double percent)
{
    return metric_histogram_quantile(
        &(struct metric_histogram){pile->bounds.count, pile->bounds.items, pile->counts.items}, percent / 100);
}

void pile_free(struct pile *pile)
{
    free(pile->bounds.items);
    free(pile->counts.items);
    metric_arena_free(&pile->arena);
}
