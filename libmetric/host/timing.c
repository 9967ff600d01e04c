/* A sample has one time, here and in an archive, but its sources are read one after another, and any of those reads can
 * be held up: behind a slow one, by a CPU quota, or by a stopped process. A rate is right only if both of its values
 * were taken equally long after their samples' times. So a subscriber is sent a counter only if that is true, to within
 * a tenth of the time since the last value that it was sent. The errors of such steps add up to no more than a tenth of
 * their total, so the rate between any two values is as good, whoever works it out and however much later.
 *
 * We know when a read began and ended, but not when in between its values were taken. A source is assumed to take them
 * at the same point of its work each time. What a read took beyond the quickest of that source's recent ones was spent
 * waiting, and may have come before that point or after it. So a source that is steadily slow has rates, and a read
 * that was interrupted has none. */
#include "timing.h"

#include <metric/time.h>

#include <math.h>

static const double tolerated_share = 0.1;
/* A busy machine wakes a thread this late as a matter of course, so it is tolerated in each interval, however short. */
static const double scheduling_noise = 10 * METRIC_MILLISECOND;

static int64_t usual_duration(const struct read_timing *timing)
{
    int64_t least = METRIC_NEVER;

    for (size_t i = 0; i < timing->reads && i < REMEMBERED_DURATIONS; i++)
        if (timing->durations[i] < least)
            least = timing->durations[i];
    return least;
}

/* The most by which its values can have been held up. The least is its delay. */
static int64_t longest_delay(struct read_span read, int64_t usual)
{
    return read.duration > usual ? read.delay + (read.duration - usual) : read.delay;
}

static bool gives_true_rate(struct read_span before, struct read_span after, int64_t usual, double share)
{
    double allowed = share * (double)(after.sample_time - before.sample_time);
    int64_t too_long_by = longest_delay(after, usual) - before.delay;
    int64_t too_short_by = longest_delay(before, usual) - after.delay;

    return (double)too_long_by <= allowed && (double)too_short_by <= allowed;
}

static bool judge(struct read_timing *timing, struct read_span read, int64_t interval)
{
    double share = fmax(tolerated_share, scheduling_noise / (double)interval);
    int64_t usual = usual_duration(timing);

    /* Ticks that were held up are read in a rush. Counters move in steps, so a rate over an instant is noise. */
    if (timing->given_is_tick && read.sample_time - timing->given.sample_time < interval / 10)
        return false;
    if (gives_true_rate(timing->given, read, usual, share))
        return true;

    /* If the fault lay with the value that was sent, or the delay has come to stay, it is better to start afresh. */
    bool is_prompt = (double)longest_delay(read, usual) <= share * (double)interval / 2;
    if (!is_prompt && !gives_true_rate(timing->previous, read, usual, share))
        return false;
    timing->breaks++;
    return true;
}

bool read_timing_accept(struct read_timing *timing, struct read_span read, int64_t interval)
{
    bool is_first = timing->reads == 0;

    timing->durations[timing->reads % REMEMBERED_DURATIONS] = read.duration;
    timing->reads++;

    bool accepted = is_first || interval == 0 || judge(timing, read, interval);
    if (accepted) {
        timing->given = read;
        timing->given_is_tick = interval != 0;
    }
    timing->previous = read;
    return accepted;
}
