/* Traffic on network interfaces: /proc/net/dev. */
#include "interfaces.h"
#include "repeats.h"
#include "total.h"

#include <stdlib.h>

// clang-format off
/* The kernel's columns, then those worked out from them. */
enum {
    IN_BYTES, IN_PACKETS, IN_ERRORS, IN_DROPS, IN_FIFO, IN_FRAME, IN_COMPRESSED, IN_MULTICAST,
    OUT_BYTES, OUT_PACKETS, OUT_ERRORS, OUT_DROPS, OUT_FIFO, COLLISIONS, OUT_CARRIER, OUT_COMPRESSED,
    COLUMNS,
    BOTH_BYTES = COLUMNS, BOTH_PACKETS, BOTH_ERRORS, BOTH_DROPS,
    FIELDS,
};
// clang-format on

/* On a host, the choice of interfaces stands for so long, unless one comes or goes. */
#define CHOICE_LASTS (60 * METRIC_SECOND)

struct traffic {
    struct metric_span name;
    uint64_t fields[FIELDS];
};

struct traffic_table {
    METRIC_VECTOR(struct traffic) lines;
};

/* Leaves the numbers in `line`. */
static bool parse_line(struct metric_span *line, struct traffic *traffic)
{
    const char *colon = memrchr(line->start, ':', line->length); /* old kernels list aliases, like eth0:1 */

    if (!colon)
        return false;
    struct metric_span head = {line->start, colon - line->start};
    struct metric_span numbers = {colon + 1, line->length - head.length - 1};

    *line = numbers;
    traffic->name = metric_span_word(&head, " ");
    if (traffic->name.length == 0 || metric_span_numbers(&numbers, traffic->fields, COLUMNS) < COLUMNS)
        return false;
    for (int i = 0; i <= IN_DROPS; i++)
        traffic->fields[BOTH_BYTES + i] = traffic->fields[IN_BYTES + i] + traffic->fields[OUT_BYTES + i];
    return true;
}

static struct traffic_table parse_table(struct metric_span text, struct metric_batch *batch)
{
    struct traffic_table table = {0};
    struct os_seen seen = {batch};
    struct metric_span line;
    struct traffic traffic;

    for (unsigned n = 1; metric_span_line(&text, &line); n++) {
        bool may_be_heading = line.length == 0 || memchr(line.start, '|', line.length);

        if (!parse_line(&line, &traffic)) {
            if (!may_be_heading)
                metric_batch_warn(batch, "line %u is malformed", n);
        } else if (os_is_first(&seen, traffic.name, line)) {
            METRIC_PUSH(table.lines, traffic);
        }
    }
    os_seen_clear(&seen);
    return table;
}

static void parse_each(struct metric_span text, struct metric_batch *batch)
{
    struct traffic_table table = parse_table(text, batch);
    bool wanted = metric_batch_wants(batch, &os_interfaces);

    for (size_t i = 0; wanted && i < table.lines.count; i++) {
        const struct traffic *traffic = &table.lines.items[i];

        metric_batch_fields(batch, metric_batch_member(batch, &os_interfaces, traffic->name), traffic->fields, FIELDS);
    }
    metric_slot_u64(metricd_slot(batch, "interfaces"), NULL, table.lines.count);
    free(table.lines.items);
}

struct totals_state {
    struct interfaces interfaces; /* one for each line of the table */
    int64_t choice_ends;
    struct os_total total;
};

static bool has_same_names(const struct interfaces *interfaces, const struct traffic_table *table)
{
    if (interfaces->list.count != table->lines.count)
        return false;
    for (size_t i = 0; i < table->lines.count; i++)
        if (!metric_span_is(table->lines.items[i].name, interfaces->list.items[i].name))
            return false;
    return true;
}

/* A host may have thousands of interfaces, and its cards stay cards. A container has few, and which of them count
 * depends on how they are joined, so there the choice is made at every read. */
static void choose_interfaces(struct totals_state *state, const struct traffic_table *table, struct metric_batch *batch)
{
    struct interfaces *interfaces = &state->interfaces;
    int64_t now = metric_time_monotonic();

    if (now < state->choice_ends && has_same_names(interfaces, table))
        return;
    interfaces->list.count = 0;
    metric_arena_free(&interfaces->arena);
    for (size_t i = 0; i < table->lines.count; i++) {
        struct metric_span name = table->lines.items[i].name;

        METRIC_PUSH(interfaces->list,
                    (struct interface){metric_arena_copy(&interfaces->arena, name.start, name.length)});
    }
    bool has_hardware = os_interfaces_choose(interfaces, batch);
    state->choice_ends = has_hardware && os_of(batch)->live ? now + CHOICE_LASTS : now;
}

static void parse_totals(struct metric_span text, struct metric_batch *batch)
{
    struct totals_state *state = metric_batch_state(batch);
    struct traffic_table table = parse_table(text, batch);
    struct metric_slot *counted_slot = metricd_slot(batch, "counted");
    uint64_t totals[FIELDS] = {0};

    choose_interfaces(state, &table, batch);
    for (size_t i = 0; i < table.lines.count; i++) {
        const struct traffic *traffic = &table.lines.items[i];
        bool counted = state->interfaces.list.items[i].counted;

        if (counted_slot)
            metric_slot_u64(counted_slot, metric_batch_member(batch, &os_interfaces, traffic->name), counted);
        if (counted) {
            os_add_fields(totals, traffic->fields, FIELDS);
            os_total_note(&state->total, traffic->name, traffic->fields[BOTH_BYTES]);
        }
    }
    os_total_end(&state->total, batch);
    if (table.lines.count) /* every machine has at least lo */
        metric_batch_fields(batch, NULL, totals, FIELDS);
    free(table.lines.items);
}

static void close_totals(void *argument)
{
    struct totals_state *state = argument;

    free(state->interfaces.list.items);
    metric_arena_free(&state->interfaces.arena);
    os_total_close(&state->total);
}

/* Not quick: there may be thousands, and some drivers ask their firmware. */
static const struct metric_source netdev = {"/proc/net/dev", parse_each};
/* Asking what the interfaces are can wait for the lock that any change to the network holds. */
static const struct metric_source all = {"/proc/net/dev", parse_totals, .flags = METRIC_OWN_THREAD,
                                         .state_size = sizeof(struct totals_state), .close = close_totals};

// clang-format off
#define EACH(leaf, units, column, help) \
    {"network.interface." leaf, METRIC_U64, METRIC_COUNTER, units, help, {&netdev, .field = column}, &os_interfaces}
#define EACH_AND_ALL(leaf, units, column, help) EACH(leaf, units, column, help), \
    {"network.all." leaf, METRIC_U64, METRIC_COUNTER, units, help ", by the whole machine\n" \
     "Each packet counts once, where it enters or leaves: at a network card, or at a container's link to\n" \
     "its host. network.interface.counted shows which interfaces those are.", {&all, .field = column}}

static const struct metric_def rows[] = {
    EACH_AND_ALL("in.bytes", "byte", IN_BYTES, "Data received"),
    EACH_AND_ALL("in.packets", "count", IN_PACKETS, "Packets received"),
    EACH_AND_ALL("in.errors", "count", IN_ERRORS, "Bad packets received"),
    EACH_AND_ALL("in.drops", "count", IN_DROPS, "Incoming packets dropped"),
    EACH("in.fifo", "count", IN_FIFO, "Overruns of the receiver's buffer"),
    EACH("in.frame", "count", IN_FRAME, "Frames received with a bad length, checksum or alignment"),
    EACH("in.compressed", "count", IN_COMPRESSED, "Compressed packets received"),
    EACH("in.mcasts", "count", IN_MULTICAST, "Multicast packets received"),
    EACH_AND_ALL("out.bytes", "byte", OUT_BYTES, "Data sent"),
    EACH_AND_ALL("out.packets", "count", OUT_PACKETS, "Packets sent"),
    EACH_AND_ALL("out.errors", "count", OUT_ERRORS, "Failures to send"),
    EACH_AND_ALL("out.drops", "count", OUT_DROPS, "Outgoing packets dropped"),
    EACH("out.fifo", "count", OUT_FIFO, "Underruns of the sender's buffer"),
    EACH("out.carrier", "count", OUT_CARRIER, "Failures to send for a fault of the link"),
    EACH("out.compressed", "count", OUT_COMPRESSED, "Compressed packets sent"),
    EACH("collisions", "count", COLLISIONS, "Collisions while sending"),
    EACH_AND_ALL("total.bytes", "byte", BOTH_BYTES, "Data received and sent"),
    EACH_AND_ALL("total.packets", "count", BOTH_PACKETS, "Packets received and sent"),
    EACH_AND_ALL("total.errors", "count", BOTH_ERRORS, "Errors in receiving and sending"),
    EACH_AND_ALL("total.drops", "count", BOTH_DROPS, "Packets dropped in either direction"),
    EACH("total.mcasts", "count", IN_MULTICAST, "Multicast packets; the kernel counts only those received"),
    {"network.interface.counted", METRIC_U32, METRIC_INSTANT, "none", "1 if network.all counts the interface, else 0", {&all, "counted"}, &os_interfaces},
    {"hinv.ninterface", METRIC_U32, METRIC_DISCRETE, "none", "Network interfaces", {&netdev, "interfaces"}},
};
// clang-format on

OS_TABLE(netdev, rows);
