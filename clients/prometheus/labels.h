/* The labels of hosts, metrics and instances, in Prometheus's terms. */
#ifndef PROMETHEUS_LABELS_H
#define PROMETHEUS_LABELS_H

#include <metric/context.h>

struct prom_label {
    const char *name, *value;
};

/* Names are valid and differ; values are UTF-8 without controls, and never empty. */
struct prom_labels {
    size_t count;
    struct prom_label *items;
    const char *text; /* a="x",b="y" */
};

/* Gives the label sets of one host's series, and remembers them for as long as the lists of instances last. */
struct prom_labeller {
    struct prom_labels host;
    struct prom_domain *domains, *latest; /* the metrics of one mostly come together */
    struct metric_buffer key;
    struct metric_arena arena;
};

/* `extra` is NULL, or a JSON object that adds to the host's labels and overrides them. */
void prom_labeller_init(struct prom_labeller *labeller, const struct metric_about *about, const char *extra);
/* What the metrics with one instance domain and the same labels share. It serves this result until the next call. */
struct prom_domain *prom_domain_of(struct prom_labeller *labeller, const struct metric_result *result);
/* The host's labels, the metric's and, unless it is NULL, the instance's. */
const struct prom_labels *prom_labels_of(struct prom_domain *domain, const struct metric_instance *instance);
void prom_labeller_clear(struct prom_labeller *labeller);

/* Appends text as a label's value: visible, and if it is too long for a store, cut short and ended with a hash. */
void prom_add_label_value(struct metric_buffer *buffer, const char *text);
/* Appends such a value, or a line of help, with the escapes of the text formats. */
void prom_add_escaped(struct metric_buffer *buffer, const char *text, bool quotes_too);

#endif
