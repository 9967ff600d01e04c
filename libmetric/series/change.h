/* The rules for values over time. Everything that makes rates, steps, charts or summaries takes them from here.
 *
 * Two consecutive records of one metric make a link, unless a gap lies between them or its source has restarted.
 * Records of other metrics in between do not matter. Over a link:
 *
 *  - A counter's increase is the difference of its two values, and is unknown if it fell. Its rate is that increase
 *    over the monotonic time between the records. It rises evenly along the link, in whole counts if it is an integer.
 *  - Any other value holds until the next record. A discrete one needs no next record, and holds until a gap.
 *  - An instance must be in both records. But a process that is new in the second has counted from zero.
 *
 * A step is the time after one boundary, up to and including the next. Records are made on a tick, but stamped a
 * moment later; so one that is close to a boundary counts as lying on it. Within a step:
 *
 *  - A rate is the increase over the time for which that is known. If a counter has no value for a short while, and is
 *    back within the same step, then its increase meanwhile is known too.
 *  - A process or a cgroup did nothing before it began or after it ended, so the rates of all of them add up.
 *  - A gauge's mean is that of the step's records; or if there is none, the value that holds. */
#ifndef SERIES_CHANGE_H
#define SERIES_CHANGE_H

#include <metric-private/series.h>
#include <metric-private/types.h>

/* Nothing is spread or held over a longer link, so the search for a neighbouring record can end there. */
#define LONGEST_LINK (25 * 3600 * METRIC_SECOND)
/* An instance that has had no value for longer is forgotten. */
#define LONGEST_ABSENCE (1800 * METRIC_SECOND)
/* No record is further than this from the boundary that it counts at. */
#define LARGEST_SLACK METRIC_SECOND

static inline double seconds_of(int64_t interval)
{
    return (double)interval / METRIC_SECOND;
}

static inline uint64_t value_id(const struct metric_value *value)
{
    return value->instance ? value->instance->id : 0;
}

/* The result's value with this id, or NULL. `*at` begins as 0, and ids must be asked for in rising order. */
static inline const struct metric_value *value_seek(const struct metric_result *result, uint64_t id, size_t *at)
{
    while (*at < result->count && value_id(&result->values[*at]) < id)
        ++*at;
    return *at < result->count && value_id(&result->values[*at]) == id ? &result->values[*at] : NULL;
}

/* Among an archive's records, one that is of another group has not even an epoch for the metric. */
static inline bool is_recorded(const struct metric_result *result)
{
    return result->count || result->error || result->epoch;
}

/* As metric_datum_double, for loops that must be quick. The type is a number's. */
static inline double number_of(enum metric_type type, union metric_datum datum)
{
    if (metricd_is_unsigned(type))
        return (double)datum.u;
    return metricd_is_signed(type) ? (double)datum.i : datum.d;
}

/* False if the counter fell. Integers are subtracted as integers, so that large counters keep their last bits. */
static inline bool counter_increase(enum metric_type type, union metric_datum before, union metric_datum after,
                                    double *amount)
{
    if (metricd_is_real(type)) {
        *amount = after.d - before.d;
        return *amount >= 0 && *amount <= __DBL_MAX__;
    }
    *amount = (double)(after.u - before.u);
    return metricd_is_signed(type) ? after.i >= before.i : after.u >= before.u;
}

/* A counter's increase over a link. */
struct rise {
    int64_t from, to; /* by the wall clock */
    int64_t elapsed;  /* by the monotonic one */
    double amount;
    bool is_whole; /* the counter is an integer */
};

/* Adds the part of the rise after `begin` and up to `end`, if there is one. Amounts are multiplied by `factor`. */
void rise_add_part(struct series_total *total, const struct rise *rise, int64_t begin, int64_t end, double factor);
/* Adds each part of it to its column. */
void rise_spread(const struct series_grid *grid, struct series_total *columns, const struct rise *rise, double factor);

/* Adds a whole rise. */
static inline void rise_add(struct series_total *total, double amount, double seconds)
{
    double sum = total->sum;

    series_total_add(total, amount / seconds, seconds);
    total->sum = sum + amount; /* which is exact, as a rate times its seconds is not */
}

/* The observations that were added; NULL if a count fell, or the buckets changed. It borrows the bounds of `after`. */
const struct metric_histogram *histogram_increase(const struct metric_histogram *before,
                                                  const struct metric_histogram *after, struct metric_arena *arena);
bool histogram_same_buckets(const struct metric_histogram *a, const struct metric_histogram *b);
/* Moves a counter's value `share` of the way to `after`. False if it fell. */
bool counter_between(enum metric_type type, union metric_datum *value, union metric_datum after, double share,
                     struct metric_arena *arena);
/* What turns a counter's increase in one second into its rate, as metric_rates_desc describes that. */
double rate_factor(const struct metric_desc *desc, unsigned flags);

/* When a link began, by the wall clock as it was at its end. That is `from`, unless the clock was set in between. */
int64_t link_start(int64_t from, int64_t to, int64_t wall_elapsed, int64_t monotonic_elapsed);

/* Whether the metric's instances are things that begin and end, and do nothing outside that time. */
bool has_transient_instances(const struct metric_desc *desc);
/* For an instance that the record before lacked: whether its counters began at zero since then. `newest` is the highest
 * id that the metric has had so far in this epoch. An older process that was only missed for a while is not new. */
bool is_new_process(const struct metric_desc *desc, uint64_t id, uint64_t newest);

/* A replay works out each counter's increase since the step or record before, from all the records in between, and
 * leaves it in the `reserved` field of the raw result. Whoever takes a rate uses that in place of the two samples. */
struct increases {
    size_t count;
    struct increase {
        uint64_t id;               /* rising */
        union metric_datum amount; /* a double, or a histogram */
        double rate;               /* of a number: each second, in its own units */
    } items[];
};

static inline const struct increases *increases_of(const struct metric_result *result)
{
    return result->desc->semantics == METRIC_COUNTER ? result->reserved : NULL;
}

/* Like value_seek. */
static inline const struct increase *increase_seek(const struct increases *increases, uint64_t id, size_t *at)
{
    while (*at < increases->count && increases->items[*at].id < id)
        ++*at;
    return *at < increases->count && increases->items[*at].id == id ? &increases->items[*at] : NULL;
}

/* A further kind of replay, beside those of enum metric_replay: it gives means, and leaves these in `reserved`. */
enum { REPLAY_TOTALS = METRIC_REPLAY_MEAN + 1 };

struct step_totals {
    struct metric_desc recorded; /* without its strings */
    struct series_total items[]; /* one for each value, or one for each of its percentiles; in the recorded units */
};

/* Adds the part of a step in which a transient instance did not exist. `seconds` is how much of the step is recorded.
 */
static inline void total_add_absence(struct series_total *total, double seconds)
{
    if (total->weight > 0 && total->weight < seconds * (1 - 1e-9))
        series_total_add(total, 0, seconds - total->weight);
}

#endif
