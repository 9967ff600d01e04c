/* Values are appended, and from time to time sorted, merged and rounded. */
#include "sketch.h"

#include <math.h>
#include <metric/model.h>
#include <stdlib.h>

enum { MOST_DISTINCT = 2048, MOST_BUCKETS = 2 * MOST_DISTINCT, FIRST_ROUNDING = 36, MANTISSA_BITS = 52 };

static int compare_buckets(const void *left, const void *right)
{
    double a = ((const struct bucket *)left)->value, b = ((const struct bucket *)right)->value;

    return (a > b) - (a < b);
}

/* To the middle of its range, which stays within the wider range that dropping another bit gives. */
static double rounded(double value, unsigned bits)
{
    union metric_datum datum = {.d = value};

    if (bits && isnormal(value))
        datum.u = (datum.u >> bits << bits) | UINT64_C(1) << (bits - 1);
    return datum.d;
}

/* The buckets must be in order. */
static void merge(struct sketch *sketch)
{
    struct bucket *buckets = sketch->buckets.items;
    size_t count = 0;

    for (size_t i = 0; i < sketch->buckets.count; i++) {
        struct bucket bucket = {rounded(buckets[i].value, sketch->dropped_bits), buckets[i].count};

        if (count && buckets[count - 1].value == bucket.value)
            buckets[count - 1].count += bucket.count;
        else
            buckets[count++] = bucket;
    }
    sketch->buckets.count = count;
}

static void compact(struct sketch *sketch)
{
    qsort(sketch->buckets.items, sketch->buckets.count, sizeof(struct bucket), compare_buckets);
    merge(sketch);
    while (sketch->buckets.count > MOST_DISTINCT && sketch->dropped_bits < MANTISSA_BITS) {
        sketch->dropped_bits = sketch->dropped_bits ? sketch->dropped_bits + 1 : FIRST_ROUNDING;
        merge(sketch);
    }
}

void sketch_add(struct sketch *sketch, double value, uint64_t count)
{
    if (sketch->buckets.count && sketch->buckets.items[sketch->buckets.count - 1].value == value) {
        sketch->buckets.items[sketch->buckets.count - 1].count += count;
        return;
    }
    if (sketch->buckets.count == MOST_BUCKETS)
        compact(sketch);
    METRIC_PUSH(sketch->buckets, (struct bucket){value, count});
}

double sketch_percentile(struct sketch *sketch, double percent)
{
    uint64_t total = 0, below = 0;
    size_t at = 0;

    compact(sketch);
    for (size_t i = 0; i < sketch->buckets.count; i++)
        total += sketch->buckets.items[i].count;
    for (; at + 1 < sketch->buckets.count; at++) {
        below += sketch->buckets.items[at].count;
        if ((double)below * 100 >= percent * (double)total)
            break;
    }
    return sketch->buckets.items[at].value;
}
