/* Making the results of a step from what was gathered of it: the values at its end, or their reductions. */
#include "cells.h"

#include <math.h>
#include <stdlib.h>

static unsigned rate_flags(const struct metric_window *window)
{
    return window->rates & (METRIC_RAW | METRIC_UTILISATION);
}

struct metric_desc reduced_desc(const struct metric_desc *desc, const struct metric_window *window)
{
    struct metric_desc reduced = metric_rates_desc(desc, rate_flags(window));

    if (window->replay >= METRIC_REPLAY_MEAN && metric_type_is_numeric(reduced.type))
        reduced.type = METRIC_DOUBLE;
    return reduced;
}

/* Gives the result each value as it is at the end of the step. */
static void fill_values_at_end(const struct replay *replay, struct metric_sample *sample, size_t index)
{
    const struct track *track = replay->tracks.entries[index];
    const struct held *previous = &track->previous, *next = track_next(track);
    struct metric_result *result = &sample->results[index];

    if (!previous->sample)
        return;

    const struct metric_desc *desc = previous->result->desc;
    tracks_copy(&replay->tracks, sample, index, previous->result);
    result->epoch = epoch_of(replay, track->previous.result);
    if (is_at_end(replay, track) || desc->semantics == METRIC_DISCRETE)
        return;
    if (!held_are_linked(previous, next) || next->tick - previous->tick > LONGEST_LINK) {
        result->count = 0;
        return;
    }

    double share = (double)(replay->time - previous->tick) / (double)(next->tick - previous->tick);
    size_t kept = 0, at = 0;
    for (size_t i = 0; i < result->count; i++) {
        struct metric_value value = result->values[i];
        const struct metric_value *later = value_seek(next->result, value_id(&value), &at);

        if (!later)
            continue;
        if (desc->semantics != METRIC_COUNTER ||
            counter_between(desc->type, &value.datum, later->datum, share, &sample->arena))
            result->values[kept++] = value;
    }
    result->count = kept;
}

/* The result's values point to instances all over. This gives it a list of its own, the same as last time if it can. */
static void list_instances(struct gathering *gathering, struct metric_result *result)
{
    struct metric_instances *list = metric_instances_new(result->count);
    struct metric_arena scratch = {0};

    for (size_t i = 0; i < result->count; i++)
        metric_instances_add(list, result->values[i].instance);

    struct metric_instances_change change = metric_instances_diff(gathering->instances, list, &scratch);
    if (gathering->instances && !change.added_count && !change.removed_count) {
        metric_instances_unref(list);
    } else {
        metric_instances_unref(gathering->instances);
        gathering->instances = list;
    }
    metric_arena_free(&scratch);
    metric_instances_unref(result->instances);
    result->instances = metric_instances_ref(gathering->instances);
    for (size_t i = 0; i < result->count; i++)
        result->values[i].instance = &result->instances->items[i];
}

static bool is_selected(const struct replay *replay, const struct metric_result *result, const struct cell *cell)
{
    const struct metric_selector *selector = &replay->tracks.index.query.selectors[result->desc->selector];

    return cell->total.weight > 0 &&
           (!selector->instance_count || !cell->instance || metric_selector_takes_instance(selector, cell->instance));
}

/* Adds the instances that were there within the step but not at its end, each with its last value. */
static void add_departed(const struct replay *replay, struct gathering *gathering, struct metric_result *result,
                         struct metric_arena *arena)
{
    const struct metric_result at_end = *result;
    size_t copied = 0, at = 0;

    for (size_t i = 0; i < gathering->cells.count; i++) {
        const struct cell *cell = &gathering->cells.items[i];

        if (value_seek(&at_end, cell->id, &at) || cell->fell || !is_selected(replay, result, cell))
            continue;
        if (result->values == at_end.values) {
            result->values = metric_arena_alloc(arena, at_end.count + gathering->cells.count, sizeof *result->values);
            result->count = 0;
        }
        while (copied < at)
            result->values[result->count++] = at_end.values[copied++];
        result->values[result->count++] =
            (struct metric_value){cell->instance, copy_datum(result->desc->type, cell->last, arena)};
    }
    if (result->values == at_end.values)
        return;
    while (copied < at_end.count)
        result->values[result->count++] = at_end.values[copied++];
    list_instances(gathering, result);
}

/* A value that never changed is given as it was, and not with the rounding of a sum. */
static double mean_of(const struct series_total *total)
{
    double mean = total->sum / total->weight;

    return total->min == total->max && fabs(mean - total->min) <= 1e-12 * fabs(mean) ? total->min : mean;
}

static struct increases *increases_in_step(const struct gathering *gathering, struct metric_arena *arena)
{
    size_t most = gathering->continues ? gathering->cells.count : 0;
    struct increases *increases = metric_arena_alloc(arena, 1, sizeof *increases + most * sizeof *increases->items);

    for (size_t i = 0; i < most; i++) {
        const struct cell *cell = &gathering->cells.items[i];
        struct increase increase = {cell->id, {.d = cell->total.sum}};

        if (cell->fell || cell->total.weight == 0)
            continue;
        increase.rate = mean_of(&cell->total);
        if (cell->added)
            increase.amount.h = metric_histogram_copy(cell->added, arena);
        increases->items[increases->count++] = increase;
    }
    return increases;
}

static void fill_plain(const struct replay *replay, struct metric_sample *sample, size_t index)
{
    const struct track *track = replay->tracks.entries[index];
    struct gathering *gathering = track->gathering;
    struct metric_result *result = &sample->results[index];
    bool is_counter = track->desc.semantics == METRIC_COUNTER;

    fill_values_at_end(replay, sample, index);
    if (!gathering || !track->previous.sample)
        return;
    if (track->desc.indom && !result->error && (!is_counter || gathering->continues))
        add_departed(replay, gathering, result, &sample->arena);
    if (is_counter)
        result->reserved = increases_in_step(gathering, &sample->arena);
}

static union metric_datum reduce(const struct replay *replay, const struct metric_desc *desc, const struct cell *cell,
                                 struct metric_arena *arena)
{
    unsigned kind = replay->window.replay;

    if (!metric_type_is_numeric(desc->type))
        return copy_datum(desc->type, cell->added ? (union metric_datum){.h = cell->added} : cell->last, arena);
    if (!gathers_links(&replay->window, desc)) {
        if (kind >= METRIC_REPLAY_MEAN)
            return (union metric_datum){.d = mean_of(&cell->total)};
        return kind == METRIC_REPLAY_MIN ? cell->least : cell->most;
    }

    double rate = mean_of(&cell->total);
    if (kind < METRIC_REPLAY_MEAN)
        rate = kind == METRIC_REPLAY_MIN ? fmin(cell->total.min, rate) : fmax(cell->total.max, rate);
    return (union metric_datum){.d = rate * rate_factor(desc, rate_flags(&replay->window))};
}

/* A percentile's mean is that of all the step's observations, and its extremes are those of the step's records. */
static void fill_totals(struct series_total *totals, const struct cell *cell, const struct metric_value *value,
                        enum metric_type type)
{
    if (type != METRIC_HISTOGRAM) {
        *totals = cell->total;
        return;
    }
    for (size_t i = 0; cell->percentiles && i < SERIES_PERCENTILE_COUNT; i++) {
        double whole = metric_histogram_quantile(value->datum.h, percentiles[i] / 100.0);

        if (!isfinite(whole))
            continue;
        totals[i] = cell->percentiles[i];
        series_total_add(&totals[i], whole, 1);
        totals[i].sum = whole * totals[i].weight;
    }
}

/* A step with no record has the values that hold at its end. */
static void gather_held_values(const struct replay *replay, struct metric_sample *sample, size_t index,
                               struct gathering *into)
{
    struct metric_result *result = &sample->results[index];
    struct metric_result held;

    fill_values_at_end(replay, sample, index);
    held = *result;
    held.desc = &replay->tracks.entries[index]->desc;
    gather_values(replay, into, &held);
}

static void fill_reduced(const struct replay *replay, struct metric_sample *sample, size_t index)
{
    struct track *track = replay->tracks.entries[index];
    const struct metric_desc *desc = &track->desc;
    struct metric_result *result = &sample->results[index];
    struct gathering *gathering = gathering_of(track);
    struct gathering held = {0};
    const struct gathering *source = gathering;

    if (!gathering->has_record && !gathers_links(&replay->window, desc)) {
        gather_held_values(replay, sample, index, &held);
        source = &held;
    }

    size_t each = desc->type == METRIC_HISTOGRAM ? SERIES_PERCENTILE_COUNT : 1;
    struct step_totals *totals = NULL;
    if (replay->window.replay == REPLAY_TOTALS && desc->type != METRIC_STRING) {
        totals =
            metric_arena_alloc(&sample->arena, 1, sizeof *totals + source->cells.count * each * sizeof *totals->items);
        totals->recorded = (struct metric_desc){.type = desc->type, desc->semantics, desc->units};
    }
    result->values = metric_arena_alloc(&sample->arena, source->cells.count, sizeof *result->values);
    result->count = 0;
    for (size_t i = 0; i < source->cells.count; i++) {
        const struct cell *cell = &source->cells.items[i];
        struct metric_value *value = &result->values[result->count];

        if (!is_selected(replay, result, cell))
            continue;
        *value = (struct metric_value){cell->instance, reduce(replay, desc, cell, &sample->arena)};
        if (totals)
            fill_totals(&totals->items[result->count * each], cell, value, desc->type);
        result->count++;
    }
    if (desc->indom)
        list_instances(gathering, result);
    if (!result->count && track->previous.sample && track->previous.result->error)
        tracks_copy(&replay->tracks, sample, index, track->previous.result);
    result->epoch = replay->gaps;
    result->reserved = totals;
    free(held.cells.items);
    metric_arena_free(&held.arena);
}

void gather_result(const struct replay *replay, struct metric_sample *sample, size_t index)
{
    if (window_reduces(&replay->window))
        fill_reduced(replay, sample, index);
    else
        fill_plain(replay, sample, index);
}
