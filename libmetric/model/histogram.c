/* Histograms. */
#include <metric/model.h>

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

double metric_histogram_quantile(const struct metric_histogram *histogram, double share)
{
    double rank = fmin(fmax(share, 0), 1) * (double)metric_histogram_count(histogram), below = 0;

    for (size_t i = 0; i < histogram->buckets; i++) {
        double inside = (double)histogram->counts[i], upper = histogram->bounds[i];

        if (inside > 0 && below + inside >= rank) {
            double lower = i > 0 ? histogram->bounds[i - 1] : fmin(upper, 0);
            if (isinf(upper) || isinf(lower))
                return isinf(upper) ? lower : upper; /* all that is known of an open bucket */
            return lower + (upper - lower) * (rank - below) / inside;
        }
        below += inside;
    }
    return NAN;
}
