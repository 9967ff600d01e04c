/* Prefixes, round steps and their labels. */
#include "scale.h"

#include "table.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#define MINUTE (60 * METRIC_SECOND)
#define DAY (1440 * MINUTE)

struct unit_prefix {
    double size;
    const char *text;
};

/* Each rises, and ends with {0}. */
static const struct unit_prefix *const prefixes[] = {
    [UNIT_NUMBER] =
        (const struct unit_prefix[]){
            {1, ""}, {1e3, "k"}, {1e6, "M"}, {1e9, "G"}, {1e12, "T"}, {1e15, "P"}, {1e18, "E"}, {0}},
    [UNIT_BYTES] = (const struct unit_prefix[]){{1, " B"},
                                                {0x1p10, " KiB"},
                                                {0x1p20, " MiB"},
                                                {0x1p30, " GiB"},
                                                {0x1p40, " TiB"},
                                                {0x1p50, " PiB"},
                                                {0x1p60, " EiB"},
                                                {0}},
    [UNIT_SECONDS] =
        (const struct unit_prefix[]){
            {1e-9, " ns"}, {1e-6, " µs"}, {1e-3, " ms"}, {1, " s"}, {60, " min"}, {3600, " h"}, {86400, " d"}, {0}},
    [UNIT_PERCENT] = (const struct unit_prefix[]){{1, "%"}, {0}},
};

static const char *space_suffix(int power)
{
    if (power == 0)
        return "";
    if (power == -1)
        return "/B";
    return power < 0 ? "/B^n" : " B^n";
}

static const char *time_suffix(int power)
{
    if (power == 0)
        return "";
    if (power == -1)
        return "/s";
    if (power == 1)
        return "·s";
    return power < 0 ? "/s²" : " s²";
}

struct unit unit_of(struct metric_units units, bool percent)
{
    struct unit unit = {UNIT_NUMBER};

    if (percent)
        return (struct unit){UNIT_PERCENT, "", "percent"};
    snprintf(unit.name, sizeof unit.name, "%s", metric_units_format(units).text);
    if (units.space == 1) {
        unit.kind = UNIT_BYTES;
        units.space = 0;
    } else if (units.time == 1) {
        unit.kind = UNIT_SECONDS;
        units.time = 0;
    }
    snprintf(unit.suffix, sizeof unit.suffix, "%s%s", space_suffix(units.space), time_suffix(units.time));
    return unit;
}

bool unit_fits(const struct unit *a, const struct unit *b)
{
    return a->kind == b->kind && strcmp(a->suffix, b->suffix) == 0;
}

static const struct unit_prefix *prefix_for(double magnitude, const struct unit *unit)
{
    const struct unit_prefix *prefix = prefixes[unit->kind];

    if (magnitude == 0)
        magnitude = 1;
    while (prefix[1].size != 0 && magnitude >= prefix[1].size * (1 - 1e-9))
        prefix++;
    return prefix;
}

/* Returns the length of a number that has a point, without the zeros that end it, or a point that would. */
static size_t without_final_zeros(const char *number, size_t length)
{
    while (number[length - 1] == '0')
        length--;
    return number[length - 1] == '.' ? length - 1 : length;
}

static struct label write_label(double number, int decimals, const struct unit_prefix *prefix, const struct unit *unit)
{
    enum { ROOM = 24 };
    struct label label;
    size_t length;

    if (decimals < 0)
        decimals = 0;
    if (fabs(number) >= 1e7 || decimals > 6) {
        int digits = (int)fmax(3, fmin(12, decimals + 1 + floor(log10(fabs(number)))));

        length = (size_t)snprintf(label.text, ROOM, "%.*g", digits, number);
    } else {
        length = (size_t)snprintf(label.text, ROOM, "%.*f", decimals, number + 0.0); /* which turns -0 into 0 */
        if (decimals)
            length = without_final_zeros(label.text, length);
    }
    snprintf(label.text + length, sizeof label.text - length, "%s%s", prefix->text, unit->suffix);
    return label;
}

struct label value_label(double value, const struct unit *unit)
{
    if (!isfinite(value))
        return (struct label){"-"};

    const struct unit_prefix *prefix = prefix_for(fabs(value), unit);
    double number = value / prefix->size;
    if (number == 0)
        return write_label(0, 0, prefix, unit);

    int digits = fabs(number) < 0.1 ? 2 : 3;
    return write_label(number, digits - 1 - (int)floor(log10(fabs(number))), prefix, unit);
}

/* What a span is rounded to. */
static int64_t grain_of(int64_t span)
{
    if (span >= 10 * DAY)
        return 60 * MINUTE;
    if (span >= 600 * MINUTE)
        return MINUTE;
    return span >= MINUTE ? METRIC_SECOND : METRIC_MILLISECOND;
}

struct label span_label(int64_t span)
{
    int64_t grain = grain_of(span);
    struct label label = {"0"};

    if (span)
        snprintf(label.text, sizeof label.text, "%.70s",
                 metric_interval_format((span + grain / 2) / grain * grain).text);
    return label;
}

/* The least of 1, 2, 2.5 and 5 times a power of ten that is no less than `rough`. */
static double round_up(double rough)
{
    static const double multiples[] = {1, 2, 2.5, 5};
    double power = pow(10, floor(log10(rough)));

    for (size_t i = 0; i < METRIC_COUNT(multiples); i++)
        if (rough / power * (1 - 1e-9) <= multiples[i])
            return power * multiples[i];
    return power * 10;
}

struct axis axis_over(double low, double high, bool fixed_low, bool fixed_high, size_t marks, const struct unit *unit)
{
    /* Far enough from the largest double that no distance between two values overflows. */
    low = fmax(-1e300, fmin(isnan(low) ? 0 : low, 1e299));
    high = fmin(1e300, isnan(high) ? 0 : high);
    if (high - low <= fmax(fabs(low) * 1e-9, 1e-30))
        high = low + (low == 0 ? 1 : fmax(fabs(low) / 10, 1e-20));

    double size = prefix_for(fmax(fabs(low), fabs(high)), unit)->size;
    size_t steps = marks > 1 ? marks - 1 : 1;
    struct axis axis = {.step = size * round_up((high - low) / (double)steps / size)};

    axis.low = fixed_low ? low : floor(low / axis.step + 1e-9) * axis.step;
    axis.high = fixed_high ? high : ceil(high / axis.step - 1e-9) * axis.step;
    axis.first = ceil(axis.low / axis.step - 1e-9) * axis.step;
    axis.marks = (size_t)(floor((axis.high - axis.first) / axis.step + 1e-6) + 1);
    return axis;
}

struct label axis_label(const struct axis *axis, size_t mark, const struct unit *unit)
{
    /* The prefix that made the step round, though the end may since have moved past the next. */
    const struct unit_prefix *prefix = prefix_for(fmax(fabs(axis->low), fabs(axis->high)), unit);
    double digits = axis->step / prefix->size / pow(10, floor(log10(axis->step / prefix->size)) - 1);

    if (prefix > prefixes[unit->kind] && fabs(digits - round(digits)) > 1e-6)
        prefix--;

    double number = (axis->first + (double)mark * axis->step) / prefix->size;
    double step = axis->step / prefix->size;
    int decimals = 1 - (int)floor(log10(step));
    if (fabs(number) < step * 1e-6)
        return (struct label){"0"};
    return write_label(number, decimals, prefix, unit);
}

static int64_t zone_offset(int64_t time)
{
    struct tm fields = {0};

    localtime_r(&(time_t){time / METRIC_SECOND}, &fields);
    return fields.tm_gmtoff * METRIC_SECOND;
}

static const char *time_format_for(int64_t time, int64_t step)
{
    if (step >= 30 * DAY)
        return "%F";
    if ((time + zone_offset(time)) % DAY == 0)
        return "%b %-d";
    if (step >= MINUTE)
        return "%H:%M";
    return step >= METRIC_SECOND ? "%T" : "%M:%S.%L";
}

void time_marks_over(struct time_marks *marks, int64_t from, int64_t to, size_t most, bool elapsed)
{
    if (most < 1)
        most = 1;
    if (most >= MOST_TIME_MARKS)
        most = MOST_TIME_MARKS - 1;

    int64_t step = round_step((to - from) / (int64_t)most + 1);
    int64_t offset = elapsed ? 0 : zone_offset(from);
    /* Marks that are hours apart stay on round local times when the clocks change. */
    bool follows_zone = !elapsed && step > 60 * MINUTE;

    marks->count = 0;
    for (int64_t local = metric_time_align(from + offset, step); marks->count < MOST_TIME_MARKS; local += step) {
        int64_t time = local - (follows_zone ? zone_offset(local - offset) : offset);
        struct label *label = &marks->labels[marks->count];

        if (time > to)
            break;
        if (time < from)
            continue;
        if (elapsed)
            *label = span_label(time);
        else
            snprintf(label->text, sizeof label->text, "%.70s",
                     metric_time_format(time, time_format_for(time, step)).text);
        marks->times[marks->count++] = time;
    }
}
