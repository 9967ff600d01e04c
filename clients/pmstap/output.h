/* What the script prints. stdio forgets why a write failed, so that is kept here. */
#ifndef PMSTAP_OUTPUT_H
#define PMSTAP_OUTPUT_H

#include <metric/error.h>
#include <stdbool.h>
#include <stddef.h>

/* Sends it to a file, instead of standard output. `path` must last. */
int output_redirect(const char *path, struct metric_error *err);
/* The `print` of probe_options. */
void output_print(void *unused, const char *bytes, size_t length);
/* False once any write has failed. */
bool output_flush(void);
/* Flushes, and fails if any write did. A reader that has had enough, as head has, is no failure. */
int output_finish(struct metric_error *err);

#endif
