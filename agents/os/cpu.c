/* Processor time and scheduler counts: /proc/stat. */
#include "repeats.h"
#include "total.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

/* The kernel's columns, then those worked out from them. */
enum { USER, NICE, SYSTEM, IDLE, IOWAIT, IRQ, SOFTIRQ, STEAL, GUEST, GUEST_NICE, COLUMNS };
enum { INTERRUPTS = COLUMNS, HOST_USER, HOST_NICE, FIELDS };

enum { SMALL_STEP_MS = 3000 };

/* What was last reported for a line, in milliseconds. */
struct cpu_times {
    uint64_t fields[FIELDS];
    bool online; /* it had a line in this read; kept only for the nodes */
};

struct cpu_history {
    struct cpu_times all;
    METRIC_VECTOR(struct cpu_times) cpus; /* by number */
    struct os_total online;               /* the processors that the nodes' times are summed over */
};

/* The kernel moves time between idle and iowait after the fact, and rounds user and guest time apart, so these can
 * step back a little. They are held level until they catch up. When user or system time falls, it is a reset. */
static void hold_level(struct cpu_times *now, const struct cpu_times *before)
{
    if (now->fields[USER] < before->fields[USER] || now->fields[SYSTEM] < before->fields[SYSTEM])
        return;
    for (size_t i = 0; i < FIELDS; i++)
        if (now->fields[i] < before->fields[i] && before->fields[i] - now->fields[i] <= SMALL_STEP_MS)
            now->fields[i] = before->fields[i];
}

static bool parse_times(struct metric_span line, const struct os *os, struct cpu_times *last)
{
    struct cpu_times now = {.online = true};
    uint64_t *fields = now.fields;

    os_set_unknown(fields, FIELDS);
    size_t count = metric_span_numbers(&line, fields, COLUMNS);
    if (count <= IDLE || (count < COLUMNS && metric_span_trim(line).length))
        return false;
    for (size_t i = 0; i < count; i++)
        fields[i] = os_ticks_to_ms(os, fields[i]);
    fields[INTERRUPTS] = os_sum(fields[IRQ], fields[SOFTIRQ]);
    fields[HOST_USER] = count > GUEST ? os_difference(fields[USER], fields[GUEST]) : fields[USER];
    fields[HOST_NICE] = count > GUEST_NICE ? os_difference(fields[NICE], fields[GUEST_NICE]) : fields[NICE];
    hold_level(&now, last);
    *last = now;
    return true;
}

/* The times on a line like "cpu3 ...", or NULL. */
static const struct cpu_times *parse_cpu(struct metric_span name, struct metric_span line, struct metric_batch *batch,
                                         uint32_t *number)
{
    struct cpu_history *history = metric_batch_state(batch);

    if (os_numbered(name, "cpu", OS_MAX_CPUS, number)) {
        while (history->cpus.count <= *number)
            METRIC_PUSH(history->cpus, (struct cpu_times){0});
        if (parse_times(line, os_of(batch), &history->cpus.items[*number]))
            return &history->cpus.items[*number];
    }
    metric_batch_warn(batch, "the line for %.*s is malformed", METRIC_SPAN_ARGS(name));
    return NULL;
}

static bool is_cpu(struct metric_span name)
{
    return name.length > 3 && memcmp(name.start, "cpu", 3) == 0;
}

static void parse_stat(struct metric_span text, struct metric_batch *batch)
{
    struct cpu_history *history = metric_batch_state(batch);
    bool each_cpu = metric_batch_wants(batch, &os_cpus);
    struct os_seen seen = {batch};
    struct metric_span line;
    uint32_t cpus = 0;
    uint32_t number;

    for (unsigned n = 1; metric_span_line(&text, &line); n++) {
        struct metric_span name = metric_span_word(&line, " ");

        if (name.length == 0 || !os_is_first(&seen, name, line))
            continue;
        if (is_cpu(name)) {
            const struct cpu_times *times = each_cpu ? parse_cpu(name, line, batch, &number) : NULL;

            cpus++;
            if (times)
                metric_batch_fields(batch, os_cpu(batch, number), times->fields, FIELDS);
        } else if (metric_span_is(name, "cpu")) {
            if (parse_times(line, os_of(batch), &history->all))
                metric_batch_fields(batch, NULL, history->all.fields, FIELDS);
            else
                metric_batch_warn(batch, "the line for all CPUs is malformed");
        } else {
            struct metric_slot *slot = metric_batch_find(batch, name);

            if (slot && !metric_slot_parse(slot, NULL, metric_span_word(&line, " ")))
                metric_slot_fail(slot, -EINVAL, "line %u: not a number", n);
        }
    }
    os_seen_clear(&seen);
    if (cpus)
        metric_slot_u64(metricd_slot(batch, "number of cpus"), NULL, cpus);
}

/* The node's list of processors is like "0-3,8". Its folder has them too, among thousands of blocks of memory. */
static void put_node(struct metric_batch *batch, uint32_t number)
{
    const struct cpu_history *history = metric_batch_state(batch);
    struct metric_span list, range;
    uint64_t totals[FIELDS], first, last;

    os_set_unknown(totals, FIELDS);
    if (!os_read_text(batch, &list, "/sys/devices/system/node/node%u/cpulist", number))
        list.length = 0;
    uint64_t next = 0; /* never goes back, so ranges that overlap count a processor once */
    while (os_next_word(&list, ",", &range)) {
        if (!metric_span_u64(metric_span_word(&range, "-"), &first))
            break;
        if (!metric_span_u64(metric_span_word(&range, "-"), &last))
            last = first;
        for (next = MAX(first, next); next <= last && next < history->cpus.count; next++)
            if (history->cpus.items[next].online)
                os_add_fields(totals, history->cpus.items[next].fields, FIELDS);
    }
    metric_batch_fields(batch, os_node(batch, number), totals, FIELDS);
}

static void parse_by_node(struct metric_span text, struct metric_batch *batch)
{
    struct os_listing nodes = os_list(batch, "/sys/devices/system/node");
    struct cpu_history *history = metric_batch_state(batch);
    struct os_seen seen = {batch};
    struct metric_span line;
    uint32_t number;

    for (size_t i = 0; i < history->cpus.count; i++)
        history->cpus.items[i].online = false;
    while (metric_span_line(&text, &line)) {
        struct metric_span name = metric_span_word(&line, " ");

        if (is_cpu(name) && os_is_first(&seen, name, line) && parse_cpu(name, line, batch, &number))
            os_total_note_cpu(&history->online, number);
    }
    os_seen_clear(&seen);
    os_total_end(&history->online, batch);
    for (int i = 0; i < nodes.count; i++)
        if (os_numbered(metric_span_of(nodes.entries[i]->d_name), "node", OS_MAX_NODES, &number))
            put_node(batch, number);
    os_listing_free(&nodes);
}

static void close_history(void *state)
{
    struct cpu_history *history = state;

    free(history->cpus.items);
    os_total_close(&history->online);
}

static const struct metric_source stat = {"/proc/stat", parse_stat, .flags = METRIC_QUICK | METRIC_ONE_READ,
                                          .state_size = sizeof(struct cpu_history), .close = close_history};
static const struct metric_source by_node = {"/proc/stat", parse_by_node, .flags = METRIC_ONE_READ,
                                             .state_size = sizeof(struct cpu_history), .close = close_history};

// clang-format off
/* Each kind of time is served for the machine, for each CPU and for each node. */
#define TIME(leaf, column, help) \
    {"kernel.all.cpu." leaf, METRIC_U64, METRIC_COUNTER, "millisec", help, {&stat, .field = column}}, \
    {"kernel.percpu.cpu." leaf, METRIC_U64, METRIC_COUNTER, "millisec", help, {&stat, .field = column}, &os_cpus}, \
    {"kernel.pernode.cpu." leaf, METRIC_U64, METRIC_COUNTER, "millisec", help, {&by_node, .field = column}, &os_nodes}

static const struct metric_def rows[] = {
    TIME("user", USER, "CPU time in user mode, guests included\n"
        "All CPU time is user + nice + sys + intr + idle + wait.total + steal. Do not add guest and\n"
        "guest_nice: they are inside user and nice already."),
    TIME("nice", NICE, "CPU time in user mode at lowered priority, guests included"),
    TIME("sys", SYSTEM, "CPU time in the kernel, apart from interrupts"),
    TIME("idle", IDLE, "CPU time with nothing to run and no I/O awaited"),
    TIME("wait.total", IOWAIT, "CPU time with nothing to run while a task waited for I/O\n"
        "A kind of idle time: it shrinks when other work arrives, though the I/O is as slow as before.\n"
        "kernel.all.pressure.io does not have that fault."),
    TIME("intr", INTERRUPTS, "CPU time in hard and soft interrupts"),
    TIME("irq.hard", IRQ, "CPU time in hard interrupts"),
    TIME("irq.soft", SOFTIRQ, "CPU time in soft interrupts"),
    TIME("steal", STEAL, "CPU time that the hypervisor gave to others while there was work to run"),
    TIME("guest", GUEST, "CPU time running virtual machines; part of user"),
    TIME("guest_nice", GUEST_NICE, "CPU time running virtual machines at lowered priority; part of nice"),
    TIME("vuser", HOST_USER, "CPU time in user mode, without guests"),
    TIME("vnice", HOST_NICE, "CPU time in user mode at lowered priority, without guests"),
    {"kernel.all.intr", METRIC_U64, METRIC_COUNTER, "count", "Interrupts served", {&stat, "intr"}},
    {"kernel.all.pswitch", METRIC_U64, METRIC_COUNTER, "count", "Context switches", {&stat, "ctxt"}},
    {"kernel.all.sysfork", METRIC_U64, METRIC_COUNTER, "count", "Processes and threads created\n"
        "Counts each fork, vfork and clone that succeeded since boot: the \"processes\" line of /proc/stat.\n"
        "A high rate beside a steady kernel.all.nprocs means short-lived processes, which use CPU\n"
        "time but are gone before a sample of proc.* can see them.", {&stat, "processes"}},
    {"kernel.all.running", METRIC_U64, METRIC_INSTANT, "none", "Tasks running or waiting for a CPU", {&stat, "procs_running"}},
    {"kernel.all.blocked", METRIC_U64, METRIC_INSTANT, "none", "Tasks waiting for I/O", {&stat, "procs_blocked"}},
    {"kernel.all.boottime", METRIC_I64, METRIC_DISCRETE, "sec", "When the machine booted, in seconds since 1970", {&stat, "btime"}},
    {"hinv.ncpu", METRIC_U32, METRIC_DISCRETE, "none", "Logical processors that are online", {&stat, "number of cpus"}},
};
// clang-format on

OS_TABLE(cpu, rows);
