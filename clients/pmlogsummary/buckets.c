/* Adding up histograms. */
#include "buckets.h"

#include <math.h>
#include <stdlib.h>

/* Where observations of at most `bound` go. */
static size_t place_of(struct buckets *buckets, double bound, size_t from)
{
    size_t at = from, count = buckets->bounds.count;

    while (at < count && buckets->bounds.items[at] < bound)
        at++;
    if (at < count && (buckets->bounds.items[at] == bound || count == METRIC_MAX_BUCKETS))
        return at;
    if (count == METRIC_MAX_BUCKETS) {
        buckets->bounds.items[count - 1] = bound;
        return count - 1;
    }
    METRIC_PUSH(buckets->bounds, 0);
    METRIC_PUSH(buckets->counts, 0);
    memmove(&buckets->bounds.items[at + 1], &buckets->bounds.items[at], (count - at) * sizeof(double));
    memmove(&buckets->counts.items[at + 1], &buckets->counts.items[at], (count - at) * sizeof(uint64_t));
    buckets->bounds.items[at] = bound;
    buckets->counts.items[at] = 0;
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

static void widen_extremes(struct buckets *buckets, struct series_figures *figures,
                           const struct metric_histogram *histogram, int64_t time)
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
    buckets->open_below |= open_below;
    buckets->open_above |= open_above;
    series_figures_widen(figures, least, most, time);
}

void buckets_add(struct buckets *buckets, struct series_figures *figures, const struct metric_histogram *added,
                 int64_t time)
{
    uint64_t count = metric_histogram_count(added);

    if (!count)
        return;
    widen_extremes(buckets, figures, added, time);
    figures->count += count;
    figures->total += added->sum;
    for (size_t i = 0, at = 0; i < added->buckets; i++) {
        at = place_of(buckets, added->bounds[i], at);
        buckets->counts.items[at] += added->counts[i];
    }
}

double buckets_percentile(const struct buckets *buckets, double percent)
{
    return metric_histogram_quantile(
        &(struct metric_histogram){buckets->bounds.count, buckets->bounds.items, buckets->counts.items}, percent / 100);
}

void buckets_free(struct buckets *buckets)
{
    free(buckets->bounds.items);
    free(buckets->counts.items);
}
