/* Reading an archive into a table. */
#ifndef CHART_RECORDING_H
#define CHART_RECORDING_H

#include "table.h"

/* The usual time between the query's records at the start of the window, or 0 if that cannot be told. */
int64_t recording_spacing(struct metric_context *archive, const struct metric_query *query, int64_t from, int64_t to);
/* Adds what was recorded before `until`. It stops early if the table becomes full, and fails at the monotonic
 * `deadline`. */
int recording_read(struct metric_context *archive, const struct metric_query *query, struct table *table, int64_t until,
                   int64_t deadline, struct metric_error *err);

#endif
