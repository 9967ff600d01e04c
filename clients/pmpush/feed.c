/* Reading an archive from the place where the last run stopped. */
#include "feed.h"

#include <errno.h>
#include <metric/archive.h>
#include <stdlib.h>

/* What was sent within this time is read again, to learn which series are alive. A batch spans no more either, since a
 * store that finds its first samples too old may refuse the rest along with them. */
static const int64_t stretch = 300 * METRIC_SECOND;

/* A later time is of a clock that was wrong. A store that took it would refuse all that follows, from any host. */
static int64_t horizon(void)
{
    return metric_time_now() + FEED_MOST_MINUTES_AHEAD * 60 * METRIC_SECOND;
}

static int open_place(struct feed *feed, struct metric_error *err)
{
    const struct feed_options *options = feed->options;
    const struct metric_window_options *window = &options->window;
    char *path = options->state_folder ? realpath(feed->path, NULL) : NULL;
    /* A window with an end is a job of its own, which can run beside the one that follows the logger. */
    char *key =
        metric_format("%s\n%s\n%s\n%s", options->store,
                      path                    ? path
                      : options->state_folder ? feed->path
                                              : "",
                      window->finish && window->start ? window->start : "", window->finish ? window->finish : "");
    int rc = place_open(&feed->place, options->state_folder ? options->state_folder : feed->path, key, err);

    free(path);
    free(key);
    if (options->again)
        feed->place = (struct place){feed->place.fd};
    if (options->state_folder || !(rc == -ENOTDIR || rc == -ENOENT || rc == -EACCES || rc == -EROFS))
        return rc;
    if (!options->once && (rc == -EACCES || rc == -EROFS))
        return metric_fail(err, rc, "cannot keep its place there: %s; name a folder with --state", metric_strerror(rc));
    cli_note(options->ledger.cli, "%s: without --state, another run will begin again", feed->path);
    return 0;
}

static void check_deleted(struct feed *feed, int64_t reached)
{
    int64_t first = metric_context_about(feed->context)->first;

    if (reached && first > reached && first != feed->first)
        cli_note(feed->options->ledger.cli, "%s: whatever it held from %s to %s was deleted before it was sent",
                 feed->path, metric_time_format_iso(reached).text, metric_time_format_iso(first).text);
    feed->first = first;
}

static bool has_record_at(struct feed *feed, int64_t time)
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
static int64_t aim_at_place(struct feed *feed)
{
    struct place *place = &feed->place;
    int64_t now = metric_time_now();

    feed->awaits_mark = has_record_at(feed, place->done.time);
    if (!feed->awaits_mark && place->done.newest > horizon())
        place->done = (struct mark){now, 0, now};
    return place->done.time > horizon() || place->done.time <= stretch ? 1 : place->done.time - stretch;
}

static int open_stream(struct feed *feed, struct metric_error *err)
{
    const struct feed_options *options = feed->options;
    const struct metric_about *about = metric_context_about(feed->context);
    struct place *place = &feed->place;
    struct metric_window window = {.replay = METRIC_REPLAY_AS_WRITTEN, .flags = options->once ? 0 : METRIC_FOLLOW};
    int64_t last = about->last > horizon() ? metric_time_now() : about->last;

    if (metric_window_resolve(&window, &options->window, about->first < last ? about->first : last, last, err) < 0)
        return err->code;
    if (place->done.time)
        window.start = aim_at_place(feed);
    else if (!options->window.start)
        window.start = 1;               /* not its first time, in case the clock is set back */
    if (place->sent.newest > horizon()) /* it would not be sent again as it was */
        place->sent = place->done;
    check_deleted(feed, place->done.newest);
    feed->start = window.start;
    feed->read = (struct mark){0};
    feed->caught_up = place->done.time == 0;
    feed->resending = memcmp(&place->sent, &place->done, sizeof place->sent) != 0;

    int rc = metric_stream_open(&feed->stream, feed->context, &options->query, &window, err);
    if (rc == -ENOTSUP) { /* no logger of ours writes it */
        window.flags &= ~(uint32_t)METRIC_FOLLOW;
        rc = metric_stream_open(&feed->stream, feed->context, &options->query, &window, err);
    }
    return rc;
}

static int check_names(struct feed *feed, struct metric_error *err)
{
    struct metric_catalog *catalog;

    if (!*feed->options->query.selectors[0].name)
        return 0;
    if (metric_context_describe(feed->context, &feed->options->query, &catalog, err) < 0)
        return err->code;
    for (size_t i = 0; i < catalog->count; i++)
        if (catalog->descs[i].type == METRIC_NO_TYPE && cli_unknown_metric(feed->context, catalog->descs[i].name, err))
            cli_note(feed->options->ledger.cli, "%s: %s", feed->path, err->text);
    metric_catalog_unref(catalog);
    return 0;
}

int feed_open(struct feed **out, const char *path, const struct feed_options *options, struct metric_error *err)
{
    struct feed *feed = metric_alloc(1, sizeof *feed);

    *feed = (struct feed){options, metric_strdup(path), .redactor = {METRIC_MASK_SECRETS}, .place.fd = -1};
    int rc = metric_context_open(&feed->context, &(struct metric_origin){METRIC_ORIGIN_ARCHIVE, path}, 0, err);
    if (rc == 0 && metric_context_about(feed->context)->last == 0)
        rc = metric_fail(err, METRIC_EAGAIN, "%s holds no samples", path);
    if (rc == 0 && (open_place(feed, err) < 0 || check_names(feed, err) < 0 || open_stream(feed, err) < 0))
        rc = metric_wrap(err, "%s", path);
    if (rc != 0) {
        feed_close(feed);
        return rc;
    }
    feed->ledger = ledger_new(&options->ledger, metric_context_about(feed->context));
    *out = feed;
    return 0;
}

void feed_close(struct feed *feed)
{
    ledger_free(feed->ledger);
    metric_sample_unref(feed->held);
    metricd_redactor_clear(&feed->redactor);
    metric_stream_close(feed->stream);
    metric_context_close(feed->context);
    place_close(&feed->place);
    free(feed->path);
    free(feed);
}

static void drop_held(struct feed *feed)
{
    metric_sample_unref(feed->held);
    feed->held = NULL;
}

static int hold_next(struct feed *feed, struct metric_error *err)
{
    int rc = metric_stream_next(feed->stream, &feed->held, err);

    if (feed->held)
        feed->held = metricd_redact(&feed->redactor, feed->held);
    /* Files that went while the store was down leave only a gap. */
    if (feed->held && feed->held->error)
        check_deleted(feed, feed->read.newest);
    for (const struct metric_note *note; (note = metric_archive_note(feed->context));)
        cli_note(feed->options->ledger.cli, "%.600s", note->text);
    feed->ended |= rc == METRIC_EEND;
    return rc == METRIC_EEND || rc == METRIC_EAGAIN ? 0 : rc;
}

/* Holds the next record that is not from the future, if there is one. */
static int look(struct feed *feed, struct metric_error *err)
{
    int rc = feed->held || feed->ended ? 0 : hold_next(feed, err);

    while (rc == 0 && feed->held && feed->caught_up && feed->held->time > horizon()) {
        for (size_t i = 0; i < feed->held->count; i++)
            feed->too_new.count += feed->held->results[i].count;
        feed->too_new.time = feed->held->time;
        drop_held(feed);
        rc = hold_next(feed, err);
    }
    return rc;
}

static void pass_held(struct feed *feed)
{
    int64_t time = feed->held->time;

    feed->read = (struct mark){time, time == feed->read.time ? feed->read.twins + 1 : 1,
                               time > feed->read.newest ? time : feed->read.newest};
    feed->awaits_mark &= time != feed->place.done.time;
    drop_held(feed);
}

/* The second test is for a mark whose own record is gone, as after a power cut. */
static bool has_reached(const struct feed *feed, const struct mark *mark)
{
    return (feed->read.time == mark->time && feed->read.twins == mark->twins) ||
           (!feed->awaits_mark && feed->held && feed->held->time > mark->newest);
}

/* Goes through what an earlier run has sent, as far as there is any. */
static int catch_up(struct feed *feed, struct metric_error *err)
{
    const struct mark *done = &feed->place.done;
    int rc = 0;

    while (!feed->caught_up && (rc = look(feed, err)) == 0 && feed->held) {
        if ((feed->caught_up = has_reached(feed, done))) {
            feed->read = *done;
            break;
        }
        if (feed->held->time >= done->time - stretch && feed->held->time <= done->newest) {
            ledger_add(feed->ledger, feed->held);
            ledger_take(feed->ledger, SIZE_MAX, NULL);
        }
        pass_held(feed);
    }
    return rc;
}

/* What was sent while our own clock was ahead too must not hold up all that comes once it has been set back. */
static int forget_the_future(struct feed *feed, struct metric_error *err)
{
    if (feed->caught_up && feed->read.newest > horizon()) {
        ledger_free(feed->ledger);
        feed->ledger = ledger_new(&feed->options->ledger, metric_context_about(feed->context));
        feed->read.newest = 0;
    }
    if (feed->held || feed->ended || !feed->place.done.time || feed->start <= horizon())
        return 0;
    metric_stream_close(feed->stream);
    feed->stream = NULL;
    return open_stream(feed, err);
}

int feed_peek(struct feed *feed, int64_t *time, struct metric_error *err)
{
    if (catch_up(feed, err) < 0 || (feed->caught_up && look(feed, err) < 0) || forget_the_future(feed, err) < 0)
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
static bool is_full(const struct feed *feed, int64_t began)
{
    if (feed->resending)
        return has_reached(feed, &feed->place.sent);
    return feed->held->error || llabs(feed->held->time - began) > stretch ||
           ledger_count(feed->ledger) + count_points(feed->held) > feed->options->batch;
}

int feed_fill(struct feed *feed, struct metric_error *err)
{
    int64_t began = feed->held->time;

    feed->resending = feed->resending && !has_reached(feed, &feed->place.sent);
    feed->records = 0;
    do {
        uint64_t left_out = ledger_add(feed->ledger, feed->held);

        if (left_out)
            feed->too_old = (struct omission){feed->too_old.count + left_out, feed->held->time};
        feed->records++;
        pass_held(feed);
        if (look(feed, err) < 0)
            return err->code;
    } while (feed->held && !is_full(feed, began));
    feed->place.sent = feed->read;
    return place_save(&feed->place, err);
}

int feed_commit(struct feed *feed, struct metric_error *err)
{
    feed->resending = false;
    feed->place.done = feed->place.sent;
    return place_save(&feed->place, err);
}
