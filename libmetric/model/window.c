/* Time windows: -S, -T, -O and -A. */
#include <metric/time.h>

#include <ctype.h>
#include <errno.h>
#include <string.h>

static int64_t later(int64_t time, int64_t interval)
{
    return time > METRIC_NEVER - interval ? METRIC_NEVER : time + interval;
}

/* "10m" counts from `first`, "-10m" back from `last`, and "@TIME" takes its missing fields from `reference`. */
static int parse_point(const char *text, int64_t first, int64_t last, int64_t reference, int64_t *time,
                       struct metric_error *err)
{
    struct metric_error unused;
    int64_t interval;

    text += strspn(text, " \t");
    if (text[0] == '@')
        return metric_time_parse(text + 1, reference, time, err);
    if (text[0] == '-' && last == METRIC_NEVER)
        return metric_fail(err, -EINVAL, "\"%s\" counts back from the end, and a live source has none", text);
    if (metric_interval_parse(text + (text[0] == '-' || text[0] == '+'), &interval, err) == 0) {
        *time = text[0] == '-' ? last - interval : later(first, interval);
        return 0;
    }
    /* What is no interval cannot be mistaken for one, so it needs no @. */
    return metric_time_parse(text, reference, time, &unused) == 0 ? 0 : err->code;
}

/* A time of day with no date is its first occurrence from `earliest` on, provided that the source reaches that day:
 * in a recording that began at noon, 03:00 is the night that follows. */
static int parse_from(const char *text, int64_t earliest, int64_t latest, int64_t first, int64_t last, int64_t *time,
                      struct metric_error *err)
{
    const int64_t days[] = {earliest, later(earliest, 86400 * METRIC_SECOND)};
    int64_t candidate, on_last_day = METRIC_NEVER;

    if (parse_point(text, earliest, latest, first, time, err) < 0)
        return err->code;
    if (last != METRIC_NEVER && parse_point(text, earliest, latest, last, &on_last_day, err) < 0)
        return 0;
    for (size_t i = 0; i < sizeof days / sizeof *days && *time < earliest - earliest % METRIC_SECOND; i++)
        if (parse_point(text, earliest, latest, days[i], &candidate, err) == 0 && candidate <= on_last_day)
            *time = candidate;
    return 0;
}

/* Where to begin. A time that has passed, or whose next occurrence is after the end, stays as it was. */
static int parse_beginning(const char *text, int64_t earliest, int64_t latest, int64_t first, int64_t *time,
                           struct metric_error *err)
{
    if (latest != METRIC_NEVER && parse_from(text, earliest, latest, first, latest, time, err) == 0 && *time <= latest)
        return 0;
    return parse_point(text, earliest, latest, first, time, err);
}

static int fail_outside(const char *what, int64_t time, const char *relation, int64_t limit, struct metric_error *err)
{
    return metric_fail(err, -ERANGE, "%s (%s) is %s (%s)", what, metric_time_format_iso(time).text, relation,
                       metric_time_format_iso(limit).text);
}

int metric_window_resolve(struct metric_window *window, const struct metric_window_options *options, int64_t first,
                          int64_t last, struct metric_error *err)
{
    int64_t start = first, end = last, origin, step;

    if (options->start && parse_beginning(options->start, first, last, first, &start, err) < 0)
        return metric_wrap(err, "-S");
    if (start > last)
        return fail_outside("the start", start, "after the last sample", last, err);
    start = start < first ? first : start;
    if (options->finish && parse_from(options->finish, start, last, first, last, &end, err) < 0)
        return metric_wrap(err, "-T");
    if (end < start)
        return fail_outside("the end", end, "before the start", start, err);
    end = end > last && !(window->flags & METRIC_FOLLOW) ? last : end;

    if (options->origin) {
        if (parse_beginning(options->origin, start, end, first, &origin, err) < 0)
            return metric_wrap(err, "-O");
        start = origin > start ? origin : start;
    }
    if (options->align) {
        if (metric_interval_parse(options->align, &step, err) < 0)
            return metric_wrap(err, "-A");
        start = metric_time_align(start, step);
    }
    if (start > end && (options->finish || !(window->flags & METRIC_FOLLOW)))
        return fail_outside("the first sample", start, "after the end", end, err);
    window->start = start;
    window->end = end == METRIC_NEVER ? 0 : end;
    window->flags |= options->start || options->origin || options->align ? 0 : METRIC_FROM_FIRST_VALUE;
    window->flags |= options->finish ? 0 : METRIC_TO_LAST_VALUE;
    return 0;
}
