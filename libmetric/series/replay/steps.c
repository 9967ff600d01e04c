/* Replay in even steps, plain or reduced.
 *
 * To make a step, each metric needs its records within the step and the one after that. Records are read in the order
 * in which they were written, so while the next record of a slow metric is awaited, those of the quick ones queue up in
 * their tracks. If the queues grow too long, a second cursor looks ahead for just the slow ones. Reading stops at a
 * barrier, which is a gap or a step of the clock, until the steps have reached it. */
#include "gather.h"

#include <stdlib.h>

enum {
    MOST_QUEUED = 1 << 16,
    DEEPEST_QUEUE = 1 << 12,
    MOST_EMPTY_STEPS = 10000, /* a gap of over LONGEST_LINK is not shown step by step if it has more */
};

static bool is_discrete(const struct held *held)
{
    return held->result->desc->semantics == METRIC_DISCRETE;
}

static bool needs_next(const struct replay *replay, const struct track *track)
{
    const struct held *previous = &track->previous;

    if (!previous->sample || previous->tick >= replay->time || track_next(track)->sample || track->has_no_next)
        return false;
    if (is_discrete(previous) || previous->result->error)
        return false;
    if (!previous->result->count && !track->is_transient)
        return false;

    /* While following, a metric that is no longer recorded must not hold up the others for long. */
    int64_t patience = LONGEST_LINK;
    if (replay->following)
        patience = track->spacing ? 3 * track->spacing : 150 * METRIC_SECOND;
    return replay->latest - previous->tick <= patience;
}

static bool any_needs_next(const struct replay *replay)
{
    for (size_t i = 0; i < replay->tracks.all.count; i++)
        if (needs_next(replay, replay->tracks.all.items[i]))
            return true;
    return false;
}

static bool holds_too_much(const struct replay *replay)
{
    for (size_t i = 0; replay->queued > DEEPEST_QUEUE && i < replay->tracks.all.count; i++)
        if (replay->tracks.all.items[i]->ahead.count - replay->tracks.all.items[i]->ahead_from > DEEPEST_QUEUE)
            return true;
    return replay->queued > MOST_QUEUED;
}

static int64_t tick_of(const struct replay *replay, const struct metric_sample *record, const struct held *before)
{
    int64_t previous = before->sample ? before->sample->time : 0;

    return metricd_series_tick(record->time, record->monotonic, previous, replay->origin, replay->window.interval);
}

static void advance(struct replay *replay, struct track *track, struct held record)
{
    gather_record(replay, track, &record);
    track_advance(track, record);
    replay->offset = record.sample->monotonic - record.tick;
    if (replay->gap) {
        metric_sample_unref(replay->gap);
        replay->gap = NULL;
    }
}

/* Moves on past the queued records that are no longer ahead. */
static void settle(struct replay *replay)
{
    for (size_t i = 0; replay->queued && i < replay->tracks.all.count; i++) {
        struct track *track = replay->tracks.all.items[i];
        struct held *ahead = track->ahead.items;

        while (track->ahead_from < track->ahead.count && ahead[track->ahead_from].tick <= replay->time) {
            advance(replay, track, ahead[track->ahead_from++]);
            replay->queued--;
        }
        if (track->ahead_from && track->ahead_from * 2 >= track->ahead.count) {
            track->ahead.count -= track->ahead_from;
            memmove(ahead, ahead + track->ahead_from, track->ahead.count * sizeof *ahead);
            track->ahead_from = 0;
        }
    }
}

/* Takes the waiting record, which is no gap, into its tracks. */
static void take_in(struct replay *replay)
{
    struct metric_sample *record = replay->waiting.sample;
    struct track *const *bound = tracks_bind(&replay->tracks, record);
    const struct metric_sample *last_before = record;
    int64_t tick = record->time;

    if (replay->gap && !replay->gap_end)
        replay->gap_end = record->time;
    for (size_t i = 0; i < record->count; i++) {
        struct track *track = bound[i];

        if (!track)
            continue;

        bool has_queue = track->ahead.count > track->ahead_from;
        const struct held *before = has_queue ? &track->ahead.items[track->ahead.count - 1] : &track->previous;
        /* What a maker makes has the metrics of other groups too, and one that two selectors chose twice. */
        if (replay->maker.make && (!is_recorded(&record->results[i]) || before->sample == record))
            continue;
        if (before->sample != last_before)
            tick = tick_of(replay, record, before);
        last_before = before->sample;

        struct held held = {metric_sample_ref(record), &record->results[i], tick};
        if (track->scouted.sample)
            held_release(&track->scouted);
        track->has_no_next = false;
        if (tick <= replay->time && !has_queue) {
            advance(replay, track, held);
        } else {
            METRIC_PUSH(track->ahead, held);
            replay->queued++;
        }
    }
    if (record->time > replay->latest) {
        replay->latest = record->time;
        replay->latest_tick = tick;
    }
    replay->waiting = (struct record){0};
    metric_sample_unref(record);
}

static bool is_barrier(const struct record *record)
{
    return record->sample && (record->sample->error || record->stepped);
}

/* A maker must see every record in order, so what it makes cannot be looked ahead for. */
static void scout(struct replay *replay)
{
    struct tracks *tracks = &replay->tracks;

    for (size_t i = 0; i < tracks->all.count; i++) {
        struct track *track = tracks->all.items[i];

        track->sought = needs_next(replay, track);
        track->has_no_next |= track->sought;
    }
    if (replay->maker.make)
        return;
    tracks_look_ahead(tracks, replay->timeline, cursor_position(&replay->cursor), replay->latest);
    for (size_t i = 0; i < tracks->all.count; i++) {
        struct track *track = tracks->all.items[i];

        if (track->scouted.sample)
            track->scouted.tick = tick_of(replay, track->scouted.sample, &track->previous);
    }
}

/* The end of the first step that is at or after `time`, and in the window. */
static int64_t step_from(const struct replay *replay, int64_t time)
{
    const struct metric_window *window = &replay->window;
    int64_t tick = metricd_series_tick(time, 0, 0, window->start, window->interval);

    if (window->flags & METRIC_FROM_FIRST_VALUE)
        return time > window->start ? time : window->start;
    return tick <= window->start ? window->start
                                 : window->start + metric_time_align(tick - window->start, window->interval);
}

/* Goes on with the step that a record at `time` belongs to. Whatever comes before that record in the window, such as
 * the link that leads to it, is part of that step. */
static void jump_to(struct replay *replay, int64_t time)
{
    const struct metric_window *window = &replay->window;
    bool from_first = window->flags & METRIC_FROM_FIRST_VALUE;

    replay->time = replay->origin = step_from(replay, time);
    replay->begin = !from_first && replay->time == window->start ? window->start : -FARTHEST_TIME;
    if (window_reduces(window) && (from_first || replay->time == window->start))
        replay->time += window->interval;
    replay->shown = -FARTHEST_TIME;
    replay->has_jumped = true;
}

static void forget_previous(struct replay *replay, struct track *track)
{
    gather_record(replay, track, NULL);
    held_release(&track->previous);
}

/* The records before a step of the clock are moved to the times that the new clock would have given them. */
static void cross_clock_step(struct replay *replay, const struct metric_sample *record)
{
    for (size_t i = 0; i < replay->tracks.all.count; i++) {
        struct track *track = replay->tracks.all.items[i];
        struct held *previous = &track->previous;

        if (!previous->sample)
            continue;

        int64_t elapsed = record->monotonic - previous->sample->monotonic;
        if (elapsed > 0 && elapsed <= LONGEST_LINK)
            previous->tick = record->time - elapsed;
        else if (!is_discrete(previous))
            forget_previous(replay, track);
    }
    if (replay->latest == -FARTHEST_TIME)
        return;

    /* Times that the clock jumped over never happened, and those that it repeats happened twice. */
    if (replay->window.interval && (record->time < replay->latest || record->time > replay->time))
        jump_to(replay, record->time);
    replay->latest = replay->latest_tick = record->time - 1;
}

static void cross_barrier(struct replay *replay)
{
    struct record *barrier = &replay->waiting;

    for (size_t i = 0; i < replay->tracks.all.count; i++) {
        track_forget_ahead(replay->tracks.all.items[i]);
        if (barrier->sample->error)
            forget_previous(replay, replay->tracks.all.items[i]);
    }
    replay->queued = 0;
    replay->gap_end = 0;
    if (barrier->stepped)
        cross_clock_step(replay, barrier->sample);
    barrier->stepped = false;
    if (barrier->sample->error) {
        metric_sample_unref(replay->gap);
        replay->gap = barrier->sample;
        replay->gaps++;
        barrier->sample = NULL;
    }
}

/* A gap is written a moment after the last record, which may still count at this step's end. */
static bool has_reached(const struct replay *replay, const struct record *barrier)
{
    if (replay->time <= replay->latest_tick)
        return false;
    return barrier->stepped || replay->time >= barrier->sample->time;
}

static bool has_gathered(const struct tracks *tracks)
{
    for (size_t i = 0; i < tracks->all.count; i++)
        if (gather_has_anything(tracks->all.items[i]))
            return true;
    return false;
}

static bool goes_to_last_value(const struct replay *replay)
{
    return (replay->window.flags & METRIC_TO_LAST_VALUE) && !replay->following;
}

static bool is_final_gap(const struct replay *replay, const struct metric_sample *record)
{
    return record->error && goes_to_last_value(replay) && record->time >= replay->timeline->last &&
           replay->latest_tick > replay->shown;
}

/* How far a record must be beyond the step's end to show that no more of them count in the step. */
static int64_t margin_of(const struct replay *replay)
{
    int64_t interval = replay->window.interval;

    return interval && interval / 2 < LARGEST_SLACK ? interval / 2 : LARGEST_SLACK;
}

enum supply {
    ENOUGH,
    EXHAUSTED, /* there are no more records, for now */
    CUT_SHORT, /* the clock was set within a step that reduces */
};

/* Reads until the step's values are known. */
static enum supply fill(struct replay *replay)
{
    int64_t margin = margin_of(replay);

    settle(replay);
    for (;;) {
        bool is_past = replay->latest > replay->time + margin && !replay->waiting.sample;

        if (is_past && !any_needs_next(replay))
            return ENOUGH;
        if (is_past && !replay->following && holds_too_much(replay)) {
            scout(replay);
            return ENOUGH;
        }
        if (!replay_peek(replay) || is_final_gap(replay, replay->waiting.sample))
            return EXHAUSTED;
        if (!is_barrier(&replay->waiting)) {
            take_in(replay);
            continue;
        }
        if (!has_reached(replay, &replay->waiting))
            return ENOUGH;
        if (replay->waiting.stepped && window_reduces(&replay->window) && has_gathered(&replay->tracks))
            return CUT_SHORT;
        cross_barrier(replay);
    }
}

/* Makes the step that ends at `time`, with that label. */
static struct metric_sample *make_step(struct replay *replay, int64_t label)
{
    struct tracks *tracks = &replay->tracks;
    struct metric_sample *sample;

    for (size_t i = 0; i < tracks->all.count; i++) {
        struct track *track = tracks->all.items[i];

        if (track->previous.sample)
            tracks_adopt(tracks, track, track->previous.result);
        gather_finish(replay, track);
    }
    if (replay->gap && !(window_reduces(&replay->window) && has_gathered(tracks))) {
        struct metric_error cause;

        metric_fail(&cause, replay->gap->error, "%s", replay->gap->message);
        sample = metric_sample_gap(tracks_catalog(tracks), label, &cause);
    } else {
        sample = tracks_sample(tracks, NULL);
        sample->time = label;
        sample->monotonic = (int64_t)((uint64_t)replay->time + (uint64_t)replay->offset);
        for (size_t i = 0; i < sample->count; i++)
            if (tracks->entries[i])
                gather_result(replay, sample, i);
    }
    for (size_t i = 0; i < tracks->all.count; i++)
        gather_clear(tracks->all.items[i]);
    replay->shown = replay->begin = replay->time;
    replay->has_jumped = false;
    return sample;
}

/* Makes a step that ends early, at the latest record. */
static struct metric_sample *make_short_step(struct replay *replay)
{
    int64_t whole_step = replay->time;

    replay->time = replay->latest_tick;
    settle(replay);

    struct metric_sample *sample = make_step(replay, replay->latest);
    replay->time = whole_step;
    return sample;
}

static int compare_times(const void *left, const void *right)
{
    const struct metric_sample *a = *(struct metric_sample *const *)left, *b = *(struct metric_sample *const *)right;

    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

/* Shows the maker the records from before the window that its operands were last in, the oldest first. */
static void prime_maker(struct replay *replay)
{
    struct tracks *operands = &replay->operands;
    struct metric_sample **records = metric_alloc(operands->all.count, sizeof *records);
    size_t count = 0;

    for (size_t i = 0; i < operands->all.count; i++) {
        struct held *previous = &operands->all.items[i]->previous;

        if (previous->sample)
            records[count++] = metric_sample_ref(previous->sample);
        held_release(previous);
    }
    qsort(records, count, sizeof *records, compare_times);
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && records[i + 1] == records[i]) {
            metric_sample_unref(records[i]);
            continue;
        }
        replay->waiting.sample = replay_make(replay, records[i]);
        take_in(replay);
    }
    replay->latest = replay->latest_tick = -FARTHEST_TIME;
    free(records);
}

/* Passes the gaps before the first record. False if there is none. */
static bool find_first_record(struct replay *replay)
{
    while (replay_peek(replay)) {
        replay->waiting.stepped = false;
        if (!replay->waiting.sample->error)
            return true;
        cross_barrier(replay);
    }
    return false;
}

/* If several groups begin together, the first plain step is at the last of them, so that it has them all. */
static void take_first_records(struct replay *replay)
{
    int64_t first = replay->waiting.sample->time;

    while (replay_peek(replay) && !is_barrier(&replay->waiting)) {
        const struct metric_sample *record = replay->waiting.sample;

        if (record->time > first + margin_of(replay))
            break;
        if (record->time > first && tracks_bind(&replay->tracks, record)[0]->previous.sample)
            break;
        if (record->time > replay->time)
            replay->time = replay->begin = replay->origin = record->time;
        take_in(replay);
    }
}

static bool seat(struct replay *replay)
{
    const struct metric_window *window = &replay->window;

    replay->time = replay->begin = replay->origin = window->start;
    if (!replay_seat(replay))
        return false;
    if (replay->maker.make)
        prime_maker(replay);
    for (size_t i = 0; i < replay->tracks.all.count; i++) {
        struct track *track = replay->tracks.all.items[i];
        struct held record = track->previous;

        if (!record.sample)
            continue;
        track->previous = (struct held){0};
        record.tick = tick_of(replay, record.sample, &track->previous);
        track_advance(track, record);
        replay->offset = record.sample->monotonic - record.tick;
    }
    if (window_reduces(window))
        replay->time += window->interval;
    return true;
}

/* False if there is nothing to replay yet. */
static bool start(struct replay *replay)
{
    const struct metric_window *window = &replay->window;

    if (!replay->cursor.walk.timeline && !seat(replay))
        return false;
    if (!(window->flags & METRIC_FROM_FIRST_VALUE))
        return true;
    if (!find_first_record(replay))
        return !replay->following;

    int64_t first = replay->waiting.sample->time;
    replay->time = replay->begin = replay->origin = first;
    if (window_reduces(window)) {
        replay->begin = -FARTHEST_TIME; /* or no step would hold the first record */
        replay->time += window->interval;
    } else {
        take_first_records(replay);
    }
    return true;
}

static bool all_discrete(const struct tracks *tracks)
{
    for (size_t i = 0; i < tracks->all.count; i++)
        if (tracks->all.items[i]->desc.semantics != METRIC_DISCRETE)
            return false;
    return true;
}

/* For a follower that has read all there is: whether the step may still change. */
static bool must_wait(const struct replay *replay)
{
    if (replay->time > replay->window.end)
        return false;
    if (all_discrete(&replay->tracks))
        return replay->time > replay->timeline->last;
    return replay->time > replay->latest_tick || any_needs_next(replay);
}

/* A last record that is close to a step takes the step's place. */
static bool has_come_to_last_value(const struct replay *replay)
{
    int64_t close = replay->window.interval / 10 < METRIC_SECOND ? replay->window.interval / 10 : METRIC_SECOND;

    if (!goes_to_last_value(replay) || replay->latest > replay->time + close)
        return false;
    return window_reduces(&replay->window) || !all_discrete(&replay->tracks);
}

static bool has_last_step(const struct replay *replay)
{
    if (window_reduces(&replay->window))
        return has_gathered(&replay->tracks) || replay->queued;
    return replay->latest_tick > replay->shown && replay->latest_tick >= replay->window.start && !replay->gap;
}

/* A clock that was wrong when the logger started leaves a gap of years. */
static bool is_in_endless_gap(const struct replay *replay)
{
    const struct metric_window *window = &replay->window;

    if (!replay->gap || !replay->gap_end || !window->interval || replay->gap_end - replay->gap->time <= LONGEST_LINK)
        return false;
    if (step_from(replay, replay->gap_end) <= replay->time || (window_reduces(window) && has_gathered(&replay->tracks)))
        return false;
    if (replay->gap_end > replay->last_written || replay->has_jumped)
        return true;
    return replay->shown >= replay->gap->time && (replay->gap_end - replay->time) / window->interval > MOST_EMPTY_STEPS;
}

/* Past the window's end, the rest of this stretch is of no use. False unless the clock was set back into the window. */
static bool go_back_into_window(struct replay *replay)
{
    bool is_next = replay->waiting.stepped && replay->waiting.sample->time <= replay->window.end;

    if (!is_next && !replay_seek_step_back(replay))
        return false;
    for (size_t i = 0; i < replay->tracks.all.count; i++) {
        struct track *track = replay->tracks.all.items[i];

        gather_free(track);
        if (track->previous.sample && !is_discrete(&track->previous))
            held_release(&track->previous);
    }
    replay->gaps++;
    replay->latest = replay->latest_tick = replay->time;
    cross_barrier(replay);
    return true;
}

/* The last step of a reduction ends with the window. */
static void cut_step_to_window(struct replay *replay)
{
    int64_t end = replay->window.end;

    if (window_reduces(&replay->window) && !goes_to_last_value(replay) && replay->time > end &&
        replay->time - replay->window.interval < end)
        replay->time = end;
}

static bool is_past_window(const struct replay *replay)
{
    int64_t reach = window_reduces(&replay->window) && goes_to_last_value(replay) ? replay->window.interval : 0;

    return replay->time - reach > replay->window.end;
}

int replay_step(struct replay *replay, struct metric_sample **out)
{
    if (!replay->started && !start(replay))
        return replay->following ? METRIC_EAGAIN : METRIC_EEND;
    replay->started = true;
    while (!replay->finished) {
        cut_step_to_window(replay);

        enum supply supply = fill(replay);
        if (supply == EXHAUSTED && replay->following && must_wait(replay))
            return METRIC_EAGAIN;
        if (supply == CUT_SHORT && !is_past_window(replay)) {
            *out = make_short_step(replay);
            return 0;
        }
        if (supply == EXHAUSTED && has_come_to_last_value(replay)) {
            replay->finished = true;
            if (!has_last_step(replay))
                break;
            *out = make_short_step(replay);
            return 0;
        }
        if (is_past_window(replay)) {
            replay->finished = !go_back_into_window(replay);
        } else if (is_in_endless_gap(replay)) {
            jump_to(replay, replay->gap_end);
        } else {
            *out = make_step(replay, replay->time);
            replay->time += replay->window.interval;
            replay->finished = !replay->window.interval;
            return 0;
        }
    }
    return METRIC_EEND;
}
