/* Descriptors and values in the words and layout of PCP's pminfo. */
#ifndef CLIENTS_DESCRIBE_H
#define CLIENTS_DESCRIBE_H

#include <metric/model.h>

/* The two indented lines of type, instance domain, semantics and units. */
void print_desc(const struct metric_desc *desc);
/* `inst [1 or "1 minute"] `, or nothing for a single value. */
void print_instance(const struct metric_instance *instance);
/* The merged labels of the host, the metric and, unless it is NULL, the instance: a JSON object. */
void print_labels(const char *host_labels, const struct metric_desc *desc, const struct metric_instance *instance);

#endif
