/* Figures as data, through the record writer. docs/proxy.md describes the JSON. */
#ifndef CHART_EXPORT_H
#define CHART_EXPORT_H

#include "figure.h"

#include "record.h"

/* In JSON, the whole figure as one record. In CSV, the values that are drawn: a row for each step, and a column for
 * each line. */
void export_figure(struct record_writer *out, const struct figure *figure);
/* A ranking, with a record for each finding. */
void export_findings(struct record_writer *out, const struct figure *figure);
/* The fields that tell of a source. */
void export_source(struct record_writer *out, const char *name, const struct source_state *state);

#endif
