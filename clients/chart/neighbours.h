/* Finding the records on either side of a stretch of time, without which its first and last steps have no values. */
#ifndef CHART_NEIGHBOURS_H
#define CHART_NEIGHBOURS_H

#include "table.h"

/* `wide` is `shown` with a margin. These widen it for what is recorded so seldom that a margin holds no record of it,
 * by up to two hours, and never past `until`. The first goes by each plain number of the catalog. */
struct metric_window widen_for_metrics(struct metric_context *archive, const struct metric_catalog *catalog,
                                       struct metric_window shown, struct metric_window wide, int64_t until);
/* This goes by the archive's records of anything, for metrics that cannot be scanned. */
struct metric_window widen_for_records(struct metric_context *archive, struct metric_window shown,
                                       struct metric_window wide, int64_t until);

#endif
