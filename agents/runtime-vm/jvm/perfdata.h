/* HotSpot's hsperfdata file: named counters that the JVM updates in place. */
#ifndef RUNTIME_JVM_PERFDATA_H
#define RUNTIME_JVM_PERFDATA_H

#include <metric/memory.h>
#include <metric/span.h>

struct perfdata_entry {
    struct metric_span name;
    bool is_text, in_ticks;
    int64_t number;
    struct metric_span text;
};

/* All zeros is an empty one. Release it with free(entries.items). */
struct perfdata {
    METRIC_VECTOR(struct perfdata_entry) entries;
};

/* Replaces the entries with those of `bytes`, which they borrow. Fails with METRIC_EAGAIN while the JVM starts. */
int perfdata_parse(struct perfdata *data, struct metric_span bytes, struct metric_error *err);
/* The entry whose name the format gives, or NULL if there is none. */
const struct perfdata_entry *perfdata_find(const struct perfdata *data, const char *format, ...) METRIC_PRINTF(2, 3);

#endif
