/* Writing the lines of each sample: to a file of JSON objects for each tap, or to one table. */
#ifndef PMTAP_OUTPUT_H
#define PMTAP_OUTPUT_H

#include "lines.h"

struct output;

/* Files are created with their first line, so a tap that does not fit the target leaves none. */
struct output *output_new(const struct request *request, const char *folder) METRIC_NEVER_NULL;
int output_add(struct output *output, const struct lines *lines, struct metric_error *err);
void output_free(struct output *output);

struct table;

struct table *table_new(const struct taps *taps, const char *folder) METRIC_NEVER_NULL;
int table_add(struct table *table, const struct lines *lines, struct metric_error *err);
void table_free(struct table *table);

/* Appends a cell's number, exactly. False if it has none. */
bool add_number(struct metric_buffer *text, const struct cell *cell);
void add_double(struct metric_buffer *text, double value);

#endif
