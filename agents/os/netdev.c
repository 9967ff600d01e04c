/* Traffic on network interfaces: /proc/net/dev. */
#include "os.h"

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

static bool parse_line(struct metric_span line, struct metric_span *name, uint64_t *fields)
{
    const char *colon = memrchr(line.start, ':', line.length); /* old kernels list aliases, like eth0:1 */

    if (!colon)
        return false;
    struct metric_span numbers = {colon + 1, line.start + line.length - colon - 1};
    line.length = colon - line.start;
    *name = metric_span_word(&line, " ");
    if (name->length == 0 || metric_span_numbers(&numbers, fields, COLUMNS) < COLUMNS)
        return false;
    for (int i = 0; i <= IN_DROPS; i++)
        fields[BOTH_BYTES + i] = fields[IN_BYTES + i] + fields[OUT_BYTES + i];
    return true;
}

static void parse(struct metric_span text, struct metric_batch *batch)
{
    bool each = metric_batch_wants(batch, &os_interfaces);
    uint64_t fields[FIELDS], totals[FIELDS] = {0}, count = 0;
    struct metric_span line, name;

    for (unsigned n = 1; metric_span_line(&text, &line); n++) {
        if (!parse_line(line, &name, fields)) {
            if (line.length && !memchr(line.start, '|', line.length))
                metric_batch_warn(batch, "line %u is malformed", n);
            continue;
        }
        count++;
        if (each)
            metric_batch_fields(batch, metric_batch_member(batch, &os_interfaces, name), fields, FIELDS);
        if (!metric_span_is(name, "lo"))
            os_add_fields(totals, fields, FIELDS);
    }
    metric_batch_fields(batch, NULL, totals, FIELDS);
    metric_slot_u64(os_slot(batch, "interfaces"), NULL, count);
}

/* Not quick: there may be thousands, and some drivers ask their firmware. */
static const struct metric_source netdev = {"/proc/net/dev", parse};

// clang-format off
#define EACH(leaf, units, column, help) \
    {"network.interface." leaf, METRIC_U64, METRIC_COUNTER, units, help, {&netdev, .field = column}, &os_interfaces}
#define EACH_AND_ALL(leaf, units, column, help) EACH(leaf, units, column, help), \
    {"network.all." leaf, METRIC_U64, METRIC_COUNTER, units, help " on all interfaces but lo\n" \
     "Traffic counts at each interface that it passes, such as a bridge and its port.", {&netdev, .field = column}}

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
    {"hinv.ninterface", METRIC_U32, METRIC_DISCRETE, "none", "Network interfaces", {&netdev, "interfaces"}},
};
// clang-format on

OS_TABLE(netdev, rows);
