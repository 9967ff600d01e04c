/* The page allocator's zones: /proc/zoneinfo and /proc/buddyinfo. */
#include "repeats.h"

#include <stdio.h>

static const struct metric_indom zones = {"zone", "Memory zones, and nodes for what the kernel counts by node"};
static const struct metric_indom reserves = {"zone_reserve", "Zones, against allocations meant for each higher one"};
static const struct metric_indom orders = {"zone_order", "Zones, for each size of free block"};

enum { MAX_ORDERS = 32 };

/* from.field: what the kernel counts in. */
enum { PAGES, HUGE_PAGES, KIB_IF_RECENT };

struct memory_zone {
    uint64_t node;
    struct metric_span name;
};

/* Takes "Node 0, zone   Normal". */
static bool take_zone(struct metric_span *line, struct memory_zone *zone)
{
    if (!metric_span_skip(line, "Node ") || !metric_span_u64(metric_span_word(line, " ,"), &zone->node))
        return false;
    metric_span_word(line, " ,");
    zone->name = metric_span_word(line, " ");
    return true;
}

static uint64_t to_kib(const struct os *os, int unit, uint64_t number, bool recent)
{
    if (unit == KIB_IF_RECENT) /* before Linux 4.8 it counted stacks, of a size that it does not tell */
        return recent ? number : METRIC_UNKNOWN;
    /* A huge page is what one page of 8-byte entries maps. */
    return os_pages_to_kib(os, unit == HUGE_PAGES ? number * (os->page_size / 8) : number);
}

static void put_reserves(struct metric_batch *batch, const struct memory_zone *zone, struct metric_span line)
{
    struct metric_slot *slot = metricd_slot(batch, "reserves");
    uint64_t pages;

    if (!slot)
        return;
    for (int i = 0; i < MAX_ORDERS && metric_span_u64(metric_span_word(&line, " (,)"), &pages); i++) {
        struct metric_member *member = os_member(batch, &reserves, "%.*s::node%u::lowmem_reserved%d",
                                                 METRIC_SPAN_ARGS(zone->name), (unsigned)zone->node, i);

        os_put(slot, member, os_pages_to_kib(os_of(batch), pages));
    }
}

/* Whether this is the first line with the key, among those of the zone or node. */
static bool is_first_key(struct os_seen *seen, const struct metric_member *member, struct metric_span key,
                         struct metric_span figures)
{
    char name[128];

    snprintf(name, sizeof(name), "%.*s of %s", METRIC_SPAN_ARGS(key), metric_member_name(member));
    return os_is_first(seen, metric_span_of(name), figures);
}

static void parse_zoneinfo(struct metric_span text, struct metric_batch *batch)
{
    struct metric_member *own = NULL;
    struct metric_member *member = NULL;
    struct os_seen seen = {batch};
    struct metric_span line;
    struct memory_zone zone = {0};
    bool recent = false;
    uint64_t number;

    while (metric_span_line(&text, &line)) {
        if (take_zone(&line, &zone)) {
            own = os_member(batch, &zones, "%.*s::node%u", METRIC_SPAN_ARGS(zone.name), (unsigned)zone.node);
            member = own;
            continue;
        }
        struct metric_span key = metric_span_word(&line, " ");
        if (metric_span_is(key, "per-node")) { /* the node's figures stand within its first zone, until "pages" */
            member = os_member(batch, &zones, "node%u", (unsigned)zone.node);
            recent = true;
        } else if (metric_span_is(key, "pages")) {
            member = own;
            key = metric_span_word(&line, " ");
        } else if (own && metric_span_is(key, "protection:") && is_first_key(&seen, own, key, line)) {
            put_reserves(batch, &zone, line);
        }
        struct metric_slot *slot = member ? metric_batch_find(batch, key) : NULL;
        if (slot && is_first_key(&seen, member, key, line) && metric_span_numbers(&line, &number, 1))
            os_put(slot, member, to_kib(os_of(batch), slot->def->from.field, number, recent));
    }
    os_seen_clear(&seen);
}

static void parse_buddyinfo(struct metric_span text, struct metric_batch *batch)
{
    struct os_seen seen = {batch};
    struct metric_span line;
    uint64_t blocks[MAX_ORDERS];
    struct memory_zone zone;

    while (metric_span_line(&text, &line)) {
        struct metric_span heading = line;

        if (!take_zone(&line, &zone))
            continue;
        heading.length -= line.length;
        if (!os_is_first(&seen, heading, line))
            continue;
        size_t count = metric_span_numbers(&line, blocks, MAX_ORDERS);

        for (size_t order = 0; order < count; order++) {
            uint64_t fields[] = {blocks[order], os_pages_to_kib(os_of(batch), blocks[order] << order)};
            struct metric_member *member = os_member(batch, &orders, "%.*s::order%zu::node%u",
                                                     METRIC_SPAN_ARGS(zone.name), order, (unsigned)zone.node);

            metric_batch_fields(batch, member, fields, METRIC_COUNT(fields));
        }
    }
    os_seen_clear(&seen);
}

static const struct metric_source zoneinfo = {"/proc/zoneinfo", parse_zoneinfo};
static const struct metric_source buddyinfo = {"/proc/buddyinfo", parse_buddyinfo};

// clang-format off
#define SIZED(key, unit, help) {"mem.zoneinfo." key, METRIC_U64, METRIC_INSTANT, "Kbyte", help, {&zoneinfo, key, unit}, &zones}
#define ZONE(key, help) SIZED(key, PAGES, help)

static const struct metric_def rows[] = {
    {"mem.buddyinfo.pages", METRIC_U64, METRIC_INSTANT, "none", "Free blocks of 2^order pages", {&buddyinfo, .field = 0}, &orders},
    {"mem.buddyinfo.total", METRIC_U64, METRIC_INSTANT, "Kbyte", "Free memory in blocks of 2^order pages", {&buddyinfo, .field = 1}, &orders},
    {"mem.zoneinfo.protection", METRIC_U64, METRIC_INSTANT, "Kbyte", "Memory withheld from allocations that a higher zone could serve",
        {&zoneinfo, "reserves"}, &reserves},
    ZONE("free", "Free memory"),
    ZONE("min", "Free memory below which tasks reclaim for themselves"),
    ZONE("low", "Free memory below which kswapd wakes"),
    ZONE("high", "Free memory at which kswapd goes back to sleep"),
    ZONE("spanned", "Size of the zone, holes included"),
    ZONE("present", "RAM in the zone"),
    ZONE("managed", "RAM that the allocator manages"),
    ZONE("cma", "RAM of the contiguous allocator"),
    ZONE("scanned", "Memory scanned since any was last freed"),
    ZONE("nr_free_pages", "Free memory"),
    ZONE("nr_free_cma", "Free memory of the contiguous allocator"),
    ZONE("nr_alloc_batch", "What the zone may allocate before the next has a turn"),
    ZONE("nr_active_anon", "Anonymous memory used lately"),
    ZONE("nr_inactive_anon", "Anonymous memory not used lately"),
    ZONE("nr_active_file", "Page cache used lately"),
    ZONE("nr_inactive_file", "Page cache not used lately"),
    ZONE("nr_unevictable", "Memory that cannot be reclaimed"),
    ZONE("nr_zone_active_anon", "Anonymous memory of the zone used lately"),
    ZONE("nr_zone_inactive_anon", "Anonymous memory of the zone not used lately"),
    ZONE("nr_zone_active_file", "Page cache of the zone used lately"),
    ZONE("nr_zone_inactive_file", "Page cache of the zone not used lately"),
    ZONE("nr_zone_unevictable", "Memory of the zone that cannot be reclaimed"),
    ZONE("nr_zone_write_pending", "Memory of the zone that is dirty or being written"),
    ZONE("nr_anon_pages", "Anonymous memory that processes have mapped"),
    ZONE("nr_file_pages", "Page cache"),
    ZONE("nr_mapped", "Page cache that processes have mapped"),
    ZONE("nr_shmem", "Shared memory and tmpfs"),
    ZONE("nr_swapcached", "Memory that is both in RAM and in swap"),
    ZONE("nr_mlock", "Memory locked by mlock"),
    ZONE("nr_dirty", "Memory that waits to be written out"),
    ZONE("nr_writeback", "Memory being written out"),
    ZONE("nr_writeback_temp", "Memory that FUSE holds while writing"),
    ZONE("nr_unstable", "Memory sent to an NFS server and not yet committed"),
    ZONE("nr_bounce", "Bounce buffers"),
    ZONE("nr_isolated_anon", "Anonymous memory set aside for reclaim or moving"),
    ZONE("nr_isolated_file", "Page cache set aside for reclaim or moving"),
    ZONE("nr_slab_reclaimable", "Slab memory that can be reclaimed"),
    ZONE("nr_slab_unreclaimable", "Slab memory that cannot be reclaimed"),
    ZONE("nr_kernel_misc_reclaimable", "Kernel memory outside slabs that can be reclaimed"),
    ZONE("nr_page_table_pages", "Page tables"),
    ZONE("nr_zspages", "RAM that holds compressed memory"),
    SIZED("nr_kernel_stack", KIB_IF_RECENT, "Kernel stacks"),
    SIZED("nr_anon_transparent_hugepages", HUGE_PAGES, "Anonymous memory in transparent huge pages"),
    SIZED("nr_file_hugepages", HUGE_PAGES, "Page cache in huge pages"),
    SIZED("nr_file_pmdmapped", HUGE_PAGES, "Page cache mapped in huge pages"),
    SIZED("nr_shmem_hugepages", HUGE_PAGES, "Shared memory in huge pages"),
    SIZED("nr_shmem_pmdmapped", HUGE_PAGES, "Shared memory mapped in huge pages"),
    ZONE("nr_dirtied", "Memory made dirty since boot"),
    ZONE("nr_written", "Memory written out since boot"),
    ZONE("nr_vmscan_write", "Memory written out by reclaim since boot"),
    ZONE("nr_vmscan_immediate_reclaim", "Memory marked since boot to be reclaimed as soon as written"),
    ZONE("nr_foll_pin_acquired", "Memory pinned for DMA since boot"),
    ZONE("nr_foll_pin_released", "Memory unpinned since boot"),
    ZONE("numa_hit", "Memory meant for this node and allocated here, since boot"),
    ZONE("numa_miss", "Memory meant for another node and allocated here, since boot"),
    ZONE("numa_foreign", "Memory meant for this node and allocated on another, since boot"),
    ZONE("numa_interleave", "Interleaved memory allocated here as meant, since boot"),
    ZONE("numa_local", "Memory allocated here for tasks that ran here, since boot"),
    ZONE("numa_other", "Memory allocated here for tasks that ran elsewhere, since boot"),
    ZONE("workingset_refault", "Evicted memory that was needed again, since boot"),
    ZONE("workingset_refault_anon", "Evicted anonymous memory that was needed again, since boot"),
    ZONE("workingset_refault_file", "Evicted page cache that was needed again, since boot"),
    ZONE("workingset_activate", "Evicted memory that came back active, since boot"),
    {"mem.zoneinfo.workingset_active_anon", METRIC_U64, METRIC_INSTANT, "Kbyte", "Evicted anonymous memory that came back active, since boot",
        {&zoneinfo, "workingset_activate_anon"}, &zones},
    {"mem.zoneinfo.workingset_active_file", METRIC_U64, METRIC_INSTANT, "Kbyte", "Evicted page cache that came back active, since boot",
        {&zoneinfo, "workingset_activate_file"}, &zones},
    ZONE("workingset_restore_anon", "Evicted anonymous memory that had been active and came back, since boot"),
    ZONE("workingset_restore_file", "Evicted page cache that had been active and came back, since boot"),
    ZONE("workingset_nodereclaim", "Reclaimed nodes that tracked evicted pages, counting a page for each"),
};
// clang-format on

OS_TABLE(zones, rows);
