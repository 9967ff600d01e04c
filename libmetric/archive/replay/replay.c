/* What all kinds of replay share, and the replay of the records themselves. */
#include "replay.h"

void replay_seat(struct replay *replay)
{
    const struct metric_window *window = &replay->window;
    struct timeline *timeline = replay->timeline;
    struct tracks *tracks = replay_read_tracks(replay);
    struct extent extent;

    if (!timeline_find(timeline, 0, window->start, window->end, &extent) &&
        !timeline_find(timeline, 0, window->start, FARTHEST_TIME, &extent)) {
        if (!timeline_find_before(timeline, UINT64_MAX, &extent))
            return;
    }
    replay->cursor.walk =
        (struct walk){timeline,
                      {&tracks->query},
                      extent.start,
                      -FARTHEST_TIME,
                      window->end < FARTHEST_TIME - LONGEST_REACH ? window->end + LONGEST_REACH : FARTHEST_TIME};
    replay->gap = tracks_look_back(tracks, timeline, extent.start, extent.frame->first);
    for (size_t i = 0; i < tracks->all.count; i++) {
        struct held *previous = &tracks->all.items[i]->previous;

        if (previous->sample && (extent.frame->flags & FRAME_STEPPED) &&
            previous->result->desc->semantics != METRIC_DISCRETE)
            release(previous);
        if (previous->sample)
            replay->offset = previous->sample->monotonic - previous->sample->time;
    }
}

bool replay_peek(struct replay *replay)
{
    return replay->waiting.sample || cursor_next(&replay->cursor, &replay->waiting);
}

bool replay_seek_step_back(struct replay *replay)
{
    uint64_t position = cursor_position(&replay->cursor), part = position ? (position - 1) / PART_POSITIONS : 0;
    struct extent extent = {.end = position};

    while (timeline_find(replay->timeline, extent.end, -FARTHEST_TIME, replay->window.end, &extent))
        if (extent.start >= position &&
            ((extent.frame->flags & FRAME_STEPPED) || extent.start / PART_POSITIONS > part)) {
            metric_sample_unref(replay->waiting.sample);
            replay->waiting = (struct record){0};
            cursor_close(&replay->cursor);
            replay->cursor.walk.position = extent.start;
            replay->cursor.walk.joined = false;
            replay->cursor.stepped = true;
            replay->gaps++;
            return replay_peek(replay);
        }
    return false;
}

int64_t replay_step_from(const struct replay *replay, int64_t time)
{
    const struct metric_window *window = &replay->window;

    if (time <= window->start || (window->flags & METRIC_FROM_FIRST_VALUE))
        return time > window->start ? time : window->start;
    return window->start + metric_time_align(time - window->start, window->interval);
}

struct metric_sample *replay_gap(struct replay *replay, int64_t time)
{
    struct metric_error cause;

    metric_fail(&cause, replay->gap->error, "%s", replay->gap->message);
    return metric_sample_gap(tracks_catalog(&replay->tracks), time, &cause);
}

/* The record with the stream's catalog, in which the metrics that it lacks have no values. */
static struct metric_sample *widen(struct tracks *tracks, struct metric_sample *record)
{
    struct track *const *bound = tracks_bind(tracks, record);

    for (size_t i = 0; i < record->count; i++) {
        tracks_adopt(tracks, bound[i], &record->results[i]);
        bound[i]->previous.result = &record->results[i];
    }

    struct metric_sample *sample = tracks_sample(tracks, record);
    for (size_t i = 0; i < sample->count; i++)
        if (tracks->entries[i] && tracks->entries[i]->previous.result)
            tracks_copy(tracks, sample, i, tracks->entries[i]->previous.result);
    for (size_t i = 0; i < record->count; i++)
        bound[i]->previous.result = NULL;
    metric_sample_unref(record);
    return sample;
}

struct metric_sample *replay_make(struct replay *replay, struct metric_sample *record)
{
    struct metric_sample *operands = widen(&replay->operands, record);
    struct metric_sample *made = replay->maker.make(replay->maker.state, operands);

    metric_sample_unref(operands);
    return made;
}

void replay_set_maker(struct replay *replay, const struct record_maker *maker)
{
    replay->maker = *maker;
    tracks_open(&replay->operands, replay->timeline, maker->query, replay->window.start, replay->window.end);

    /* An empty record shows which metrics it makes, so that the first step has them all. */
    struct metric_sample *made = replay_make(replay, metric_sample_new(NULL));
    tracks_bind(&replay->tracks, made);
    metric_sample_unref(made);
}

int replay_record(struct replay *replay, struct metric_sample **out)
{
    const struct metric_window *window = &replay->window;
    bool backward = window->flags & METRIC_BACKWARD, as_written = window->replay == METRIC_REPLAY_AS_WRITTEN;
    struct record record;

    if (!replay->started)
        replay->cursor.walk = (struct walk){
            replay->timeline,
            {&replay->tracks.query, .help = as_written && (replay->tracks.query.flags & METRIC_QUERY_HELP)},
            backward ? UINT64_MAX : 0,
            window->start,
            window->end};
    replay->started = true;
    while ((backward ? cursor_previous : cursor_next)(&replay->cursor, &record)) {
        if (record.sample->time >= window->start && record.sample->time <= window->end) {
            *out = as_written ? record.sample : widen(&replay->tracks, record.sample);
            return 0;
        }
        metric_sample_unref(record.sample);
    }
    return replay->following && replay->timeline->last < window->end ? METRIC_EAGAIN : METRIC_EEND;
}

struct metric_sample *replay_firsts(struct replay *replay)
{
    struct tracks *tracks = &replay->tracks;
    size_t sought = tracks->all.count;
    struct record record;

    for (size_t i = 0; i < tracks->all.count; i++)
        tracks->all.items[i]->sought = true;
    replay->cursor.walk = (struct walk){replay->timeline, tracks_sought(tracks), 0, -FARTHEST_TIME, FARTHEST_TIME};
    while (sought && cursor_next(&replay->cursor, &record)) {
        struct track *const *bound = tracks_bind(tracks, record.sample);

        for (size_t i = 0; i < record.sample->count; i++)
            if (bound[i]->sought) {
                replay->time = sought-- == tracks->all.count ? record.sample->time : replay->time;
                bound[i]->sought = false;
                hold(&bound[i]->previous, record.sample, &record.sample->results[i]);
                tracks_adopt(tracks, bound[i], &record.sample->results[i]);
            }
        metric_sample_unref(record.sample);
    }

    struct metric_sample *sample = tracks_sample(tracks, NULL);
    sample->time = sample->monotonic = replay->time;
    for (size_t i = 0; i < sample->count; i++)
        if (tracks->entries[i] && tracks->entries[i]->previous.sample)
            tracks_copy(tracks, sample, i, tracks->entries[i]->previous.result);
    return sample;
}
