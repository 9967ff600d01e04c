/* An archive as a context. */
#include "source/context.h"
#include "module.h"
#include "read/scan.h"
#include "replay/replay.h"
#include "write/retention.h"
#include "write/writer.h"

#include <stdlib.h>

#define FOLLOW_PERIOD (100 * METRIC_MILLISECOND)
#define LONGEST_PAUSE (60 * METRIC_SECOND)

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

static int64_t end_of(const struct metric_window *window)
{
    bool chosen = window && window->end && !(window->flags & METRIC_TO_LAST_VALUE);

    return chosen && window->end < FARTHEST_TIME ? window->end : FARTHEST_TIME;
}

static int64_t start_of(const struct metric_window *window)
{
    return window && window->start && time_is_sane(window->start) ? window->start : -FARTHEST_TIME;
}

static bool takes_nothing(const void *argument __attribute__((unused)), const char *name __attribute__((unused)))
{
    return false;
}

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

/* The host is as the newest block that can be read says. The end is the last sample, and not a gap after it. */
static void update_about(struct archive *archive)
{
    struct timeline *timeline = &archive->timeline;
    struct metric_about *about = &archive->public.about;
    struct extent extent = {.start = UINT64_MAX};
    bool end_is_known = archive->told; /* a follower is not worth another reading for it */

    about->first = timeline->first;
    about->last = timeline->last;
    for (int tries = 0; tries < MOST_BLOCKS_ASKED && !(archive->told && end_is_known) &&
                        timeline_find_before(timeline, extent.start, &extent);
         tries++) {
        struct volume *volume = extent.volume;

        if (volume->ops->tell) {
            if (!archive->told)
                volume->ops->tell(timeline, volume, about);
            archive->told = true;
            break;
        }
        struct block *block =
            volume->ops->read(timeline, volume, extent.frame, &(struct filter){.also = takes_nothing});
        int64_t last = block ? last_sample_time(block) : 0;

        end_is_known |= !block || (tries == 0 && extent.frame->last != timeline->last);
        about->last = last && !end_is_known ? last : about->last;
        end_is_known |= last != 0;
        if (block && !archive->told) {
            take_about(archive, block, extent.start);
            archive->told = block->about[ABOUT_HOSTNAME];
        }
        block_free(block);
    }
}

static bool gives_records(const struct metric_window *window)
{
    return window->replay == METRIC_REPLAY_RECORDS || window->replay == METRIC_REPLAY_AS_WRITTEN;
}

static void replay_open(struct replay *replay, struct archive *archive, const struct metric_query *query,
                        const struct metric_window *window, const struct record_maker *maker)
{
    struct metric_window *own = &replay->window;

    *replay = (struct replay){&archive->timeline, *window, .shown = -FARTHEST_TIME, .latest = -FARTHEST_TIME};
    own->flags |= (window->start ? 0 : METRIC_FROM_FIRST_VALUE) | (window->end ? 0 : METRIC_TO_LAST_VALUE);
    replay->following = (own->flags & METRIC_FOLLOW) && archive->timeline.followed;
    own->start = replay->time = window->start ? start_of(window) : archive->timeline.first;
    own->end = end_of(window);
    if (own->flags & METRIC_TO_LAST_VALUE)
        own->end = replay->following ? FARTHEST_TIME : archive->timeline.last;
    if (own->replay >= METRIC_REPLAY_MIN) {
        replay->tracks.convert = reduced_desc;
        replay->tracks.window = own;
    }
    if (own->replay == METRIC_REPLAY_AS_WRITTEN || maker)
        replay->tracks.query = metric_query_copy(query, &replay->tracks.arena);
    else
        tracks_open(&replay->tracks, &archive->timeline, query, own->start, own->end);
    if (maker)
        replay_set_maker(replay, maker);
}

static void replay_close(struct replay *replay)
{
    tallies_free(&replay->tracks);
    tallies_free(&replay->operands);
    cursor_close(&replay->cursor);
    metric_sample_unref(replay->waiting.sample);
    metric_sample_unref(replay->gap);
    tracks_close(&replay->tracks);
    tracks_close(&replay->operands);
}

static int describe(struct metric_context *context, const struct metric_query *query, struct metric_catalog **out,
                    struct metric_error *err __attribute__((unused)))
{
    struct tracks tracks = {0};

    tracks_open(&tracks, &((struct archive *)context)->timeline, query, -FARTHEST_TIME, FARTHEST_TIME);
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
    replay_open(&replay, (struct archive *)context, query, &(struct metric_window){time, time}, NULL);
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
    if (window->replay > METRIC_REPLAY_MEAN || window->interval < 0 ||
        window->interval >= FARTHEST_TIME - LONGEST_REACH || (window->replay >= METRIC_REPLAY_MIN && !window->interval))
        return metric_fail(err, -EINVAL, "an archive cannot be replayed in that way");
    if ((window->flags & METRIC_BACKWARD) && (!gives_records(window) || (window->flags & METRIC_FOLLOW)))
        return metric_fail(err, -EINVAL, "only the records themselves can be replayed backwards, and not followed");
    if ((window->flags & METRIC_FOLLOW) && !((struct archive *)context)->timeline.followed)
        return metric_fail(err, -ENOTSUP, "%s cannot be followed: it is not a folder that pmlogger writes",
                           context->about.origin);

    struct stream *stream = metric_alloc(1, sizeof *stream);
    stream->public.context = context;
    replay_open(&stream->replay, (struct archive *)context, query, window, maker);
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
        unsigned kind = replay->window.replay;
        int rc = (kind == METRIC_REPLAY_STEPS ? replay_step
                  : kind >= METRIC_REPLAY_MIN ? replay_reduced
                                              : replay_record)(replay, out);

        /* A host can be given another name or labels while it is followed. */
        if (rc == 0 && replay->following && replay->cursor.rows && replay->cursor.stretch.start >= archive->told_at)
            take_about(archive, replay->cursor.stretch.block, replay->cursor.stretch.start);
        if (rc != METRIC_EAGAIN || !timeline_refresh(&archive->timeline))
            return rc;
        update_about(archive);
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
    int64_t pause = !gives_records(window) ? window->interval : apart < LONGEST_PAUSE ? apart : LONGEST_PAUSE;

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

static int scan(struct metric_context *context, const struct metric_query *query, const struct metric_window *window,
                metric_run_fn *fn, void *argument, struct metric_error *err __attribute__((unused)))
{
    return scan_runs(&((struct archive *)context)->timeline, query, start_of(window), end_of(window), fn, argument);
}

static int blocks(struct metric_context *context, const struct metric_window *window, bool verify, metric_block_fn *fn,
                  void *argument, struct metric_error *err __attribute__((unused)))
{
    return scan_blocks(&((struct archive *)context)->timeline, start_of(window), end_of(window), verify, fn, argument);
}

__attribute__((visibility("default"))) const struct archive_module metric_archive_module = {
    .context_ops = &ops,
    .open = open_archive,
    .reduce = open_made,
    .note = note,
    .scan = scan,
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
