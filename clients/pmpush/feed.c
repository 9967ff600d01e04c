/* Reading an archive from the place where the last run stopped.
 *
 * The place has two marks: how far the store has answered, and how far it may have got. A run first reads again the
 * records just before the first mark, without sending them, to learn which series are alive. Then it sends what lies
 * between the marks exactly as it was sent before, and goes on from there. Records from the future are left out. */
#include "feed.h"

#include <errno.h>
#include <metric/archive.h>
#include <stdlib.h>

/* What was sent within this time is read again, to learn which series are alive. A batch spans no more either, since a
 * store that finds its first samples too old may refuse the rest along with them. */
static const int64_t longest_batch = 300 * METRIC_SECOND;

/* A later time is of a clock that was wrong. A store that took it would refuse all that follows, from any host. */
static int64_t latest_believable(void)
{
    return metric_time_now() + FEED_MOST_MINUTES_AHEAD * 60 * METRIC_SECOND;
}

/* What tells this job's place from those of others in the same folder. Its hash is the name of the file, so it must
 * never change. Returns text for free(). */
static char *place_key(const struct archive_feed *feed)
{
    const struct feed_options *options = feed->options;
    char *real_path = options->state_folder ? realpath(feed->path, NULL) : NULL;
    const char *archive = "";
    const char *start = "";
    const char *finish = "";

    if (options->state_folder)
        archive = real_path ? real_path : feed->path;
    /* A window with an end is a job of its own, which can run beside the one that follows the logger. */
    if (options->window.finish) {
        start = options->window.start ? options->window.start : "";
        finish = options->window.finish;
    }

    char *key = metric_format("%s\n%s\n%s\n%s", options->store, archive, start, finish);
    free(real_path);
    return key;
}

static int open_place(struct archive_feed *feed, struct metric_error *err)
{
    const struct feed_options *options = feed->options;
    char *key = place_key(feed);
    int rc = place_open(&feed->place, options->state_folder ? options->state_folder : feed->path, key, err);
    bool folder_is_unfit = rc == -ENOTDIR || rc == -ENOENT || rc == -EACCES || rc == -EROFS;

    free(key);
    if (options->again)
        feed->place = (struct saved_place){feed->place.fd};
    if (options->state_folder || !folder_is_unfit)
        return rc;
    if (!options->once && (rc == -EACCES || rc == -EROFS))
        return metric_fail(err, rc, "cannot keep its place there: %s; name a folder with --state", metric_strerror(rc));
    cli_note(options->outbox.cli, "%s: without --state, another run will begin again", feed->path);
    return 0;
}

static void check_deleted(struct archive_feed *feed, int64_t reached)
{
    int64_t first = metric_context_about(feed->context)->first;

    if (reached && first > reached && first != feed->first)
        cli_note(feed->options->outbox.cli, "%s: whatever it held from %s to %s was deleted before it was sent",
                 feed->path, metric_time_format_iso(reached).text, metric_time_format_iso(first).text);
    feed->first = first;
}

static bool has_record_at(struct archive_feed *feed, int64_t time)
{
    const struct metric_window window = {time, time, .replay = METRIC_REPLAY_AS_WRITTEN};
    struct metric_stream *stream = NULL;
    struct metric_sample *record = NULL;
    struct metric_error unused;
    bool found = metric_stream_open(&stream, feed->context, &feed->options->query, &window, &unused) == 0 &&
                 metric_stream_next(stream, &record, &unused) == 0;

    metric_sample_unref(record);
    metric_stream_close(stream);
    return found;
}

/* Returns the time from which to read, so as to come upon the place and all that was recorded after it. */
static int64_t aim_at_place(struct archive_feed *feed)
{
    struct saved_place *place = &feed->place;
    int64_t now = metric_time_now();

    feed->awaits_mark = has_record_at(feed, place->done.time);
    if (!feed->awaits_mark && place->done.newest > latest_believable())
        place->done = (struct record_mark){now, 0, now};
    if (place->done.time > latest_believable() || place->done.time <= longest_batch)
        return 1;
    return place->done.time - longest_batch;
}

/* The archive's own times, without what lies in the future. */
static struct metric_about believable_times(const struct archive_feed *feed)
{
    struct metric_about about = *metric_context_about(feed->context);

    if (about.last > latest_believable())
        about.last = metric_time_now();
    if (about.latest > latest_believable())
        about.latest = about.last;
    if (about.first > about.last)
        about.first = about.last;
    if (about.earliest > about.first)
        about.earliest = about.first;
    return about;
}

static int open_stream(struct archive_feed *feed, struct metric_error *err)
{
    const struct feed_options *options = feed->options;
    struct metric_about about = believable_times(feed);
    struct saved_place *place = &feed->place;
    struct metric_window window = {.replay = METRIC_REPLAY_AS_WRITTEN, .flags = options->once ? 0 : METRIC_FOLLOW};

    if (metric_window_resolve_in(&window, &options->window, &about, err) < 0)
        return err->code;
    if (place->done.time)
        window.start = aim_at_place(feed);
    else if (!options->window.start)
        window.start = 1;                         /* not its first time, in case the clock is set back */
    if (place->sent.newest > latest_believable()) /* it would not be sent again as it was */
        place->sent = place->done;
    check_deleted(feed, place->done.newest);
    feed->start = window.start;
    feed->read = (struct record_mark){0};
    feed->caught_up = place->done.time == 0;
    feed->resending = memcmp(&place->sent, &place->done, sizeof place->sent) != 0;

    int rc = metric_stream_open(&feed->stream, feed->context, &options->query, &window, err);
    if (rc == -ENOTSUP) { /* no logger of ours writes it */
        window.flags &= ~(uint32_t)METRIC_FOLLOW;
        rc = metric_stream_open(&feed->stream, feed->context, &options->query, &window, err);
    }
    return rc;
}

static int check_names(struct archive_feed *feed, struct metric_error *err)
{
    struct metric_catalog *catalog;

    if (!*feed->options->query.selectors[0].name)
        return 0;
    if (metric_context_describe(feed->context, &feed->options->query, &catalog, err) < 0)
        return err->code;
    for (size_t i = 0; i < catalog->count; i++) {
        if (catalog->descs[i].type != METRIC_NO_TYPE)
            continue;
        cli_unknown_metric(feed->context, catalog->descs[i].name, err);
        cli_note(feed->options->outbox.cli, "%s: %s", feed->path, err->text);
    }
    metric_catalog_unref(catalog);

    /* An archive that is followed may yet come to have the instance. */
    int rc = cli_check_instances(feed->options->outbox.cli, &feed->context, 1, &feed->options->query, err);
    if (rc != METRIC_EINSTANCE || feed->options->once)
        return rc;
    cli_note(feed->options->outbox.cli, "%s: %s", feed->path, err->text);
    return 0;
}

int feed_open(struct archive_feed **out, const char *path, const struct feed_options *options, struct metric_error *err)
{
    struct archive_feed *feed = metric_alloc(1, sizeof *feed);

    *feed = (struct archive_feed){options, metric_strdup(path), .redactor = {METRIC_MASK_SECRETS}, .place.fd = -1};
    int rc = metric_context_open(&feed->context, &(struct metric_origin){METRIC_ORIGIN_ARCHIVE, path}, 0, err);
    if (rc == 0 && metric_context_about(feed->context)->last == 0)
        rc = metric_fail(err, METRIC_EAGAIN, "%s holds no samples", path);
    if (rc == 0 && (open_place(feed, err) < 0 || check_names(feed, err) < 0 || open_stream(feed, err) < 0))
        rc = metric_wrap(err, "%s", path);
    if (rc != 0) {
        feed_close(feed);
        return rc;
    }
    feed->outbox = outbox_new(&options->outbox, metric_context_about(feed->context));
    *out = feed;
    return 0;
}

void feed_close(struct archive_feed *feed)
{
    outbox_free(feed->outbox);
    metric_sample_unref(feed->held);
    metricd_redactor_clear(&feed->redactor);
    metric_stream_close(feed->stream);
    metric_context_close(feed->context);
    place_close(&feed->place);
    free(feed->path);
    free(feed);
}

static void drop_held(struct archive_feed *feed)
{
    metric_sample_unref(feed->held);
    feed->held = NULL;
}

static int hold_next(struct archive_feed *feed, struct metric_error *err)
{
    int rc = metric_stream_next(feed->stream, &feed->held, err);

    if (feed->held)
        feed->held = metricd_redact(&feed->redactor, feed->held);
    /* Files that went while the store was down leave only a gap. */
    if (feed->held && feed->held->error)
        check_deleted(feed, feed->read.newest);
    for (const struct metric_note *note = metric_archive_note(feed->context); note;
         note = metric_archive_note(feed->context))
        cli_note(feed->options->outbox.cli, "%.600s", note->text);
    if (rc == METRIC_EEND)
        feed->ended = true;
    return rc == METRIC_EEND || rc == METRIC_EAGAIN ? 0 : rc;
}

/* Holds the next record that is not from the future, if there is one. */
static int hold_believable(struct archive_feed *feed, struct metric_error *err)
{
    int rc = feed->held || feed->ended ? 0 : hold_next(feed, err);

    while (rc == 0 && feed->held && feed->caught_up && feed->held->time > latest_believable()) {
        for (size_t i = 0; i < feed->held->count; i++)
            feed->too_new.count += feed->held->results[i].count;
        feed->too_new.time = feed->held->time;
        drop_held(feed);
        rc = hold_next(feed, err);
    }
    return rc;
}

static void pass_held(struct archive_feed *feed)
{
    int64_t time = feed->held->time;

    feed->read.repeats = time == feed->read.time ? feed->read.repeats + 1 : 1;
    feed->read.time = time;
    if (time > feed->read.newest)
        feed->read.newest = time;
    if (time == feed->place.done.time)
        feed->awaits_mark = false;
    drop_held(feed);
}

static bool has_reached(const struct archive_feed *feed, const struct record_mark *mark)
{
    if (feed->read.time == mark->time && feed->read.repeats == mark->repeats)
        return true;
    /* The mark's own record may be gone, as after a power cut. */
    return !feed->awaits_mark && feed->held && feed->held->time > mark->newest;
}

/* Goes through what an earlier run has sent, as far as there is any. */
static int catch_up(struct archive_feed *feed, struct metric_error *err)
{
    const struct record_mark *done = &feed->place.done;
    int rc = 0;

    while (!feed->caught_up) {
        rc = hold_believable(feed, err);
        if (rc < 0 || !feed->held)
            break;
        if (has_reached(feed, done)) {
            feed->caught_up = true;
            feed->read = *done;
            break;
        }
        if (feed->held->time >= done->time - longest_batch && feed->held->time <= done->newest) {
            outbox_add(feed->outbox, feed->held);
            outbox_take(feed->outbox, SIZE_MAX, NULL);
        }
        pass_held(feed);
    }
    return rc;
}

/* What was sent while our own clock was ahead too must not hold up all that comes once it has been set back. */
static int forget_the_future(struct archive_feed *feed, struct metric_error *err)
{
    if (feed->caught_up && feed->read.newest > latest_believable()) {
        outbox_free(feed->outbox);
        feed->outbox = outbox_new(&feed->options->outbox, metric_context_about(feed->context));
        feed->read.newest = 0;
    }
    if (feed->held || feed->ended || !feed->place.done.time || feed->start <= latest_believable())
        return 0;
    metric_stream_close(feed->stream);
    feed->stream = NULL;
    return open_stream(feed, err);
}

int feed_peek(struct archive_feed *feed, int64_t *time, struct metric_error *err)
{
    if (catch_up(feed, err) < 0)
        return err->code;
    if (feed->caught_up && hold_believable(feed, err) < 0)
        return err->code;
    if (forget_the_future(feed, err) < 0)
        return err->code;
    *time = feed->held ? feed->held->time : METRIC_NEVER;
    return 0;
}

static size_t count_points(const struct metric_sample *record)
{
    size_t count = 0;

    for (const struct metric_result *result = record->results; result < record->results + record->count; result++)
        for (size_t i = 0; i < result->count; i++)
            count += result->desc->type == METRIC_HISTOGRAM ? result->values[i].datum.h->buckets + 3 : 1;
    return count;
}

/* A batch that may have arrived is sent again just as it was. Were newer samples added to it, a store that refuses a
 * whole request for one sample that it already has, as Prometheus does, would lose those. */
static bool is_full(const struct archive_feed *feed, int64_t began)
{
    if (feed->resending)
        return has_reached(feed, &feed->place.sent);
    if (feed->held->error || llabs(feed->held->time - began) > longest_batch)
        return true;
    return outbox_count(feed->outbox) + count_points(feed->held) > feed->options->batch;
}

int feed_fill(struct archive_feed *feed, struct metric_error *err)
{
    int64_t began = feed->held->time;

    if (has_reached(feed, &feed->place.sent))
        feed->resending = false;
    feed->records = 0;
    do {
        uint64_t left_out = outbox_add(feed->outbox, feed->held);

        if (left_out)
            feed->too_old = (struct omission){feed->too_old.count + left_out, feed->held->time};
        feed->records++;
        pass_held(feed);
        if (hold_believable(feed, err) < 0)
            return err->code;
    } while (feed->held && !is_full(feed, began));
    feed->place.sent = feed->read;
    return place_save(&feed->place, err);
}

int feed_commit(struct archive_feed *feed, struct metric_error *err)
{
    feed->resending = false;
    feed->place.done = feed->place.sent;
    return place_save(&feed->place, err);
}
