/* Block devices that a faster one caches: the device-mapper's "cache" target. */
#include "dm.h"
#include "repeats.h"

static const struct metric_indom caches = {"dm_cache", "Device-mapper cache devices",
                                           "{\"device_type\":\"block\",\"indom_name\":\"per dm cache\"}",
                                           "device_name"};

// clang-format off
/* The numbers of a status line, then the device's size. Sizes come in sectors and blocks. */
enum {
    METADATA_BLOCK, METADATA_USED, METADATA_TOTAL, CACHE_BLOCK, CACHE_USED, CACHE_TOTAL,
    READ_HITS, READ_MISSES, WRITE_HITS, WRITE_MISSES, DEMOTIONS, PROMOTIONS, DIRTY, FEATURES,
    SIZE, FIELDS,
};
// clang-format on

enum { MAX_STATUS_FILE = 16 << 20 };

static void put_mode(struct metric_batch *batch, struct metric_member *member, struct metric_span features,
                     uint64_t count)
{
    static const char *const modes[] = {"writeback", "writethrough", "passthrough"};
    struct metric_span word;

    for (uint64_t i = 0; i < count && os_next_word(&features, " ", &word); i++) {
        for (size_t mode = 0; mode < METRIC_COUNT(modes); mode++) {
            if (metric_span_is(word, modes[mode])) {
                metric_slot_string(metricd_slot(batch, "mode"), member, word);
                metric_slot_u64(metricd_slot(batch, "mode code"), member, mode);
            }
        }
    }
}

/* A device's table can have several cache targets. */
static void put_target(const struct dm_status *status, void *argument)
{
    struct os_seen *names = argument;
    struct metric_batch *batch = names->batch;
    struct metric_span text = status->text;
    uint64_t fields[FIELDS];

    if (!metric_span_is(status->type, "cache"))
        return;
    struct metric_member *member = metric_batch_member(batch, &caches, os_distinct_name(names, status->device));
    for (size_t i = 0; i <= FEATURES; i++) {
        if (!metric_span_u64(metric_span_word(&text, " /"), &fields[i])) { /* a broken one says "Fail" or "Error" */
            metric_batch_warn(batch, "%.*s has the status \"%.*s\"", METRIC_SPAN_ARGS(status->device),
                              METRIC_SPAN_ARGS(metric_span_trim(status->text)));
            return;
        }
    }
    fields[SIZE] = status->sectors / 2;
    fields[METADATA_USED] = fields[METADATA_USED] * fields[METADATA_BLOCK] / 2;
    fields[METADATA_TOTAL] = fields[METADATA_TOTAL] * fields[METADATA_BLOCK] / 2;
    fields[CACHE_USED] = fields[CACHE_USED] * fields[CACHE_BLOCK] / 2;
    fields[CACHE_TOTAL] = fields[CACHE_TOTAL] * fields[CACHE_BLOCK] / 2;
    fields[DIRTY] = fields[DIRTY] * fields[CACHE_BLOCK] / 2;
    fields[METADATA_BLOCK] *= 512;
    fields[CACHE_BLOCK] *= 512;
    metric_batch_fields(batch, member, fields, FIELDS);
    put_mode(batch, member, text, fields[FEATURES]);
}

/* Opening the control device would load the kernel's module, so it is left alone unless there is a device. */
static bool has_mapped_devices(struct metric_batch *batch)
{
    struct os_listing listing = os_list(batch, "/sys/block");
    bool found = false;

    for (int i = 0; i < listing.count; i++)
        if (strncmp(listing.entries[i]->d_name, "dm-", 3) == 0)
            found = true;
    os_listing_free(&listing);
    return found;
}

static void read_caches(struct metric_batch *batch)
{
    const struct os *os = os_of(batch);
    struct os_seen names = {batch};
    struct metric_buffer file = {0};
    struct metric_error err;
    int rc = 0;

    if (os->dm_status_file) {
        rc = metric_text_read(&file, os->dm_status_file, MAX_STATUS_FILE, &err);
        if (rc == 0)
            os_dm_parse((struct metric_span){metric_buffer_text(&file), file.length}, put_target, &names);
    } else if (os->live && has_mapped_devices(batch)) {
        rc = os_dm_ask(os->root, put_target, &names, &err);
    }
    if (rc < 0)
        metric_batch_fail(batch, rc, "%s", err.text);
    os_seen_clear(&names);
    metric_buffer_free(&file);
}

/* A target's status waits for its metadata, on a disk that may be failing. */
static const struct metric_source status = {.read = read_caches, .flags = METRIC_OWN_THREAD};

// clang-format off
#define ROW(leaf, type, semantics, units, help, ...) {"dmcache." leaf, METRIC_##type, METRIC_##semantics, units, help, {&status, __VA_ARGS__}, &caches}

static const struct metric_def rows[] = {
    ROW("size", U64, DISCRETE, "Kbyte", "Size of the cached device", .field = SIZE),
    ROW("metadata.block_size", U32, DISCRETE, "byte", "Size of a block of metadata", .field = METADATA_BLOCK),
    ROW("metadata.used", U64, INSTANT, "Kbyte", "Space for metadata that is in use", .field = METADATA_USED),
    ROW("metadata.total", U64, DISCRETE, "Kbyte", "Space for metadata", .field = METADATA_TOTAL),
    ROW("cache.block_size", U32, INSTANT, "byte", "Size of a block of the cache", .field = CACHE_BLOCK),
    ROW("cache.used", U64, INSTANT, "Kbyte", "Space in the cache that is in use", .field = CACHE_USED),
    ROW("cache.total", U64, DISCRETE, "Kbyte", "Space in the cache", .field = CACHE_TOTAL),
    ROW("read_hits", U64, COUNTER, "count", "Reads that the cache served", .field = READ_HITS),
    ROW("read_misses", U64, COUNTER, "count", "Reads that went to the slow device", .field = READ_MISSES),
    ROW("write_hits", U64, COUNTER, "count", "Writes to blocks in the cache", .field = WRITE_HITS),
    ROW("write_misses", U64, COUNTER, "count", "Writes to blocks that were not in the cache", .field = WRITE_MISSES),
    ROW("demotions", U64, COUNTER, "count", "Blocks removed from the cache", .field = DEMOTIONS),
    ROW("promotions", U64, COUNTER, "count", "Blocks brought into the cache", .field = PROMOTIONS),
    ROW("dirty", U64, INSTANT, "Kbyte", "Data in the cache that the slow device does not have yet", .field = DIRTY),
    ROW("io_mode", STRING, DISCRETE, "count", "writeback, writethrough or passthrough", "mode"),
    ROW("io_mode_code", U32, DISCRETE, "none", "0 for writeback, 1 for writethrough, 2 for passthrough", "mode code"),
};
// clang-format on

OS_TABLE(dmcache, rows);
