/* Histograms. */
#include "histogram.h"

#include <math.h>

bool metric_histogram_valid(const struct metric_histogram *histogram)
{
    if (histogram->buckets == 0 || histogram->buckets > METRIC_MAX_BUCKETS || isnan(histogram->bounds[0]))
        return false;
    for (size_t i = 1; i < histogram->buckets; i++)
        if (!(histogram->bounds[i - 1] < histogram->bounds[i]))
            return false;
    return true;
}

const struct metric_histogram *metric_histogram_copy(const struct metric_histogram *histogram,
                                                     struct metric_arena *arena)
{
    struct metric_histogram *copy = metric_arena_alloc(arena, 1, sizeof *copy);

    *copy = *histogram;
    copy->bounds = (void *)metric_arena_copy(arena, histogram->bounds, histogram->buckets * sizeof(double));
    copy->counts = (void *)metric_arena_copy(arena, histogram->counts, histogram->buckets * sizeof(uint64_t));
    return copy;
}

uint64_t metric_histogram_count(const struct metric_histogram *histogram)
{
    uint64_t total = 0;

    for (size_t i = 0; i < histogram->buckets; i++)
        total += histogram->counts[i];
    return total;
}

/* The bucket in which a quantile lies, and how far through that bucket's observations. All NaN if there are none. */
struct position {
    double lower, upper, share;
};

static double lower_bound(const struct metric_histogram *histogram, size_t bucket)
{
    if (bucket > 0)
        return histogram->bounds[bucket - 1];
    /* As in Prometheus, observations are taken not to be negative unless the bounds say that they can be. */
    return histogram->bounds[0] >= 0 && histogram->bounds[0] < INFINITY ? 0 : -INFINITY;
}

static struct position position_of(const struct metric_histogram *histogram, double share)
{
    double rank = fmin(fmax(share, 0), 1) * (double)metric_histogram_count(histogram), below = 0;

    for (size_t i = 0; i < histogram->buckets; i++) {
        double inside = (double)histogram->counts[i];

        if (inside > 0 && below + inside >= rank)
            return (struct position){lower_bound(histogram, i), histogram->bounds[i], (rank - below) / inside};
        below += inside;
    }
    return (struct position){NAN, NAN, NAN};
}

double metric_histogram_quantile(const struct metric_histogram *histogram, double share)
{
    struct position at = position_of(histogram, share);

    if (isinf(at.lower) || isinf(at.upper))
        return NAN;
    return at.lower + (at.upper - at.lower) * at.share;
}

double histogram_quantile_floor(const struct metric_histogram *histogram, double share)
{
    struct position at = position_of(histogram, share);

    return at.upper == INFINITY ? at.lower : NAN;
}
