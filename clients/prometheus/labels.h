/* The labels of hosts and instances, in Prometheus's terms. */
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
    METRIC_VECTOR(struct prom_domain *) domains;
    struct metric_arena arena;
};

/* `extra` is NULL, or a JSON object that adds to the host's labels and overrides them. */
void prom_labeller_init(struct prom_labeller *labeller, const struct metric_about *about, const char *extra);
/* The host's labels and the instance's. They last until the next call for another list of that domain. */
const struct prom_labels *prom_labels_of(struct prom_labeller *labeller, const struct metric_result *result,
                                         const struct metric_instance *instance);
void prom_labeller_clear(struct prom_labeller *labeller);

/* FNV-1a. It is in the names of series and files, so it must never change. */
uint64_t prom_hash(const char *text);
/* Appends text as a label's value: visible, and if it is too long for a store, cut short and ended with a hash. */
void prom_add_label_value(struct metric_buffer *buffer, const char *text);
/* Appends such a value, or a line of help, with the escapes of the text formats. */
void prom_add_escaped(struct metric_buffer *buffer, const char *text, bool quotes_too);

#endif
