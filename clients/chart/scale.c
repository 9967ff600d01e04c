/* Prefixes, round steps and their labels. */
#include "scale.h"

#include "table.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#define MINUTE (60 * METRIC_SECOND)
#define DAY (1440 * MINUTE)

struct prefix {
    double size;
    const char *text;
};

/* Each rises, and ends with {0}. */
static const struct prefix *const prefixes[] = {
    [UNIT_NUMBER] =
        (const struct prefix[]){
            {1, ""}, {1e3, "k"}, {1e6, "M"}, {1e9, "G"}, {1e12, "T"}, {1e15, "P"}, {1e18, "E"}, {0}},
    [UNIT_BYTES] = (const struct prefix[]){{1, " B"},
                                           {0x1p10, " KiB"},
                                           {0x1p20, " MiB"},
                                           {0x1p30, " GiB"},
                                           {0x1p40, " TiB"},
                                           {0x1p50, " PiB"},
                                           {0x1p60, " EiB"},
                                           {0}},
    [UNIT_SECONDS] =
        (const struct prefix[]){
            {1e-9, " ns"}, {1e-6, " µs"}, {1e-3, " ms"}, {1, " s"}, {60, " min"}, {3600, " h"}, {86400, " d"}, {0}},
    [UNIT_PERCENT] = (const struct prefix[]){{1, "%"}, {0}},
};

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
    snprintf(unit.suffix, sizeof unit.suffix, "%s%s",
             units.space == 0    ? ""
             : units.space == -1 ? "/B"
             : units.space < 0   ? "/B^n"
                                 : " B^n",
             units.time == 0    ? ""
             : units.time == -1 ? "/s"
             : units.time == 1  ? "·s"
             : units.time < 0   ? "/s²"
                                : " s²");
    return unit;
}

bool unit_fits(const struct unit *a, const struct unit *b)
{
    return a->kind == b->kind && strcmp(a->suffix, b->suffix) == 0;
}

static const struct prefix *prefix_for(double magnitude, const struct unit *unit)
{
    const struct prefix *prefix = prefixes[unit->kind];

    magnitude = magnitude == 0 ? 1 : magnitude;
    while (prefix[1].size != 0 && magnitude >= prefix[1].size * (1 - 1e-9))
        prefix++;
    return prefix;
}

static struct label write_label(double number, int decimals, const struct prefix *prefix, const struct unit *unit)
{
    struct label label;
    bool extreme = fabs(number) >= 1e7 || decimals > 6;
    int digits = (int)fmax(3, fmin(12, decimals + 1 + floor(log10(fabs(number)))));
    size_t length = (size_t)(extreme ? snprintf(label.text, 24, "%.*g", digits, number)
                                     : snprintf(label.text, 24, "%.*f", decimals, number + 0.0));

    while (!extreme && decimals && (label.text[length - 1] == '0' || label.text[length - 1] == '.'))
        decimals = label.text[--length] != '.';
    snprintf(label.text + length, sizeof label.text - length, "%s%s", prefix->text, unit->suffix);
    return label;
}

struct label value_label(double value, const struct unit *unit)
{
    if (!isfinite(value))
        return (struct label){"-"};

    const struct prefix *prefix = prefix_for(fabs(value), unit);
    double number = value / prefix->size;
    int decimals = number == 0 ? 0 : (fabs(number) < 0.1 ? 1 : 2) - (int)floor(log10(fabs(number)));
    return write_label(number, decimals < 0 ? 0 : decimals, prefix, unit);
}

struct label span_label(int64_t span)
{
    int64_t grain = span >= 10 * DAY       ? 60 * MINUTE
                    : span >= 600 * MINUTE ? MINUTE
                    : span >= MINUTE       ? METRIC_SECOND
                                           : METRIC_MILLISECOND;
    struct label label;

    snprintf(label.text, sizeof label.text, "%.70s",
             span ? metric_interval_format((span + grain / 2) / grain * grain).text : "0");
    return label;
}

struct axis axis_over(double low, double high, bool fixed_low, bool fixed_high, size_t marks, const struct unit *unit)
{
    /* Far enough from the largest double that no distance between two values overflows. */
    low = fmax(-1e300, fmin(isnan(low) ? 0 : low, 1e299));
    high = fmin(1e300, isnan(high) ? 0 : high);
    if (high - low <= fmax(fabs(low) * 1e-9, 1e-30))
        high = low + (low == 0 ? 1 : fmax(fabs(low) / 10, 1e-20));

    double size = prefix_for(fmax(fabs(low), fabs(high)), unit)->size;
    double rough = (high - low) / (double)(marks > 1 ? marks - 1 : 1) / size, power = pow(10, floor(log10(rough)));
    double ratio = rough / power * (1 - 1e-9);
    struct axis axis = {low, high,
                        .step = size * power *
                                (ratio <= 1     ? 1
                                 : ratio <= 2   ? 2
                                 : ratio <= 2.5 ? 2.5
                                 : ratio <= 5   ? 5
                                                : 10)};

    axis.low = fixed_low ? low : floor(low / axis.step + 1e-9) * axis.step;
    axis.high = fixed_high ? high : ceil(high / axis.step - 1e-9) * axis.step;
    axis.first = ceil(axis.low / axis.step - 1e-9) * axis.step;
    axis.marks = (size_t)(floor((axis.high - axis.first) / axis.step + 1e-6) + 1);
    return axis;
}

struct label axis_label(const struct axis *axis, size_t mark, const struct unit *unit)
{
    /* The prefix that made the step round, though the end may since have moved past the next. */
    const struct prefix *prefix = prefix_for(fmax(fabs(axis->low), fabs(axis->high)), unit);
    double digits = axis->step / prefix->size / pow(10, floor(log10(axis->step / prefix->size)) - 1);

    prefix -= prefix > prefixes[unit->kind] && fabs(digits - round(digits)) > 1e-6;

    double number = (axis->first + (double)mark * axis->step) / prefix->size, step = axis->step / prefix->size;
    int decimals = 1 - (int)floor(log10(step));
    if (fabs(number) < step * 1e-6)
        return (struct label){"0"};
    return write_label(number, decimals < 0 ? 0 : decimals, prefix, unit);
}

static int64_t zone_offset(int64_t time)
{
    struct tm fields = {0};

    localtime_r(&(time_t){time / METRIC_SECOND}, &fields);
    return fields.tm_gmtoff * METRIC_SECOND;
}

void time_marks_over(struct time_marks *marks, int64_t from, int64_t to, size_t most, bool elapsed)
{
    most = most < 1 ? 1 : most >= MOST_TIME_MARKS ? MOST_TIME_MARKS - 1 : most;

    int64_t step = round_step((to - from) / (int64_t)most + 1), offset = elapsed ? 0 : zone_offset(from);
    marks->count = 0;
    for (int64_t local = metric_time_align(from + offset, step); marks->count < MOST_TIME_MARKS; local += step) {
        int64_t time = local - (elapsed || step <= 60 * MINUTE ? offset : zone_offset(local - offset));
        const char *format = step >= 30 * DAY                        ? "%F"
                             : (time + zone_offset(time)) % DAY == 0 ? "%b %-d"
                             : step >= MINUTE                        ? "%H:%M"
                             : step >= METRIC_SECOND                 ? "%T"
                                                                     : "%M:%S.%L";
        if (time > to)
            break;
        marks->times[marks->count] = time;
        if (elapsed)
            marks->labels[marks->count] = span_label(time);
        else
            snprintf(marks->labels[marks->count].text, sizeof marks->labels->text, "%.70s",
                     metric_time_format(time, format).text);
        marks->count += time >= from;
    }
}
