/* Memory and swap space: /proc/meminfo. */
#include "repeats.h"

#include <assert.h>

/* A row without a key has a formula over keys, worked out from left to right. */
static uint64_t evaluate(struct metric_batch *batch, struct metric_span text, const char *formula)
{
    struct metric_span rest = metric_span_of(formula), sign = metric_span_of("+");
    uint64_t result = 0;

    for (; sign.length; sign = metric_span_word(&rest, " ")) {
        struct metric_span word = metric_span_word(&rest, " ");
        char key[32] = {0};

        assert(word.length < sizeof key); /* the formulas are our own */
        memcpy(key, word.start, word.length);
        uint64_t term = os_find_number(batch, NULL, text, key);
        if (term == METRIC_UNKNOWN)
            return term;
        if (*sign.start == '+')
            result += term;
        else if (*sign.start == '-')
            result = os_difference(result, term);
        else
            result *= term;
    }
    return result;
}

static void parse(struct metric_span text, struct metric_batch *batch)
{
    os_parse_keyed(text, batch);
    METRICD_EACH_SLOT (slot, batch)
        if (slot->def->from.data)
            os_put(slot, NULL, evaluate(batch, text, slot->def->from.data));
}

static const struct metric_source meminfo = {"/proc/meminfo", parse, .flags = METRIC_QUICK | METRIC_ONE_READ};

static void discover(struct metric_agent *agent, const struct os_table *table)
{
    struct metric_buffer file = {0};
    struct metric_span line;

    if (os_load(agent, meminfo.path, &file)) {
        for (struct metric_span text = {file.bytes, file.length}; metric_span_line(&text, &line);) {
            struct metric_span key = metric_span_word(&line, ": \t");
            const char *units = memmem(line.start, line.length, " kB", 3) ? "Kbyte" : "count";
            struct metric_def model = {"mem.util", METRIC_U64, METRIC_INSTANT, units, .from = {&meminfo}};

            if (!os_table_has(table, &meminfo, key))
                os_add_found(agent, model, key, key);
        }
    }
    metric_buffer_free(&file);
}

// clang-format off
#define KIB(leaf, key, help) {"mem.util." leaf, METRIC_U64, METRIC_INSTANT, "Kbyte", help, {&meminfo, key}}
#define WORKED_OUT(name, unit, formula, summary, more) \
    {name, METRIC_U64, METRIC_INSTANT, unit, summary "\n" formula ", from /proc/meminfo." more, {&meminfo, .units = "Kbyte", .data = formula}}
#define HUGE_PAGES(leaf, key, help) \
    {"mem.util.hugepages" leaf, METRIC_U64, METRIC_INSTANT, "count", "Huge pages " help, {&meminfo, key}}, \
    WORKED_OUT("mem.util.hugepages" leaf "Bytes", "byte", key " * Hugepagesize", "Size of the huge pages " help, "")

static const struct metric_def rows[] = {
    {"mem.physmem", METRIC_U64, METRIC_DISCRETE, "Kbyte", "RAM that the kernel manages", {&meminfo, "MemTotal"}},
    {"hinv.physmem", METRIC_U32, METRIC_DISCRETE, "Mbyte", "RAM that the kernel manages", {&meminfo, "MemTotal", .units = "Kbyte"}},
    {"hinv.hugepagesize", METRIC_U64, METRIC_DISCRETE, "byte", "Default size of a huge page", {&meminfo, "Hugepagesize", .units = "Kbyte"}},
    {"mem.freemem", METRIC_U64, METRIC_INSTANT, "Kbyte", "RAM that holds nothing; the same as mem.util.free", {&meminfo, "MemFree"}},
    KIB("free", "MemFree", "RAM that holds nothing\n"
        "It is low on any machine that has been busy, as spare RAM goes to caches. See mem.util.available."),
    KIB("available", "MemAvailable", "RAM that programs can get without swapping\n"
        "The kernel's own estimate, MemAvailable. It is less than free plus cached, since shared memory\n"
        "and tmpfs count as cached but cannot be dropped. Kernels before 3.14 give no value."),
    WORKED_OUT("mem.util.used", "Kbyte", "MemTotal - MemFree", "RAM that holds anything, caches included",
        "\nThe \"used\" of free(1) leaves out caches: that is mem.physmem - mem.util.available."),
    WORKED_OUT("mem.util.other", "Kbyte", "MemTotal - MemFree - Cached - Buffers", "RAM in use apart from the page cache and buffers", ""),
    WORKED_OUT("mem.util.cache_clean", "Kbyte", "Cached - Dirty - Writeback", "Page cache that need not be written out", ""),
    KIB("bufmem", "Buffers", "Cache of block devices, mostly file systems' metadata"),
    KIB("cached", "Cached", "Page cache: files' contents, tmpfs and shared memory"),
    KIB("swapCached", "SwapCached", "Memory that is both in RAM and in swap"),
    KIB("active", "Active", "Memory used lately, and reclaimed last"),
    KIB("inactive", "Inactive", "Memory not used lately, and reclaimed first"),
    KIB("active_anon", "Active(anon)", "Anonymous and shared memory used lately"),
    KIB("inactive_anon", "Inactive(anon)", "Anonymous and shared memory not used lately"),
    KIB("active_file", "Active(file)", "Page cache used lately"),
    KIB("inactive_file", "Inactive(file)", "Page cache not used lately"),
    KIB("unevictable", "Unevictable", "Memory that cannot be reclaimed"),
    KIB("mlocked", "Mlocked", "Memory locked in RAM by mlock"),
    KIB("highTotal", "HighTotal", "RAM that a 32-bit kernel does not map directly"),
    KIB("highFree", "HighFree", "Free RAM that a 32-bit kernel does not map directly"),
    KIB("lowTotal", "LowTotal", "RAM that a 32-bit kernel maps directly"),
    KIB("lowFree", "LowFree", "Free RAM that a 32-bit kernel maps directly"),
    KIB("mmap_copy", "MmapCopy", "Copies of mapped files, on a machine without an MMU"),
    KIB("swapTotal", "SwapTotal", "Swap space"),
    KIB("swapFree", "SwapFree", "Swap space that is free"),
    KIB("zswap", "Zswap", "RAM that holds compressed swap pages"),
    KIB("zswapped", "Zswapped", "Size of the pages in zswap before compression"),
    KIB("dirty", "Dirty", "Changed pages that wait to be written out"),
    KIB("writeback", "Writeback", "Pages being written out"),
    KIB("anonpages", "AnonPages", "Processes' private memory that no file backs"),
    KIB("anonhugepages", "AnonHugePages", "Anonymous memory in transparent huge pages"),
    KIB("mapped", "Mapped", "Page cache that processes have mapped"),
    KIB("shmem", "Shmem", "Shared memory and tmpfs"),
    KIB("kreclaimable", "KReclaimable", "Kernel memory that can be reclaimed, slabs included"),
    KIB("slab", "Slab", "The kernel's caches of objects"),
    KIB("slabReclaimable", "SReclaimable", "Slab memory that can be reclaimed"),
    KIB("slabUnreclaimable", "SUnreclaim", "Slab memory that cannot be reclaimed"),
    KIB("kernelStack", "KernelStack", "Kernel stacks of all tasks"),
    KIB("pageTables", "PageTables", "Page tables"),
    KIB("percpu", "Percpu", "The kernel's per-CPU allocations"),
    KIB("NFS_Unstable", "NFS_Unstable", "Pages sent to an NFS server and not yet committed"),
    KIB("bounce", "Bounce", "Bounce buffers of block devices"),
    KIB("commitLimit", "CommitLimit", "The most memory that can be promised under strict overcommit"),
    KIB("committed_AS", "Committed_AS", "Memory promised to processes, touched or not"),
    KIB("vmallocTotal", "VmallocTotal", "Address space for vmalloc"),
    KIB("vmallocUsed", "VmallocUsed", "Memory allocated by vmalloc"),
    KIB("vmallocChunk", "VmallocChunk", "Largest free block of vmalloc space; 0 since Linux 4.4"),
    KIB("corrupthardware", "HardwareCorrupted", "RAM taken out of use after hardware errors"),
    KIB("directMap4k", "DirectMap4k", "RAM that the kernel maps with 4 KiB pages"),
    KIB("directMap2M", "DirectMap2M", "RAM that the kernel maps with 2 MiB pages"),
    KIB("directMap1G", "DirectMap1G", "RAM that the kernel maps with 1 GiB pages"),
    HUGE_PAGES("Total", "HugePages_Total", "in the pool"),
    HUGE_PAGES("Free", "HugePages_Free", "not yet allocated"),
    HUGE_PAGES("Rsvd", "HugePages_Rsvd", "promised but not yet allocated"),
    HUGE_PAGES("Surp", "HugePages_Surp", "beyond the pool's set size"),
    {"swap.length", METRIC_U64, METRIC_INSTANT, "byte", "Swap space", {&meminfo, "SwapTotal", .units = "Kbyte"}},
    {"swap.free", METRIC_U64, METRIC_INSTANT, "byte", "Swap space that is free", {&meminfo, "SwapFree", .units = "Kbyte"}},
    WORKED_OUT("swap.used", "byte", "SwapTotal - SwapFree", "Swap space in use", ""),
};
// clang-format on

OS_TABLE(meminfo, rows, discover);
