/* The metrics of a watch. Each watch has a thread, so a process that blocks its readers stalls no other watch. */
#include "watch.h"

#include "selector.h"

#include <errno.h>
#include <metric-private/slots.h>
#include <stdlib.h>

enum { MOST_WATCHES = 256, KEPT_FILES = 256 }; /* both for the whole agent */

struct process_watch {
    struct watch_selector selector;
    struct process_family family;
};

static const struct metric_source source;
static const struct metric_indom indom = {"tap.watch", "Watches in the configuration", .label = "watch"};

/* Fields after the counters. */
enum { CPU = COUNTERS, RSS, PSS, PEAK, PEAK_SUM, PROCESSES, STARTS, EXITS, THREADS, FDS, FD_LIMIT, FD_USAGE, FIELDS };

#define FROM(...) {&source, NULL, __VA_ARGS__}, &indom

// clang-format off
static const struct metric_def rows[] = {
    {"tap.cpu.user",             METRIC_U64,    METRIC_COUNTER, "microsec", "CPU time in user mode\nThis takes in every child that a process of the watch has waited for, however short its life. So do the faults and the I/O.", FROM(USER_TIME)},
    {"tap.cpu.system",           METRIC_U64,    METRIC_COUNTER, "microsec", "CPU time in the kernel", FROM(SYSTEM_TIME)},
    {"tap.cpu.total",            METRIC_U64,    METRIC_COUNTER, "microsec", "CPU time, user and system", FROM(CPU)},
    {"tap.memory.rss",           METRIC_U64,    METRIC_INSTANT, "Kbyte",    "Resident memory\nA page that several processes share counts once for each.", FROM(RSS)},
    {"tap.memory.pss",           METRIC_U64,    METRIC_INSTANT, "Kbyte",    "Resident memory, with each shared page divided among its users\nThe kernel walks a process's pages for this. That is done when the watch's memory has changed, or else every 10 seconds, and is given 1% of the time at most. So the figure of a very large process may be some seconds old.", FROM(PSS)},
    {"tap.memory.peak",          METRIC_U64,    METRIC_INSTANT, "Kbyte",    "The most resident memory that any one process has had\nThis is the kernel's own high-water mark, as time(1) shows it.", FROM(PEAK)},
    {"tap.memory.peak_sum",      METRIC_U64,    METRIC_INSTANT, "Kbyte",    "The highest tap.memory.rss of any sample", FROM(PEAK_SUM)},
    {"tap.faults.minor",         METRIC_U64,    METRIC_COUNTER, "count",    "Page faults that needed no I/O", FROM(MINOR_FAULTS)},
    {"tap.faults.major",         METRIC_U64,    METRIC_COUNTER, "count",    "Page faults that waited for I/O", FROM(MAJOR_FAULTS)},
    {"tap.io.read",              METRIC_U64,    METRIC_COUNTER, "byte",     "Data that read calls gave, from files, pipes or terminals", FROM(READ)},
    {"tap.io.written",           METRIC_U64,    METRIC_COUNTER, "byte",     "Data that write calls took", FROM(WRITTEN)},
    {"tap.io.read_calls",        METRIC_U64,    METRIC_COUNTER, "count",    "Read calls", FROM(READ_CALLS)},
    {"tap.io.write_calls",       METRIC_U64,    METRIC_COUNTER, "count",    "Write calls", FROM(WRITE_CALLS)},
    {"tap.io.disk_read",         METRIC_U64,    METRIC_COUNTER, "byte",     "Data fetched from storage", FROM(DISK_READ)},
    {"tap.io.disk_written",      METRIC_U64,    METRIC_COUNTER, "byte",     "Data sent, or to be sent, to storage", FROM(DISK_WRITTEN)},
    {"tap.switches.voluntary",   METRIC_U64,    METRIC_COUNTER, "count",    "Context switches of threads that had to wait for something\nThe kernel forgets those of a thread that ends, so what it did after the last sample is missing.", FROM(VOLUNTARY)},
    {"tap.switches.involuntary", METRIC_U64,    METRIC_COUNTER, "count",    "Context switches of threads that could have run on", FROM(INVOLUNTARY)},
    {"tap.scheduler.wait",       METRIC_U64,    METRIC_COUNTER, "microsec", "Time that threads were ready to run, but had no CPU", FROM(RUN_DELAY)},
    {"tap.processes.count",      METRIC_U32,    METRIC_INSTANT, "count",    "Living processes", FROM(PROCESSES)},
    {"tap.processes.starts",     METRIC_U64,    METRIC_COUNTER, "count",    "Processes that have joined the watch\nOne that starts and ends between two samples is not seen.", FROM(STARTS)},
    {"tap.processes.exits",      METRIC_U64,    METRIC_COUNTER, "count",    "Processes that have joined the watch and then ended", FROM(EXITS)},
    {"tap.threads",              METRIC_U32,    METRIC_INSTANT, "count",    "Threads of the living processes", FROM(THREADS)},
    {"tap.fd.count",             METRIC_U64,    METRIC_INSTANT, "count",    "Open file descriptors", FROM(FDS)},
    {"tap.fd.limit",             METRIC_U64,    METRIC_INSTANT, "count",    "The limit on descriptors of the process that is nearest to its limit", FROM(FD_LIMIT)},
    {"tap.fd.usage",             METRIC_DOUBLE, METRIC_INSTANT, "none",     "The share of its limit which that process has open, from 0 to 1", FROM(FD_USAGE)},
};
// clang-format on

static unsigned file_behind(int field)
{
    if (field >= READ && field <= DISK_WRITTEN)
        return FROM_IO;
    if (field == PSS)
        return FROM_SMAPS;
    return field >= FDS ? FROM_FDS : 0;
}

static bool is_known(const struct process_family *family, int field)
{
    unsigned file = field == RUN_DELAY ? FROM_SCHEDSTAT : file_behind(field);

    if (family->reader.lacking & file)
        return false;
    return field < FD_LIMIT || family->living.fd_limit != 0;
}

static void warn_of_denial(struct metric_slot *slot, const struct process_watch *watch)
{
    const struct living_sums *living = &watch->family.living;

    metric_slot_warn(slot,
                     "watch %s: no permission to read the I/O, proportional memory and descriptors of process %u; "
                     "that takes its own user, or the capabilities sys_ptrace and dac_read_search",
                     watch->selector.name, living->denied_pid);
}

static void fill(struct metric_batch *batch, const struct process_watch *watch)
{
    const struct process_family *family = &watch->family;
    const struct living_sums *living = &family->living;
    struct metric_member *member = metric_batch_member(batch, &indom, metric_span_of(watch->selector.name));
    uint64_t fields[FIELDS] = {
        [CPU] = family->totals.sums[USER_TIME] + family->totals.sums[SYSTEM_TIME],
        [RSS] = living->rss,
        [PSS] = living->pss,
        [PEAK] = family->peak,
        [PEAK_SUM] = family->peak_sum,
        [PROCESSES] = living->processes,
        [STARTS] = family->starts,
        [EXITS] = family->starts - living->processes,
        [THREADS] = living->threads,
        [FDS] = living->fds,
        [FD_LIMIT] = living->fd_limit,
    };

    memcpy(fields, family->totals.sums, sizeof family->totals.sums);
    METRICD_EACH_SLOT (slot, batch) {
        int field = slot->def->from.field;

        if (living->denied & file_behind(field))
            warn_of_denial(slot, watch);
        else if (!is_known(family, field))
            continue;
        else if (field == FD_USAGE)
            metric_slot_double(slot, member, living->fd_usage);
        else
            metric_slot_u64(slot, member, fields[field]);
    }
}

static void read_watch(struct metric_batch *batch)
{
    struct process_watch *watch = metric_target_state(metric_batch_target(batch));
    struct metric_error err;
    unsigned wanted = 0;

    METRICD_EACH_SLOT (slot, batch)
        wanted |= file_behind(slot->def->from.field);
    family_begin_round(&watch->family, wanted);
    if (selector_apply(&watch->selector, &watch->family, &err) < 0)
        metric_batch_warn(batch, "watch %s: %s", watch->selector.name, err.text);
    family_end_round(&watch->family);
    if (watch->family.overflowed)
        metric_batch_warn(batch, "watch %s: more than the limit of %d processes", watch->selector.name, MOST_MEMBERS);
    fill(batch, watch);
}

static const struct metric_source source = {.read = read_watch, .flags = METRIC_PER_TARGET};

int watches_configure(struct watches *watches, struct metric_agent *agent, struct metric_node_list entries,
                      struct metric_error *err)
{
    if (entries.count > MOST_WATCHES)
        return metric_node_fail(entries.items, err, "an agent has at most %d watches", MOST_WATCHES);
    watches->items = metric_alloc(entries.count + 1, sizeof *watches->items);
    for (size_t i = 0; i < entries.count; i++) {
        struct process_watch *watch = &watches->items[watches->count++];

        if (selector_configure(&watch->selector, &entries.items[i], err) < 0)
            return err->code;
        for (size_t j = 0; j < i; j++)
            if (strcmp(watches->items[j].selector.name, watch->selector.name) == 0)
                return metric_node_fail(&entries.items[i], err, "two watches are called %s", watch->selector.name);
    }
    return metric_agent_add_table(agent, rows, METRIC_COUNT(rows), err);
}

void watches_open(struct watches *watches, struct metric_agent *agent)
{
    static const struct metric_source *const sources[] = {&source, NULL};

    for (struct process_watch *watch = watches->items; watch < watches->items + watches->count; watch++) {
        family_open(&watch->family, watch->selector.descendants, KEPT_FILES / watches->count);
        selector_open(&watch->selector, &watch->family);
        metric_agent_add_target(agent, &(struct metric_target_def){watch->selector.name, sources, watch});
    }
}

void watches_free(struct watches *watches)
{
    for (size_t i = 0; i < watches->count; i++) {
        selector_free(&watches->items[i].selector);
        family_free(&watches->items[i].family);
    }
    free(watches->items);
}
