/* Memory by NUMA node: /sys/devices/system/node. */
#include "repeats.h"

#include <stdio.h>

#define NODES "/sys/devices/system/node"

/* Lines of meminfo begin with "Node 0 "; those of numastat with their key. */
static void put_keys(struct metric_batch *batch, struct metric_member *member, struct metric_span text,
                     uint64_t huge_page_kib)
{
    struct os_seen seen = {batch, metric_member_name(member)};
    struct metric_span line;
    uint64_t number;
    char sized[64];

    while (metric_span_line(&text, &line)) {
        if (metric_span_skip(&line, "Node "))
            metric_span_word(&line, " ");
        struct metric_span key = metric_span_word(&line, ": \t");
        metric_span_skip(&line, ":");
        if (!os_is_first(&seen, key, line) || !metric_span_numbers(&line, &number, 1))
            continue;
        metric_slot_u64(metric_batch_find(batch, key), member, number);
        if (huge_page_kib != METRIC_UNKNOWN && metric_span_skip(&key, "HugePages_")) {
            snprintf(sized, sizeof(sized), "bytes %.*s", METRIC_SPAN_ARGS(key));
            metric_slot_u64(metricd_slot(batch, sized), member, number * huge_page_kib * 1024);
        }
    }
    os_seen_clear(&seen);
}

/* Of a row: the file that it needs. */
enum { FROM_NOTHING, FROM_MEMINFO, FROM_NUMASTAT, FROM_BOTH_MEMINFOS, NEEDS };

static void read_nodes(struct metric_batch *batch)
{
    struct os_listing listing = os_list(batch, NODES);
    uint64_t huge_page_kib = METRIC_UNKNOWN;
    uint64_t count = 0;
    bool needs[NEEDS] = {0};
    struct metric_span text;
    uint32_t node;

    METRICD_EACH_SLOT (slot, batch)
        needs[slot->def->from.field] = true;
    if (needs[FROM_BOTH_MEMINFOS] && os_read_text(batch, &text, "/proc/meminfo"))
        huge_page_kib = metricd_procfs_number(text, "Hugepagesize");
    for (int i = 0; i < listing.count; i++) {
        if (!os_numbered(metric_span_of(listing.entries[i]->d_name), "node", OS_MAX_NODES, &node))
            continue;
        struct metric_member *member = os_node(batch, node);
        count++;
        metric_slot_u64(metricd_slot(batch, "online"), member, 1);
        if ((needs[FROM_MEMINFO] || needs[FROM_BOTH_MEMINFOS]) &&
            os_read_text(batch, &text, NODES "/node%u/meminfo", node))
            put_keys(batch, member, text, huge_page_kib);
        if (needs[FROM_NUMASTAT] && os_read_text(batch, &text, NODES "/node%u/numastat", node))
            put_keys(batch, member, text, METRIC_UNKNOWN);
    }
    if (count || os_exists(batch, "/sys/devices/system/cpu")) /* a kernel without NUMA has one node, and no folder */
        metric_slot_u64(metricd_slot(batch, "nodes"), NULL, count ? count : 1);
    os_listing_free(&listing);
}

static const struct metric_source nodes = {.read = read_nodes};

// clang-format off
#define ROW(leaf, semantics, units, help, key, needs) {"mem.numa." leaf, METRIC_U64, METRIC_##semantics, units, help, {&nodes, key, needs}, &os_nodes}
#define KIB(leaf, key, help) ROW("util." leaf, INSTANT, "Kbyte", help, key, FROM_MEMINFO)
#define ALLOCATED(leaf, key, help) ROW("alloc." leaf, COUNTER, "count", help, key, FROM_NUMASTAT)
#define HUGE_PAGES(kind, help) \
    ROW("util.hugepages" kind, INSTANT, "count", "Huge pages " help, "HugePages_" kind, FROM_MEMINFO), \
    ROW("util.hugepages" kind "Bytes", INSTANT, "byte", "Size of the huge pages " help, "bytes " kind, FROM_BOTH_MEMINFOS)

static const struct metric_def rows[] = {
    {"hinv.nnode", METRIC_U32, METRIC_DISCRETE, "none", "NUMA nodes", {&nodes, "nodes"}},
    {"hinv.node.online", METRIC_U32, METRIC_INSTANT, "none", "1; the kernel lists only the nodes that are online", {&nodes, "online"}, &os_nodes},
    KIB("total", "MemTotal", "RAM of the node"),
    KIB("free", "MemFree", "RAM that holds nothing"),
    KIB("used", "MemUsed", "RAM that holds anything, caches included"),
    KIB("active", "Active", "Memory used lately"),
    KIB("inactive", "Inactive", "Memory not used lately"),
    KIB("active_anon", "Active(anon)", "Anonymous and shared memory used lately"),
    KIB("inactive_anon", "Inactive(anon)", "Anonymous and shared memory not used lately"),
    KIB("active_file", "Active(file)", "Page cache used lately"),
    KIB("inactive_file", "Inactive(file)", "Page cache not used lately"),
    KIB("highTotal", "HighTotal", "RAM that a 32-bit kernel does not map directly"),
    KIB("highFree", "HighFree", "Free RAM that a 32-bit kernel does not map directly"),
    KIB("lowTotal", "LowTotal", "RAM that a 32-bit kernel maps directly"),
    KIB("lowFree", "LowFree", "Free RAM that a 32-bit kernel maps directly"),
    KIB("unevictable", "Unevictable", "Memory that cannot be reclaimed"),
    KIB("mlocked", "Mlocked", "Memory locked in RAM by mlock"),
    KIB("dirty", "Dirty", "Changed pages that wait to be written out"),
    KIB("writeback", "Writeback", "Pages being written out"),
    KIB("filePages", "FilePages", "Page cache"),
    KIB("mapped", "Mapped", "Page cache that processes have mapped"),
    KIB("anonpages", "AnonPages", "Processes' private memory that no file backs"),
    KIB("shmem", "Shmem", "Shared memory and tmpfs"),
    KIB("kernelStack", "KernelStack", "Kernel stacks"),
    KIB("pageTables", "PageTables", "Page tables"),
    KIB("NFS_Unstable", "NFS_Unstable", "Pages sent to an NFS server and not yet committed"),
    KIB("bounce", "Bounce", "Bounce buffers of block devices"),
    KIB("writebackTmp", "WritebackTmp", "Pages that FUSE holds while writing"),
    KIB("slab", "Slab", "The kernel's caches of objects"),
    KIB("slabReclaimable", "SReclaimable", "Slab memory that can be reclaimed"),
    KIB("slabUnreclaimable", "SUnreclaim", "Slab memory that cannot be reclaimed"),
    HUGE_PAGES("Total", "in the node's pool"),
    HUGE_PAGES("Free", "not yet allocated"),
    HUGE_PAGES("Surp", "beyond the pool's set size"),
    ALLOCATED("hit", "numa_hit", "Pages meant for this node and allocated here"),
    ALLOCATED("miss", "numa_miss", "Pages meant for another node and allocated here"),
    ALLOCATED("foreign", "numa_foreign", "Pages meant for this node and allocated on another"),
    ALLOCATED("interleave_hit", "interleave_hit", "Interleaved pages meant for this node and allocated here"),
    ALLOCATED("local_node", "local_node", "Pages allocated here for a task that ran here"),
    ALLOCATED("other_node", "other_node", "Pages allocated here for a task that ran on another node"),
};
// clang-format on

OS_TABLE(numa, rows);
