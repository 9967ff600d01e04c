/* The kernel's caches of objects: /proc/slabinfo. */
#include "repeats.h"

static const struct metric_indom caches = {"slab", "Slab caches"};

enum { ACTIVE_OBJECTS, OBJECTS, OBJECT_SIZE, OBJECTS_PER_SLAB, PAGES_PER_SLAB, ACTIVE_SLABS, SLABS, BYTES, FIELDS };

static void parse(struct metric_span text, struct metric_batch *batch)
{
    struct os_seen seen = {batch};
    struct metric_span line;
    uint64_t fields[FIELDS];

    while (metric_span_line(&text, &line)) {
        struct metric_span name = metric_span_word(&line, " ");

        if (metric_span_numbers(&line, fields, ACTIVE_SLABS) < ACTIVE_SLABS)
            continue;
        while (line.length && !metric_span_is(metric_span_word(&line, " "), "slabdata"))
            continue;
        if (metric_span_numbers(&line, fields + ACTIVE_SLABS, 2) < 2)
            continue;
        fields[BYTES] = fields[SLABS] * fields[PAGES_PER_SLAB] * os_of(batch)->page_size;
        name = os_distinct_name(&seen, name); /* a driver can make a cache of one name for each of its devices */
        metric_batch_fields(batch, metric_batch_member(batch, &caches, name), fields, FIELDS);
    }
    os_seen_clear(&seen);
}

/* The kernel walks every cache's lists, under a lock, and shows the file to root alone. */
static const struct metric_source slabinfo = {"/proc/slabinfo", parse, .flags = METRIC_OWN_THREAD};

// clang-format off
#define ROW(leaf, units, column, help) \
    {"mem.slabinfo." leaf, METRIC_U64, METRIC_INSTANT, units, help, {&slabinfo, .field = column}, &caches, METRIC_ADMIN_ONLY | METRIC_COSTLY}

static const struct metric_def rows[] = {
    ROW("objects.active", "none", ACTIVE_OBJECTS, "Objects in use"),
    ROW("objects.total", "none", OBJECTS, "Objects, in use or free"),
    ROW("objects.size", "byte", OBJECT_SIZE, "Size of an object"),
    ROW("slabs.active", "none", ACTIVE_SLABS, "Slabs in use"),
    ROW("slabs.total", "none", SLABS, "Slabs"),
    ROW("slabs.objects_per_slab", "none", OBJECTS_PER_SLAB, "Objects in a slab"),
    ROW("slabs.pages_per_slab", "none", PAGES_PER_SLAB, "Pages in a slab"),
    ROW("slabs.total_size", "byte", BYTES, "Memory of the cache"),
};
// clang-format on

OS_TABLE(slabs, rows);
