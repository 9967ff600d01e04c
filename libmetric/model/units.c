/* Units: their spellings, and conversion between scales.
 *
 * The text of units is a product of terms, and all that follows a slash divides. The first term of each dimension sets
 * that dimension's scale. Later terms in another scale, and plain numbers, go into a separate factor. */
#include <metric/units.h>

#include "base/decimal.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <metric/memory.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum dimension { SPACE, TIME, COUNT, DIMENSIONS };
enum { LEAST_POWER = -8, MOST_POWER = 7 };

/* The first spelling is the one printed. Case is ignored, and any of three letters or more may end in s. */
static const struct known_unit {
    enum dimension dimension;
    int scale;
    const char *spellings;
} known[] = {
    {SPACE, 0, "byte B"},
    {SPACE, 1, "Kbyte KB KiB kilobyte kibibyte"},
    {SPACE, 2, "Mbyte MB MiB megabyte mebibyte"},
    {SPACE, 3, "Gbyte GB GiB gigabyte gibibyte"},
    {SPACE, 4, "Tbyte TB TiB terabyte tebibyte"},
    {SPACE, 5, "Pbyte PB PiB petabyte pebibyte"},
    {SPACE, 6, "Ebyte EB EiB exabyte exbibyte"},
    {SPACE, 7, "Zbyte ZB ZiB zettabyte zebibyte"},
    {SPACE, 8, "Ybyte YB YiB yottabyte yobibyte"},
    {TIME, METRIC_NSEC, "nanosec ns nsec nanosecond"},
    {TIME, METRIC_USEC, "microsec us usec microsecond µs"},
    {TIME, METRIC_MSEC, "millisec ms msec millisecond"},
    {TIME, METRIC_SEC, "sec s second"},
    {TIME, METRIC_MIN, "min minute"},
    {TIME, METRIC_HOUR, "hour h hr"},
    {COUNT, 0, "count"},
    {COUNT, 3, "Kcount"},
    {COUNT, 6, "Mcount"},
};

struct unit_axis {
    int power, scale;
};

static void split(struct metric_units units, struct unit_axis axes[DIMENSIONS])
{
    axes[SPACE] = (struct unit_axis){units.space, units.space ? units.space_scale : 0};
    axes[TIME] = (struct unit_axis){units.time, units.time ? units.time_scale : 0};
    axes[COUNT] = (struct unit_axis){units.count, units.count ? units.count_scale : 0};
}

/* Whole numbers where that is possible, so that the usual conversions are exact. */
static long double size_of(enum dimension dimension, int scale)
{
    static const long double nanoseconds[] = {1, 1e3L, 1e6L, 1e9L, 60e9L, 3600e9L};

    if (dimension == TIME)
        return nanoseconds[scale];
    return powl(dimension == SPACE ? 1024 : 10, scale);
}

static long double rescale(enum dimension dimension, int from, int to, int power)
{
    return from == to ? 1 : powl(size_of(dimension, from) / size_of(dimension, to), power);
}

static bool spelt(struct metric_span word, struct metric_span spelling)
{
    if (word.length == spelling.length + 1 && spelling.length >= 3 && tolower(word.start[spelling.length]) == 's')
        word.length--;
    return word.length == spelling.length && strncasecmp(word.start, spelling.start, word.length) == 0;
}

static const struct known_unit *find_unit(struct metric_span word)
{
    for (size_t i = 0; i < METRIC_COUNT(known); i++) {
        struct metric_span spellings = metric_span_of(known[i].spellings);
        while (spellings.length)
            if (spelt(word, metric_span_word(&spellings, " ")))
                return &known[i];
    }
    return NULL;
}

struct units_parser {
    const char *at;
    struct unit_axis axes[DIMENSIONS];
    bool seen[DIMENSIONS];
    long double factor;
    int sign; /* -1 after a slash */
};

static bool take(struct units_parser *parser, const char *token)
{
    parser->at += strspn(parser->at, " \t");
    if (strncasecmp(parser->at, token, strlen(token)) != 0)
        return false;
    parser->at += strlen(token);
    return true;
}

static int take_exponent(struct units_parser *parser, int *exponent, struct metric_error *err)
{
    char *end;

    *exponent = 1;
    if (!take(parser, "^"))
        return 0;
    long number = strtol(parser->at, &end, 10);
    if (end == parser->at || number < LEAST_POWER || number > -LEAST_POWER)
        return metric_fail(err, -EINVAL, "^ needs a power from %d to %d", LEAST_POWER, MOST_POWER);
    parser->at = end;
    *exponent = (int)number;
    return 0;
}

static int take_unit(struct units_parser *parser, struct metric_error *err)
{
    struct metric_span word = {parser->at, strcspn(parser->at, " \t/^*.0123456789")};
    const struct known_unit *unit = find_unit(word);
    int power;

    if (!unit)
        return metric_fail(err, -EINVAL, "unknown unit \"%.*s\"", (int)(word.length ? word.length : 1), word.start);
    parser->at += word.length;

    int scale = unit->scale;
    if (take_exponent(parser, &power, err) < 0)
        return err->code;
    bool is_plain_count = unit->dimension == COUNT && scale == 0;
    bool has_power_of_ten = is_plain_count && (take(parser, "x 10") || take(parser, "x10"));
    if (has_power_of_ten && take_exponent(parser, &scale, err) < 0)
        return err->code;

    struct unit_axis *axis = &parser->axes[unit->dimension];
    if (!parser->seen[unit->dimension])
        axis->scale = scale;
    parser->seen[unit->dimension] = true;
    parser->factor *= rescale(unit->dimension, scale, axis->scale, parser->sign * power);
    axis->power += parser->sign * power;
    if (axis->power < LEAST_POWER || axis->power > MOST_POWER || (unit->dimension == COUNT && scale > MOST_POWER))
        return metric_fail(err, -ERANGE, "a power is outside %d to %d", LEAST_POWER, MOST_POWER);
    return 0;
}

static int take_terms(struct units_parser *parser, struct metric_error *err)
{
    for (bool after_slash = false;;) {
        long double number;

        if (take(parser, "/")) {
            if (after_slash)
                break;
            parser->sign = -1;
            after_slash = true;
            continue;
        }
        if (!*parser->at && !after_slash)
            return 0;
        if (!*parser->at)
            break;
        after_slash = false;
        if (decimal_take(&parser->at, &number))
            parser->factor = parser->sign > 0 || number == 0 ? parser->factor * number : parser->factor / number;
        else if (!take(parser, "none") && !take(parser, "*") && take_unit(parser, err) < 0)
            return err->code;
    }
    return metric_fail(err, -EINVAL, "a unit must follow /");
}

int metric_units_parse(const char *text, struct metric_units *units, double *factor, struct metric_error *err)
{
    struct units_parser parser = {.at = text, .factor = 1, .sign = 1};

    if (take_terms(&parser, err) < 0)
        return metric_wrap(err, "units \"%s\"", text);
    if (!isnormal((double)parser.factor))
        return metric_fail(err, -ERANGE, "units \"%s\": the factor is zero or out of range", text);
    if (!factor && parser.factor != 1)
        return metric_fail(err, -EINVAL, "units \"%s\": a factor or mixed scales are not allowed here", text);
    if (factor)
        *factor = (double)parser.factor;

    struct unit_axis *axes = parser.axes;
    for (int d = 0; d < DIMENSIONS; d++)
        axes[d].scale = axes[d].power ? axes[d].scale : 0;
    *units = (struct metric_units){(int8_t)axes[SPACE].power, (int8_t)axes[TIME].power, (int8_t)axes[COUNT].power,
                                   (int8_t)axes[SPACE].scale, (int8_t)axes[TIME].scale, (int8_t)axes[COUNT].scale};
    return 0;
}

static void append(struct metric_units_text *out, struct metric_span word, const char *separator)
{
    size_t length = strlen(out->text);

    snprintf(out->text + length, sizeof out->text - length, "%s%.*s", length ? separator : "", METRIC_SPAN_ARGS(word));
}

static void append_exponent(struct metric_units_text *out, int exponent)
{
    char text[16];

    if (exponent != 1)
        append(out, (struct metric_span){text, (size_t)snprintf(text, sizeof text, "^%d", exponent)}, "");
}

static void append_axis(struct metric_units_text *out, enum dimension dimension, struct unit_axis axis)
{
    const struct known_unit *unit = known;

    while (unit->dimension != dimension || (dimension != COUNT && unit->scale != axis.scale))
        unit++;
    append(out, (struct metric_span){unit->spellings, strcspn(unit->spellings, " ")}, " ");
    append_exponent(out, abs(axis.power));
    if (dimension == COUNT && axis.scale != 0) {
        append(out, metric_span_of("x 10"), " ");
        append_exponent(out, axis.scale);
    }
}

struct metric_units_text metric_units_format(struct metric_units units)
{
    struct metric_units_text out = {""};
    struct unit_axis axes[DIMENSIONS];

    if (!metric_units_valid(units))
        return (struct metric_units_text){"?"};
    split(units, axes);
    for (int d = 0; d < DIMENSIONS; d++)
        if (axes[d].power > 0)
            append_axis(&out, d, axes[d]);
    if (units.space < 0 || units.time < 0 || units.count < 0)
        append(&out, metric_span_of("/"), " ");
    for (int d = 0; d < DIMENSIONS; d++)
        if (axes[d].power < 0)
            append_axis(&out, d, axes[d]);
    return out.text[0] ? out : (struct metric_units_text){"none"};
}

bool metric_units_valid(struct metric_units units)
{
    static const int least[] = {0, 0, LEAST_POWER}, most[] = {METRIC_YIB, METRIC_HOUR, MOST_POWER};
    struct unit_axis axes[DIMENSIONS];

    split(units, axes);
    for (int d = 0; d < DIMENSIONS; d++)
        if (axes[d].power < LEAST_POWER || axes[d].power > MOST_POWER || axes[d].scale < least[d] ||
            axes[d].scale > most[d])
            return false;
    return true;
}

bool metric_units_same_dimension(struct metric_units a, struct metric_units b)
{
    return a.space == b.space && a.time == b.time && a.count == b.count;
}

bool metric_units_equal(struct metric_units a, struct metric_units b)
{
    return metric_units_same_dimension(a, b) && (!a.space || a.space_scale == b.space_scale) &&
           (!a.time || a.time_scale == b.time_scale) && (!a.count || a.count_scale == b.count_scale);
}

struct metric_units metric_units_base(struct metric_units units)
{
    return (struct metric_units){units.space, units.time, units.count, .time_scale = units.time ? METRIC_SEC : 0};
}

double metric_units_factor(struct metric_units from, struct metric_units to)
{
    struct unit_axis a[DIMENSIONS], b[DIMENSIONS];
    long double factor = 1;

    if (!metric_units_same_dimension(from, to) || !metric_units_valid(from) || !metric_units_valid(to))
        return NAN;
    split(from, a);
    split(to, b);
    for (int d = 0; d < DIMENSIONS; d++)
        factor *= rescale(d, a[d].scale, b[d].scale, a[d].power);
    return (double)factor;
}

int metric_size_parse(const char *text, uint64_t *bytes, struct metric_error *err)
{
    static const char prefixes[] = "KMGTPE";
    const char *at = text + strspn(text, " \t");
    long double number;

    if (!decimal_take(&at, &number))
        return metric_fail(err, -EINVAL, "\"%s\" is not a size, such as 100MB", text);

    struct metric_span word = metric_span_trim(metric_span_of(at));
    const struct known_unit *unit = word.length ? find_unit(word) : known;
    const char *prefix = word.length == 1 ? strchr(prefixes, toupper((unsigned char)word.start[0])) : NULL;
    if (prefix)
        unit = &known[1 + (prefix - prefixes)];
    if (!unit || unit->dimension != SPACE)
        return metric_fail(err, -EINVAL, "size \"%s\": the unit must be one of B, KB, MB, GB and TB", text);
    number *= size_of(SPACE, unit->scale);
    if (number >= 0x1p63L)
        return metric_fail(err, -ERANGE, "size \"%s\" is too large", text);
    *bytes = (uint64_t)number;
    return 0;
}
