/* What processes had mapped, and when. A handler runs after its event, and /proc may know nothing of the process by
 * then. But the kernel also tells perf events of each fork, exec and mapping of code. */
#ifndef PROBE_HISTORY_H
#define PROBE_HISTORY_H

#include "sites/image.h"

/* Follows `root` and its descendants, or all processes if that is 0. */
int history_open(struct mapping_history **out, pid_t root, struct metric_error *err);
/* Takes in what the kernel has told. It has room for some hundred programs between calls. */
void history_read(struct mapping_history *history);
/* The code that a process had at an address at a monotonic time, until the next call. If that was mapped before the
 * history began, gives NULL, and sets `pid` to the ancestor from which the process has its memory. */
const struct procfs_mapping *history_find(struct mapping_history *history, pid_t *pid, uint64_t address, int64_t time);
/* Accepts NULL. */
void history_close(struct mapping_history *history);

#endif
