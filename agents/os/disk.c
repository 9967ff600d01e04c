/* Block I/O: /proc/diskstats, and what /sys/block adds to it. */
#include "block_stack.h"
#include "total.h"

#define BLOCK_LABELS(name) "{\"device_type\":\"block\",\"indom_name\":\"per " name "\"}", "device_name"

const struct metric_indom os_disks = {"disk", "Whole disks", BLOCK_LABELS("disk")};
const struct metric_indom os_partitions = {"partition", "Partitions of disks", BLOCK_LABELS("partition")};
const struct metric_indom os_mapped = {"dm_device", "Device-mapper devices", BLOCK_LABELS("dm device")};
const struct metric_indom os_arrays = {"md_device", "Software RAID arrays", BLOCK_LABELS("md device")};
const struct metric_indom os_zrams = {"zram_device", "Compressed RAM disks", BLOCK_LABELS("zram device")};
const struct metric_indom os_wwids = {"wwid", "Disks by world-wide id, with all their paths", BLOCK_LABELS("wwid")};

static const struct metric_indom *const domains[] = {
    [BLOCK_DISK] = &os_disks, [BLOCK_STACKED] = &os_disks, [BLOCK_PARTITION] = &os_partitions,
    [BLOCK_DM] = &os_mapped,  [BLOCK_MD] = &os_arrays,     [BLOCK_ZRAM] = &os_zrams,
};

struct metric_member *os_block_member(struct metric_batch *batch, const struct block_device *device)
{
    const struct metric_indom *indom = domains[device->kind];
    struct metric_span name;

    if (!indom || !metric_batch_wants(batch, indom))
        return NULL;
    if (device->kind != BLOCK_DM || !os_read_text(batch, &name, "%s/dm/name", os_block_folder(device).path))
        name = metric_span_of(device->name);
    return metric_batch_member(batch, indom, name);
}

static void put_each(struct block_devices *devices, struct metric_span text, struct metric_batch *batch)
{
    os_block_update(devices, text, batch);
    for (size_t i = 0; i < devices->now.count; i++) {
        const struct block_device *device = &devices->now.items[i];
        struct metric_member *member = os_block_member(batch, device);

        if (member)
            metric_batch_fields(batch, member, device->fields, BLOCK_FIELDS);
    }
}

static void parse_counters(struct metric_span text, struct metric_batch *batch)
{
    put_each(os_of(batch)->disks, text, batch);
}

static void parse_named(struct metric_span text, struct metric_batch *batch)
{
    put_each(metric_batch_state(batch), text, batch);
}

static void parse_totals(struct metric_span text, struct metric_batch *batch)
{
    struct os_total *total = metric_batch_state(batch);
    struct block_devices *listed = os_of(batch)->disks;
    struct block_stack stack = {batch, listed};
    uint64_t totals[BLOCK_FIELDS];
    uint64_t disks = 0;
    uint64_t counted = 0;

    os_block_update(listed, text, batch);
    const struct block_device *devices = listed->now.items;
    size_t count = listed->now.count;

    for (size_t i = 0; i < count; i++)
        if (devices[i].kind == BLOCK_DISK)
            disks++;
    /* A container may be shown its own volume and none of the disks beneath. */
    for (size_t i = 0; disks == 0 && i < count; i++)
        METRIC_PUSH(stack.in_use, &devices[i]);

    os_set_unknown(totals, BLOCK_FIELDS);
    for (size_t i = 0; i < count; i++) {
        bool counts = disks ? devices[i].kind == BLOCK_DISK : os_block_is_lowest(&stack, &devices[i]);

        if (!counts)
            continue;
        os_add_fields(totals, devices[i].fields, BLOCK_FIELDS);
        os_total_note(total, metric_span_of(devices[i].name), devices[i].fields[TRANSFERS]);
        counted++;
    }
    os_total_end(total, batch);
    os_block_stack_free(&stack);
    if (counted == 0) /* a machine without disks has done no I/O */
        memset(totals, 0, sizeof(totals));
    metric_batch_fields(batch, NULL, totals, BLOCK_FIELDS);
    metric_slot_u64(metricd_slot(batch, "disks"), NULL, counted);
}

/* These two share their list of devices, so that they carry times past the same wraps. */
static const struct metric_source all = {"/proc/diskstats", parse_totals, .flags = METRIC_QUICK,
                                         .state_size = sizeof(struct os_total), .close = os_total_close};
static const struct metric_source counters = {"/proc/diskstats", parse_counters, .flags = METRIC_QUICK};
/* The same, off the host's loop, since each device's name is a file of its own. */
static const struct metric_source named = {"/proc/diskstats", parse_named, .state_size = sizeof(struct block_devices),
                                           .close = os_block_close};

// clang-format off
/* Each figure is served for the machine and for each kind of device. */
#define IO(leaf, semantics, units, column, help) \
    {"disk.all." leaf, METRIC_U64, METRIC_##semantics, units, help, {&all, .field = column}}, \
    {"disk.dev." leaf, METRIC_U64, METRIC_##semantics, units, help, {&counters, .field = column}, &os_disks}, \
    {"disk.partitions." leaf, METRIC_U64, METRIC_##semantics, units, help, {&counters, .field = column}, &os_partitions}, \
    {"disk.md." leaf, METRIC_U64, METRIC_##semantics, units, help, {&counters, .field = column}, &os_arrays}, \
    {"zram." leaf, METRIC_U64, METRIC_##semantics, units, help, {&counters, .field = column}, &os_zrams}, \
    {"disk.dm." leaf, METRIC_U64, METRIC_##semantics, units, help, {&named, .field = column}, &os_mapped}, \
    {"disk.wwid." leaf, METRIC_U64, METRIC_##semantics, units, help, {&os_block_details, .field = column}, &os_wwids}

static const struct metric_def rows[] = {
    IO("read", COUNTER, "count", READS, "Reads completed\n"
        "Requests that the device finished since boot, after neighbouring ones were merged. Reads that\n"
        "the page cache answered are not among them. Divide the rate of read_rawactive by the rate of\n"
        "this for the mean time of a read. disk.all counts each I/O once, at the disk: it leaves out\n"
        "partitions, and devices built on others."),
    IO("write", COUNTER, "count", WRITES, "Writes completed"),
    IO("total", COUNTER, "count", TRANSFERS, "Reads and writes completed"),
    IO("discard", COUNTER, "count", DISCARDS, "Discards completed"),
    IO("flush", COUNTER, "count", FLUSHES, "Cache flushes completed"),
    IO("read_bytes", COUNTER, "Kbyte", READ_KIB, "Data read"),
    IO("write_bytes", COUNTER, "Kbyte", WRITE_KIB, "Data written"),
    IO("total_bytes", COUNTER, "Kbyte", TRANSFER_KIB, "Data read and written"),
    IO("discard_bytes", COUNTER, "Kbyte", DISCARD_KIB, "Data discarded"),
    IO("blkread", COUNTER, "count", READ_SECTORS, "Sectors of 512 bytes read"),
    IO("blkwrite", COUNTER, "count", WRITE_SECTORS, "Sectors of 512 bytes written"),
    IO("blktotal", COUNTER, "count", TRANSFER_SECTORS, "Sectors of 512 bytes read and written"),
    IO("blkdiscard", COUNTER, "count", DISCARD_SECTORS, "Sectors of 512 bytes discarded"),
    IO("read_merge", COUNTER, "count", READ_MERGES, "Reads merged into a neighbouring one"),
    IO("write_merge", COUNTER, "count", WRITE_MERGES, "Writes merged into a neighbouring one"),
    IO("discard_merge", COUNTER, "count", DISCARD_MERGES, "Discards merged into a neighbouring one"),
    IO("read_rawactive", COUNTER, "millisec", READ_MS, "Time that reads took, queueing included"),
    IO("write_rawactive", COUNTER, "millisec", WRITE_MS, "Time that writes took, queueing included"),
    IO("total_rawactive", COUNTER, "millisec", TRANSFER_MS, "Time that reads and writes took, queueing included"),
    IO("discard_rawactive", COUNTER, "millisec", DISCARD_MS, "Time that discards took, queueing included"),
    IO("flush_rawactive", COUNTER, "millisec", FLUSH_MS, "Time that cache flushes took"),
    IO("avactive", COUNTER, "millisec", BUSY_MS, "Time with any request in flight\n"
        "Its rate is the %util of iostat. A device that serves requests in parallel can be busy all the\n"
        "time and still have room for more."),
    IO("aveq", COUNTER, "millisec", QUEUE_MS, "Time summed over all requests; its rate is the mean queue length"),
    IO("inflight", INSTANT, "none", IN_FLIGHT, "Requests in flight"),
    {"hinv.ndisk", METRIC_U32, METRIC_DISCRETE, "none", "Disks that disk.all counts", {&all, "disks"}},
};
// clang-format on

OS_TABLE(disk, rows);
