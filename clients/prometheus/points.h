/* A metric's values as the points of Prometheus's series. */
#ifndef PROMETHEUS_POINTS_H
#define PROMETHEUS_POINTS_H

#include "labels.h"
#include "names.h"

struct prom_point {
    const char *suffix; /* after the family's name */
    const struct prom_labels *labels;
    struct prom_label extra; /* a bucket's "le" or a text's "value"; else its name is NULL */
    double value;            /* in base units */
    bool not_openmetrics;    /* that format forbids it, and its parsers would refuse the whole page */
};

/* The point lasts until it returns. */
typedef void prom_point_fn(void *data, const struct prom_point *point);

/* Without `private_too`, it leaves out instances that only their owners may know of. */
void prom_points(struct prom_labeller *labeller, const struct prom_family *family, const struct metric_result *result,
                 bool private_too, prom_point_fn *take, void *data);
/* Whether any client of a daemon could read it. */
bool prom_is_public(const struct metric_desc *desc);
/* With the fewest digits that read back exactly, and Prometheus's spelling of what is not finite. */
void prom_add_number(struct metric_buffer *buffer, double number);

#endif
