/* An archive as a source. */
#include "archive/read/scan.h"
#include "archive/write/retention.h"
#include "archive/write/writer.h"
#include "replay.h"
#include "source/context.h"

#include <stdlib.h>

#define FOLLOW_PERIOD (100 * METRIC_MILLISECOND)
#define LONGEST_PAUSE (60 * METRIC_SECOND)

#define LONGEST_STRAY (600 * METRIC_SECOND)
#define YEAR_2000 (INT64_C(946684800) * METRIC_SECOND) /* a clock that says less has not been set */

enum { MOST_BLOCKS_ASKED = 8 };

struct archive {
    struct metric_context public;
    struct timeline timeline;
    int64_t wake; /* monotonic: when a stream that is waiting should be asked again */
    bool told;
    uint64_t told_at; /* where the block starts that the host is known from */
};

struct stream {
    struct metric_stream public;
    struct replay replay;
    struct metric_sample *due; /* in a paced replay, the sample whose moment has not come */
    int64_t due_at, paced_time;
};

/* A text is replaced only if it has changed, and the old one lasts. */
static void take_about(struct archive *archive, const struct block *block, uint64_t start)
{
    struct metric_about *about = &archive->public.about;
    const char **fields[ABOUT_FIELDS] = {&about->hostname, &about->zone, &about->labels, &about->version};

    for (size_t i = 0; i < ABOUT_FIELDS; i++) {
        const char *text = block_string(block, block->about[i]);

        if (text && !(*fields[i] && strcmp(*fields[i], text) == 0))
            *fields[i] = metric_arena_strdup(&archive->timeline.arena, text);
    }
    archive->told_at = start;
}

/* The latest time of its rows that are not gaps, or 0. */
static int64_t last_sample_time(const struct block *block)
{
    int64_t last = 0;

    for (uint32_t row = 0; row < block->rows; row++)
        if (block->group_of[row] != GAP_GROUP && block->time[row] > last)
            last = block->time[row];
    return last;
}

static int64_t first_written(const struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->volumes.count; i++)
        if (timeline->volumes.items[i]->start < timeline->volumes.items[i]->end)
            return timeline->volumes.items[i]->first;
    return 0;
}

static bool is_far_step(const struct frame *before, const struct frame *after)
{
    return (after->flags & FRAME_STEPPED) && llabs(after->first - before->last) > LONGEST_LINK;
}

/* Records are strays if they are few, and the clock was set far between them and all the others. */
static bool are_few(uint64_t rows, uint64_t all_rows, int64_t duration)
{
    return rows < all_rows / 10 && llabs(duration) <= LONGEST_STRAY;
}

/* Such as those of a machine that boots in 1970, before it has learnt the time. */
static void skip_first_strays(struct timeline *timeline, const struct extent *final, struct metric_about *about)
{
    struct extent first, next;

    if (!timeline_find(timeline, 0, -FARTHEST_TIME, FARTHEST_TIME, &first))
        return;
    for (struct extent last = first; timeline_find(timeline, last.end, -FARTHEST_TIME, FARTHEST_TIME, &next);
         last = next) {
        if (last.frame->last >= YEAR_2000 &&
            !are_few(last.end - first.start, final->end - first.start, last.frame->last - first.frame->first))
            return;
        if (is_far_step(last.frame, next.frame) && next.frame->first <= about->last) {
            about->first = next.frame->first;
            return;
        }
    }
}

/* If the last records are of today, then it was the clock before them that was wrong. */
static void skip_last_strays(struct timeline *timeline, const struct extent *final, struct metric_about *about)
{
    uint64_t all_rows = final->end - timeline->volumes.items[0]->start;
    struct extent before;

    if (llabs(final->frame->last - metric_time_now()) <= LONGEST_LINK)
        return;
    for (struct extent first = *final; timeline_find_before(timeline, first.start, &before); first = before) {
        if (!are_few(final->end - first.start, all_rows, final->frame->last - first.frame->first))
            return;
        if (is_far_step(before.frame, first.frame)) {
            if (before.frame->last >= about->first && before.frame->last < about->last)
                about->last = before.frame->last;
            return;
        }
    }
}

/* A recording begins and ends where its writer did, whatever a wrong clock said in between. But one that ends before it
 * began has a wrong clock at one end; that is taken to be its last, unless the other is in the future. */
static void find_ends(struct timeline *timeline, struct metric_about *about)
{
    struct extent final;

    about->first = about->earliest = timeline->first;
    about->last = about->latest = timeline->last;
    if (timeline->parts > 1 || !timeline_find_before(timeline, UINT64_MAX, &final) || final.volume->ops->tell)
        return;

    int64_t first = first_written(timeline);
    if (final.frame->last >= first || timeline->last > metric_time_now() + LONGEST_LINK)
        about->last = final.frame->last;
    if (first - timeline->first > LONGEST_LINK && first <= about->last)
        about->first = first;
    skip_first_strays(timeline, &final, about);
    skip_last_strays(timeline, &final, about);
}

/* The host is as the newest block that can be read says. The end is the last sample, and not a gap after it. */
static void update_about(struct archive *archive)
{
    struct timeline *timeline = &archive->timeline;
    struct metric_about *about = &archive->public.about;
    struct extent extent = {.start = UINT64_MAX};
    bool end_is_known = archive->told; /* a follower is not worth another reading for it */

    find_ends(timeline, about);
    for (int tries = 0; tries < MOST_BLOCKS_ASKED && !(archive->told && end_is_known); tries++) {
        if (!timeline_find_before(timeline, extent.start, &extent))
            break;

        struct volume *volume = extent.volume;
        if (volume->ops->tell) {
            if (!archive->told)
                volume->ops->tell(timeline, volume, about);
            archive->told = true;
            break;
        }

        struct block *block = volume->ops->read(timeline, volume, extent.frame, &filter_of_nothing);
        int64_t last = block ? last_sample_time(block) : 0;
        if (!block || (tries == 0 && extent.frame->last != about->last))
            end_is_known = true;
        if (last && !end_is_known) {
            about->last = last;
            end_is_known = true;
        }
        if (block && !archive->told) {
            take_about(archive, block, extent.start);
            archive->told = block->about[ABOUT_HOSTNAME];
        }
        block_free(block);
    }
}

static int describe(struct metric_context *context, const struct metric_query *query, struct metric_catalog **out,
                    struct metric_error *err __attribute__((unused)))
{
    struct tracks tracks = {0};

    tracks_open(&tracks, query);
    tracks_discover(&tracks, &((struct archive *)context)->timeline, -FARTHEST_TIME, FARTHEST_TIME);
    *out = metric_catalog_ref(tracks_catalog(&tracks));
    tracks_close(&tracks);
    return 0;
}

static int fetch(struct metric_context *context, const struct metric_query *query, int64_t time,
                 struct metric_sample **out, struct metric_error *err)
{
    struct replay replay;

    if (!time_is_sane(time))
        return metric_fail(err, -ERANGE, "the time is more than 146 years from 1970");
    replay_open(&replay, &((struct archive *)context)->timeline, &context->about, query,
                &(struct metric_window){time, time}, NULL);
    if (!time)
        *out = replay_firsts(&replay);
    else if (replay_step(&replay, out) < 0)
        *out = metric_sample_gap(tracks_catalog(&replay.tracks), time, &(struct metric_error){GAP_CODE, GAP_TEXT});
    replay_close(&replay);
    return 0;
}

static int open_made(struct metric_stream **out, struct metric_context *context, const struct metric_query *query,
                     const struct metric_window *window, const struct record_maker *maker, struct metric_error *err)
{
    bool has_sane_step = window->interval >= 0 && window->interval < FARTHEST_TIME - LONGEST_LINK;

    if (window->replay > REPLAY_TOTALS || !has_sane_step || (window_reduces(window) && !window->interval))
        return metric_fail(err, -EINVAL, "an archive cannot be replayed in that way");
    if ((window->flags & METRIC_BACKWARD) && (!window_gives_records(window) || (window->flags & METRIC_FOLLOW)))
        return metric_fail(err, -EINVAL, "only the records themselves can be replayed backwards, and not followed");
    if ((window->flags & METRIC_FOLLOW) && !((struct archive *)context)->timeline.followed)
        return metric_fail(err, -ENOTSUP, "%s cannot be followed: it is not a folder that pmlogger writes",
                           context->about.origin);

    struct stream *stream = metric_alloc(1, sizeof *stream);
    stream->public.context = context;
    replay_open(&stream->replay, &((struct archive *)context)->timeline, &context->about, query, window, maker);
    *out = &stream->public;
    return 0;
}

static int stream_open(struct metric_stream **out, struct metric_context *context, const struct metric_query *query,
                       const struct metric_window *window, struct metric_error *err)
{
    return open_made(out, context, query, window, NULL, err);
}

static int take(struct archive *archive, struct replay *replay, struct metric_sample **out)
{
    for (;;) {
        int rc = window_gives_records(&replay->window) ? replay_record(replay, out) : replay_step(replay, out);

        /* A host can be given another name or labels while it is followed. */
        if (rc == 0 && replay->following && replay->cursor.rows && replay->cursor.stretch.start >= archive->told_at)
            take_about(archive, replay->cursor.stretch.block, replay->cursor.stretch.start);
        if (rc != METRIC_EAGAIN || !timeline_refresh(&archive->timeline))
            return rc;
        update_about(archive);
        replay->last_written = archive->public.about.last;
    }
}

static int wait_until(struct archive *archive, int64_t moment, struct metric_error *err)
{
    archive->wake = moment < archive->wake ? moment : archive->wake;
    return metric_fail(err, METRIC_EAGAIN, "the next sample is not there yet");
}

/* Steps keep their pace whatever the clock did, and a long pause between records is cut short. */
static void schedule(struct stream *stream)
{
    const struct metric_window *window = &stream->replay.window;
    int64_t apart = llabs(stream->due->time - stream->paced_time);
    int64_t pause = window->interval;

    if (window_gives_records(window))
        pause = apart < LONGEST_PAUSE ? apart : LONGEST_PAUSE;
    stream->due_at = stream->due_at ? stream->due_at + pause : metric_time_monotonic();
    stream->paced_time = stream->due->time;
}

static int stream_next(struct metric_stream *public, struct metric_sample **out, struct metric_error *err)
{
    struct stream *stream = (struct stream *)public;
    struct archive *archive = (struct archive *)public->context;
    bool paced = stream->replay.window.flags & METRIC_PACED;

    if (!stream->due) {
        int rc = take(archive, &stream->replay, &stream->due);
        if (rc == METRIC_EAGAIN)
            return wait_until(archive, metric_time_monotonic() + FOLLOW_PERIOD, err);
        if (rc < 0)
            return metric_fail(err, rc, "%s: %s", archive->public.about.origin, metric_strerror(rc));
        if (paced)
            schedule(stream);
    }
    if (paced && metric_time_monotonic() < stream->due_at)
        return wait_until(archive, stream->due_at, err);
    *out = stream->due;
    stream->due = NULL;
    return 0;
}

static void stream_close(struct metric_stream *public)
{
    struct stream *stream = (struct stream *)public;

    metric_sample_unref(stream->due);
    replay_close(&stream->replay);
    free(stream);
}

static int64_t watch(struct metric_context *context, struct pollfd *wanted __attribute__((unused)))
{
    return ((struct archive *)context)->wake;
}

static void step(struct metric_context *context, short events __attribute__((unused)))
{
    struct archive *archive = (struct archive *)context;

    if (archive->wake <= metric_time_monotonic())
        archive->wake = METRIC_NEVER;
}

static void close_archive(struct metric_context *context)
{
    timeline_close(&((struct archive *)context)->timeline);
    free(context);
}

static const struct context_ops ops = {.close = close_archive,
                                       .describe = describe,
                                       .fetch = fetch,
                                       .stream_open = stream_open,
                                       .stream_next = stream_next,
                                       .stream_close = stream_close,
                                       .watch = watch,
                                       .step = step};

static int open_archive(struct metric_context **out, const char *path, struct metric_error *err)
{
    struct archive *archive = metric_alloc(1, sizeof *archive);

    if (timeline_open(&archive->timeline, path, err) < 0) {
        close_archive(&archive->public);
        return err->code;
    }
    const char *origin = metric_arena_strdup(&archive->timeline.arena, path);
    archive->public = (struct metric_context){&ops, {origin, origin}};
    archive->wake = METRIC_NEVER;
    update_about(archive);
    *out = &archive->public;
    return 0;
}

static const struct metric_note *note(struct metric_context *context)
{
    struct timeline *timeline = &((struct archive *)context)->timeline;

    return timeline->notes_given < timeline->notes.count ? timeline->notes.items[timeline->notes_given++] : NULL;
}

static int slabs(struct metric_context *context, const struct metric_query *query, const struct metric_window *window,
                 bool neighbours, slab_fn *fn, void *argument)
{
    struct timeline *timeline = &((struct archive *)context)->timeline;

    return replay_slabs(timeline, query, window_start(window), window_end(window), neighbours, fn, argument);
}

static int blocks(struct metric_context *context, const struct metric_window *window, bool verify, metric_block_fn *fn,
                  void *argument, struct metric_error *err __attribute__((unused)))
{
    return scan_blocks(&((struct archive *)context)->timeline, window_start(window), window_end(window), verify, fn,
                       argument);
}

__attribute__((visibility("default"))) const struct archive_module metric_archive_module = {
    .context_ops = &ops,
    .open = open_archive,
    .reduce = open_made,
    .note = note,
    .slabs = slabs,
    .blocks = blocks,
    .writer_open = writer_open,
    .writer_add = writer_add,
    .writer_sync = writer_sync,
    .writer_rotate = writer_rotate,
    .writer_status = writer_status,
    .writer_close = writer_close,
    .writer_preview = retention_preview,
    .has_file = is_archive_file,
};
