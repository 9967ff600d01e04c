/* What the files of the os agent share.
 *
 * Each file holds one source, or a few that belong together, and ends with the table of their metrics. To add a metric,
 * add a row to such a table. To add a file, end it with OS_TABLE and name it in the list in agent.c.
 *
 * Figures are passed around as uint64_t, with METRIC_UNKNOWN for one that this kernel does not give. The arithmetic
 * below keeps such a figure unknown, and os_put leaves it absent. */
#ifndef OS_H
#define OS_H

#include <dirent.h>
#include <metric-private/procfs.h>
#include <metric-private/slots.h>
#include <metric/agent.h>
#include <stdatomic.h>

/* The agent's state. Apart from `threads` and what `disks` points to, it does not change after `open`. */
struct os {
    const char *root;
    const char *dm_status_file;
    uint64_t clock_ticks, page_size, kept_files;
    bool init_mounts;    /* this process's own mounts are a sandbox's */
    bool live;           /* the root's /proc belongs to the running kernel, so system calls tell of the same machine */
    atomic_bool threads; /* proc.control.all.threads */
    struct block_devices *disks; /* for the quick sources of disk.c alone, which share one thread */
};

/* The state of the agent that a batch belongs to. */
static inline const struct os *os_of(const struct metric_batch *batch)
{
    return metric_agent_state(metric_batch_agent(batch));
}

/* Converts the kernel's clock ticks to milliseconds. */
static inline uint64_t os_ticks_to_ms(const struct os *os, uint64_t ticks)
{
    if (ticks == METRIC_UNKNOWN)
        return ticks;
    if (os->clock_ticks == 100) /* nearly always, and it saves two divisions */
        return ticks * 10;
    return ticks / os->clock_ticks * 1000 + ticks % os->clock_ticks * 1000 / os->clock_ticks;
}

/* Converts pages to KiB. */
static inline uint64_t os_pages_to_kib(const struct os *os, uint64_t pages)
{
    return pages == METRIC_UNKNOWN ? pages : pages * (os->page_size / 1024);
}

/* Unknown if either is. */
static inline uint64_t os_sum(uint64_t a, uint64_t b)
{
    return a == METRIC_UNKNOWN || b == METRIC_UNKNOWN ? METRIC_UNKNOWN : a + b;
}

/* Unknown if either is, and never below zero: the kernel does not read its figures at one instant. */
static inline uint64_t os_difference(uint64_t a, uint64_t b)
{
    if (a == METRIC_UNKNOWN || b == METRIC_UNKNOWN)
        return METRIC_UNKNOWN;
    return a > b ? a - b : 0;
}

/* Sets all the fields to METRIC_UNKNOWN. */
static inline void os_set_unknown(uint64_t *fields, size_t count)
{
    memset(fields, 0xff, count * sizeof(*fields));
}

/* Adds the known fields to `totals`, which start out unknown. */
static inline void os_add_fields(uint64_t *totals, const uint64_t *fields, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fields[i] != METRIC_UNKNOWN)
            totals[i] = totals[i] == METRIC_UNKNOWN ? fields[i] : totals[i] + fields[i];
}

/* Gives the slot a value, unless that is unknown. */
static inline void os_put(struct metric_slot *slot, struct metric_member *member, uint64_t value)
{
    if (value != METRIC_UNKNOWN)
        metric_slot_u64(slot, member, value);
}

/* Takes the next word, as metric_span_word does. False if there is none. */
static inline bool os_next_word(struct metric_span *text, const char *separators, struct metric_span *word)
{
    *word = metric_span_word(text, separators);
    return word->length > 0;
}

/* Tables. */

struct os_table {
    const struct metric_def *rows;
    size_t count;
    /* Adds rows for the keys that this kernel has and the table lacks. May be NULL. */
    void (*discover)(struct metric_agent *agent, const struct os_table *table);
};

#define OS_TABLE(name, rows, ...) const struct os_table os_##name##_table = {rows, METRIC_COUNT(rows), __VA_ARGS__}

/* discover.c: rows for keys that a newer kernel has. */

/* Reads a whole file under the root, outside any batch. False if it cannot. */
bool os_load(struct metric_agent *agent, const char *path, struct metric_buffer *text);
/* Whether a row of the table takes this key from this source. */
bool os_table_has(const struct os_table *table, const struct metric_source *source, struct metric_span key);
/* Adds a row like `model`, whose name is the subtree for the new one. It has `key`, and is named after `leaf`. */
void os_add_found(struct metric_agent *agent, struct metric_def model, struct metric_span key, struct metric_span leaf);

/* indoms.c: the instance domains that several files use. */

extern const struct metric_indom os_cpus, os_nodes, os_interfaces;

enum { OS_MAX_CPUS = 65536, OS_MAX_NODES = 4096 };

/* The members "cpu3" and "node0", with their numbers as labels. */
struct metric_member *os_cpu(struct metric_batch *batch, uint32_t number);
struct metric_member *os_node(struct metric_batch *batch, uint32_t number);
/* A member whose name is put together from parts. */
struct metric_member *os_member(struct metric_batch *batch, const struct metric_indom *indom, const char *format, ...)
    METRIC_PRINTF(3, 4);
/* The number in a name like "cpu12", if it is below `limit`. */
bool os_numbered(struct metric_span name, const char *prefix, uint32_t limit, uint32_t *number);

/* keyed.c: lines of "key value" or "key: value". */

/* Like metric_parse_keyed, but it notices a key that is repeated, and is quicker when few keys are wanted. */
void os_parse_keyed(struct metric_span text, struct metric_batch *batch);

/* files.c: small files, and folders of them. Paths are under the root. */

/* Fails the batch for a file that gave this negative errno. */
void os_fail(struct metric_batch *batch, int rc, const char *path);
/* Like metric_batch_read, but a failure fails the batch. */
bool os_read(struct metric_batch *batch, struct metric_span *text, const char *path);
/* The number in a file, decimal or 0x..., or METRIC_UNKNOWN. */
uint64_t os_read_number(struct metric_batch *batch, const char *format, ...) METRIC_PRINTF(2, 3);
/* A file without the white space around it. False if it is unreadable or empty. */
bool os_read_text(struct metric_batch *batch, struct metric_span *text, const char *format, ...) METRIC_PRINTF(3, 4);
/* Whether there is such a file or folder. */
bool os_exists(struct metric_batch *batch, const char *format, ...) METRIC_PRINTF(2, 3);
/* Where a symbolic link points, to release with free(); NULL if the path is no link. */
char *os_read_link(struct metric_batch *batch, const char *format, ...) METRIC_PRINTF(2, 3);

/* The entries of a folder, in natural order; none if it cannot be read. */
struct os_listing {
    struct dirent **entries;
    int count;
};

/* Lists a folder. Release the result with os_listing_free. */
struct os_listing os_list(struct metric_batch *batch, const char *format, ...) METRIC_PRINTF(2, 3);
void os_listing_free(struct os_listing *listing);
/* opendir, under an open folder. */
DIR *os_open_folder(int parent, const char *path);

/* Fills the slots of the member's domain whose from.data names a file in `folder`. A number is word from.field of
 * its file, and a string is the whole file. */
void os_put_files(struct metric_batch *batch, const struct metric_indom *indom, struct metric_member *member,
                  const char *folder);
/* A source for single values that need nothing more: from.data is the whole path. */
extern const struct metric_source os_files;
#define OS_FILE(path, word)                                                                                            \
    {                                                                                                                  \
        &os_files, .field = (word), .data = (path)                                                                     \
    }

#endif
