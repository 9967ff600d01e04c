/* Interrupts by source and processor: /proc/interrupts and /proc/softirqs. */
#include "repeats.h"
#include "total.h"

#include <stdio.h>
#include <stdlib.h>

struct interrupt_domains {
    struct metric_indom lines, cells;
};

static const struct interrupt_domains hard = {
    {"interrupt", "Interrupt sources, by number or short name", "{\"indom_name\":\"per interrupt\"}", "interrupt"},
    {"interrupt_cpu", "Interrupt sources on each processor", "{\"indom_name\":\"per interrupt per cpu\"}"},
};
static const struct interrupt_domains soft = {
    {"softirq", "Kinds of soft interrupt", "{\"indom_name\":\"per softirq\"}", "softirq"},
    {"softirq_cpu", "Kinds of soft interrupt on each processor", "{\"indom_name\":\"per softirq per cpu\"}"},
};

struct cpu_column {
    uint32_t cpu;
    uint64_t total;
    char suffix[16]; /* "::cpu3" */
};

struct interrupt_table {
    METRIC_VECTOR(struct cpu_column) columns;
    uint64_t *counts; /* of one line */
    struct os_seen seen;
};

/* The heading names the processors, as those that are offline have no column. */
static void parse_heading(struct metric_span line, struct interrupt_table *table)
{
    struct cpu_column column = {0};

    while (table->columns.count < OS_MAX_CPUS &&
           os_numbered(metric_span_word(&line, " \t"), "CPU", OS_MAX_CPUS, &column.cpu)) {
        snprintf(column.suffix, sizeof(column.suffix), "::cpu%u", column.cpu);
        METRIC_PUSH(table->columns, column);
    }
    table->counts = metric_alloc(table->columns.count + 1, sizeof(*table->counts));
}

static void put_cells(struct metric_batch *batch, const struct metric_indom *cells, struct metric_span source,
                      const struct interrupt_table *table)
{
    char name[128];

    if (source.length + sizeof(table->columns.items->suffix) > sizeof(name))
        return;
    memcpy(name, source.start, source.length);
    for (size_t i = 0; i < table->columns.count; i++) {
        memcpy(name + source.length, table->columns.items[i].suffix, sizeof(table->columns.items->suffix));
        metric_batch_fields(batch, metric_batch_member(batch, cells, metric_span_of(name)), &table->counts[i], 1);
    }
}

static void parse_line(struct metric_span line, struct metric_batch *batch, struct interrupt_table *table)
{
    const struct interrupt_domains *domains = metric_batch_source(batch)->data;
    struct metric_span name = metric_span_word(&line, ": \t");
    uint64_t total = 0;

    metric_span_skip(&line, ":");
    if (name.length == 0 || !os_is_first(&table->seen, name, line))
        return;
    size_t count = metric_span_numbers(&line, table->counts, table->columns.count);
    bool for_machine = metric_span_is(name, "ERR") || metric_span_is(name, "Err") || metric_span_is(name, "MIS");
    if (count == 0 || (count < table->columns.count && !for_machine))
        return;
    for (size_t i = 0; i < count; i++) {
        total += table->counts[i];
        if (!for_machine)
            table->columns.items[i].total += table->counts[i];
    }
    if (metric_batch_wants(batch, &domains->lines))
        metric_batch_fields(batch, metric_batch_member(batch, &domains->lines, name), &total, 1);
    if (for_machine)
        metric_slot_u64(metricd_slot(batch, name.start[0] == 'E' ? "ERR" : "MIS"), NULL, total);
    else if (metric_batch_wants(batch, &domains->cells))
        put_cells(batch, &domains->cells, name, table);
}

static void parse(struct metric_span text, struct metric_batch *batch)
{
    struct os_total *online = metric_batch_state(batch);
    struct interrupt_table table = {.seen = {batch}};
    struct metric_span line;

    if (!metric_span_line(&text, &line))
        return;
    parse_heading(line, &table);
    for (size_t i = 0; i < table.columns.count; i++)
        os_total_note_cpu(online, table.columns.items[i].cpu);
    os_total_end(online, batch);
    while (table.columns.count && metric_span_line(&text, &line))
        parse_line(line, batch, &table);
    for (size_t i = 0; metric_batch_wants(batch, &os_cpus) && i < table.columns.count; i++)
        metric_batch_fields(batch, os_cpu(batch, table.columns.items[i].cpu), &table.columns.items[i].total, 1);
    free(table.columns.items);
    free(table.counts);
    os_seen_clear(&table.seen);
}

static const struct metric_source interrupts = {"/proc/interrupts", parse, .data = &hard,
                                                .state_size = sizeof(struct os_total), .close = os_total_close};
static const struct metric_source softirqs = {
    "/proc/softirqs",       parse, .flags = METRIC_ONE_READ, .data = &soft, .state_size = sizeof(struct os_total),
    .close = os_total_close};

// clang-format off
static const struct metric_def rows[] = {
    {"kernel.percpu.intr", METRIC_U64, METRIC_COUNTER, "count", "Interrupts that the CPU served", {&interrupts}, &os_cpus},
    {"kernel.percpu.interrupts", METRIC_U64, METRIC_COUNTER, "count", "Interrupts of one source on one CPU", {&interrupts}, &hard.cells},
    {"kernel.all.interrupts.total", METRIC_U64, METRIC_COUNTER, "count", "Interrupts of one source on all CPUs", {&interrupts}, &hard.lines},
    {"kernel.all.interrupts.errors", METRIC_U32, METRIC_COUNTER, "count", "Errors of the interrupt controller", {&interrupts, "ERR"}},
    {"kernel.all.interrupts.missed", METRIC_U32, METRIC_COUNTER, "count", "Level-triggered interrupts that the IO-APIC took for edges", {&interrupts, "MIS"}},
    {"kernel.percpu.sirq", METRIC_U64, METRIC_COUNTER, "count", "Soft interrupts that the CPU served", {&softirqs}, &os_cpus},
    {"kernel.percpu.softirqs", METRIC_U64, METRIC_COUNTER, "count", "Soft interrupts of one kind on one CPU", {&softirqs}, &soft.cells},
    {"kernel.all.softirqs.total", METRIC_U64, METRIC_COUNTER, "count", "Soft interrupts of one kind on all CPUs", {&softirqs}, &soft.lines},
};
// clang-format on

OS_TABLE(interrupts, rows);
