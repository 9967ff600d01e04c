/* Going through whole blocks. The contracts are those of metric_archive_scan and metric_archive_blocks. */
#ifndef ARCHIVE_SCAN_H
#define ARCHIVE_SCAN_H

#include "cursor.h"

int scan_runs(struct timeline *timeline, const struct metric_query *query, int64_t from, int64_t to, metric_run_fn *fn,
              void *argument);
int scan_blocks(struct timeline *timeline, int64_t from, int64_t to, bool verify, metric_block_fn *fn, void *argument);

#endif
