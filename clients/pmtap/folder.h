/* The folder of a run, and files that are never overwritten and never hold half a line. */
#ifndef PMTAP_FOLDER_H
#define PMTAP_FOLDER_H

#include "pmtap.h"

#define RUN_FILE "run.json"
#define TABLE_FILE "samples.csv"

/* Makes the folder that the request names, or else one with a new name, which it puts into the request. */
int folder_make(struct request *request, struct metric_error *err);

/* Fails if there is one already. */
int file_create(const char *path, struct metric_span text, struct metric_error *err);
/* Replaces a file of our own in one step. */
int file_replace(const char *path, struct metric_span text, struct metric_error *err);
/* Adds lines in one write, and takes them back if they do not all fit. Creates the file if `*fd` is -1. */
int file_append(int *fd, const char *path, struct metric_span lines, struct metric_error *err);

#endif
