/* Metrics as pminfo shows them. The text has the words and the layout of PCP's pminfo. */
#ifndef CLIENTS_DESCRIBE_H
#define CLIENTS_DESCRIBE_H

#include "record.h"

/* What to show of each metric, besides its name. */
struct describe_options {
    bool desc;    /* type, instance domain, semantics and units */
    bool values;  /* the results must then have been fetched */
    bool oneline; /* the one line of help */
    bool help;    /* the long help */
    bool labels;  /* those of instances too, if the results were fetched */
    const char *host_labels;
};

/* Writes the heading, if the format has one. `arena` must last as long as the writer is used. */
void describe_begin(struct record_writer *out, const struct describe_options *options, struct metric_arena *arena);
/* Shows one metric in the writer's format. Text always goes to stdout. */
void describe_metric(struct record_writer *out, const struct describe_options *options,
                     const struct metric_result *result);

/* The parts of that, for other programs. */

/* The two indented lines of type, instance domain, semantics and units. */
void print_desc(const struct metric_desc *desc);
/* `inst [1 or "1 minute"] `, or nothing for a single value. */
void print_instance(const struct metric_instance *instance);
/* The merged labels of the host, the metric and, unless it is NULL, the instance: a JSON object. */
void print_labels(const char *host_labels, const struct metric_desc *desc, const struct metric_instance *instance);
/* The same, as the field `labels`. */
void describe_labels(struct record_writer *out, const char *host_labels, const struct metric_desc *desc,
                     const struct metric_instance *instance);

#endif
