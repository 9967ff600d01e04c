/* Keeping a program from writing over what it, or anyone, is to read. */
#ifndef CLIENTS_OUTPUTS_H
#define CLIENTS_OUTPUTS_H

#include "cli.h"

/* Fails if `path` is a file of any archive, or the same file as one of `arguments`, which are all the command's other
 * operands and values. */
int output_check(const char *path, const struct cli_texts *arguments, struct metric_error *err);

#endif
