/* Paging and reclaim: /proc/vmstat. */
#include "repeats.h"

static bool ends_with(struct metric_span key, const char *end)
{
    size_t length = strlen(end);

    return key.length >= length && memcmp(key.start + key.length - length, end, length) == 0;
}

/* Kernels split a figure by zone or by reclaimer, under one prefix. The split into anon and file counts the same
 * pages again, and "throttle" counts something else. */
static uint64_t sum_of(struct metric_batch *batch, struct metric_span text, const char *prefix)
{
    const char *end = text.start + text.length;
    struct os_seen seen = {batch};
    uint64_t total = METRIC_UNKNOWN;
    uint64_t number;

    for (const char *at = text.start;; at++) {
        at = memmem(at, end - at, prefix, strlen(prefix));
        if (!at)
            break;
        struct metric_span rest = {at, end - at};
        struct metric_span line = metric_span_word(&rest, "\n");
        struct metric_span key = metric_span_word(&line, " ");

        if (at > text.start && at[-1] != '\n')
            continue;
        if (ends_with(key, "_anon") || ends_with(key, "_file") || ends_with(key, "_throttle"))
            continue;
        if (os_is_first(&seen, key, line) && metric_span_numbers(&line, &number, 1))
            os_add_fields(&total, &number, 1);
    }
    os_seen_clear(&seen);
    return total;
}

static void parse(struct metric_span text, struct metric_batch *batch)
{
    os_parse_keyed(text, batch);
    METRICD_EACH_SLOT (slot, batch)
        if (slot->def->from.data)
            os_put(slot, NULL, sum_of(batch, text, slot->def->from.data));
}

static const struct metric_source vmstat = {"/proc/vmstat", parse, .flags = METRIC_QUICK};

static void discover(struct metric_agent *agent, const struct os_table *table)
{
    struct metric_buffer file = {0};
    struct metric_span line;

    if (os_load(agent, vmstat.path, &file)) {
        for (struct metric_span text = {file.bytes, file.length}; metric_span_line(&text, &line);) {
            struct metric_span key = metric_span_word(&line, " ");
            struct metric_span rest = key;
            enum metric_semantics semantics = metric_span_skip(&rest, "nr_") ? METRIC_INSTANT : METRIC_COUNTER;
            struct metric_def model = {"mem.vmstat", METRIC_U64, semantics, "count", .from = {&vmstat}};

            if (!os_table_has(table, &vmstat, key))
                os_add_found(agent, model, key, key);
        }
    }
    metric_buffer_free(&file);
}

// clang-format off
#define ROW(leaf, semantics, units, help, ...) {"mem.vmstat." leaf, METRIC_U64, METRIC_##semantics, units, help, {&vmstat, __VA_ARGS__}}
#define EVENTS(key, help) ROW(key, COUNTER, "count", help, key)
#define LEVEL(key, units, help) ROW(key, INSTANT, units, help, key)
#define SUM(leaf, prefix, help) ROW(leaf, COUNTER, "count", help, .data = prefix)
#define BY_ZONE(key, help) \
    EVENTS(key "_dma", help ", in the DMA zone"), EVENTS(key "_dma32", help ", in the DMA32 zone"), \
    EVENTS(key "_normal", help ", in the normal zone"), EVENTS(key "_movable", help ", in the movable zone")

static const struct metric_def rows[] = {
    {"swap.pagesin", METRIC_U64, METRIC_COUNTER, "count", "Pages read from swap", {&vmstat, "pswpin"}},
    {"swap.pagesout", METRIC_U64, METRIC_COUNTER, "count", "Pages written to swap", {&vmstat, "pswpout"}},
    {"swap.in", METRIC_U64, METRIC_COUNTER, "count", "The same as swap.pagesin", {&vmstat, "pswpin"}},
    {"swap.out", METRIC_U64, METRIC_COUNTER, "count", "The same as swap.pagesout", {&vmstat, "pswpout"}},
    SUM("allocstall", "allocstall", "Allocations that had to reclaim memory first"),
    SUM("pgscan_direct_total", "pgscan_direct", "Pages scanned by allocating tasks, in all zones"),
    SUM("pgscan_kswapd_total", "pgscan_kswapd", "Pages scanned by kswapd, in all zones"),
    SUM("pgsteal_total", "pgsteal_", "Pages reclaimed, in all zones"),
    ROW("nr_slab", INSTANT, "none", "Pages of slab memory", .data = "nr_slab"),
    BY_ZONE("allocstall", "Allocations that had to reclaim memory first"),
    BY_ZONE("pgalloc", "Pages allocated"),
    BY_ZONE("pgrefill", "Active pages examined for ageing"),
    BY_ZONE("pgscan_direct", "Pages scanned by allocating tasks"),
    BY_ZONE("pgscan_kswapd", "Pages scanned by kswapd"),
    BY_ZONE("pgsteal_direct", "Pages reclaimed by allocating tasks"),
    BY_ZONE("pgsteal_kswapd", "Pages reclaimed by kswapd"),
    EVENTS("balloon_deflate", "Pages taken back from the hypervisor's balloon"),
    EVENTS("balloon_inflate", "Pages given to the hypervisor's balloon"),
    EVENTS("balloon_migrate", "Balloon pages moved by compaction"),
    EVENTS("compact_daemon_free_scanned", "Pages that kcompactd examined for free space"),
    EVENTS("compact_daemon_migrate_scanned", "Pages that kcompactd examined for moving"),
    EVENTS("compact_daemon_wake", "Times that kcompactd was woken"),
    EVENTS("compact_fail", "Compactions that freed no block large enough"),
    EVENTS("compact_free_scanned", "Pages that compaction examined for free space"),
    EVENTS("compact_isolated", "Pages set aside for compaction"),
    EVENTS("compact_migrate_scanned", "Pages that compaction examined for moving"),
    EVENTS("compact_stall", "Allocations that had to compact memory first"),
    EVENTS("compact_success", "Compactions that freed a block large enough"),
    EVENTS("drop_pagecache", "Requests to drop the page cache"),
    EVENTS("drop_slab", "Requests to drop slab caches"),
    EVENTS("htlb_buddy_alloc_fail", "Failures to add a page to the huge page pool"),
    EVENTS("htlb_buddy_alloc_success", "Pages added to the huge page pool"),
    EVENTS("kswapd_high_wmark_hit_quickly", "Times that kswapd found free memory below the high mark after a short nap"),
    EVENTS("kswapd_inodesteal", "Pages that kswapd freed by dropping inodes"),
    EVENTS("kswapd_low_wmark_hit_quickly", "Times that kswapd was woken from a short nap by the low mark"),
    EVENTS("nr_dirtied", "Pages made dirty"),
    EVENTS("nr_free_cma", "Free pages in the contiguous allocator; a level, not a count of events"),
    EVENTS("nr_pages_scanned", "Pages scanned since one was last freed"),
    EVENTS("nr_vmscan_immediate_reclaim", "Pages marked to be reclaimed as soon as they are written"),
    EVENTS("nr_vmscan_write", "Dirty pages written out by reclaim"),
    EVENTS("nr_written", "Pages written out"),
    EVENTS("numa_foreign", "Pages meant for one node and allocated on another, counted at the first"),
    EVENTS("numa_hint_faults", "Faults taken to learn which node uses a page"),
    EVENTS("numa_hint_faults_local", "NUMA hinting faults on pages that were local already"),
    EVENTS("numa_hit", "Pages allocated on the node that was meant"),
    EVENTS("numa_huge_pte_updates", "Huge pages marked for NUMA hinting faults"),
    EVENTS("numa_interleave", "Interleaved pages allocated on the node that was meant"),
    EVENTS("numa_local", "Pages allocated on the node where the task ran"),
    EVENTS("numa_miss", "Pages meant for one node and allocated on another, counted at the second"),
    EVENTS("numa_other", "Pages allocated on a node where the task did not run"),
    EVENTS("numa_pages_migrated", "Pages moved by NUMA balancing"),
    EVENTS("numa_pte_updates", "Pages marked for NUMA hinting faults"),
    EVENTS("oom_kill", "Processes killed for want of memory"),
    EVENTS("pageoutrun", "Rounds of reclaim by kswapd"),
    EVENTS("pgactivate", "Pages moved to an active list"),
    EVENTS("pgdeactivate", "Pages moved to an inactive list"),
    EVENTS("pgfault", "Page faults, minor and major"),
    EVENTS("pgfree", "Pages freed"),
    EVENTS("pginodesteal", "Pages that allocating tasks freed by dropping inodes"),
    EVENTS("pglazyfreed", "Pages reclaimed after MADV_FREE"),
    EVENTS("pgmajfault", "Page faults that waited for I/O"),
    EVENTS("pgmigrate_fail", "Pages that could not be moved"),
    EVENTS("pgmigrate_success", "Pages moved"),
    EVENTS("pgpgin", "KiB asked of block devices, loop and zram devices among them; for disks, see disk.all.read_bytes"),
    EVENTS("pgpgout", "KiB written to block devices"),
    EVENTS("pgrotated", "Pages put first in line for reclaim after being written"),
    EVENTS("pgscan_direct", "Pages scanned by allocating tasks"),
    EVENTS("pgscan_direct_throttle", "Times that an allocating task had to wait for kswapd"),
    EVENTS("pgscan_kswapd", "Pages scanned by kswapd"),
    EVENTS("pgsteal_direct", "Pages reclaimed by allocating tasks"),
    EVENTS("pgsteal_file", "Pages of files reclaimed"),
    EVENTS("pgsteal_kswapd", "Pages reclaimed by kswapd"),
    EVENTS("pswpin", "Pages read from swap"),
    EVENTS("pswpout", "Pages written to swap"),
    EVENTS("slabs_scanned", "Slab objects examined for reclaim"),
    EVENTS("swap_ra", "Pages read ahead from swap"),
    EVENTS("swap_ra_hit", "Pages read ahead from swap and then used"),
    EVENTS("thp_collapse_alloc", "Huge pages allocated to replace runs of small ones"),
    EVENTS("thp_collapse_alloc_failed", "Failures to allocate a huge page to replace small ones"),
    EVENTS("thp_deferred_split_page", "Huge pages queued for splitting"),
    EVENTS("thp_fault_alloc", "Faults served with a huge page"),
    EVENTS("thp_fault_fallback", "Faults that got small pages for want of a huge one"),
    EVENTS("thp_fault_fallback_charge", "Faults that got small pages because of a cgroup's limit"),
    EVENTS("thp_file_alloc", "Huge pages allocated for shared memory"),
    EVENTS("thp_file_mapped", "Huge pages of files mapped"),
    EVENTS("thp_split", "Huge pages split, before Linux 4.5"),
    EVENTS("thp_split_page", "Huge pages split"),
    EVENTS("thp_split_page_failed", "Failures to split a huge page"),
    EVENTS("thp_split_pmd", "Huge mappings split into tables of small pages"),
    EVENTS("thp_split_pud", "Gigantic mappings split"),
    EVENTS("thp_swpout", "Huge pages swapped out whole"),
    EVENTS("thp_swpout_fallback", "Huge pages split in order to be swapped out"),
    EVENTS("thp_zero_page_alloc", "Allocations of the huge page of zeros"),
    EVENTS("thp_zero_page_alloc_failed", "Failures to allocate the huge page of zeros"),
    EVENTS("unevictable_pgs_cleared", "Locked pages unlocked by being removed"),
    EVENTS("unevictable_pgs_culled", "Pages moved to the unevictable list"),
    EVENTS("unevictable_pgs_mlocked", "Pages locked by mlock"),
    EVENTS("unevictable_pgs_munlocked", "Pages unlocked by munlock"),
    EVENTS("unevictable_pgs_rescued", "Pages moved off the unevictable list"),
    EVENTS("unevictable_pgs_scanned", "Unevictable pages examined"),
    EVENTS("unevictable_pgs_stranded", "Pages left on the unevictable list after being unlocked"),
    EVENTS("workingset_activate", "Evicted pages that came back soon enough to be made active"),
    EVENTS("workingset_nodereclaim", "Nodes that tracked evicted pages, reclaimed"),
    LEVEL("workingset_nodes", "count", "Nodes that track evicted pages"),
    EVENTS("workingset_refault", "Evicted pages that were needed again"),
    EVENTS("workingset_restore", "Evicted pages that had been active, and were needed again"),
    EVENTS("zone_reclaim_failed", "Failures to reclaim enough on the local node"),
    EVENTS("nr_throttled_written", "Pages written out while reclaim was throttled"),
    LEVEL("nr_active_anon", "count", "Anonymous pages used lately"),
    LEVEL("nr_active_file", "count", "Pages of files used lately"),
    LEVEL("nr_anon_transparent_hugepages", "count", "Transparent huge pages of anonymous memory"),
    LEVEL("nr_dirty_background_threshold", "count", "Dirty pages at which writing out begins"),
    LEVEL("nr_dirty_threshold", "count", "Dirty pages at which writers are made to wait"),
    LEVEL("nr_file_hugepages", "count", "Huge pages in the page cache"),
    LEVEL("nr_file_pmdmapped", "count", "Huge pages of files that are mapped whole"),
    LEVEL("nr_foll_pin_acquired", "count", "Pins put on user pages for DMA, since boot"),
    LEVEL("nr_foll_pin_released", "count", "Pins taken off user pages, since boot"),
    LEVEL("nr_free_pages", "count", "Free pages"),
    LEVEL("nr_inactive_anon", "count", "Anonymous pages not used lately"),
    LEVEL("nr_inactive_file", "count", "Pages of files not used lately"),
    LEVEL("nr_isolated_anon", "count", "Anonymous pages set aside for reclaim or moving"),
    LEVEL("nr_isolated_file", "count", "Pages of files set aside for reclaim or moving"),
    LEVEL("nr_kernel_misc_reclaimable", "count", "Kernel pages outside slabs that can be reclaimed"),
    LEVEL("nr_kernel_stack", "count", "KiB of kernel stacks; before Linux 4.8, their number"),
    LEVEL("nr_mlock", "count", "Pages locked by mlock"),
    LEVEL("nr_shmem", "count", "Pages of shared memory and tmpfs"),
    LEVEL("nr_shmem_hugepages", "count", "Huge pages of shared memory and tmpfs"),
    LEVEL("nr_shmem_pmdmapped", "count", "Huge pages of shared memory that are mapped whole"),
    LEVEL("nr_unevictable", "count", "Pages that cannot be reclaimed"),
    LEVEL("nr_writeback_temp", "count", "Pages that FUSE holds while writing"),
    LEVEL("nr_zone_active_anon", "count", "Anonymous pages used lately, summed over zones"),
    LEVEL("nr_zone_active_file", "count", "Pages of files used lately, summed over zones"),
    LEVEL("nr_zone_inactive_anon", "count", "Anonymous pages not used lately, summed over zones"),
    LEVEL("nr_zone_inactive_file", "count", "Pages of files not used lately, summed over zones"),
    LEVEL("nr_zone_unevictable", "count", "Pages that cannot be reclaimed, summed over zones"),
    LEVEL("nr_zone_write_pending", "count", "Pages that are dirty or being written"),
    LEVEL("nr_zspages", "count", "Pages that hold compressed memory"),
    LEVEL("nr_anon_pages", "none", "Anonymous pages that processes have mapped"),
    LEVEL("nr_bounce", "none", "Pages of bounce buffers"),
    LEVEL("nr_dirty", "none", "Pages that wait to be written out"),
    LEVEL("nr_file_pages", "none", "Pages in the page cache"),
    LEVEL("nr_mapped", "none", "Pages of files that processes have mapped"),
    LEVEL("nr_page_table_pages", "none", "Pages of page tables"),
    LEVEL("nr_slab_reclaimable", "none", "Slab pages that can be reclaimed"),
    LEVEL("nr_slab_unreclaimable", "none", "Slab pages that cannot be reclaimed"),
    LEVEL("nr_unstable", "none", "Pages sent to an NFS server and not yet committed"),
    LEVEL("nr_writeback", "none", "Pages being written out"),
};
// clang-format on

OS_TABLE(vmstat, rows, discover);
