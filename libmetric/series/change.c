/* The rules of change.h that are not inline. */
#include "change.h"

#include <metric/sampler.h>
#include <stdlib.h>

#define SMALLEST_CLOCK_STEP (250 * METRIC_MILLISECOND)
#define PCP_PROCESS_DOMAIN "3.9"

bool histogram_same_buckets(const struct metric_histogram *a, const struct metric_histogram *b)
{
    for (size_t i = 0; a->buckets == b->buckets && i < a->buckets; i++)
        if (a->bounds[i] != b->bounds[i])
            return false;
    return a->buckets == b->buckets;
}

const struct metric_histogram *histogram_increase(const struct metric_histogram *before,
                                                  const struct metric_histogram *after, struct metric_arena *arena)
{
    if (!histogram_same_buckets(before, after))
        return NULL;

    uint64_t *counts = metric_arena_alloc(arena, after->buckets, sizeof *counts);
    for (size_t i = 0; i < after->buckets; i++) {
        if (after->counts[i] < before->counts[i])
            return NULL;
        counts[i] = after->counts[i] - before->counts[i];
    }

    struct metric_histogram *added = metric_arena_alloc(arena, 1, sizeof *added);
    *added = (struct metric_histogram){after->buckets, after->bounds, counts, after->sum - before->sum};
    return added;
}

/* The nearest whole number to that share of `whole`, which a double may be too coarse to hold. */
static uint64_t part_of(uint64_t whole, double share)
{
    double part = (double)whole * share + 0.5;

    return part < (double)whole ? (uint64_t)part : whole;
}

static bool histogram_between(const struct metric_histogram **value, const struct metric_histogram *after, double share,
                              struct metric_arena *arena)
{
    const struct metric_histogram *before = *value;
    const struct metric_histogram *added = histogram_increase(before, after, arena);

    if (!added)
        return false;

    uint64_t *counts = metric_arena_alloc(arena, before->buckets, sizeof *counts);
    for (size_t i = 0; i < before->buckets; i++)
        counts[i] = before->counts[i] + part_of(added->counts[i], share);

    struct metric_histogram *between = metric_arena_alloc(arena, 1, sizeof *between);
    *between = (struct metric_histogram){before->buckets, before->bounds, counts, before->sum + added->sum * share};
    *value = between;
    return true;
}

bool counter_between(enum metric_type type, union metric_datum *value, union metric_datum after, double share,
                     struct metric_arena *arena)
{
    double amount;

    if (type == METRIC_HISTOGRAM)
        return histogram_between(&value->h, after.h, share, arena);
    if (!counter_increase(type, *value, after, &amount))
        return false;
    if (!metricd_is_real(type))
        value->u += part_of(after.u - value->u, share);
    else if (type == METRIC_FLOAT)
        value->d = (float)(value->d + amount * share);
    else
        value->d += amount * share;
    return true;
}

double rate_factor(const struct metric_desc *desc, unsigned flags)
{
    struct metric_units in_seconds = desc->units;
    struct metric_units of_rate = metric_rates_desc(desc, flags).units;

    /* A counter of time that keeps its units, as 500 ms each second does, needs none. */
    if (desc->units.time == 0 || of_rate.time == desc->units.time)
        return 1;
    in_seconds.time_scale = METRIC_SEC;
    return metric_units_factor(desc->units, in_seconds);
}

int64_t link_start(int64_t from, int64_t to, int64_t wall_elapsed, int64_t monotonic_elapsed)
{
    double disagreement = (double)wall_elapsed - (double)monotonic_elapsed;
    bool clock_was_set = disagreement > SMALLEST_CLOCK_STEP || disagreement < -SMALLEST_CLOCK_STEP;

    return clock_was_set && monotonic_elapsed > 0 && monotonic_elapsed <= LONGEST_LINK ? to - monotonic_elapsed : from;
}

static bool has_processes(const struct metric_desc *desc)
{
    static const char *const domains[] = {"process", "thread", PCP_PROCESS_DOMAIN};

    for (size_t i = 0; desc->indom && i < METRIC_COUNT(domains); i++)
        if (strcmp(desc->indom, domains[i]) == 0)
            return true;
    return desc->indom && metric_name_within(desc->name, "proc");
}

bool has_transient_instances(const struct metric_desc *desc)
{
    return has_processes(desc) || (desc->indom && metric_name_within(desc->name, "cgroup"));
}

bool is_new_process(const struct metric_desc *desc, uint64_t id, uint64_t newest)
{
    if (!metric_type_is_numeric(desc->type) || !has_processes(desc))
        return false;

    /* Our ids begin with the start time. PCP's are bare pids, which tell nothing. */
    return id > newest && strcmp(desc->indom, PCP_PROCESS_DOMAIN) != 0;
}
