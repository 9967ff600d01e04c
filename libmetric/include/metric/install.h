/* Finding the rest of the installation, which lies around libmetric itself, wherever that was put. */
#ifndef METRIC_INSTALL_H
#define METRIC_INSTALL_H

#include <metric/error.h>

/* The path of `relative` within lib/metricd/, for free(). An agent finds its helper files with this. */
char *metric_install_path(const char *relative);
/* Loads lib/metricd/modules/NAME.so for good, and finds one symbol in it. */
int metric_install_load(const char *name, const char *symbol, const void **out, struct metric_error *err);

#endif
