/* Single values, to and from text. */
#include <metric/model.h>

#include "base/decimal.h"
#include "histogram.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

double metric_datum_double(enum metric_type type, union metric_datum datum)
{
    switch (type) {
    case METRIC_I32:
    case METRIC_I64:
        return (double)datum.i;
    case METRIC_U32:
    case METRIC_U64:
        return (double)datum.u;
    case METRIC_FLOAT:
    case METRIC_DOUBLE:
        return datum.d;
    default:
        return NAN;
    }
}

static bool parse(enum metric_type type, struct metric_span text, union metric_datum *datum)
{
    switch (type) {
    case METRIC_I32:
        return metric_span_i64(text, &datum->i) && datum->i >= INT32_MIN && datum->i <= INT32_MAX;
    case METRIC_U32:
        return metric_span_u64(text, &datum->u) && datum->u <= UINT32_MAX;
    case METRIC_I64:
        return metric_span_i64(text, &datum->i);
    case METRIC_U64:
        return metric_span_u64(text, &datum->u);
    case METRIC_FLOAT:
        if (!metric_span_double(text, &datum->d) || fabs(datum->d) > FLT_MAX)
            return false;
        datum->d = (float)datum->d;
        return true;
    case METRIC_DOUBLE:
        return metric_span_double(text, &datum->d);
    default:
        return false;
    }
}

int metric_datum_parse(enum metric_type type, const char *text, union metric_datum *datum, struct metric_error *err)
{
    if (type == METRIC_STRING)
        datum->s = text;
    else if (!parse(type, metric_span_trim(metric_span_of(text)), datum))
        return metric_fail(err, -ERANGE, "\"%.200s\" does not fit the type %s", text, metric_type_name(type));
    return 0;
}

static void add_integer(struct metric_buffer *buffer, uint64_t magnitude, bool negative)
{
    char digits[24], *first = digits + sizeof digits;

    do
        *--first = (char)('0' + magnitude % 10);
    while (magnitude /= 10);
    if (negative)
        *--first = '-';
    metric_buffer_add(buffer, first, (size_t)(digits + sizeof digits - first));
}

static void add_real(struct metric_buffer *buffer, double value, bool single)
{
    char text[40];

    if (!isfinite(value)) {
        metric_buffer_add_text(buffer, isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
        return;
    }
    if (fabs(value) < 1e15 && value == trunc(value)) {
        add_integer(buffer, (uint64_t)fabs(value), signbit(value));
        return;
    }
    for (int digits = single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (single ? strtof(text, NULL) == (float)value : strtod(text, NULL) == value)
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
    if (type == METRIC_I32 || type == METRIC_I64) {
        add_integer(buffer, datum.i < 0 ? 0 - datum.u : datum.u, datum.i < 0);
    } else if (type == METRIC_U32 || type == METRIC_U64) {
        add_integer(buffer, datum.u, false);
    } else if (type == METRIC_STRING) {
        metric_buffer_add_text(buffer, datum.s);
    } else if (type != METRIC_NO_TYPE) {
        locale_t chosen = uselocale(decimal_locale());
        if (type == METRIC_HISTOGRAM)
            add_summary(buffer, datum.h);
        else
            add_real(buffer, datum.d, type == METRIC_FLOAT);
        uselocale(chosen);
    }
}
