/* Time zones, and printing times in them. */
#include <metric/time.h>

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <metric/text.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static bool in_database(const char *zone)
{
    const char *folder = getenv("TZDIR");
    char path[PATH_MAX];
    struct stat status;

    /* A host tells us its zone, so the name must not lead out of the database. */
    if (zone[0] == '/' || strstr(zone, ".."))
        return false;
    snprintf(path, sizeof path, "%s/%s", folder ? folder : "/usr/share/zoneinfo", zone);
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* A name, then an offset, as in "EST+5" or "<+0530>-5:30"; glibc reads whatever follows. */
static bool is_posix_rule(const char *zone)
{
    const char *at = zone;

    if (*at == '<')
        at = strchr(at, '>') ? strchr(at, '>') + 1 : zone;
    else
        while (isalpha((unsigned char)*at))
            at++;
    if (at - zone < 3)
        return false;
    if (*at == '+' || *at == '-')
        at++;
    return isdigit((unsigned char)*at) && strtol(at, NULL, 10) <= 24;
}

/* "+05:30" is east of Greenwich, which a POSIX rule writes with a minus. */
static bool offset_to_rule(const char *zone, char *rule, size_t size)
{
    struct tm offset = {0};
    const char *end = zone[0] == '+' || zone[0] == '-' ? strptime(zone, "%z", &offset) : NULL;

    if (!end || *end || labs(offset.tm_gmtoff) > 24 * 3600)
        return false;
    long minutes = labs(offset.tm_gmtoff) / 60;
    snprintf(rule, size, "<%c%02ld%02ld>%c%ld:%02ld", zone[0], minutes / 60, minutes % 60, zone[0] == '+' ? '-' : '+',
             minutes / 60, minutes % 60);
    return true;
}

static _Atomic unsigned zone_changes = 1;

int metric_zone_set(const char *zone, struct metric_error *err)
{
    const char *name = zone + (zone[0] == ':');
    char rule[64];

    if (!strcasecmp(name, "UTC") || !strcmp(name, "Z") || !strcmp(name, "Etc/UTC"))
        name = "UTC0"; /* needs no database */
    else if (offset_to_rule(name, rule, sizeof rule))
        name = rule;
    else if (strlen(name) >= sizeof(struct metric_time_text) || (!in_database(name) && !is_posix_rule(name)))
        return metric_fail(err, -EINVAL, "unknown time zone \"%s\"; use one like UTC, Asia/Tokyo or +05:30", zone);
    setenv("TZ", name, 1);
    tzset();
    zone_changes++;
    return 0;
}

static struct tm local_fields(int64_t time, long *nanoseconds)
{
    time_t seconds = time / METRIC_SECOND - (time % METRIC_SECOND < 0);
    /* A replay asks for the same minute again and again. Offsets of whole minutes change only between minutes. */
    static _Thread_local struct {
        time_t start;
        unsigned zone;
        struct tm fields;
    } minute;

    *nanoseconds = (time % METRIC_SECOND + METRIC_SECOND) % METRIC_SECOND;
    if (minute.zone == zone_changes && seconds >= minute.start && seconds < minute.start + 60) {
        struct tm fields = minute.fields;
        fields.tm_sec = (int)(seconds - minute.start);
        return fields;
    }
    minute.zone = zone_changes;
    localtime_r(&seconds, &minute.fields);
    minute.start = seconds - minute.fields.tm_sec;
    if (minute.start % 60 != 0)
        minute.zone = 0; /* so that it is not used again */
    return minute.fields;
}

struct metric_time_text metric_zone_name(void)
{
    struct metric_time_text out;
    char link[PATH_MAX] = "";
    const char *name = getenv("TZ");

    if (name && *name) {
        name += name[0] == ':';
    } else if (readlink("/etc/localtime", link, sizeof link - 1) > 0 && strstr(link, "zoneinfo/")) {
        name = strstr(link, "zoneinfo/") + strlen("zoneinfo/");
    }
    if (name && (in_database(name) || is_posix_rule(name))) {
        snprintf(out.text, sizeof out.text, "%.95s", strcmp(name, "UTC0") == 0 ? "UTC" : name);
        return out;
    }
    tzset();
    out = metric_time_format(metric_time_now(), "%:z");
    return strcmp(out.text, "+00:00") == 0 ? (struct metric_time_text){"UTC"} : out;
}

static char *put_digits(char *out, unsigned number, int width)
{
    for (int i = width; i-- > 0; number /= 10)
        out[i] = (char)('0' + number % 10);
    return out + width;
}

static char *put_pair(char *out, long first, long second)
{
    out = put_digits(out, first, 2);
    *out++ = ':';
    return put_digits(out, second, 2);
}

/* Our own conversions, and those that a replay needs for every row, since strftime is slow. NULL for any other. */
static char *convert(char *out, const char *at, const struct tm *fields, long nanoseconds)
{
    switch (*at) {
    case 'f':
        return put_digits(out, nanoseconds / 1000, 6);
    case 'L':
        return put_digits(out, nanoseconds / METRIC_MILLISECOND, 3);
    case 'Y':
        return put_digits(out, fields->tm_year + 1900, 4);
    case 'm':
        return put_digits(out, fields->tm_mon + 1, 2);
    case 'd':
        return put_digits(out, fields->tm_mday, 2);
    case 'T':
        out = put_pair(out, fields->tm_hour, fields->tm_min);
        *out++ = ':';
        return put_digits(out, fields->tm_sec, 2);
    case ':':
        if (at[1] != 'z')
            return NULL;
        *out++ = fields->tm_gmtoff < 0 ? '-' : '+';
        return put_pair(out, labs(fields->tm_gmtoff) / 3600, labs(fields->tm_gmtoff) / 60 % 60);
    default:
        return NULL;
    }
}

struct metric_time_text metric_time_format(int64_t time, const char *format)
{
    enum { LONGEST_CONVERSION = 8 };
    struct metric_time_text out = {""};
    char expanded[4 * sizeof out.text], *end = expanded;
    long nanoseconds;
    struct tm fields = local_fields(time, &nanoseconds);
    bool finished = true;

    for (const char *at = format; *at; at++) {
        if (end + LONGEST_CONVERSION >= expanded + sizeof expanded)
            return out;
        if (at[0] != '%' || !at[1]) {
            *end++ = *at;
            continue;
        }

        char *converted = convert(end, ++at, &fields, nanoseconds);
        if (!converted) {
            end = mempcpy(end, at - 1, 2); /* for strftime */
            finished = false;
            continue;
        }
        end = converted;
        if (*at == ':')
            at++;
    }
    *end = '\0';
    if (finished && end < expanded + sizeof out.text)
        memcpy(out.text, expanded, (size_t)(end - expanded) + 1);
    else if (strftime(out.text, sizeof out.text, expanded, &fields) == 0)
        out.text[0] = '\0';
    return out;
}

struct metric_time_text metric_time_format_iso(int64_t time)
{
    return metric_time_format(time, "%Y-%m-%dT%T.%f%:z");
}
