/* Packet processing by each CPU: /proc/net/softnet_stat. */
#include "repeats.h"
#include "total.h"

#include <stdio.h>
#include <stdlib.h>

enum { PROCESSED, DROPPED, SQUEEZED, COLLISIONS = 8, STEERED, FLOW_LIMITED, CPU = 12, COLUMNS };

static size_t take_hexadecimals(struct metric_span line, uint64_t *fields)
{
    struct metric_span word;
    size_t count = 0;

    while (count < COLUMNS && os_next_word(&line, " ", &word)) {
        if (word.length != 8 || strspn(word.start, "0123456789abcdef") != 8)
            break;
        fields[count++] = strtoul(word.start, NULL, 16);
    }
    return count;
}

static void parse(struct metric_span text, struct metric_batch *batch)
{
    struct os_total *online = metric_batch_state(batch);
    uint64_t fields[COLUMNS], totals[COLUMNS];
    struct os_seen seen = {batch};
    struct metric_span line;
    char name[16];

    os_set_unknown(totals, COLUMNS);
    for (uint32_t n = 0; n < OS_MAX_CPUS && metric_span_line(&text, &line); n++) {
        size_t count = take_hexadecimals(line, fields);
        uint32_t cpu = count > CPU ? fields[CPU] : n; /* before Linux 5.10 a line does not name its CPU */

        snprintf(name, sizeof(name), "cpu%u", cpu);
        if (count == 0 || !os_is_first(&seen, metric_span_of(name), line))
            continue;
        os_add_fields(totals, fields, count);
        os_total_note(online, metric_span_of(name), 0);
        if (metric_batch_wants(batch, &os_cpus))
            metric_batch_fields(batch, os_cpu(batch, cpu), fields, count);
    }
    os_seen_clear(&seen);
    os_total_end(online, batch);
    metric_batch_fields(batch, NULL, totals, COLUMNS);
}

static const struct metric_source softnet = {"/proc/net/softnet_stat", parse, .state_size = sizeof(struct os_total),
                                             .close = os_total_close};

// clang-format off
#define ROW(leaf, column, help) \
    {"network.softnet." leaf, METRIC_U64, METRIC_COUNTER, "count", help, {&softnet, .field = column}}, \
    {"network.softnet.percpu." leaf, METRIC_U64, METRIC_COUNTER, "count", help, {&softnet, .field = column}, &os_cpus}

static const struct metric_def rows[] = {
    ROW("processed", PROCESSED, "Incoming packets processed"),
    ROW("dropped", DROPPED, "Incoming packets dropped because the backlog was full"),
    ROW("time_squeeze", SQUEEZED, "Times that processing ran out of budget with packets left"),
    ROW("cpu_collision", COLLISIONS, "Collisions on a device's lock while sending; 0 since Linux 4.7"),
    ROW("received_rps", STEERED, "Times that another CPU steered packets here"),
    ROW("flow_limit_count", FLOW_LIMITED, "Packets of large flows dropped to spare small ones"),
};
// clang-format on

OS_TABLE(softnet, rows);
