/* Values between two records. */
#include "replay.h"

static uint64_t between(uint64_t start, uint64_t end, double share)
{
    double part = (double)(end - start) * share + 0.5;

    return part < (double)(end - start) ? start + (uint64_t)part : end;
}

static bool histogram_between(union metric_datum *datum, const struct metric_histogram *end, double share,
                              struct metric_arena *arena)
{
    const struct metric_histogram *start = datum->h;

    if (start->buckets != end->buckets || memcmp(start->bounds, end->bounds, start->buckets * sizeof(double)) != 0)
        return false;

    struct metric_histogram *histogram = metric_arena_alloc(arena, 1, sizeof *histogram);
    uint64_t *counts = metric_arena_alloc(arena, start->buckets, sizeof *counts);
    for (size_t i = 0; i < start->buckets; i++) {
        if (end->counts[i] < start->counts[i])
            return false;
        counts[i] = between(start->counts[i], end->counts[i], share);
    }
    *histogram =
        (struct metric_histogram){start->buckets, start->bounds, counts, start->sum + (end->sum - start->sum) * share};
    datum->h = histogram;
    return true;
}

/* False if the counter fell. */
static bool counter_between(enum metric_type type, union metric_datum *datum, union metric_datum end, double share,
                            struct metric_arena *arena)
{
    if (type == METRIC_HISTOGRAM)
        return histogram_between(datum, end.h, share, arena);
    if (type == METRIC_FLOAT || type == METRIC_DOUBLE) {
        if (!(end.d >= datum->d))
            return false;
        datum->d += (end.d - datum->d) * share;
        datum->d = type == METRIC_FLOAT ? (float)datum->d : datum->d;
        return true;
    }
    if (type == METRIC_I32 || type == METRIC_I64 ? end.i < datum->i : end.u < datum->u)
        return false;
    datum->u = between(datum->u, end.u, share);
    return true;
}

void interpolate(struct metric_result *result, const struct metric_result *next, double share,
                 struct metric_arena *arena)
{
    const struct metric_desc *desc = result->desc;
    size_t kept = 0, at = 0;

    for (size_t i = 0; i < result->count; i++) {
        struct metric_value value = result->values[i];

        while (value.instance && at < next->count && next->values[at].instance->id < value.instance->id)
            at++;
        if (at == next->count || (value.instance && next->values[at].instance->id != value.instance->id))
            continue;
        if (desc->semantics != METRIC_COUNTER ||
            counter_between(desc->type, &value.datum, next->values[at].datum, share, arena))
            result->values[kept++] = value;
    }
    result->count = kept;
}
