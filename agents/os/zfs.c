/* The ARC, which is the cache that ZFS keeps in place of the page cache: /proc/spl/kstat/zfs/arcstats. */
#include "repeats.h"

#include <errno.h>

/* A line has a name, a number for its type, and its value. */
static void parse(struct metric_span text, struct metric_batch *batch)
{
    struct os_seen seen = {batch};
    struct metric_span line;

    for (unsigned n = 1; metric_span_line(&text, &line); n++) {
        struct metric_span name = metric_span_word(&line, " \t");
        struct metric_slot *slot = metric_batch_find(batch, name);

        if (!slot || !os_is_first(&seen, name, line))
            continue;
        metric_span_word(&line, " \t");
        if (!metric_slot_parse(slot, NULL, metric_span_word(&line, " \t")))
            metric_slot_fail(slot, -EINVAL, "line %u: not a number", n);
    }
    os_seen_clear(&seen);
}

/* Not quick: the module takes locks to add up its figures. */
static const struct metric_source arcstats = {"/proc/spl/kstat/zfs/arcstats", parse};

// clang-format off
#define ROW(leaf, semantics, units, key, help) {"zfs.arc." leaf, METRIC_U64, METRIC_##semantics, units, help, {&arcstats, key}}
#define SIZE(leaf, key, help) ROW(leaf, INSTANT, "byte", key, help)
#define EVENTS(leaf, key, help) ROW(leaf, COUNTER, "count", key, help)
#define LOOKUPS(kind, what) \
    EVENTS(#kind ".data_hits", #kind "_data_hits", what " of data that the ARC held"), \
    EVENTS(#kind ".data_misses", #kind "_data_misses", what " of data that the ARC lacked"), \
    EVENTS(#kind ".metadata_hits", #kind "_metadata_hits", what " of metadata that the ARC held"), \
    EVENTS(#kind ".metadata_misses", #kind "_metadata_misses", what " of metadata that the ARC lacked")
#define LIST(list, what) \
    SIZE(#list ".size", #list "_size", "Blocks " what), \
    SIZE(#list ".evictable_data", #list "_evictable_data", "Data " what " that can be evicted now"), \
    SIZE(#list ".evictable_metadata", #list "_evictable_metadata", "Metadata " what " that can be evicted now"), \
    SIZE(#list ".ghost_size", #list "_ghost_size", "Blocks " what " that were evicted and are still remembered"), \
    EVENTS(#list ".hits", #list "_hits", "Hits on blocks " what), \
    EVENTS(#list ".ghost_hits", #list "_ghost_hits", "Reads of blocks " what " that had just been evicted")

static const struct metric_def rows[] = {
    SIZE("size", "size", "RAM that the ARC holds\n"
        "The kernel counts it as used, and not as cached or available, though ZFS gives back what lies above\n"
        "zfs.arc.c_min when memory is wanted. The derived metric mem.util.available_with_arc allows for that."),
    SIZE("c", "c", "The size at which the ARC now aims"),
    SIZE("c_min", "c_min", "The size below which the ARC does not shrink"),
    SIZE("c_max", "c_max", "The size above which the ARC does not grow"),
    SIZE("data_size", "data_size", "Files' contents in the ARC"),
    SIZE("metadata_size", "metadata_size", "Metadata in the ARC"),
    SIZE("hdr_size", "hdr_size", "The headers of the ARC's blocks"),
    SIZE("dbuf_size", "dbuf_size", "The headers of the buffers in use"),
    SIZE("dnode_size", "dnode_size", "Cached dnodes, which describe files"),
    SIZE("bonus_size", "bonus_size", "The attributes that cached dnodes carry"),
    SIZE("anon_size", "anon_size", "Blocks that wait to be written"),
    SIZE("compressed_size", "compressed_size", "The ARC's blocks as they are stored"),
    SIZE("uncompressed_size", "uncompressed_size", "The ARC's blocks before compression"),
    SIZE("overhead_size", "overhead_size", "Uncompressed copies of blocks in use"),
    SIZE("meta_used", "arc_meta_used", "Metadata in the ARC, with all headers"),
    SIZE("sys_free", "arc_sys_free", "Free RAM that the ARC tries to leave"),
    EVENTS("hits", "hits", "Reads that the ARC answered"),
    EVENTS("misses", "misses", "Reads that the ARC could not answer"),
    EVENTS("deleted", "deleted", "Blocks that the ARC has forgotten"),
    EVENTS("mutex_miss", "mutex_miss", "Blocks that could not be evicted, as they were locked"),
    EVENTS("evict.skip", "evict_skip", "Blocks that eviction passed over, as they were in use"),
    EVENTS("evict.not_enough", "evict_not_enough", "Times that eviction freed less than it aimed to"),
    EVENTS("memory.throttle_count", "memory_throttle_count", "Writes held back for want of memory"),
    EVENTS("memory.direct_count", "memory_direct_count", "Times that a waiting task made the ARC shrink"),
    EVENTS("memory.indirect_count", "memory_indirect_count", "Times that kswapd made the ARC shrink"),
    LOOKUPS(demand, "Reads"),
    LOOKUPS(prefetch, "Prefetches"),
    LIST(mru, "used once"),
    LIST(mfu, "used repeatedly"),
    SIZE("l2.size", "l2_size", "Data on cache devices (the L2ARC), before compression"),
    SIZE("l2.asize", "l2_asize", "Space in use on cache devices"),
    SIZE("l2.hdr_size", "l2_hdr_size", "RAM that keeps track of the blocks on cache devices"),
    EVENTS("l2.hits", "l2_hits", "Reads that a cache device answered"),
    EVENTS("l2.misses", "l2_misses", "Reads that no cache device could answer"),
    EVENTS("l2.io_error", "l2_io_error", "Reads from cache devices that failed"),
    EVENTS("l2.cksum_bad", "l2_cksum_bad", "Reads from cache devices with a wrong checksum"),
    ROW("l2.read_bytes", COUNTER, "byte", "l2_read_bytes", "Data read from cache devices"),
    ROW("l2.write_bytes", COUNTER, "byte", "l2_write_bytes", "Data written to cache devices"),
};
// clang-format on

OS_TABLE(zfs, rows);
