/* What has been gathered of a step: a cell for each instance. gather.c fills them, and step_results.c reads them. */
#ifndef SERIES_CELLS_H
#define SERIES_CELLS_H

#include "gather.h"

#include <metric/sampler.h>

struct cell {
    uint64_t id;
    const struct metric_instance *instance;
    union metric_datum last;
    union metric_datum least, most;   /* of a gauge, exactly */
    struct series_total total;        /* for a counter, the sum is its increase */
    struct metric_histogram *added;   /* the increase of a histogram */
    struct series_total *percentiles; /* of a histogram, for REPLAY_TOTALS */
    bool fell;

    /* Of a counter's last value, if the record after that lacked it. */
    bool is_absent;
    int64_t left_at; /* monotonic */
    uint64_t left_epoch;
};

struct gathering {
    METRIC_VECTOR(struct cell) cells; /* by id */
    struct metric_arena arena;
    struct series_total recorded; /* if its instances are transient, the weight is the time of its links in the step */
    bool has_record;
    bool has_anything; /* a link, a value or an error */

    /* A plain step has rates only if the counter was there at both of its ends, with no restart or gap in between. */
    bool was_there, continues;
    uint64_t epoch;

    struct metric_instances *instances; /* the last list that had to be made */
};

static const unsigned percentiles[] = SERIES_PERCENTILES;

static inline bool gathers_links(const struct metric_window *window, const struct metric_desc *desc)
{
    return desc->semantics == METRIC_COUNTER && !(window_reduces(window) && (window->rates & METRIC_RAW));
}

static inline struct gathering *gathering_of(struct track *track)
{
    if (!track->gathering)
        track->gathering = metric_alloc(1, sizeof *track->gathering);
    return track->gathering;
}

static inline union metric_datum copy_datum(enum metric_type type, union metric_datum datum, struct metric_arena *arena)
{
    if (type == METRIC_STRING)
        datum.s = metric_arena_strdup(arena, datum.s);
    else if (type == METRIC_HISTOGRAM)
        datum.h = metric_histogram_copy(datum.h, arena);
    return datum;
}

/* No rate crosses a gap, even one that lies within a step. */
static inline uint64_t epoch_of(const struct replay *replay, const struct metric_result *result)
{
    return result->epoch + replay->gaps * UINT64_C(0x9e3779b97f4a7c15);
}

/* Adds each of the result's values to its cell. */
void gather_values(const struct replay *replay, struct gathering *gathering, const struct metric_result *result);
/* Whether the track's latest record counts at the end of the step. */
bool is_at_end(const struct replay *replay, const struct track *track);

#endif
