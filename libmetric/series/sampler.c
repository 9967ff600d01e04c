/* Rounds. Each source keeps its own pace; a round closes when all that are expected have given a sample, or when those
 * that have not are all overdue. Among many hosts each is judged by when it was itself last heard from, so waiting for
 * one never makes another late. A host that misses a round is not expected again until it has been heard from. */
#include <metric/sampler.h>

#include <errno.h>
#include <metric-private/epoch.h>
#include <stdlib.h>

/* With one host there is nobody to hold up, so it may take as long as an agent's time-out. */
static const int64_t grace_among_many = 250 * METRIC_MILLISECOND, grace_alone = 3 * METRIC_SECOND;
static const int64_t grace_to_connect = METRIC_SECOND;

enum { MOST_EXTRA_PRIMINGS = 3 };

struct sampled_source {
    struct metric_stream *stream;
    struct metric_rates *rates;
    struct metric_sample *sample, *raw, *previous; /* the latest */
    struct metric_sample *silence;                 /* what stands in for it in this round */
    bool fresh, expected, ended, refused;
    int64_t due; /* when its next sample should have come, by the monotonic clock */
};

struct metric_sampler {
    struct metric_context **contexts;
    struct sampled_source *tracks;
    struct metric_reading *readings;
    struct metric_round round;
    struct metric_window window;
    unsigned flags;
    bool live, started;
    uint64_t given;
    unsigned extra_primings;
    int64_t due; /* when the samples of this round should come, by the monotonic clock */
};

/* Several archives are replayed in the same steps, whenever each of them begins and ends. */
static void share_steps(struct metric_window *window, struct metric_context *const *contexts, size_t count)
{
    int64_t first = METRIC_NEVER, last = 0;

    for (size_t i = 0; i < count; i++) {
        const struct metric_about *about = metric_context_about(contexts[i]);

        if (about->first && about->first < first)
            first = about->first;
        if (about->last > last)
            last = about->last;
    }
    if (!window->start && first != METRIC_NEVER)
        window->start = first;
    window->flags &= ~(uint32_t)METRIC_FROM_FIRST_VALUE;
    if (window->flags & METRIC_FOLLOW)
        return;
    if (!window->end)
        window->end = last;
    window->flags &= ~(uint32_t)METRIC_TO_LAST_VALUE;
}

int metric_sampler_open(struct metric_sampler **out, struct metric_context *const *contexts, size_t count,
                        const struct metric_query *query, const struct metric_window *window, unsigned flags,
                        struct metric_error *err)
{
    struct metric_sampler *sampler = metric_alloc(1, sizeof *sampler);
    int64_t now = metric_time_now();
    int rc = 0;

    sampler->contexts = metric_alloc(count, sizeof *contexts);
    sampler->tracks = metric_alloc(count, sizeof *sampler->tracks);
    sampler->readings = metric_alloc(count, sizeof *sampler->readings);
    sampler->round = (struct metric_round){.count = count, .readings = sampler->readings};
    sampler->window = *window;
    sampler->flags = flags;
    sampler->live = count && metric_context_about(contexts[0])->live;
    sampler->due = metric_time_monotonic() + (window->start > now ? window->start - now : 0);
    sampler->window.rates = (uint16_t)flags;
    if (!sampler->live && count > 1)
        share_steps(&sampler->window, contexts, count);
    for (size_t i = 0; i < count && rc == 0; i++) {
        sampler->contexts[i] = contexts[i];
        sampler->tracks[i] = (struct sampled_source){.rates = metric_rates_new(flags), .expected = true};
        sampler->tracks[i].due = sampler->due + grace_to_connect - grace_among_many;
        if (metric_context_about(contexts[i])->live == sampler->live)
            rc = metric_stream_open(&sampler->tracks[i].stream, contexts[i], query, &sampler->window, err);
        else
            rc = metric_fail(err, -EINVAL, "hosts and archives cannot be sampled together");
    }
    if (rc < 0)
        metric_sampler_close(sampler);
    else
        *out = sampler;
    return rc;
}

void metric_sampler_close(struct metric_sampler *sampler)
{
    if (!sampler)
        return;
    for (struct sampled_source *track = sampler->tracks; track < sampler->tracks + sampler->round.count; track++) {
        metric_stream_close(track->stream);
        metric_rates_free(track->rates);
        metric_sample_unref(track->sample);
        metric_sample_unref(track->raw);
        metric_sample_unref(track->previous);
        metric_sample_unref(track->silence);
    }
    free(sampler->contexts);
    free(sampler->tracks);
    free(sampler->readings);
    free(sampler);
}

/* Whether its latest sample is the one with which a stream begins, or begins again after a gap. */
static bool has_just_opened(const struct sampled_source *track)
{
    return !track->previous || track->previous->error;
}

/* Among many hosts, one that has got ahead of the others skips to its latest sample. */
static int pull(const struct metric_sampler *sampler, struct sampled_source *track, struct metric_error *err)
{
    bool newest = sampler->live && sampler->round.count > 1;
    int64_t interval = sampler->window.interval;

    while (!track->ended && (newest || !track->fresh)) {
        struct metric_sample *raw;
        int rc = metric_stream_next(track->stream, &raw, err);

        track->ended = rc < 0 && rc != METRIC_EAGAIN;
        track->refused = track->ended && rc != METRIC_EEND;
        if (rc < 0 && !(track->refused && newest))
            return track->refused ? rc : 0;
        if (rc < 0) /* among many, that is the host's row from now on */
            raw = metric_sample_gap(NULL, metric_time_now(), err);
        metric_sample_unref(track->sample);
        metric_sample_unref(track->previous);
        track->previous = track->raw;
        track->raw = raw;
        track->sample = metric_rates_next(track->rates, raw);
        track->fresh = !raw->error || !newest; /* among many, a lost host's row waits for the others' */
        track->expected = !raw->error;
        /* The first tick is up to one and a half intervals after the opening sample. */
        if (newest)
            track->due = metric_time_monotonic() + interval + (has_just_opened(track) ? interval / 2 : 0);
    }
    return 0;
}

static bool is_awaited(const struct metric_sampler *sampler, const struct sampled_source *track)
{
    return !track->fresh && !track->ended && (track->expected || !sampler->live);
}

static int64_t latest_due(const struct metric_sampler *sampler)
{
    int64_t latest = 0;

    for (const struct sampled_source *track = sampler->tracks; track < sampler->tracks + sampler->round.count; track++)
        if (is_awaited(sampler, track) && track->due > latest)
            latest = track->due;
    return latest;
}

static int64_t closing_time(const struct metric_sampler *sampler, bool any_awaited)
{
    int64_t half = sampler->window.interval / 2;

    if (!sampler->live)
        return METRIC_NEVER;
    if (any_awaited)
        return sampler->round.count == 1 ? sampler->due + grace_alone : latest_due(sampler) + grace_among_many;
    if (!sampler->started)
        return sampler->due;
    return sampler->due + (half < grace_among_many ? half : grace_among_many);
}

/* Returns 0 once the round is complete or its time has run out, or a code. With `call_by`, it is the caller who waits.
 */
static int fill_round(struct metric_sampler *sampler, int fd, int64_t *call_by, struct metric_error *err)
{
    size_t count = sampler->round.count;

    for (bool looked = false;; looked = true) {
        size_t fresh = 0, awaited = 0, ended = 0, finished = 0;

        for (struct sampled_source *track = sampler->tracks; track < sampler->tracks + count; track++) {
            if (pull(sampler, track, err) < 0)
                return err->code;
            fresh += track->fresh;
            ended += track->ended;
            finished += track->ended && !track->refused;
            awaited += is_awaited(sampler, track);
        }
        if (fresh && !awaited)
            return 0;
        if (ended == count && sampler->tracks->refused)
            return metric_fail(err, sampler->tracks->raw->error, "%s", sampler->tracks->raw->message);
        if (ended == count && !sampler->started && sampler->tracks->raw)
            return 0; /* a single round, in which every host was down */
        /* A host that has never answered does not prolong the window of those that have. */
        if (ended == count || (finished && !awaited && sampler->started))
            return metric_fail(err, METRIC_EEND, "%s", metric_strerror(METRIC_EEND));
        /* If it is we who were held up, what has come in the meantime must be read before anyone is called silent. */
        int64_t deadline = closing_time(sampler, awaited > 0);
        if (looked && metric_time_monotonic() >= deadline)
            return 0;
        if (call_by && metric_time_monotonic() < deadline) {
            if (deadline < *call_by)
                *call_by = deadline;
            return metric_fail(err, METRIC_EAGAIN, "%s", metric_strerror(METRIC_EAGAIN));
        }
        if (metric_context_wait(sampler->contexts, count, fd, deadline))
            return metric_fail(err, METRIC_EAGAIN, "%s", metric_strerror(METRIC_EAGAIN));
    }
}

static struct metric_sample *make_silence(const struct sampled_source *track, const struct metric_context *context,
                                          int64_t time)
{
    struct metric_error cause;

    if (track->raw && track->raw->error)
        metric_fail(&cause, track->raw->error, "%s", track->raw->message);
    else if (track->fresh)
        metric_fail(&cause, -ENODATA, "nothing was recorded");
    else if (track->ended)
        metric_fail(&cause, METRIC_EEND, "%s has ended", metric_context_about(context)->origin);
    else
        metric_fail(&cause, METRIC_ETIMEOUT, "%s: no answer", metric_context_about(context)->origin);
    return metric_sample_gap(track->sample ? track->sample->catalog : NULL, time, &cause);
}

static void close_round(struct metric_sampler *sampler)
{
    int64_t now = sampler->live ? metric_time_monotonic() : 0, interval = sampler->window.interval;
    int64_t time = sampler->live ? metric_time_now() - (now - sampler->due) : METRIC_NEVER;
    bool any_fresh = false;

    for (const struct sampled_source *track = sampler->tracks; track < sampler->tracks + sampler->round.count;
         track++) {
        any_fresh = any_fresh || track->fresh;
        if (track->fresh && (sampler->live || track->raw->time < time))
            time = track->raw->time;
    }
    for (size_t i = 0; i < sampler->round.count; i++) {
        struct sampled_source *track = &sampler->tracks[i];

        /* An archive's sample waits for the round of its own time. */
        bool takes_part = track->fresh && (sampler->live || track->raw->time == time);

        metric_sample_unref(track->silence);
        track->silence = NULL;
        if (takes_part) {
            sampler->readings[i] =
                (struct metric_reading){sampler->contexts[i], track->sample, track->raw, track->previous};
        } else {
            track->silence = make_silence(track, sampler->contexts[i], time);
            sampler->readings[i] = (struct metric_reading){sampler->contexts[i], track->silence, track->silence};
        }
        track->expected = track->expected && track->fresh;
        track->fresh = track->fresh && !takes_part;
    }
    /* This paces a single host, and the rounds in which no host is expected. */
    if (any_fresh)
        sampler->due = now;
    sampler->due += interval;
    if (!sampler->started)
        sampler->due += interval / 2;
    sampler->started = true;
}

static bool needs_priming(const struct metric_sampler *sampler)
{
    if (!(sampler->flags & METRIC_PRIMED) || (sampler->flags & METRIC_RAW))
        return false;
    for (size_t i = 0; i < sampler->round.count; i++) {
        const struct metric_sample *raw = sampler->readings[i].raw;

        /* While a silent host was waited for, the others may have ticked, and then they have their rates. */
        if (!has_just_opened(&sampler->tracks[i]))
            continue;
        for (size_t j = 0; j < raw->count; j++)
            if (raw->results[j].desc->semantics == METRIC_COUNTER)
                return true;
    }
    return false;
}

static bool is_withheld(const struct metric_result *result)
{
    return !result->count && !result->error && result->message;
}

/* Whether a counter has no rate in this round only because this read or the one before was held up. */
static bool was_held_up(const struct metric_reading *reading)
{
    const struct metric_sample *raw = reading->raw, *previous = reading->previous;

    for (size_t i = 0; previous && previous->catalog == raw->catalog && i < raw->count; i++) {
        const struct metric_result *now = &raw->results[i], *before = &previous->results[i];

        if (now->desc->semantics != METRIC_COUNTER || !(now->count || before->count) ||
            metricd_has_restarted(before->epoch, now->epoch))
            continue;
        if (now->epoch != before->epoch || is_withheld(now) || is_withheld(before))
            return true;
    }
    return false;
}

/* A source's first read is often slow. Someone who wants one row would rather wait a little than get no rates. */
static bool needs_priming_again(const struct metric_sampler *sampler)
{
    if (!(sampler->flags & METRIC_PRIMED) || (sampler->flags & METRIC_RAW))
        return false;
    if (!sampler->live || sampler->round.count > 1 || sampler->given || sampler->extra_primings == MOST_EXTRA_PRIMINGS)
        return false;
    return was_held_up(&sampler->readings[0]);
}

static int next_round(struct metric_sampler *sampler, int fd, int64_t *call_by, const struct metric_round **out,
                      struct metric_error *err)
{
    if ((sampler->window.samples && sampler->given == sampler->window.samples) ||
        (sampler->live && sampler->started && !sampler->window.interval))
        return metric_fail(err, METRIC_EEND, "%s", metric_strerror(METRIC_EEND));
    for (;;) {
        bool first = !sampler->started;
        int rc = fill_round(sampler, fd, call_by, err);

        if (rc < 0)
            return rc;
        close_round(sampler);
        if (first ? !needs_priming(sampler) : !needs_priming_again(sampler))
            break;
        if (!first)
            sampler->extra_primings++;
    }
    sampler->round.number = sampler->given++;
    *out = &sampler->round;
    return 0;
}

int metric_sampler_next(struct metric_sampler *sampler, int fd, const struct metric_round **out,
                        struct metric_error *err)
{
    return next_round(sampler, fd, NULL, out, err);
}

int metric_sampler_poll(struct metric_sampler *sampler, int64_t *deadline, const struct metric_round **out,
                        struct metric_error *err)
{
    return next_round(sampler, -1, deadline, out, err);
}
