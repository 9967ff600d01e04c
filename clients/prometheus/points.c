/* Points. */
#include "points.h"

#include <math.h>

bool prom_is_public(const struct metric_desc *desc)
{
    return !(desc->flags & (METRIC_OWNER_ONLY | METRIC_ADMIN_ONLY | METRIC_SENSITIVE));
}

void prom_add_number(struct metric_buffer *buffer, double number)
{
    if (isfinite(number))
        metric_buffer_add_datum(buffer, METRIC_DOUBLE, (union metric_datum){.d = number});
    else
        metric_buffer_add_text(buffer, isnan(number) ? "NaN" : number > 0 ? "+Inf" : "-Inf");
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

static void give_histogram(const struct prom_family *family, const struct prom_labels *labels,
                           const struct metric_histogram *histogram, struct metric_buffer *scratch, prom_point_fn *take,
                           void *data)
{
    double count = (double)metric_histogram_count(histogram);
    uint64_t below = 0;

    for (size_t i = 0; i < histogram->buckets && histogram->bounds[i] < INFINITY; i++) {
        below += histogram->counts[i];
        metric_buffer_clear(scratch);
        prom_add_number(scratch, in_base_units(family, histogram->bounds[i]));
        take(data, &(struct prom_point){"_bucket", labels, {"le", scratch->bytes}, (double)below});
    }
    take(data, &(struct prom_point){"_bucket", labels, {"le", "+Inf"}, count});
    take(data, &(struct prom_point){"_sum", labels, .value = in_base_units(family, histogram->sum)});
    take(data, &(struct prom_point){"_count", labels, .value = count});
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
        take(data, &point);
    }
    metric_buffer_free(&scratch);
}
