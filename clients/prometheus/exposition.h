/* A sample in Prometheus's text format, or in OpenMetrics. */
#ifndef PROMETHEUS_EXPOSITION_H
#define PROMETHEUS_EXPOSITION_H

#include "labels.h"

/* It remembers the names and labels of one catalog, so keep it for the next sample. Zero all but the first three. */
struct prom_exposition {
    bool openmetrics, private_too;
    size_t most_bytes;

    struct metric_catalog *catalog;
    struct prom_heading *headings; /* one for each of its descriptors */
    struct prom_labeller labeller;
    struct metric_arena arena;
};

/* The sample's descriptors should have their help. Metrics with no values are left out. */
int prom_expose(struct metric_buffer *out, struct prom_exposition *exposition, const struct metric_about *about,
                const struct metric_sample *sample, struct metric_error *err);
void prom_exposition_clear(struct prom_exposition *exposition);

#endif
