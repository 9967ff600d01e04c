/* Aggregates, and their histograms as text and as metrics. An aggregate keeps no values, only running sums and
 * counts in buckets. The logarithmic buckets are one for 0, and one for each power of two on either side of it. The
 * linear ones are one for each step, and one for all that is below and one for all that is above. */
#include "value.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { BAR_WIDTH = 50, EMPTY_MARGIN = 2, EXPORTED_POWERS = 48 };

static size_t linear_start(const struct shape *shape)
{
    return shape->logarithmic ? LOG_BUCKETS : 0;
}

static size_t linear_buckets(const struct shape *shape)
{
    if (!shape->step)
        return 0;

    uint64_t steps = ((uint64_t)shape->high - (uint64_t)shape->low) / (uint64_t)shape->step;
    return steps + 3; /* one that begins at `high`, one below all and one above */
}

static size_t log_bucket(int64_t value)
{
    if (value == 0)
        return LOG_ZERO;
    size_t bits = 64 - (size_t)__builtin_clzll(value < 0 ? -(uint64_t)value : (uint64_t)value);

    return value < 0 ? LOG_ZERO - bits : LOG_ZERO + bits;
}

static size_t linear_bucket(const struct shape *shape, int64_t value)
{
    if (value < shape->low)
        return 0;
    uint64_t steps = ((uint64_t)value - (uint64_t)shape->low) / (uint64_t)shape->step;
    size_t last = linear_buckets(shape) - 1;

    return steps < last ? steps + 1 : last;
}

void stats_add(struct stats **place, const struct shape *shape, int64_t value)
{
    if (!*place) {
        *place = metric_alloc(1, sizeof **place + (linear_start(shape) + linear_buckets(shape)) * sizeof(uint64_t));
        (*place)->min = value;
        (*place)->max = value;
    }
    struct stats *stats = *place;
    double distance = (double)value - stats->mean;

    stats->count++;
    stats->sum = (int64_t)((uint64_t)stats->sum + (uint64_t)value);
    stats->min = value < stats->min ? value : stats->min;
    stats->max = value > stats->max ? value : stats->max;
    stats->mean += distance / (double)stats->count;
    stats->squares += distance * ((double)value - stats->mean);
    if (shape->logarithmic)
        stats->buckets[log_bucket(value)]++;
    if (shape->step)
        stats->buckets[linear_start(shape) + linear_bucket(shape, value)]++;
}

/* A bucket is named for its value that is nearest to 0, or for its lowest if it is linear. */
static int label(const struct shape *shape, bool linear, size_t bucket, char text[32])
{
    if (!linear) {
        uint64_t size = bucket == LOG_ZERO ? 0 : UINT64_C(1) << (labs((long)bucket - LOG_ZERO) - 1);

        return snprintf(text, 32, "%s%" PRIu64, bucket < LOG_ZERO ? "-" : "", size);
    }
    const char *sign = "";
    uint64_t steps = bucket - 1;

    if (bucket == 0) {
        sign = "<";
        steps = 0;
    } else if (bucket == linear_buckets(shape) - 1) {
        sign = ">";
        steps = bucket - 2;
    }
    return snprintf(text, 32, "%s%" PRId64, sign, (int64_t)((uint64_t)shape->low + steps * (uint64_t)shape->step));
}

static bool near_data(const uint64_t *counts, size_t buckets, size_t bucket)
{
    for (size_t i = bucket < EMPTY_MARGIN ? 0 : bucket - EMPTY_MARGIN; i <= bucket + EMPTY_MARGIN && i < buckets; i++)
        if (counts[i])
            return true;
    return false;
}

void stats_draw(const struct stats *stats, const struct shape *shape, bool linear, struct metric_buffer *out)
{
    static const char bar[] = "@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@";
    size_t start = linear ? linear_start(shape) : 0;
    const uint64_t *counts = stats ? stats->buckets + start : NULL;
    size_t buckets = linear ? linear_buckets(shape) : LOG_BUCKETS;
    size_t first = 0; /* the buckets to draw */
    size_t end = stats ? buckets : 0;
    uint64_t most = 1;
    int width = (int)strlen("value");
    char text[32];

    if (stats && linear) {
        first = counts[0] ? 0 : 1;
        end -= counts[end - 1] ? 0 : 1;
    } else if (stats && stats->min >= 0) {
        first = LOG_ZERO;
    }
    while (first < end && !near_data(counts, buckets, first))
        first++;
    while (first < end && !near_data(counts, buckets, end - 1))
        end--;
    for (size_t i = first; i < end; i++) {
        int length = label(shape, linear, i, text);

        width = length > width ? length : width;
        most = counts[i] > most ? counts[i] : most;
    }
    uint64_t scale = (most + BAR_WIDTH - 1) / BAR_WIDTH;

    metric_buffer_printf(out, "%*s |-------------------------------------------------- count\n", width, "value");
    for (size_t i = first; i < end; i++) {
        label(shape, linear, i, text);
        if (near_data(counts, buckets, i))
            metric_buffer_printf(out, "%*s |%-*.*s %" PRIu64 "\n", width, text, BAR_WIDTH, (int)(counts[i] / scale),
                                 bar, counts[i]);
        else if (near_data(counts, buckets, i - 1))
            metric_buffer_printf(out, "%*s ~\n", width, "");
    }
    metric_buffer_add_text(out, "\n");
}

/* Negative values join 0 in the first bucket of a metric, and huge ones share its last. */
static size_t exported_bucket(size_t bucket, size_t buckets)
{
    if (bucket < LOG_ZERO)
        return 0;
    return bucket - LOG_ZERO < buckets ? bucket - LOG_ZERO : buckets - 1;
}

struct metric_histogram stats_histogram(const struct stats *stats, const struct shape *shape, double *bounds,
                                        uint64_t *counts)
{
    size_t buckets = shape->step ? linear_buckets(shape) : EXPORTED_POWERS + 2;

    assert(buckets <= METRIC_MAX_BUCKETS);
    for (size_t i = 0; i < buckets; i++) {
        bounds[i] = shape->step ? (double)shape->low + (double)i * (double)shape->step - 1 : ldexp(1, (int)i) - 1;
        counts[i] = stats && shape->step ? stats->buckets[linear_start(shape) + i] : 0;
    }
    bounds[buckets - 1] = INFINITY;
    if (stats && !shape->step)
        for (size_t i = 0; i < LOG_BUCKETS; i++)
            counts[exported_bucket(i, buckets)] += stats->buckets[i];
    return (struct metric_histogram){buckets, bounds, counts, stats ? (double)stats->sum : 0};
}
