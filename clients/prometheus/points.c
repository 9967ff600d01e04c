/* Turning values into points: base units, the buckets of histograms, and the spelling of numbers. */
#include "points.h"

#include <assert.h>
#include <math.h>

bool prom_is_public(const struct metric_desc *desc)
{
    return !(desc->flags & (METRIC_OWNER_ONLY | METRIC_ADMIN_ONLY | METRIC_SENSITIVE));
}

void prom_add_number(struct metric_buffer *buffer, double number)
{
    if (isfinite(number))
        metric_buffer_add_datum(buffer, METRIC_DOUBLE, (union metric_datum){.d = number});
    else if (isnan(number))
        metric_buffer_add_text(buffer, "NaN");
    else
        metric_buffer_add_text(buffer, number > 0 ? "+Inf" : "-Inf");
}

/* No NaN keeps its bits, since one pattern of those means that a series has ended. */
static double in_base_units(const struct prom_family *family, double value)
{
    return isnan(value) ? NAN : value * family->multiplier / family->divisor;
}

/* A float counts as the decimal that it is shown as: 0.54, and not 0.5400000214576721. */
static double as_double(enum metric_type type, union metric_datum datum, struct metric_buffer *scratch)
{
    double value = metric_datum_double(type, datum);

    if (type == METRIC_FLOAT && isfinite(value)) {
        metric_buffer_clear(scratch);
        metric_buffer_add_datum(scratch, type, datum);
        metric_span_double((struct metric_span){scratch->bytes, scratch->length}, &value);
    }
    return value;
}

/* Rewrites the plain decimal of a million or more that ends the buffer, from `start`, as 1.5e+06. */
static void use_exponent(struct metric_buffer *buffer, size_t start)
{
    const char *plain = buffer->bytes + start;
    size_t exponent = strcspn(plain, ".") - 1;
    size_t count = 0;
    char digits[32];

    for (const char *c = plain; *c && count < sizeof digits; c++)
        if (*c != '.')
            digits[count++] = *c;
    assert(count > 0);
    while (count > 1 && digits[count - 1] == '0')
        count--;
    buffer->length = start;
    metric_buffer_printf(buffer, "%c%s%.*se+%02zu", digits[0], count > 1 ? "." : "", (int)count - 1, digits + 1,
                         exponent);
}

/* Prometheus 3 respells the bounds that it scrapes, but not those that are pushed, so both routes use its spelling.
 * That is Go's shortest %g, which has an exponent from a million up, with ".0" after a whole number. */
static void add_bound(struct metric_buffer *buffer, double bound)
{
    metric_buffer_add_text(buffer, bound < 0 ? "-" : "");
    if (isinf(bound)) {
        metric_buffer_add_text(buffer, bound < 0 ? "Inf" : "+Inf");
        return;
    }
    size_t start = buffer->length;

    prom_add_number(buffer, fabs(bound));
    if (strchr(buffer->bytes + start, 'e'))
        return;
    if (fabs(bound) >= 1e6)
        use_exponent(buffer, start);
    else if (!strchr(buffer->bytes + start, '.'))
        metric_buffer_add_text(buffer, ".0");
}

static void give_histogram(const struct prom_family *family, const struct prom_labels *labels,
                           const struct metric_histogram *histogram, struct metric_buffer *scratch, prom_point_fn *take,
                           void *data)
{
    double count = (double)metric_histogram_count(histogram);
    double sum = in_base_units(family, histogram->sum);
    /* OpenMetrics has a sum only where it can be a counter, and a count only beside a sum. */
    bool buckets_only = isnan(sum) || sum < 0 || histogram->bounds[0] < 0;
    uint64_t below = 0;

    for (size_t i = 0; i < histogram->buckets && histogram->bounds[i] < INFINITY; i++) {
        below += histogram->counts[i];
        metric_buffer_clear(scratch);
        add_bound(scratch, in_base_units(family, histogram->bounds[i]));
        take(data, &(struct prom_point){"_bucket", labels, {"le", scratch->bytes}, (double)below});
    }
    take(data, &(struct prom_point){"_bucket", labels, {"le", "+Inf"}, count});
    if (!isnan(sum))
        take(data, &(struct prom_point){"_sum", labels, .value = sum, .not_openmetrics = buckets_only});
    take(data, &(struct prom_point){"_count", labels, .value = count, .not_openmetrics = buckets_only});
}

void prom_points(struct prom_labeller *labeller, const struct prom_family *family, const struct metric_result *result,
                 bool private_too, prom_point_fn *take, void *data)
{
    struct prom_domain *domain = result->count ? prom_domain_of(labeller, result) : NULL;
    struct metric_buffer scratch = {0};

    for (size_t i = 0; i < result->count; i++) {
        const struct metric_value *value = &result->values[i];

        if (value->instance && value->instance->hidden && !private_too)
            continue;
        struct prom_point point = {family->suffix, prom_labels_of(domain, value->instance), .value = 1};
        if (family->kind == PROM_HISTOGRAM) {
            give_histogram(family, point.labels, value->datum.h, &scratch, take, data);
            continue;
        }
        if (family->kind != PROM_INFO) {
            point.value = in_base_units(family, as_double(result->desc->type, value->datum, &scratch));
        } else if (*value->datum.s) {
            metric_buffer_clear(&scratch);
            prom_add_label_value(&scratch, value->datum.s);
            point.extra = (struct prom_label){"value", scratch.bytes};
        }
        if (family->kind == PROM_COUNTER && isnan(point.value))
            continue;
        point.not_openmetrics = family->kind == PROM_COUNTER && point.value < 0;
        take(data, &point);
    }
    metric_buffer_free(&scratch);
}
