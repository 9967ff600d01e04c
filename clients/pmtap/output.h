/* The folder of a run, and the files of lines in it: one of JSON for each tap, or one table. */
#ifndef PMTAP_OUTPUT_H
#define PMTAP_OUTPUT_H

#include "lines.h"

/* Makes the folder that the request names, or else one with a new name, which it puts into the request. Fails if the
 * folder holds earlier results. */
int folder_make(struct tap_request *request, struct metric_error *err);

/* Writes a whole file. Fails if there is one already. */
int file_create(const char *path, struct metric_span text, struct metric_error *err);
/* Replaces a file of our own in one step. */
int file_replace(const char *path, struct metric_span text, struct metric_error *err);

struct tap_output;

/* Files are created with their first line, so a tap that does not fit the target leaves none. */
struct tap_output *output_new(const struct tap_request *request, const char *folder) METRIC_NEVER_NULL;
/* Writes the lines of one sample. After a failure the files still hold whole lines, and it may be called again. */
int output_add(struct tap_output *output, const struct tap_lines *lines, struct metric_error *err);
/* Accepts NULL. */
void output_free(struct tap_output *output);

#endif
