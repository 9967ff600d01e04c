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

static int fail_outside(const char *what, int64_t time, const char *relation, int64_t limit, struct metric_error *err)
{
    return metric_fail(err, -ERANGE, "%s (%s) is %s (%s)", what, metric_time_format_iso(time).text, relation,
                       metric_time_format_iso(limit).text);
}

int metric_window_resolve(struct metric_window *window, const struct metric_window_options *options, int64_t first,
                          int64_t last, struct metric_error *err)
{
    int64_t start = first, end = last, origin, step;

    if (options->start && parse_point(options->start, first, last, first, &start, err) < 0)
        return metric_wrap(err, "-S");
    if (start > last)
        return fail_outside("the start", start, "after the last sample", last, err);
    start = start < first ? first : start;
    if (options->finish && parse_point(options->finish, start, last, first, &end, err) < 0)
        return metric_wrap(err, "-T");
    if (end < start)
        return fail_outside("the end", end, "before the start", start, err);
    end = end > last && !(window->flags & METRIC_FOLLOW) ? last : end;

    if (options->origin) {
        if (parse_point(options->origin, start, end, first, &origin, err) < 0)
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
