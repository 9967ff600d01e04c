/* Reading the files of rules and definitions. */
#ifndef EXPR_FILES_H
#define EXPR_FILES_H

#include <metric/error.h>

typedef int expr_text_fn(void *state, const char *origin, const char *text, struct metric_error *err);

/* Gives `take` a file, or each file of a folder. Returns the sum of its results, or the first error. */
int expr_read_path(const char *path, expr_text_fn *take, void *state, struct metric_error *err);

#endif
