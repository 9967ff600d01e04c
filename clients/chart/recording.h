/* Reading an archive into a table. */
#ifndef CHART_RECORDING_H
#define CHART_RECORDING_H

#include "table.h"

/* The usual time between the query's records near the start of the window, or 0 if that cannot be told. Where its
 * metrics differ, it is that of the most frequent. */
int64_t recording_spacing(struct metric_context *archive, const struct metric_query *query, int64_t from, int64_t to);
/* Adds what was recorded before `until`, and notes the names that give nothing. Fails at the monotonic `deadline`. */
int recording_read(struct metric_context *archive, const struct metric_query *query, struct chart_table *table,
                   int64_t until, int64_t deadline, struct metric_error *err);

#endif
