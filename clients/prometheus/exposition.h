/* A sample in Prometheus's text format, or in OpenMetrics. */
#ifndef PROMETHEUS_EXPOSITION_H
#define PROMETHEUS_EXPOSITION_H

#include <metric/context.h>

struct prom_exposition {
    bool openmetrics, private_too;
    size_t most_bytes;
};

/* The sample's descriptors should have their help. Metrics with no values are left out. */
int prom_expose(struct metric_buffer *out, const struct prom_exposition *how, const struct metric_about *about,
                const struct metric_sample *sample, struct metric_error *err);

#endif
