/* Opening a replay, and moving about in its timeline. */
#include "replay.h"

#include "gather.h"

int64_t window_start(const struct metric_window *window)
{
    bool chosen = window && window->start && !(window->flags & METRIC_FROM_FIRST_VALUE);

    return chosen && time_is_sane(window->start) ? window->start : -FARTHEST_TIME;
}

int64_t window_end(const struct metric_window *window)
{
    bool chosen = window && window->end && !(window->flags & METRIC_TO_LAST_VALUE);

    return chosen && window->end < FARTHEST_TIME ? window->end : FARTHEST_TIME;
}

static int64_t open_end(const struct replay *replay, const struct metric_window *window)
{
    int64_t latest = replay->timeline->last;

    if (replay->following)
        return FARTHEST_TIME;

    /* Someone who asks for the last ten minutes does not mean what was recorded while the clock was a year ahead. */
    bool starts_in_recording = window_start(window) > -FARTHEST_TIME && window->start <= replay->last_written;
    return starts_in_recording && latest - replay->last_written > LONGEST_LINK ? replay->last_written : latest;
}

struct metric_sample *replay_make(struct replay *replay, struct metric_sample *record)
{
    struct metric_sample *operands = record_widen(&replay->operands, record);
    struct metric_sample *made = replay->maker.make(replay->maker.state, operands);

    metric_sample_unref(operands);
    return made;
}

static void set_maker(struct replay *replay, const struct record_maker *maker)
{
    replay->maker = *maker;
    tracks_open(&replay->operands, maker->query);
    tracks_discover(&replay->operands, replay->timeline, replay->window.start, replay->window.end);

    /* An empty record shows which metrics it makes, so that the first step has them all. */
    struct metric_sample *made = replay_make(replay, metric_sample_new(NULL));
    tracks_bind(&replay->tracks, made);
    metric_sample_unref(made);
}

void replay_open(struct replay *replay, struct timeline *timeline, const struct metric_about *about,
                 const struct metric_query *query, const struct metric_window *window, const struct record_maker *maker)
{
    struct metric_window *own = &replay->window;

    *replay = (struct replay){timeline, *window, about->last};
    replay->shown = replay->latest = replay->latest_tick = -FARTHEST_TIME;
    replay->following = (own->flags & METRIC_FOLLOW) && timeline->followed;
    if (!window->start)
        own->flags |= METRIC_FROM_FIRST_VALUE;
    if (!window->end)
        own->flags |= METRIC_TO_LAST_VALUE;
    own->start = own->flags & METRIC_FROM_FIRST_VALUE ? timeline->first : window_start(window);
    own->end = own->flags & METRIC_TO_LAST_VALUE ? open_end(replay, window) : window_end(window);

    tracks_open(&replay->tracks, query);
    if (window_reduces(own)) {
        replay->tracks.convert = reduced_desc;
        replay->tracks.window = own;
    }
    if (maker)
        set_maker(replay, maker);
    else if (own->replay != METRIC_REPLAY_AS_WRITTEN)
        tracks_discover(&replay->tracks, timeline, own->start, own->end);
}

void replay_close(struct replay *replay)
{
    for (size_t i = 0; i < replay->tracks.all.count; i++)
        gather_free(replay->tracks.all.items[i]);
    cursor_close(&replay->cursor);
    metric_sample_unref(replay->waiting.sample);
    metric_sample_unref(replay->gap);
    tracks_close(&replay->tracks);
    tracks_close(&replay->operands);
}

/* How long after `start` the block's samples begin; 0 if they have begun by then. */
static int64_t delay_of(struct timeline *timeline, const struct extent *extent, int64_t start)
{
    struct block *block = extent->volume->ops->read(timeline, extent->volume, extent->frame, &filter_of_nothing);
    int64_t first = FARTHEST_TIME;

    for (uint32_t row = 0; block && row < block->rows; row++)
        if (block->group_of[row] != GAP_GROUP && block->time[row] < first)
            first = block->time[row];
    block_free(block);
    return first > start ? first - start : 0;
}

/* The first block that reaches past the start may be one that was written while the clock was ahead. If a later one
 * goes back to before its end, the one that has samples soonest after the start is taken. */
static void pass_over_wrong_clock(struct timeline *timeline, int64_t start, struct extent *best)
{
    struct extent other = *best;
    int64_t delay = -1;

    while (delay != 0 && timeline_find(timeline, other.end, start, best->frame->last - 1, &other)) {
        if (delay < 0)
            delay = delay_of(timeline, best, start);

        int64_t other_delay = delay ? delay_of(timeline, &other, start) : 0;
        if (other_delay < delay) {
            *best = other;
            delay = other_delay;
        }
    }
}

static bool find_first_block(struct replay *replay, struct extent *extent)
{
    const struct metric_window *window = &replay->window;
    struct timeline *timeline = replay->timeline;
    int64_t slack = window->flags & METRIC_FROM_FIRST_VALUE ? 0 : LARGEST_SLACK;

    if (timeline_find(timeline, 0, window->start, window->end + slack, extent)) {
        if (!(window->flags & METRIC_FROM_FIRST_VALUE))
            pass_over_wrong_clock(timeline, window->start, extent);
        return true;
    }
    if (timeline_find(timeline, 0, window->start, FARTHEST_TIME, extent)) {
        pass_over_wrong_clock(timeline, window->start, extent);
        return true;
    }
    return timeline_find_before(timeline, UINT64_MAX, extent);
}

bool replay_seat(struct replay *replay)
{
    struct tracks *tracks = replay->maker.make ? &replay->operands : &replay->tracks;
    int64_t end = replay->window.end;
    struct extent extent;

    if (!find_first_block(replay, &extent))
        return false;

    int64_t reach = end < FARTHEST_TIME - LONGEST_LINK ? end + LONGEST_LINK : FARTHEST_TIME;
    replay->cursor.walk = (struct walk){replay->timeline, {&tracks->index}, extent.start, -FARTHEST_TIME, reach};
    replay->gap = tracks_look_back(tracks, replay->timeline, extent.start, extent.frame->first);
    return true;
}

bool replay_peek(struct replay *replay)
{
    if (replay->waiting.sample)
        return true;
    if (!cursor_next(&replay->cursor, &replay->waiting))
        return false;
    if (replay->maker.make)
        replay->waiting.sample = replay_make(replay, replay->waiting.sample);
    return true;
}

bool replay_seek_step_back(struct replay *replay)
{
    uint64_t position = cursor_position(&replay->cursor);
    uint64_t part = position ? (position - 1) / PART_POSITIONS : 0;
    struct extent extent = {.end = position};

    while (timeline_find(replay->timeline, extent.end, -FARTHEST_TIME, replay->window.end, &extent)) {
        bool goes_back = (extent.frame->flags & FRAME_STEPPED) || extent.start / PART_POSITIONS > part;

        if (extent.start < position || !goes_back)
            continue;
        metric_sample_unref(replay->waiting.sample);
        replay->waiting = (struct record){0};
        cursor_close(&replay->cursor);
        replay->cursor.walk.position = extent.start;
        replay->cursor.walk.joined = false;
        replay->cursor.stepped = true;
        if (replay->maker.make) { /* it must not look back across the records that were passed over */
            struct metric_sample *gap = metric_sample_gap(NULL, replay->latest, &(struct metric_error){GAP_CODE});
            metric_sample_unref(replay_make(replay, gap));
        }
        return replay_peek(replay);
    }
    return false;
}
