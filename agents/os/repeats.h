/* What the agent does when a kernel file names something twice.
 *
 * The kernel writes a long file in pieces, and can repeat a line if its list changes between two of them. A captured
 * tree can hold anything. So a key or a device counts once, by its first line. A repeat that agrees is passed over,
 * and one that disagrees is reported as a warning beside the values. Where two different things can rightly have one
 * name, as two slab caches can, each becomes an instance of its own. */
#ifndef OS_REPEATS_H
#define OS_REPEATS_H

#include "os.h"

/* The names met so far in one file, or in one part of it. Set `batch`, and release it with os_seen_clear. */
struct os_seen {
    struct metric_batch *batch;
    const char *place; /* for warnings; NULL if the source's own path says where */
    struct seen_name *names;
    struct metric_arena arena;
};

/* Whether `name` is met for the first time. If not, and its figures differ from the first ones, the batch gets a
 * warning. The name is copied, but `figures` must last until the set is cleared. */
bool os_is_first(struct os_seen *seen, struct metric_span name, struct metric_span figures);
/* `name` the first time, and then "name#2", "name#3" and so on. The result lasts until the set is cleared. */
struct metric_span os_distinct_name(struct os_seen *seen, struct metric_span name);
/* Forgets all the names. The set can then be used again. */
void os_seen_clear(struct os_seen *seen);

/* Like metricd_procfs_find, but warns if a later line has the same key and other figures. `place` is as above. */
bool os_find(struct metric_batch *batch, const char *place, struct metric_span text, const char *key,
             struct metric_span *rest);
/* The number after the key, found in the same way, or METRIC_UNKNOWN. */
uint64_t os_find_number(struct metric_batch *batch, const char *place, struct metric_span text, const char *key);

#endif
