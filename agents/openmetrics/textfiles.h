/* Text in files, which may belong to other users. */
#ifndef OPENMETRICS_TEXTFILES_H
#define OPENMETRICS_TEXTFILES_H

#include "exposition.h"

/* Adds a file, or the *.prom files of a folder. In a folder, a file that fails costs itself alone. */
int textfiles_add(struct exposition *exposition, const char *path, struct metric_error *err);

#endif
