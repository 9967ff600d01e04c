/* What a metric is called in Prometheus's world. Dashboards depend on these names, so they must never change. */
#ifndef PROMETHEUS_NAMES_H
#define PROMETHEUS_NAMES_H

#include <metric/model.h>

enum prom_kind { PROM_GAUGE, PROM_COUNTER, PROM_HISTOGRAM, PROM_INFO };

struct prom_family {
    const char *name;   /* without the suffix of its series */
    const char *suffix; /* "_total", "_info" or "" */
    const char *unit;   /* with which the name ends, or "" */
    enum prom_kind kind;
    double multiplier, divisor; /* to base units; dividing by 1000 is exact where multiplying by 0.001 is not */
};

/* False for a metric that has no place there: one that is unknown, or text that is not discrete. */
bool prom_family_of(struct prom_family *family, const struct metric_desc *desc, struct metric_arena *arena);
/* Whether it has a series for each process or thread, which is more than a store should get unasked. */
bool prom_is_per_process(const struct metric_desc *desc);
/* Appends the text in snake_case. */
void prom_add_snake_case(struct metric_buffer *buffer, const char *text);

/* Two metrics can come to one name, as a.b_c and a.b.c do. The first has it. All zeros is an empty registry. */
struct prom_registry {
    struct prom_claim *claims;
    struct metric_arena arena;
};

/* NULL if the family's series are the metric's to use, and else the metric that has them. */
const char *prom_registry_claim(struct prom_registry *registry, const struct prom_family *family, const char *metric);
void prom_registry_clear(struct prom_registry *registry);

#endif
