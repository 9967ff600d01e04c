/* Parsing, formatting and comparing values, by their type's row in <metric-private/types.h>.
 *
 * A new type that is stored as one of the others needs only its row. A new kind of storage needs a case in each switch
 * on `storage`, which the compiler then points out. */
#include <metric-private/types.h>

#include "base/decimal.h"
#include "histogram.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

const char *metric_type_name(enum metric_type type)
{
    return metricd_type_of(type)->name;
}

bool metric_type_is_numeric(enum metric_type type)
{
    return metricd_type_of(type)->bits > 0;
}

static bool same_real(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

static bool same_histogram(const struct metric_histogram *a, const struct metric_histogram *b)
{
    if (a->buckets != b->buckets || !same_real(a->sum, b->sum))
        return false;
    for (size_t i = 0; i < a->buckets; i++)
        if (a->bounds[i] != b->bounds[i] || a->counts[i] != b->counts[i])
            return false;
    return true;
}

bool metricd_datum_equal(enum metric_type type, union metric_datum a, union metric_datum b)
{
    switch (metricd_type_of(type)->storage) {
    case METRICD_STORED_SIGNED:
    case METRICD_STORED_UNSIGNED:
        return a.u == b.u;
    case METRICD_STORED_REAL:
        return same_real(a.d, b.d);
    case METRICD_STORED_STRING:
        return strcmp(a.s, b.s) == 0;
    case METRICD_STORED_HISTOGRAM:
        return same_histogram(a.h, b.h);
    case METRICD_STORED_NOWHERE:
        break;
    }
    return true;
}

double metric_datum_double(enum metric_type type, union metric_datum datum)
{
    switch (metricd_type_of(type)->storage) {
    case METRICD_STORED_SIGNED:
        return (double)datum.i;
    case METRICD_STORED_UNSIGNED:
        return (double)datum.u;
    case METRICD_STORED_REAL:
        return datum.d;
    default:
        return NAN;
    }
}

static bool parse_real(const struct metricd_type *type, struct metric_span text, double *value)
{
    if (!metric_span_double(text, value))
        return false;
    if (type->bits == 64)
        return true;
    if (fabs(*value) > FLT_MAX)
        return false;
    *value = (float)*value;
    return true;
}

static bool parse(const struct metricd_type *type, const char *text, union metric_datum *datum)
{
    struct metric_span number = metric_span_trim(metric_span_of(text));

    switch (type->storage) {
    case METRICD_STORED_SIGNED:
        return metric_span_i64(number, &datum->i) && datum->i >= type->least && datum->i <= (int64_t)type->most;
    case METRICD_STORED_UNSIGNED:
        return metric_span_u64(number, &datum->u) && datum->u <= type->most;
    case METRICD_STORED_REAL:
        return parse_real(type, number, &datum->d);
    case METRICD_STORED_STRING:
        datum->s = text;
        return true;
    case METRICD_STORED_HISTOGRAM:
    case METRICD_STORED_NOWHERE:
        break;
    }
    return false;
}

int metric_datum_parse(enum metric_type type, const char *text, union metric_datum *datum, struct metric_error *err)
{
    if (!parse(metricd_type_of(type), text, datum))
        return metric_fail(err, -ERANGE, "\"%.200s\" does not fit the type %s", text, metric_type_name(type));
    return 0;
}

static void add_integer(struct metric_buffer *buffer, uint64_t magnitude, bool negative)
{
    char digits[24], *first = digits + sizeof digits;

    do {
        *--first = (char)('0' + magnitude % 10);
        magnitude /= 10;
    } while (magnitude > 0);
    if (negative)
        *--first = '-';
    metric_buffer_add(buffer, first, (size_t)(digits + sizeof digits - first));
}

static void add_real(struct metric_buffer *buffer, double value, bool single)
{
    char text[40];

    if (isnan(value)) {
        metric_buffer_add_text(buffer, "nan");
        return;
    }
    if (isinf(value)) {
        metric_buffer_add_text(buffer, value > 0 ? "inf" : "-inf");
        return;
    }
    if (fabs(value) < 1e15 && value == trunc(value)) {
        add_integer(buffer, (uint64_t)fabs(value), signbit(value));
        return;
    }
    for (int digits = single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        bool reads_back = single ? strtof(text, NULL) == (float)value : strtod(text, NULL) == value;
        if (reads_back)
            break;
    }
    metric_buffer_add_text(buffer, text);
}

static void add_percentile(struct metric_buffer *buffer, const struct metric_histogram *histogram, int percent)
{
    double value = metric_histogram_quantile(histogram, percent / 100.0);
    double above = histogram_quantile_floor(histogram, percent / 100.0);

    if (!isnan(value))
        metric_buffer_printf(buffer, " p%d=%.4g", percent, value);
    else if (isfinite(above))
        metric_buffer_printf(buffer, " p%d>%.4g", percent, above);
    else
        metric_buffer_printf(buffer, " p%d=?", percent);
}

static void add_summary(struct metric_buffer *buffer, const struct metric_histogram *histogram)
{
    uint64_t count = metric_histogram_count(histogram);

    metric_buffer_printf(buffer, "count=%" PRIu64, count);
    if (count == 0)
        return;
    if (isnan(histogram->sum))
        metric_buffer_add_text(buffer, " mean=?");
    else
        metric_buffer_printf(buffer, " mean=%.4g", histogram->sum / (double)count);
    add_percentile(buffer, histogram, 50);
    add_percentile(buffer, histogram, 95);
    add_percentile(buffer, histogram, 99);
}

void metric_buffer_add_datum(struct metric_buffer *buffer, enum metric_type type, union metric_datum datum)
{
    const struct metricd_type *row = metricd_type_of(type);
    locale_t programs_own;

    switch (row->storage) {
    case METRICD_STORED_SIGNED:
        add_integer(buffer, datum.i < 0 ? 0 - datum.u : datum.u, datum.i < 0);
        break;
    case METRICD_STORED_UNSIGNED:
        add_integer(buffer, datum.u, false);
        break;
    case METRICD_STORED_REAL:
        programs_own = uselocale(decimal_locale());
        add_real(buffer, datum.d, row->bits == 32);
        uselocale(programs_own);
        break;
    case METRICD_STORED_STRING:
        metric_buffer_add_text(buffer, datum.s);
        break;
    case METRICD_STORED_HISTOGRAM:
        programs_own = uselocale(decimal_locale());
        add_summary(buffer, datum.h);
        uselocale(programs_own);
        break;
    case METRICD_STORED_NOWHERE:
        break;
    }
}
