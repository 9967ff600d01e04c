/* Replay in even steps. Each track holds the record before the step's time, and those after it that have been read.
 * Reading stops at a barrier, which is a gap or a step of the clock, until the steps have reached it. */
#include "replay.h"

/* Past so many results or records, a metric's next record is sought by a cursor of its own, which keeps nothing else.
 */
enum { MOST_QUEUED = 1 << 16, DEEPEST_QUEUE = 1 << 12 };

static struct held *next_of(struct track *track)
{
    return track->ahead.count > track->ahead_from ? &track->ahead.items[track->ahead_from] : &track->scouted;
}

static bool needs_next(const struct replay *replay, struct track *track)
{
    const struct held *previous = &track->previous;

    if (!previous->sample || next_of(track)->sample || track->barren || !previous->result->count ||
        previous->sample->time >= replay->time || previous->result->desc->semantics == METRIC_DISCRETE)
        return false;
    /* While following, a metric that is no longer recorded must not hold up the others for long. */
    int64_t patience = !replay->following ? LONGEST_REACH : track->spacing ? 3 * track->spacing : 150 * METRIC_SECOND;
    return replay->latest - previous->sample->time <= patience;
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
    for (size_t i = 0; i < replay->tracks.all.count; i++)
        if (replay->tracks.all.items[i]->ahead.count - replay->tracks.all.items[i]->ahead_from > DEEPEST_QUEUE)
            return true;
    return replay->queued > MOST_QUEUED;
}

static void advance(struct replay *replay, struct track *track, struct held record)
{
    if (track->previous.sample && record.sample->time - track->previous.sample->time < LONGEST_REACH)
        track->spacing = record.sample->time - track->previous.sample->time;
    release(&track->previous);
    track->previous = record;
    replay->offset = record.sample->monotonic - record.sample->time;
    if (replay->gap) {
        metric_sample_unref(replay->gap);
        replay->gap = NULL;
    }
}

/* Moves the records that are no longer ahead to `previous`. */
static void settle(struct replay *replay)
{
    for (size_t i = 0; replay->queued && i < replay->tracks.all.count; i++) {
        struct track *track = replay->tracks.all.items[i];
        struct held *ahead = track->ahead.items;

        for (; track->ahead_from < track->ahead.count && ahead[track->ahead_from].sample->time <= replay->time;
             replay->queued--)
            advance(replay, track, ahead[track->ahead_from++]);
        if (track->ahead_from && track->ahead_from * 2 >= track->ahead.count) {
            track->ahead.count -= track->ahead_from;
            memmove(ahead, ahead + track->ahead_from, track->ahead.count * sizeof *ahead);
            track->ahead_from = 0;
        }
    }
}

static void take_in(struct replay *replay)
{
    struct metric_sample *record = replay->waiting.sample;
    struct track *const *bound = tracks_bind(&replay->tracks, record);

    for (size_t i = 0; i < record->count; i++) {
        struct held held = {metric_sample_ref(record), &record->results[i]};

        if (bound[i]->scouted.sample)
            release(&bound[i]->scouted);
        bound[i]->barren = false;
        if (record->time <= replay->time && bound[i]->ahead.count == bound[i]->ahead_from) {
            advance(replay, bound[i], held);
        } else {
            METRIC_PUSH(bound[i]->ahead, held);
            replay->queued++;
        }
    }
    replay->latest = record->time > replay->latest ? record->time : replay->latest;
    replay->waiting = (struct record){0};
    metric_sample_unref(record);
}

static bool is_barrier(const struct record *record)
{
    return record->sample && (record->sample->error || record->stepped);
}

static void scout(struct replay *replay)
{
    struct cursor cursor = {{replay->timeline, tracks_sought(&replay->tracks), cursor_position(&replay->cursor),
                             -FARTHEST_TIME, replay->time + LONGEST_REACH, true, replay->latest}};
    struct record record = {0};
    size_t sought = 0;

    for (size_t i = 0; i < replay->tracks.all.count; i++) {
        struct track *track = replay->tracks.all.items[i];
        sought += track->sought = needs_next(replay, track);
        track->barren |= track->sought;
    }
    for (bool barrier = false; sought && !barrier && cursor_next(&cursor, &record);
         metric_sample_unref(record.sample)) {
        struct track *const *bound = tracks_bind(&replay->tracks, record.sample);

        barrier = is_barrier(&record);
        for (size_t i = 0; !barrier && i < record.sample->count; i++)
            if (bound[i]->sought) {
                hold(&bound[i]->scouted, record.sample, &record.sample->results[i]);
                bound[i]->sought = false;
                sought--;
            }
    }
    cursor_close(&cursor);
}

static void cross(struct replay *replay)
{
    struct record *barrier = &replay->waiting;
    int64_t time = barrier->sample->time;

    for (size_t i = 0; i < replay->tracks.all.count; i++) {
        struct track *track = replay->tracks.all.items[i];

        track_forget_ahead(track);
        if (track->previous.sample &&
            (barrier->sample->error || track->previous.result->desc->semantics != METRIC_DISCRETE))
            release(&track->previous);
    }
    replay->queued = 0;
    /* Times that the clock jumped over never happened, and those that it repeats happened twice. */
    if (barrier->stepped && replay->latest > -FARTHEST_TIME && replay->window.interval &&
        (time < replay->latest || time > replay->time)) {
        replay->time = replay_step_from(replay, time);
        replay->shown = -FARTHEST_TIME;
    }
    replay->latest = barrier->stepped && replay->latest > -FARTHEST_TIME ? time - 1 : replay->latest;
    barrier->stepped = false;
    if (barrier->sample->error) {
        metric_sample_unref(replay->gap);
        replay->gap = barrier->sample;
        replay->gaps++;
        barrier->sample = NULL;
    }
}

static bool reached(const struct replay *replay, const struct record *barrier)
{
    if (replay->time <= replay->latest)
        return false;
    return barrier->stepped || replay->time >= barrier->sample->time;
}

enum supply { ENOUGH, BLOCKED, EXHAUSTED };

/* Reads until the step's values are known, and a record later than `margin` after it has been seen. */
static enum supply fill(struct replay *replay, int64_t margin)
{
    settle(replay);
    for (;;) {
        bool past = replay->latest > replay->time + margin && !replay->waiting.sample;

        if (past && !any_needs_next(replay))
            return ENOUGH;
        if (past && !replay->following && holds_too_much(replay)) {
            scout(replay);
            return ENOUGH;
        }
        if (!replay_peek(replay))
            return EXHAUSTED;
        if (!is_barrier(&replay->waiting))
            take_in(replay);
        else if (replay->waiting.sample->error && !replay->following &&
                 replay->waiting.sample->time >= replay->timeline->last && replay->latest > replay->shown &&
                 (replay->window.flags & METRIC_TO_LAST_VALUE))
            return EXHAUSTED; /* a gap that nothing follows */
        else if (reached(replay, &replay->waiting))
            cross(replay);
        else
            return BLOCKED;
    }
}

static void fill_result(struct replay *replay, struct metric_sample *sample, size_t index, struct track *track)
{
    const struct held *previous = &track->previous, *next = next_of(track);
    struct metric_result *result = &sample->results[index];

    tracks_copy(&replay->tracks, sample, index, previous->result);
    result->epoch += replay->gaps * UINT64_C(0x9e3779b97f4a7c15); /* no rate crosses a gap, even within a step */
    if (previous->sample->time >= sample->time || result->desc->semantics == METRIC_DISCRETE)
        return;

    int64_t span = next->sample ? next->sample->time - previous->sample->time : 0;
    if (span <= 0 || span > LONGEST_REACH || next->result->epoch != previous->result->epoch ||
        !metric_desc_same_series(next->result->desc, previous->result->desc))
        result->count = 0;
    else
        interpolate(result, next->result, (double)(sample->time - previous->sample->time) / (double)span,
                    &sample->arena);
}

static struct metric_sample *make_sample(struct replay *replay)
{
    struct tracks *tracks = &replay->tracks;

    if (replay->gap)
        return replay_gap(replay, replay->time);
    for (size_t i = 0; i < tracks->all.count; i++)
        if (tracks->all.items[i]->previous.sample)
            tracks_adopt(tracks, tracks->all.items[i], tracks->all.items[i]->previous.result);

    struct metric_sample *sample = tracks_sample(tracks, NULL);
    sample->time = replay->time;
    sample->monotonic = (int64_t)((uint64_t)replay->time + (uint64_t)replay->offset);
    for (size_t i = 0; i < sample->count; i++)
        if (tracks->entries[i] && tracks->entries[i]->previous.sample)
            fill_result(replay, sample, i, tracks->entries[i]);
    return sample;
}

/* Moves the first step to the first record that is wanted, or to the last of several groups that begin together. */
static bool find_first_value(struct replay *replay)
{
    int64_t together = replay->window.interval / 2 < METRIC_SECOND ? replay->window.interval / 2 : METRIC_SECOND;
    int64_t first = FARTHEST_TIME;

    while (replay_peek(replay)) {
        struct metric_sample *record = replay->waiting.sample;
        struct track *const *bound = tracks_bind(&replay->tracks, record);

        if (first != FARTHEST_TIME &&
            (is_barrier(&replay->waiting) || record->time > first + together || bound[0]->previous.sample))
            break;
        replay->waiting.stepped = false;
        if (record->error) {
            cross(replay);
            continue;
        }
        replay->time = first == FARTHEST_TIME || record->time > replay->time ? record->time : replay->time;
        first = first == FARTHEST_TIME ? record->time : first;
        take_in(replay);
    }
    return first != FARTHEST_TIME;
}

static bool all_discrete(const struct tracks *tracks)
{
    for (size_t i = 0; i < tracks->all.count; i++)
        if (tracks->all.items[i]->desc.semantics != METRIC_DISCRETE)
            return false;
    return true;
}

int replay_step(struct replay *replay, struct metric_sample **out)
{
    const struct metric_window *window = &replay->window;
    bool to_last = (window->flags & METRIC_TO_LAST_VALUE) && !replay->following;
    /* A last record that is this close to a step takes the step's place. */
    int64_t margin = !to_last ? 0 : window->interval / 10 < METRIC_SECOND ? window->interval / 10 : METRIC_SECOND;

    if (!replay->started) {
        if (!replay->cursor.walk.timeline)
            replay_seat(replay);
        if (!replay->cursor.walk.timeline ||
            ((window->flags & METRIC_FROM_FIRST_VALUE) && !find_first_value(replay) && replay->following))
            return replay->following ? METRIC_EAGAIN : METRIC_EEND;
    }
    replay->started = true;
    while (!replay->finished) {
        enum supply supply = fill(replay, margin);

        if (supply == EXHAUSTED && replay->following && replay->time <= window->end &&
            (replay->time > replay->timeline->last ||
             (replay->time > replay->latest && !all_discrete(&replay->tracks)) || any_needs_next(replay)))
            return METRIC_EAGAIN;
        if (supply == EXHAUSTED && to_last && replay->latest <= replay->time + margin &&
            !all_discrete(&replay->tracks)) {
            replay->finished = true;
            if (replay->latest <= replay->shown || replay->latest < window->start || replay->gap)
                break;
            replay->time = replay->latest;
            settle(replay);
        } else if (replay->time > window->end) {
            /* Whatever the clock did next, the rest of this stretch is of no use. */
            if (!(replay->waiting.stepped && replay->waiting.sample->time <= window->end) &&
                !replay_seek_step_back(replay))
                break;
            replay->latest = replay->time;
            cross(replay);
            continue;
        }
        *out = make_sample(replay);
        replay->shown = replay->time;
        replay->time += window->interval;
        replay->finished |= !window->interval;
        return 0;
    }
    replay->finished = true;
    return METRIC_EEND;
}
