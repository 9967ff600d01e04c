/* Reading absolute times. The text is a series of parts in any order: a date, a time of day, an offset. */
#include <metric/time.h>

#include "decimal.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <metric/memory.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

enum { UNSET = -1, IMPOSSIBLE_HOUR = 99, FIRST_YEAR = 1970, LAST_YEAR = 2200 };
enum field { YEAR, MONTH, DAY, HOUR, MINUTE, SECOND, FIELDS };

struct parsed_time {
    const char *at;
    int fields[FIELDS];
    int64_t nanoseconds;
    bool has_offset;
    long offset;    /* seconds east of UTC */
    int days_later; /* for yesterday and tomorrow */
    bool from_today;
};

static bool take_number(const char **at, int most_digits, int *number)
{
    size_t digits = strspn(*at, "0123456789");

    if (digits == 0 || digits > (size_t)most_digits)
        return false;
    *number = (int)strtol(*at, NULL, 10);
    *at += digits;
    return true;
}

static bool take_char(const char **at, char c)
{
    if (**at != c)
        return false;
    (*at)++;
    return true;
}

/* A word, or its first `shortest` letters or more. */
static bool take_word(const char **at, const char *word, size_t shortest)
{
    size_t length = 0;

    while (isalpha((unsigned char)(*at)[length]))
        length++;
    if (length < shortest || length > strlen(word) || strncasecmp(*at, word, length) != 0)
        return false;
    *at += length;
    return true;
}

static bool set(struct parsed_time *moment, enum field field, int value)
{
    if (moment->fields[field] != UNSET)
        return false;
    moment->fields[field] = value;
    return true;
}

/* 2026-03-04, 2026/03/04, 03/04/96 or 03/04. */
static bool take_date(struct parsed_time *moment)
{
    const char *at = moment->at;
    int first, second, third = UNSET;

    if (!take_number(&at, 4, &first))
        return false;
    bool year_first = at - moment->at == 4;
    char separator = *at++;
    bool is_separator = separator == '/' || (separator == '-' && year_first);
    if (!is_separator || !take_number(&at, 2, &second))
        return false;
    if (take_char(&at, separator) && !take_number(&at, year_first ? 2 : 4, &third))
        return false;
    if (year_first && (*at == 'T' || *at == 't') && isdigit((unsigned char)at[1]))
        at++;
    moment->at = at;
    if (year_first)
        return set(moment, YEAR, first) && set(moment, MONTH, second) && set(moment, DAY, third);
    if (third != UNSET && third < 100)
        third += third < 69 ? 2000 : 1900;
    return set(moment, MONTH, first) && set(moment, DAY, second) && set(moment, YEAR, third);
}

/* 13:07, 13:07:50.25, 1:08pm or 1pm. */
static bool take_clock(struct parsed_time *moment)
{
    const char *at = moment->at;
    int hour, minute = UNSET, second = 0;
    long double fraction = 0;

    if (!take_number(&at, 2, &hour))
        return false;
    if (take_char(&at, ':') && !take_number(&at, 2, &minute))
        return false;
    if (take_char(&at, ':')) {
        if (!take_number(&at, 2, &second))
            return false;
        if (*at == '.' && !decimal_take(&at, &fraction))
            return false;
    }

    const char *suffix = at + strspn(at, " ");
    bool am = take_word(&suffix, "am", 2);
    bool pm = !am && take_word(&suffix, "pm", 2);
    if (am || pm) {
        if (hour < 1 || hour > 12)
            hour = IMPOSSIBLE_HOUR; /* which is refused later, with the other fields that are out of range */
        else
            hour = hour % 12 + (pm ? 12 : 0);
        at = suffix;
    } else if (minute == UNSET) {
        return false;
    }
    moment->at = at;
    moment->nanoseconds = llroundl(fraction * METRIC_SECOND);
    return set(moment, HOUR, hour) && set(moment, MINUTE, minute) && set(moment, SECOND, second);
}

static bool take_offset(struct parsed_time *moment)
{
    struct tm fields = {0};
    const char *end = moment->at;

    if (moment->has_offset || moment->fields[HOUR] == UNSET)
        return false;
    if (!take_word(&end, "Z", 1) && !take_word(&end, "UTC", 3) && !take_word(&end, "GMT", 3))
        end = *end == '+' || *end == '-' ? strptime(end, "%z", &fields) : NULL;
    if (!end)
        return false;
    moment->at = end;
    moment->offset = fields.tm_gmtoff;
    moment->has_offset = true;
    return true;
}

static bool take_name(struct parsed_time *moment)
{
    static const char *const months[] = {"January", "February", "March",     "April",   "May",      "June",
                                         "July",    "August",   "September", "October", "November", "December"};
    static const char *const weekdays[] = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                           "Friday", "Saturday", "Sunday"};
    static const char *const near_days[] = {"yesterday", "today", "tomorrow"};

    for (int i = 0; i < (int)METRIC_COUNT(months); i++)
        if (take_word(&moment->at, months[i], 3))
            return set(moment, MONTH, i + 1);
    for (size_t i = 0; i < METRIC_COUNT(weekdays); i++)
        if (take_word(&moment->at, weekdays[i], 3))
            return *moment->at != '\0'; /* says nothing that the date does not */
    for (int i = 0; i < (int)METRIC_COUNT(near_days); i++)
        if (take_word(&moment->at, near_days[i], strlen(near_days[i]))) {
            moment->days_later = i - 1;
            moment->from_today = true;
            return true;
        }
    return false;
}

static bool take_day_or_year(struct parsed_time *moment)
{
    int number;

    return take_number(&moment->at, 4, &number) && set(moment, number > 31 ? YEAR : DAY, number);
}

static bool take_part(struct parsed_time *moment)
{
    static bool (*const kinds[])(struct parsed_time *) = {take_date, take_clock, take_offset, take_name,
                                                          take_day_or_year};
    const char *start = moment->at;

    for (size_t i = 0; i < METRIC_COUNT(kinds); i++) {
        if (kinds[i](moment))
            return true;
        if (moment->at != start) /* it moved on and then failed, so it has found a field given twice */
            return false;
    }
    return false;
}

static bool take_parts(struct parsed_time *moment)
{
    for (;;) {
        moment->at += strspn(moment->at, " \t,");
        if (*moment->at == '\0')
            return true;
        if (!take_part(moment))
            return false;
    }
}

static struct tm calendar_at(int64_t time, const struct parsed_time *moment)
{
    time_t seconds = time / METRIC_SECOND + moment->offset;
    struct tm fields = {0};

    if (moment->has_offset)
        gmtime_r(&seconds, &fields);
    else
        localtime_r(&seconds, &fields);
    return fields;
}

/* Of a local time that happens twice, the first. One that is skipped counts on from the old offset. */
static time_t local_seconds(struct tm fields)
{
    struct tm summer = fields, guess = fields;

    summer.tm_isdst = 1;
    guess.tm_isdst = -1;
    time_t early = mktime(&summer);
    time_t seconds = mktime(&guess);
    bool exists_in_summer = summer.tm_hour == fields.tm_hour && summer.tm_min == fields.tm_min;
    return exists_in_summer && early < seconds ? early : seconds;
}

static int resolve(struct parsed_time *moment, int64_t reference, int64_t *time, struct metric_error *err)
{
    static const char *const names[] = {"year", "month", "day", "hour", "minute", "second"};
    static const int least[] = {FIRST_YEAR, 1, 1, 0, 0, 0}, most[] = {LAST_YEAR, 12, 31, 23, 59, 60};
    struct tm base = calendar_at(moment->from_today ? metric_time_now() : reference, moment);
    int defaults[] = {base.tm_year + 1900, base.tm_mon + 1, base.tm_mday, base.tm_hour, base.tm_min, base.tm_sec};
    int *fields = moment->fields;
    bool given = false;

    for (int f = 0; f < FIELDS; f++) {
        given = given || fields[f] != UNSET || (moment->from_today && f == HOUR);
        if (fields[f] == UNSET)
            fields[f] = given ? least[f] : defaults[f];
        if (fields[f] < least[f] || fields[f] > most[f])
            return metric_fail(err, -EINVAL, "the %s must be from %d to %d", names[f], least[f], most[f]);
    }
    if (!given)
        return metric_fail(err, -EINVAL, "it names no date or time of day");

    struct tm date = {.tm_year = fields[YEAR] - 1900, .tm_mon = fields[MONTH] - 1, .tm_mday = fields[DAY]};
    timegm(&date);
    if (date.tm_mday != fields[DAY])
        return metric_fail(err, -EINVAL, "that month has no day %d", fields[DAY]);
    date.tm_mday += moment->days_later;
    date.tm_hour = fields[HOUR];
    date.tm_min = fields[MINUTE];
    date.tm_sec = fields[SECOND];
    time_t seconds = moment->has_offset ? timegm(&date) - moment->offset : local_seconds(date);
    *time = seconds * METRIC_SECOND + moment->nanoseconds;
    return 0;
}

/* "now", "5 minutes ago" and seconds since 1970. Returns 1 if the text is none of them. */
static int parse_uncalendared(struct metric_span text, int64_t *time, struct metric_error *err)
{
    char copy[128];
    const char *at = copy;
    long double seconds;
    int64_t ago;

    if (text.length >= sizeof copy)
        return metric_fail(err, -EINVAL, "a time has at most %zu characters", sizeof copy - 1);
    snprintf(copy, sizeof copy, "%.*s", METRIC_SPAN_ARGS(text));
    if (strcasecmp(copy, "now") == 0) {
        *time = metric_time_now();
        return 0;
    }
    if (text.length > 3 && strcasecmp(copy + text.length - 3, "ago") == 0) {
        copy[text.length - 3] = '\0';
        if (metric_interval_parse(copy, &ago, err) < 0)
            return err->code;
        *time = metric_time_now() - ago;
        return 0;
    }
    if (strspn(copy, "0123456789") < 9 || !decimal_take(&at, &seconds) || *at)
        return 1;
    if (seconds > (LAST_YEAR - FIRST_YEAR) * 365.0L * 86400)
        return metric_fail(err, -ERANGE, "as seconds since 1970, that is after the year %d", LAST_YEAR);
    *time = llroundl(seconds * METRIC_SECOND);
    return 0;
}

int metric_time_parse(const char *text, int64_t reference, int64_t *time, struct metric_error *err)
{
    struct parsed_time moment = {.at = text, .fields = {UNSET, UNSET, UNSET, UNSET, UNSET, UNSET}};
    int rc = parse_uncalendared(metric_span_trim(metric_span_of(text)), time, err);

    if (rc == 1 && !take_parts(&moment))
        return metric_fail(err, -EINVAL, "\"%s\" is not a time, such as 13:07, 2026-03-04T13:07:47Z or yesterday",
                           text);
    if (rc == 1)
        rc = resolve(&moment, reference, time, err);
    return rc < 0 ? metric_wrap(err, "time \"%s\"", text) : 0;
}
