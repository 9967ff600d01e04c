/* Reading and writing ages, sizes and percentages. */
#include "keep_limit.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <metric/metric.h>
#include <stdlib.h>
#include <strings.h>

#define DAY (86400 * METRIC_SECOND)
#define LONGEST_AGE (36525 * DAY)

enum { MIB = 1 << 20 };

const char *const keep_names[KEEP_LIMITS] = {"age", "size", "free"};

/* What an age may have besides the units of any interval. A month is a long one, so that nothing goes early. */
static const struct {
    const char *spelling;
    int days;
} long_units[] = {
    {"y", 365},  {"yr", 365}, {"yrs", 365},  {"year", 365},  {"years", 365}, {"mo", 31},
    {"mos", 31}, {"mon", 31}, {"month", 31}, {"months", 31}, {"wk", 7},      {"wks", 7},
};

/* A number and its unit, either of which may be empty. */
struct term {
    struct metric_span number, unit;
};

static struct metric_span take_while(const char **at, const char *characters)
{
    struct metric_span span = {*at, strspn(*at, characters)};

    *at += span.length;
    *at += strspn(*at, " \t");
    return span;
}

static struct term take_term(const char **at)
{
    struct term term;

    *at += strspn(*at, " \t");
    term.number = take_while(at, "0123456789.");
    term.unit = take_while(at, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return term;
}

static bool is_unit(struct term term, const char *spelling)
{
    return term.unit.length == strlen(spelling) && strncasecmp(term.unit.start, spelling, term.unit.length) == 0;
}

static bool is_zero(const char *text)
{
    double number;

    return metric_span_double(metric_span_trim(metric_span_of(text)), &number) && number == 0;
}

/* In much of the world, 1.500 is fifteen hundred. */
static int check_point(const char *text, struct term term, struct metric_error *err)
{
    const char *point = memchr(term.number.start, '.', term.number.length);
    size_t before = point ? (size_t)(point - term.number.start) : 0;

    if (before == 0 || before > 3 || term.number.start[0] == '0' || term.number.length != before + 4)
        return 0;
    return metric_fail(err, -EINVAL,
                       "\"%s\" is ambiguous: leave out the point if it marks thousands, or add a 0 at the number's end",
                       text);
}

static int check_age_term(const char *text, struct term term, bool after_hours, struct metric_error *err)
{
    struct metric_span number = term.number;

    if (!number.length)
        return metric_fail(err, -EINVAL, "\"%s\" is not an age, such as 12h, 14d, 2w, 3 months or 1y", text);
    if (!term.unit.length)
        return metric_fail(err, -EINVAL,
                           "the age \"%s\" needs a unit: write %.*sd for days, %.*sh for hours or %.*ss for seconds",
                           text, METRIC_SPAN_ARGS(number), METRIC_SPAN_ARGS(number), METRIC_SPAN_ARGS(number));
    if (is_unit(term, "m") && !after_hours)
        return metric_fail(err, -EINVAL, "the age \"%s\" is ambiguous: write %.*smonths or %.*smin", text,
                           METRIC_SPAN_ARGS(number), METRIC_SPAN_ARGS(number));
    return check_point(text, term, err);
}

static int measure_age_term(const char *text, struct term term, int64_t *length, struct metric_error *err)
{
    int days = 0;

    for (size_t i = 0; i < METRIC_COUNT(long_units); i++)
        if (is_unit(term, long_units[i].spelling))
            days = long_units[i].days;

    struct metric_span unit = days ? metric_span_of("d") : term.unit;
    char *interval = metric_format("%.*s%.*s", METRIC_SPAN_ARGS(term.number), METRIC_SPAN_ARGS(unit));
    int rc = metric_interval_parse(interval, length, err);
    free(interval);
    if (rc == -EINVAL)
        return metric_fail(err, rc, "\"%s\" is not an age: its units must be among s, min, h, d, w, months and y",
                           text);
    if (rc < 0 || (days && *length > LONGEST_AGE / days))
        *length = LONGEST_AGE + 1;
    else if (days)
        *length *= days;
    return 0;
}

static int parse_age(const char *text, int64_t *age, struct metric_error *err)
{
    const char *at = text + strspn(text, " \t");
    bool after_hours = false;

    if (toupper((unsigned char)*at) == 'P')
        return metric_interval_parse(text, age, err); /* ISO 8601 leaves no doubt */
    *age = 0;
    do {
        struct term term = take_term(&at);
        int64_t length;

        if (check_age_term(text, term, after_hours, err) < 0 || measure_age_term(text, term, &length, err) < 0)
            return err->code;
        *age += length;
        if (*age > LONGEST_AGE)
            return metric_fail(err, -ERANGE, "the age \"%s\" is longer than the limit of 100 years", text);
        after_hours = tolower((unsigned char)term.unit.start[0]) == 'h';
    } while (*at);
    return 0;
}

static int parse_size(const char *text, uint64_t *size, struct metric_error *err)
{
    const char *at = text;
    struct term term = take_term(&at);

    if (metric_size_parse(text, size, err) < 0 || check_point(text, term, err) < 0)
        return err->code;
    if (!term.unit.length)
        return metric_fail(err, -EINVAL,
                           "the size \"%s\" needs a unit: write %.*sGiB, %.*sMiB or %.*sB, and at least 1MiB", text,
                           METRIC_SPAN_ARGS(term.number), METRIC_SPAN_ARGS(term.number), METRIC_SPAN_ARGS(term.number));
    if (*size && *size < MIB)
        return metric_fail(err, -ERANGE, "the size to keep must be at least 1MiB, or 0 for no limit");
    return 0;
}

static int parse_percentage(const char *text, uint64_t *percentage, struct metric_error *err)
{
    struct metric_span span = metric_span_trim(metric_span_of(text));

    if (span.length && span.start[span.length - 1] == '%')
        span.length--;
    if (!metric_span_u64(metric_span_trim(span), percentage) || *percentage > 99)
        return metric_fail(err, -EINVAL, "\"%s\" is not a whole percentage from 0 to 99", text);
    return 0;
}

int limit_parse(enum keep_limit limit, const char *text, uint64_t *value, struct metric_error *err)
{
    *value = 0;
    if (is_zero(text))
        return 0;
    if (limit == KEEP_AGE)
        return parse_age(text, (int64_t *)value, err);
    return limit == KEEP_SIZE ? parse_size(text, value, err) : parse_percentage(text, value, err);
}

static void format_age(struct metric_buffer *text, int64_t age)
{
    struct metric_time_text interval = metric_interval_format(age);

    for (const char *at = interval.text; *at; at++) {
        metric_buffer_add(text, at, 1);
        if (at[0] == 'm' && at[1] != 's')
            metric_buffer_add_text(text, "in");
    }
}

void limit_format(struct metric_buffer *text, enum keep_limit limit, uint64_t value)
{
    if (limit == KEEP_AGE)
        format_age(text, (int64_t)value);
    else if (limit == KEEP_FREE)
        metric_buffer_printf(text, "%" PRIu64 "%%", value);
    else if (value % MIB)
        metric_buffer_printf(text, "%" PRIu64 "B", value);
    else
        metric_buffer_printf(text, "%" PRIu64 "MiB", value / MIB);
}
