/* Figures as data. docs/proxy.md describes the JSON. */
#ifndef CHART_EXPORT_H
#define CHART_EXPORT_H

#include "figure.h"

/* One object, with no newline. */
void export_json(struct metric_buffer *out, const struct figure *figure);
/* The values that are drawn: a row for each step, and a column for each line. */
void export_csv(struct metric_buffer *out, const struct figure *figure);
/* A ranking, with a row or an object for each finding. */
void export_findings_csv(struct metric_buffer *out, const struct figure *figure);
void export_findings_json(struct metric_buffer *out, const struct figure *figure);

/* `,"key":` and then a string, or null; a number to 9 digits, or null; seconds since 1970. */
void json_text(struct metric_buffer *out, const char *key, const char *text);
void json_number(struct metric_buffer *out, const char *key, double number);
void json_time(struct metric_buffer *out, const char *key, int64_t time);
/* An object's members, without its braces. */
void json_source(struct metric_buffer *out, const char *name, const struct source_state *state);

#endif
