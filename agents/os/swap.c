/* Ways to stretch memory: swap devices (/proc/swaps), zram (/sys/block) and page merging (/sys/kernel/mm/ksm). */
#include "blockdev.h"
#include "mounts.h"
#include "repeats.h"

static const struct metric_indom swaps = {"swap_device", "Devices and files that are swapped to", NULL, "device_name"};

enum { SIZE, FREE, FIELDS };

static void parse_swaps(struct metric_span text, struct metric_batch *batch)
{
    struct metric_arena arena = {0};
    struct os_seen seen = {batch};
    struct metric_span line;
    uint64_t fields[FIELDS];

    while (metric_span_line(&text, &line)) {
        struct metric_span name = metric_span_word(&line, " \t");

        metric_span_word(&line, " \t"); /* its type */
        if (metric_span_numbers(&line, fields, FIELDS) < FIELDS)
            continue;
        /* Two files have one path if the first was deleted or covered while in use. */
        name = os_distinct_name(&seen, metric_span_of(os_unescape(name, &arena)));
        struct metric_member *member = metric_batch_member(batch, &swaps, name);
        fields[FREE] = os_difference(fields[SIZE], fields[FREE]);
        metric_batch_fields(batch, member, fields, FIELDS);
        metric_slot_parse(metricd_slot(batch, "priority"), member, metric_span_word(&line, " \t"));
    }
    os_seen_clear(&seen);
    metric_arena_free(&arena);
}

static const struct metric_source devices = {"/proc/swaps", parse_swaps};

/* A row has its file as from.data. A negative from.field is a word that counts pages: -1 is the first. */
static void put_zram(struct metric_batch *batch, const char *name)
{
    struct metric_member *member = metric_batch_member(batch, &os_zrams, metric_span_of(name));
    struct metric_span text;
    uint64_t words[16];
    const char *last_file = "";
    size_t count = 0;

    METRICD_EACH_SLOT (slot, batch) {
        int field = slot->def->from.field;
        size_t word = field < 0 ? -field - 1 : field;

        if (strcmp(slot->def->from.data, last_file) != 0) {
            last_file = slot->def->from.data;
            count = 0;
            if (os_read_text(batch, &text, "/sys/block/%s/%s", name, last_file))
                count = metric_span_numbers(&text, words, METRIC_COUNT(words));
        }
        if (word < count)
            os_put(slot, member, field < 0 ? os_pages_to_kib(os_of(batch), words[word]) : words[word]);
    }
}

static void read_zrams(struct metric_batch *batch)
{
    struct os_listing listing = os_list(batch, "/sys/block");

    for (int i = 0; i < listing.count; i++)
        if (strncmp(listing.entries[i]->d_name, "zram", 4) == 0)
            put_zram(batch, listing.entries[i]->d_name);
    os_listing_free(&listing);
}

static const struct metric_source zrams = {.read = read_zrams};

// clang-format off
#define PAGES_AT(word) (-(word) - 1)
#define ZRAM(file, leaf, semantics, unit, help, ...) \
    {"zram." file "." leaf, METRIC_U64, METRIC_##semantics, unit, help, {&zrams, .data = file, __VA_ARGS__}, &os_zrams}
#define KSM(leaf, units, file, help) {"mem.ksm." leaf, METRIC_U64, METRIC_INSTANT, units, help, OS_FILE("/sys/kernel/mm/ksm/" file, 0)}

static const struct metric_def rows[] = {
    {"swapdev.length", METRIC_U64, METRIC_DISCRETE, "Kbyte", "Size of the swap space", {&devices, .field = SIZE}, &swaps},
    {"swapdev.maxswap", METRIC_U64, METRIC_DISCRETE, "Kbyte", "The same as swapdev.length", {&devices, .field = SIZE}, &swaps},
    {"swapdev.free", METRIC_U64, METRIC_INSTANT, "Kbyte", "Swap space that is free", {&devices, .field = FREE}, &swaps},
    {"swapdev.priority", METRIC_I32, METRIC_INSTANT, "none", "Priority; the highest is filled first", {&devices, "priority"}, &swaps},

    ZRAM("mm_stat", "data_size.original", INSTANT, "Kbyte", "Data stored, before compression", .field = 0, .units = "byte"),
    ZRAM("mm_stat", "data_size.compressed", INSTANT, "Kbyte", "Data stored, after compression", .field = 1, .units = "byte"),
    ZRAM("mm_stat", "mem.used_total", INSTANT, "Kbyte", "RAM in use, overhead included", .field = 2, .units = "byte"),
    ZRAM("mm_stat", "mem.limit", INSTANT, "Kbyte", "The most RAM that may be used; 0 for no limit", .field = 3, .units = "byte"),
    ZRAM("mm_stat", "mem.max_used", INSTANT, "Kbyte", "The most RAM used so far", .field = 4, .units = "byte"),
    ZRAM("mm_stat", "pages.same", COUNTER, "Kbyte", "Pages now stored as one repeated word", .field = PAGES_AT(5)),
    ZRAM("mm_stat", "pages.compacted", COUNTER, "Kbyte", "RAM freed by compaction", .field = PAGES_AT(6)),
    ZRAM("mm_stat", "pages.huge", COUNTER, "Kbyte", "Pages now stored that would not compress", .field = PAGES_AT(7)),
    ZRAM("io_stat", "failed.reads", COUNTER, "count", "Reads that failed", .field = 0),
    ZRAM("io_stat", "failed.writes", COUNTER, "count", "Writes that failed", .field = 1),
    ZRAM("io_stat", "invalid", COUNTER, "count", "Requests that were not aligned to a page", .field = 2),
    ZRAM("io_stat", "notify_free", COUNTER, "count", "Pages freed by swap or by discards", .field = 3),
    ZRAM("bd_stat", "count", COUNTER, "Kbyte", "Data now on the backing device", .field = PAGES_AT(0)),
    ZRAM("bd_stat", "reads", COUNTER, "Kbyte", "Data read from the backing device", .field = PAGES_AT(1)),
    ZRAM("bd_stat", "writes", COUNTER, "Kbyte", "Data written to the backing device", .field = PAGES_AT(2)),

    KSM("run_state", "none", "run", "0 if merging is stopped, 1 if it runs, 2 if it is being undone"),
    KSM("full_scans", "count", "full_scans", "Times that all mergeable memory has been scanned"),
    KSM("merge_across_nodes", "none", "merge_across_nodes", "1 if pages of different NUMA nodes may be merged"),
    KSM("pages_shared", "none", "pages_shared", "Pages that stand for several"),
    KSM("pages_sharing", "none", "pages_sharing", "Pages saved by merging"),
    KSM("pages_unshared", "count", "pages_unshared", "Pages that are checked again and again, and have no twin"),
    KSM("pages_volatile", "none", "pages_volatile", "Pages that change too fast to be merged"),
    KSM("pages_to_scan", "none", "pages_to_scan", "Pages scanned between sleeps"),
    KSM("sleep_time", "millisec", "sleep_millisecs", "Length of a sleep between scans"),
};
// clang-format on

OS_TABLE(swap, rows);
