/* Time windows: -S, -T, -O and -A. */
#include <metric/context.h>

#include <ctype.h>
#include <errno.h>
#include <string.h>

#define DAY (86400 * METRIC_SECOND)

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

/* A time that leaves out its large fields is the first such from `start` on. Where the source does not reach that day,
 * it stays on the start's day, so that the error names the time that was meant. */
static int parse_after(const char *text, int64_t start, int64_t last, int64_t *time, struct metric_error *err)
{
    int64_t next_day, on_last_day = METRIC_NEVER;

    if (parse_point(text, start, last, start, time, err) < 0)
        return err->code;
    if (*time >= start - start % METRIC_SECOND)
        return 0;
    if (last != METRIC_NEVER && parse_point(text, start, last, last, &on_last_day, err) < 0)
        return 0;
    if (parse_point(text, start, last, later(start, DAY), &next_day, err) == 0 && next_day <= on_last_day)
        *time = next_day;
    return 0;
}

/* Such a time is the latest one from `first` to `last`. If there is none, its fields are those of `first`. */
static int parse_latest(const char *text, int64_t first, int64_t last, int64_t *time, struct metric_error *err)
{
    /* Half days, since a day of the calendar may have 23 or 25 hours. A year back is for a date without its year. */
    const int64_t back[] = {0, DAY / 2, DAY, 3 * DAY / 2, 365 * DAY};

    for (size_t i = 0; last != METRIC_NEVER && i < sizeof back / sizeof *back; i++) {
        if (parse_point(text, first, last, last - back[i], time, err) < 0)
            continue;
        if (*time <= last && *time >= first - first % METRIC_SECOND)
            return 0;
    }
    return parse_point(text, first, last, first, time, err);
}

static int fail_outside(const char *what, int64_t time, const char *relation, int64_t limit, struct metric_error *err)
{
    return metric_fail(err, -ERANGE, "%s (%s) is %s (%s)", what, metric_time_format_iso(time).text, relation,
                       metric_time_format_iso(limit).text);
}

static int resolve_ends(struct metric_window *window, const struct metric_window_options *options,
                        const struct metric_about *source, struct metric_error *err)
{
    int64_t start = source->first;

    if (options->start && parse_latest(options->start, source->first, source->last, &start, err) < 0)
        return metric_wrap(err, "-S");
    if (start > source->latest)
        return fail_outside("the start", start, "after the last sample", source->last, err);
    if (start < source->earliest)
        start = source->earliest;

    int64_t end = start > source->last ? source->latest : source->last;
    if (options->finish) {
        bool follows_start = options->start || source->last == METRIC_NEVER;

        if ((follows_start ? parse_after : parse_latest)(options->finish, start, end, &end, err) < 0)
            return metric_wrap(err, "-T");
    }
    if (end < start)
        return fail_outside("the end", end, "before the start", start, err);
    if (end > source->latest && !(window->flags & METRIC_FOLLOW))
        end = source->latest;
    window->start = start;
    window->end = end;
    return 0;
}

int metric_window_resolve_in(struct metric_window *window, const struct metric_window_options *options,
                             const struct metric_about *archive, struct metric_error *err)
{
    struct metric_window ends = *window;
    int64_t origin, step;

    if (resolve_ends(&ends, options, archive, err) < 0)
        return err->code;

    int64_t start = ends.start, end = ends.end;
    if (options->origin) {
        if (parse_latest(options->origin, start, end, &origin, err) < 0)
            return metric_wrap(err, "-O");
        if (origin > start)
            start = origin;
        if (start > end && !options->finish && start <= archive->latest)
            end = archive->latest;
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
    if (!options->start && !options->origin && !options->align)
        window->flags |= METRIC_FROM_FIRST_VALUE;
    if (!options->finish)
        window->flags |= METRIC_TO_LAST_VALUE;
    return 0;
}

int metric_window_resolve(struct metric_window *window, const struct metric_window_options *options, int64_t first,
                          int64_t last, struct metric_error *err)
{
    struct metric_about source = {.first = first, .last = last, .earliest = first, .latest = last};

    return metric_window_resolve_in(window, options, &source, err);
}
