/* Gathering a step.
 *
 * A plain step shows each value as it is at the step's end, and gathers only what that would miss: the increases of
 * counters, and the names and other discrete values of processes that have ended. A step that reduces gathers every
 * value. Each instance has a cell, which points into the track's latest record for as long as the instance is in that,
 * and so only those that depart are ever copied. */
#include "cells.h"

#include <assert.h>
#include <math.h>
#include <metric-private/epoch.h>
#include <stdlib.h>

static bool gathers_records(const struct metric_window *window, const struct track *track,
                            const struct metric_desc *desc)
{
    if (window_reduces(window))
        return !gathers_links(window, desc);
    return desc->semantics == METRIC_DISCRETE && track->is_transient;
}

void gather_clear(struct track *track)
{
    struct gathering *gathering = track->gathering;

    if (!gathering)
        return;
    gathering->cells.count = 0;
    gathering->recorded.weight = 0;
    gathering->has_record = gathering->has_anything = false;
    if (gathering->arena.chunks)
        metric_arena_free(&gathering->arena);
}

void gather_free(struct track *track)
{
    if (!track->gathering)
        return;
    gather_clear(track);
    metric_instances_unref(track->gathering->instances);
    free(track->gathering->cells.items);
    free(track->gathering);
    track->gathering = NULL;
}

bool gather_has_anything(const struct track *track)
{
    return track->gathering && track->gathering->has_anything;
}

/* Where the cell with this id is, or belongs. It is usually at `from`, but many that have departed may lie between. */
static size_t place_of(const struct gathering *gathering, size_t from, uint64_t id)
{
    size_t end = gathering->cells.count;

    if (from < end && gathering->cells.items[from].id >= id)
        return from;
    while (from < end) {
        size_t middle = from + (end - from) / 2;

        if (gathering->cells.items[middle].id < id)
            from = middle + 1;
        else
            end = middle;
    }
    return from;
}

/* Adds the cells that the values from `value` up to `end` lack, from position `at` on, in one pass. To insert them one
 * by one would move the later cells each time. Values that `except` has too are passed over, unless that is NULL. */
static void insert_cells(struct gathering *gathering, size_t at, const struct metric_value *value,
                         const struct metric_value *end, const struct metric_result *except)
{
    size_t later_count = gathering->cells.count - at, next = 0, in_except = 0;
    struct cell *later = metric_alloc(later_count, sizeof *later);

    memcpy(later, &gathering->cells.items[at], later_count * sizeof *later);
    gathering->cells.count = at;
    for (; value < end; value++) {
        uint64_t id = value_id(value);

        while (next < later_count && later[next].id < id)
            METRIC_PUSH(gathering->cells, later[next++]);

        bool has_cell = next < later_count && later[next].id == id;
        if (!has_cell && !(except && value_seek(except, id, &in_except)))
            METRIC_PUSH(gathering->cells, (struct cell){id});
    }
    while (next < later_count)
        METRIC_PUSH(gathering->cells, later[next++]);
    free(later);
}

/* Finds the cell for one of the result's values, or adds it. The caller must go on to ask for each later value in
 * turn, apart from those that `except` has. */
static inline struct cell *reach_cell(struct gathering *gathering, size_t *from, const struct metric_value *value,
                                      const struct metric_result *result, const struct metric_result *except)
{
    uint64_t id = value_id(value);
    size_t at = place_of(gathering, *from, id);

    if (at == gathering->cells.count) {
        static struct cell empty; /* to copy it is much quicker than the instruction that clears so few bytes */

        METRIC_PUSH(gathering->cells, empty);
        gathering->cells.items[at].id = id;
    } else if (gathering->cells.items[at].id != id) {
        insert_cells(gathering, at, value, result->values + result->count, except);
    }
    *from = at + 1;
    return &gathering->cells.items[at];
}

static void point_at(struct cell *cell, const struct metric_value *value)
{
    cell->instance = value->instance;
    cell->last = value->datum;
    cell->is_absent = false;
}

/* Copies what the cells borrow from the record `before`, unless they are about to be pointed at `after`. */
static void keep_departed(struct gathering *gathering, const struct metric_result *before,
                          const struct metric_result *after)
{
    struct metric_arena *arena = &gathering->arena;
    size_t in_after = 0, at = 0;

    for (size_t i = 0; gathering->cells.count && i < before->count; i++) {
        uint64_t id = value_id(&before->values[i]);

        if (after && value_seek(after, id, &in_after))
            continue;
        at = place_of(gathering, at, id);
        if (at == gathering->cells.count || gathering->cells.items[at].id != id)
            continue;

        struct cell *cell = &gathering->cells.items[at];
        cell->last = copy_datum(before->desc->type, cell->last, arena);
        if (cell->instance) {
            struct metric_instance *copy = metric_arena_alloc(arena, 1, sizeof *copy);

            *copy = *cell->instance;
            copy->name = metric_arena_strdup(arena, copy->name);
            copy->labels = metric_arena_strdup(arena, copy->labels);
            cell->instance = copy;
        }
    }
}

static void add_percentiles(const struct replay *replay, struct gathering *gathering, struct cell *cell,
                            const struct metric_histogram *histogram)
{
    if (replay->window.replay != REPLAY_TOTALS)
        return;
    if (!cell->percentiles)
        cell->percentiles = metric_arena_alloc(&gathering->arena, SERIES_PERCENTILE_COUNT, sizeof *cell->percentiles);
    for (size_t i = 0; i < SERIES_PERCENTILE_COUNT; i++) {
        double value = metric_histogram_quantile(histogram, percentiles[i] / 100.0);

        if (isfinite(value))
            series_total_add(&cell->percentiles[i], value, 1);
    }
}

/* How far along the link that time is, from 0 to 1. */
static double share_at(const struct rise *link, int64_t time)
{
    if (time <= link->from)
        return 0;
    return time >= link->to ? 1 : (double)(time - link->from) / (double)(link->to - link->from);
}

static bool add_histogram_part(const struct replay *replay, struct gathering *gathering, struct cell *cell,
                               union metric_datum before, const struct rise *link)
{
    struct metric_arena scratch = {0};
    union metric_datum start = before, end = before;
    bool rose = counter_between(METRIC_HISTOGRAM, &start, cell->last, share_at(link, replay->begin), &scratch) &&
                counter_between(METRIC_HISTOGRAM, &end, cell->last, share_at(link, replay->time), &scratch);

    if (rose) {
        const struct metric_histogram *added = histogram_increase(start.h, end.h, &scratch);

        add_percentiles(replay, gathering, cell, added);
        if (cell->added && histogram_same_buckets(cell->added, added)) {
            for (size_t i = 0; i < added->buckets; i++)
                ((uint64_t *)cell->added->counts)[i] += added->counts[i];
            cell->added->sum += added->sum;
        } else {
            cell->added = (struct metric_histogram *)metric_histogram_copy(added, &gathering->arena);
        }
        cell->total.weight = 1;
    }
    metric_arena_free(&scratch);
    return rose;
}

/* Adds what lies in the step of the link from `before` to the cell's last value. `link` needs only its times. */
static inline __attribute__((always_inline)) void add_part(const struct replay *replay, struct gathering *gathering,
                                                           struct cell *cell, enum metric_type type,
                                                           union metric_datum before, const struct rise *link)
{
    double amount;

    if (type == METRIC_HISTOGRAM) {
        cell->fell |= !add_histogram_part(replay, gathering, cell, before, link);
    } else if (!counter_increase(type, before, cell->last, &amount)) {
        cell->fell = true;
    } else if (link->from >= replay->begin && link->to <= replay->time) {
        rise_add(&cell->total, amount, seconds_of(link->elapsed));
    } else {
        struct rise rise = {link->from, link->to, link->elapsed, amount, !metricd_is_real(type)};

        rise_add_part(&cell->total, &rise, replay->begin, replay->time, 1);
    }
}

/* False if the two make no link, or none of it lies in the step. */
static bool find_link(const struct replay *replay, const struct held *from, const struct held *to, struct rise *link)
{
    if (!held_are_linked(from, to) || to->tick <= from->tick || to->tick - from->tick > LONGEST_LINK)
        return false;
    *link = (struct rise){from->tick, to->tick, to->sample->monotonic - from->sample->monotonic};
    return link->to > replay->begin && link->from < replay->time;
}

/* For a counter that is back within the step in which it went absent. */
static void add_absence(const struct replay *replay, struct gathering *gathering, struct cell *cell,
                        const struct held *record, const struct metric_value *value)
{
    int64_t absence = record->sample->monotonic - cell->left_at;
    union metric_datum left = cell->last;

    point_at(cell, value);
    if (cell->left_epoch == epoch_of(replay, record->result) && absence > 0 && absence <= LONGEST_ABSENCE)
        add_part(replay, gathering, cell, record->result->desc->type, left,
                 &(struct rise){record->tick - 1, record->tick, absence});
}

/* Takes in the record's counters, over `link`, or if that is NULL, with none. The record may lie beyond the step. */
static void gather_counters(const struct replay *replay, struct track *track, const struct held *record,
                            const struct rise *link)
{
    const struct metric_result *before = track->previous.result, *after = record->result;
    struct gathering *gathering = gathering_of(track);
    enum metric_type type = after->desc->type;
    bool is_beyond = record->tick > replay->time;
    size_t in_before = 0, in_cells = 0;

    assert(before || !link);
    if (link && track->is_transient)
        rise_add_part(&gathering->recorded, link, replay->begin, replay->time, 1);
    gathering->has_anything |= link != NULL;
    for (const struct metric_value *value = after->values; value && value < after->values + after->count; value++) {
        const struct metric_value *earlier = link ? value_seek(before, value_id(value), &in_before) : NULL;
        struct cell *cell = reach_cell(gathering, &in_cells, value, after, NULL);

        if (cell->is_absent) {
            if (!is_beyond)
                add_absence(replay, gathering, cell, record, value);
            continue;
        }
        point_at(cell, value);
        if (!earlier && !(link && is_new_process(after->desc, cell->id, track->newest)))
            continue;

        union metric_datum start = earlier ? earlier->datum : (union metric_datum){0};
        add_part(replay, gathering, cell, type, start, link);
        if (is_beyond && counter_between(type, &start, value->datum, share_at(link, replay->time), &gathering->arena))
            cell->last = start;
    }
}

/* Notes the counters that the next record lacks, in case they are back within the step. */
static void note_absences(const struct replay *replay, struct track *track, const struct metric_result *after)
{
    const struct held *before = &track->previous;
    size_t in_after = 0, in_cells = 0;

    for (size_t i = 0; before->tick >= replay->begin && i < before->result->count; i++) {
        const struct metric_value *value = &before->result->values[i];

        if (value_seek(after, value_id(value), &in_after))
            continue;

        struct cell *cell = reach_cell(gathering_of(track), &in_cells, value, before->result, after);
        point_at(cell, value);
        cell->is_absent = true;
        cell->left_at = before->sample->monotonic;
        cell->left_epoch = epoch_of(replay, before->result);
    }
}

static bool is_less(enum metric_type type, union metric_datum a, union metric_datum b)
{
    if (metricd_is_signed(type))
        return a.i < b.i;
    return metricd_is_unsigned(type) ? a.u < b.u : a.d < b.d;
}

void gather_values(const struct replay *replay, struct gathering *gathering, const struct metric_result *result)
{
    enum metric_type type = result->desc->type;
    size_t at = 0;

    for (size_t i = 0; i < result->count; i++) {
        struct cell *cell = reach_cell(gathering, &at, &result->values[i], result, NULL);

        point_at(cell, &result->values[i]);
        if (type == METRIC_HISTOGRAM)
            add_percentiles(replay, gathering, cell, cell->last.h);
        if (!metric_type_is_numeric(type)) {
            cell->total.weight = 1;
            continue;
        }

        double number = number_of(type, cell->last);
        if (isnan(number))
            continue;
        if (cell->total.weight == 0 || is_less(type, cell->last, cell->least))
            cell->least = cell->last;
        if (cell->total.weight == 0 || is_less(type, cell->most, cell->last))
            cell->most = cell->last;
        series_total_add(&cell->total, number, 1);
    }
}

/* Whether the two have values for the very same instances, as is usual and quick to see. */
static bool have_same_instances(const struct metric_result *a, const struct metric_result *b)
{
    if (a->count != b->count || a->instances != b->instances)
        return false;
    return !a->instances || a->count == a->instances->count;
}

void gather_record(const struct replay *replay, struct track *track, const struct held *record)
{
    const struct metric_result *before = track->previous.result;
    const struct metric_result *after = record ? record->result : NULL;
    bool in_step = after && record->tick > replay->begin;

    if (after && (!before || after->desc != before->desc)) {
        track->is_transient = has_transient_instances(after->desc);

        /* What was gathered under another description cannot be added to. */
        if (!metric_desc_same_series(after->desc, before ? before->desc : &track->desc)) {
            gather_free(track);
            before = NULL;
        }
    }

    bool takes_counters = in_step && gathers_links(&replay->window, after->desc);
    bool takes_values = in_step && gathers_records(&replay->window, track, after->desc);
    bool carries_on = takes_counters || takes_values;
    if (before && !(carries_on && have_same_instances(before, after))) {
        if (takes_counters)
            note_absences(replay, track, after);
        if (track->gathering)
            keep_departed(track->gathering, before, carries_on ? after : NULL);
    }
    if (takes_counters) {
        struct rise link;

        gather_counters(replay, track, record, find_link(replay, &track->previous, record, &link) ? &link : NULL);
    }
    if (takes_values)
        gather_values(replay, gathering_of(track), after);
    if (in_step && window_reduces(&replay->window)) {
        gathering_of(track)->has_record = true;
        track->gathering->has_anything |= after->count || after->error;
    }
}

/* The last step ends at the latest record of any metric. The last records of the others may be a moment earlier. */
bool is_at_end(const struct replay *replay, const struct track *track)
{
    const struct held *previous = &track->previous;

    if (previous->tick >= replay->time)
        return true;
    if (!previous->sample || track_next(track)->sample || replay->time != replay->latest_tick)
        return false;

    int64_t before = track->spacing ? previous->tick - track->spacing : 0;
    return metricd_series_tick(previous->tick, previous->sample->monotonic, before, replay->time, 0) == replay->time;
}

static void note_continuity(const struct replay *replay, struct track *track)
{
    const struct metric_result *result = track->previous.result;
    struct gathering *gathering = gathering_of(track);
    const struct held *next = track_next(track);
    bool is_there = result && !result->error && !replay->gap;

    if (is_there && !result->desc->indom)
        is_there = result->count &&
                   (is_at_end(replay, track) || (held_are_linked(&track->previous, next) && next->result->count));
    gathering->continues =
        is_there && gathering->was_there && !metricd_has_restarted(gathering->epoch, epoch_of(replay, result));
    gathering->was_there = is_there;
    gathering->epoch = is_there ? epoch_of(replay, track->previous.result) : 0;
}

void gather_finish(const struct replay *replay, struct track *track)
{
    const struct metric_desc *desc = track->previous.result ? track->previous.result->desc : &track->desc;
    struct rise link;

    if (!gathers_links(&replay->window, desc))
        return;
    if (!is_at_end(replay, track) && find_link(replay, &track->previous, track_next(track), &link))
        gather_counters(replay, track, track_next(track), &link);
    if (!window_reduces(&replay->window))
        note_continuity(replay, track);

    struct gathering *gathering = track->gathering;
    if (!gathering || gathering->recorded.weight == 0 || desc->type == METRIC_HISTOGRAM)
        return;
    for (size_t i = 0; i < gathering->cells.count; i++)
        total_add_absence(&gathering->cells.items[i].total, gathering->recorded.weight);
}
