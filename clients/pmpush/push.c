/* Sending batches, oldest first, each until the store has answered for it. */
#include "push.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/random.h>

static const int64_t first_pause = 100 * METRIC_MILLISECOND, longest_pause = 10 * METRIC_SECOND;
static const int64_t idle_pause = 500 * METRIC_MILLISECOND, complain_every = 60 * METRIC_SECOND;

static void sleep_and_report(struct push *push, int64_t span)
{
    int64_t end = metric_time_monotonic() + span;

    for (int64_t left = span; left > 0 && !push->stop; left = end - metric_time_monotonic()) {
        push_report(push);
        poll(NULL, 0, (int)((left < idle_pause ? left : idle_pause) / METRIC_MILLISECOND) + 1);
    }
}

/* Between half of the pause and all of it, at random, so that a fleet does not come back all at once. */
static int64_t with_jitter(int64_t pause)
{
    uint16_t share;

    if (getrandom(&share, sizeof share, GRND_NONBLOCK) != sizeof share)
        return pause;
    return pause / 2 + pause / 2 * share / UINT16_MAX;
}

static bool is_time_to_complain(int64_t *last)
{
    int64_t now = metric_time_monotonic();

    if (*last && now - *last < complain_every)
        return false;
    *last = now;
    return true;
}

static void count_refusal(struct push *push, size_t samples, const struct metric_error *why)
{
    static int64_t last_complaint;

    push->refused += samples;
    if (is_time_to_complain(&last_complaint))
        cli_note(push->cli, "%s refused a batch of %zu samples (%" PRIu64 " so far): %s", store_name(push->store),
                 samples, push->refused, why->text);
}

/* Returns 0 once the store has answered for the samples, and METRIC_EEND if the program is stopped first. */
static int deliver(struct push *push, struct metric_span message, size_t samples, bool is_repeat,
                   struct metric_error *err)
{
    enum store_verdict verdict;
    int64_t pause = first_pause;
    int64_t asked;

    for (;;) {
        verdict = store_post(push->store, message, &asked, err);
        if (verdict != STORE_TRY_AGAIN && verdict != STORE_UNSURE)
            break;
        if (verdict == STORE_UNSURE)
            is_repeat = true;
        if (push->stop)
            return METRIC_EEND;
        if (!push->problem.code) {
            cli_note(push->cli, "%s: %s; trying again until it answers", store_name(push->store), err->text);
            push->report_due = 0;
        }
        push->problem = *err;
        sleep_and_report(push, asked > pause ? asked : with_jitter(pause));
        pause = pause * 2 < longest_pause ? pause * 2 : longest_pause;
    }
    if (verdict == STORE_MISUSED)
        return metric_wrap(err, "%s", store_name(push->store));
    if (push->problem.code) {
        cli_note(push->cli, "%s answers again", store_name(push->store));
        push->report_due = 0;
    }
    push->problem.code = 0;
    if (verdict == STORE_TOOK || (verdict == STORE_HAD_THEM && is_repeat)) {
        push->sent += samples;
        push->last_success = metric_time_now();
    } else {
        count_refusal(push, samples, err);
    }
    return 0;
}

static int send_batch(struct push *push, struct archive_feed *feed, struct metric_buffer *message,
                      struct metric_error *err)
{
    int rc = feed_fill(feed, err);

    /* Only a single record is split between requests: to get that twice upsets no store. */
    size_t most = feed->records == 1 ? push->options->batch : SIZE_MAX;
    while (rc == 0 && outbox_count(feed->outbox) > 0) {
        size_t samples = outbox_take(feed->outbox, most, message);

        rc = deliver(push, (struct metric_span){message->bytes, message->length}, samples, feed->resending, err);
    }
    return rc == 0 ? feed_commit(feed, err) : rc;
}

static void count_omissions(struct push *push, struct archive_feed *feed)
{
    static int64_t last_of_old, last_of_new;

    if (feed->too_old.count && is_time_to_complain(&last_of_old))
        cli_note(push->cli, "%s: left out %" PRIu64 " values near %s that are no newer than the last of their series",
                 feed->path, feed->too_old.count, metric_time_format_iso(feed->too_old.time).text);
    if (feed->too_new.count && is_time_to_complain(&last_of_new))
        cli_note(push->cli, "%s: left out %" PRIu64 " values near %s, which is over %d minutes ahead of this clock",
                 feed->path, feed->too_new.count, metric_time_format_iso(feed->too_new.time).text,
                 FEED_MOST_MINUTES_AHEAD);
    push->left_out += feed->too_old.count + feed->too_new.count;
    feed->too_old.count = 0;
    feed->too_new.count = 0;
}

/* Stores take only so much from before their newest sample, whichever host that is of. */
static int find_oldest(struct push *push, struct archive_feed **oldest, bool *all_ended, struct metric_error *err)
{
    int64_t time, earliest = METRIC_NEVER;

    *oldest = NULL;
    *all_ended = push->feeds.count > 0;
    for (size_t i = 0; i < push->feeds.count; i++) {
        struct archive_feed *feed = push->feeds.items[i];

        if (feed_peek(feed, &time, err) < 0)
            return metric_wrap(err, "%s", feed->path);
        count_omissions(push, feed);
        if (!feed->ended || time != METRIC_NEVER)
            *all_ended = false;
        if (time < earliest) {
            earliest = time;
            *oldest = feed;
        }
    }
    return 0;
}

/* Sends one batch, or waits a while if there is none. Returns METRIC_EEND when all is sent. */
static int take_step(struct push *push, struct metric_buffer *message, struct metric_error *err)
{
    struct archive_feed *feed;
    bool all_ended;

    if (push_find_feeds(push, err) < 0 || find_oldest(push, &feed, &all_ended, err) < 0)
        return err->code;
    if (all_ended)
        return METRIC_EEND;

    int rc = 0;
    if (feed)
        rc = send_batch(push, feed, message, err);
    else
        sleep_and_report(push, idle_pause);
    push_report(push);
    return rc;
}

int push_run(struct push *push, struct metric_error *err)
{
    struct metric_buffer message = {0};
    int rc = 0;

    while (rc == 0 && !push->stop)
        rc = take_step(push, &message, err);
    if (rc == METRIC_EEND)
        rc = 0;
    push_end_reports(push, rc == 0);
    while (push->feeds.count)
        feed_close(push->feeds.items[--push->feeds.count]);
    free(push->feeds.items);
    metric_buffer_free(&message);
    return rc;
}
