/* Replaying the records themselves. */
#include "replay.h"

#include <stdlib.h>

/* Each instance's increase since the metric's last record. */
static struct increases *increases_since(const struct track *track, const struct held *record,
                                         struct metric_arena *arena)
{
    const struct metric_result *before = track->previous.result, *after = record->result;
    bool linked = held_are_linked(&track->previous, record);
    size_t most = linked ? after->count : 0;
    struct increases *increases = metric_arena_alloc(arena, 1, sizeof *increases + most * sizeof *increases->items);
    size_t at = 0;

    for (size_t i = 0; i < most; i++) {
        const struct metric_value *value = &after->values[i];
        const struct metric_value *earlier = value_seek(before, value_id(value), &at);
        struct increase increase = {value_id(value)};

        if (!earlier && !is_new_process(after->desc, increase.id, track->newest))
            continue;

        union metric_datum start = earlier ? earlier->datum : (union metric_datum){0};
        if (after->desc->type == METRIC_HISTOGRAM) {
            increase.amount.h = histogram_increase(start.h, value->datum.h, arena);
            if (!increase.amount.h)
                continue;
        } else {
            if (!counter_increase(after->desc->type, start, value->datum, &increase.amount.d))
                continue;
            increase.rate =
                increase.amount.d / seconds_of(record->sample->monotonic - track->previous.sample->monotonic);
        }
        increases->items[increases->count++] = increase;
    }
    return increases;
}

struct metric_sample *record_widen(struct tracks *tracks, struct metric_sample *record)
{
    struct track *const *bound = tracks_bind(tracks, record);

    for (size_t i = 0; i < record->count; i++) {
        tracks_adopt(tracks, bound[i], &record->results[i]);
        bound[i]->in_record = &record->results[i];
    }

    struct metric_sample *sample = tracks_sample(tracks, record);
    for (size_t i = 0; i < sample->count; i++) {
        struct track *track = tracks->entries[i];

        if (!track || !track->in_record)
            continue;
        tracks_copy(tracks, sample, i, track->in_record);
        if (track->desc.semantics == METRIC_COUNTER)
            sample->results[i].reserved =
                increases_since(track, &(struct held){record, track->in_record}, &sample->arena);
    }

    for (size_t i = 0; i < record->count; i++) {
        bound[i]->in_record = NULL;
        if (bound[i]->desc.semantics == METRIC_COUNTER)
            track_advance(bound[i], (struct held){metric_sample_ref(record), &record->results[i], record->time});
    }
    for (size_t i = 0; record->error && i < tracks->all.count; i++)
        held_release(&tracks->all.items[i]->previous);
    metric_sample_unref(record);
    return sample;
}

static void start(struct replay *replay)
{
    const struct metric_window *window = &replay->window;
    bool help = window->replay == METRIC_REPLAY_AS_WRITTEN && (replay->tracks.index.query.flags & METRIC_QUERY_HELP);
    uint64_t position = window->flags & METRIC_BACKWARD ? UINT64_MAX : 0;
    int64_t reach = window->end < FARTHEST_TIME - LARGEST_SLACK ? window->end + LARGEST_SLACK : FARTHEST_TIME;

    replay->cursor.walk =
        (struct walk){replay->timeline, {&replay->tracks.index, .help = help}, position, window->start, reach};
    replay->started = true;
}

/* A record that was stamped a moment after the window's end belongs to that tick. */
static bool is_in_window(struct replay *replay, const struct metric_sample *record)
{
    const struct metric_window *window = &replay->window;
    int64_t tick = record->time;

    if (record->count && !(window->flags & METRIC_TO_LAST_VALUE)) {
        struct track *track = tracks_bind(&replay->tracks, record)[0];
        int64_t previous = track->last_seen ? record->time - llabs(record->time - track->last_seen) : 0;

        tick = metricd_series_tick(record->time, record->monotonic, previous, window->end, 0);
        track->last_seen = record->time;
    }
    return record->time >= window->start && tick <= window->end;
}

int replay_record(struct replay *replay, struct metric_sample **out)
{
    const struct metric_window *window = &replay->window;
    struct record record;

    if (!replay->started)
        start(replay);
    while ((window->flags & METRIC_BACKWARD ? cursor_previous : cursor_next)(&replay->cursor, &record)) {
        if (is_in_window(replay, record.sample)) {
            bool as_written = window->replay == METRIC_REPLAY_AS_WRITTEN;

            *out = as_written ? record.sample : record_widen(&replay->tracks, record.sample);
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
    int64_t time = replay->window.start;
    struct record record;

    for (size_t i = 0; i < tracks->all.count; i++)
        tracks->all.items[i]->sought = true;
    replay->cursor.walk = (struct walk){replay->timeline, tracks_sought(tracks), 0, -FARTHEST_TIME, FARTHEST_TIME};
    while (sought && cursor_next(&replay->cursor, &record)) {
        struct track *const *bound = tracks_bind(tracks, record.sample);

        for (size_t i = 0; i < record.sample->count; i++) {
            if (!bound[i]->sought)
                continue;
            if (sought == tracks->all.count)
                time = record.sample->time;
            sought--;
            bound[i]->sought = false;
            held_set(&bound[i]->previous, record.sample, &record.sample->results[i]);
            tracks_adopt(tracks, bound[i], &record.sample->results[i]);
        }
        metric_sample_unref(record.sample);
    }

    struct metric_sample *sample = tracks_sample(tracks, NULL);
    sample->time = sample->monotonic = time;
    for (size_t i = 0; i < sample->count; i++)
        if (tracks->entries[i] && tracks->entries[i]->previous.sample)
            tracks_copy(tracks, sample, i, tracks->entries[i]->previous.result);
    return sample;
}
