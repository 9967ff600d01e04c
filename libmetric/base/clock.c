/* Clocks and intervals. */
#include <metric/time.h>

#include "decimal.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <metric/memory.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

#define DAY (86400 * METRIC_SECOND)

static const int64_t longest_interval = 36525 * DAY;

/* Largest first. The first spelling is the one printed. */
static const struct {
    int64_t length;
    const char *spellings;
} units[] = {
    {7 * DAY, "w week weeks"},
    {DAY, "d day days"},
    {3600 * METRIC_SECOND, "h hr hrs hour hours"},
    {60 * METRIC_SECOND, "m min mins minute minutes"},
    {METRIC_SECOND, "s sec secs second seconds"},
    {METRIC_MILLISECOND, "ms msec msecs millisec millisecs millisecond milliseconds"},
    {1000, "us usec usecs microsec microsecs microsecond microseconds"},
    {1, "ns nsec nsecs nanosec nanosecs nanosecond nanoseconds"},
};

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * METRIC_SECOND + now.tv_nsec;
}

int64_t metric_time_now(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t metric_time_monotonic(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t metric_time_align(int64_t time, int64_t interval)
{
    int64_t past = interval > 0 ? time % interval : 0;

    if (past <= 0)
        return time - past;
    return time > METRIC_NEVER - interval ? METRIC_NEVER : time - past + interval;
}

static int64_t unit_length(struct metric_span word)
{
    for (size_t i = 0; i < METRIC_COUNT(units); i++) {
        struct metric_span spellings = metric_span_of(units[i].spellings);
        while (spellings.length) {
            struct metric_span spelling = metric_span_word(&spellings, " ");
            if (spelling.length == word.length && strncasecmp(spelling.start, word.start, word.length) == 0)
                return units[i].length;
        }
    }
    return 0;
}

int metric_interval_parse(const char *text, int64_t *interval, struct metric_error *err)
{
    const char *at = text + strspn(text, " \t");
    bool iso = toupper((unsigned char)*at) == 'P';
    bool in_date = iso;
    long double total = 0, number;

    if (iso)
        at++;
    do {
        if (in_date && toupper((unsigned char)*at) == 'T') {
            in_date = false;
            at++;
        }
        if (!decimal_take(&at, &number))
            return metric_fail(err, -EINVAL, "\"%s\" is not an interval, such as 500ms, 2s or 1h30m", text);

        struct metric_span word = {at + strspn(at, " \t"), 0};
        while (isalpha((unsigned char)word.start[word.length]) && !(iso && word.length == 1))
            word.length++;
        int64_t length = word.length ? unit_length(word) : METRIC_SECOND;
        if (length == 0 || (in_date && length < DAY)) /* in a date, M would be months */
            return metric_fail(err, -EINVAL, "interval \"%s\": unknown unit \"%.*s\"; use ms, s, m, h, d or w", text,
                               METRIC_SPAN_ARGS(word));
        total += number * length;
        at = word.start + word.length;
        at += strspn(at, " \t");
    } while (*at);
    if (!(total <= longest_interval))
        return metric_fail(err, -ERANGE, "interval \"%s\" is longer than the limit of 100 years", text);
    *interval = llroundl(total);
    return 0;
}

struct metric_time_text metric_interval_format(int64_t interval)
{
    struct metric_time_text out = {"0s"};
    size_t length = 0;

    for (size_t i = 1; i < METRIC_COUNT(units); i++) { /* days read better than weeks */
        if (interval < units[i].length)
            continue;
        length +=
            (size_t)snprintf(out.text + length, sizeof out.text - length, "%" PRId64 "%.*s", interval / units[i].length,
                             (int)strcspn(units[i].spellings, " "), units[i].spellings);
        interval %= units[i].length;
    }
    return out;
}
