/* Tape drives, Fibre Channel hosts, SCSI addresses and serial lines. */
#include "repeats.h"

#include <stdio.h>

/* A folder in /sys with a subfolder for each device, named by a prefix and a number. */
struct device_class {
    const char *folder, *prefix;
    struct metric_indom indom;
};

static const struct device_class tapes = {"/sys/class/scsi_tape", "st", {"tape", "Tape drives", NULL, "device_name"}};
static const struct device_class hosts = {
    "/sys/class/fc_host", "host", {"fc_host", "Fibre Channel hosts", NULL, "device_name"}};

/* Fibre Channel counts words of four bytes. A row's key is the name of its file. */
static void put_words_as_bytes(struct metric_batch *batch, struct metric_member *member, const char *folder,
                               const char *key)
{
    struct metric_slot *slot = metricd_slot(batch, key);

    if (!slot)
        return;
    uint64_t words = os_read_number(batch, "%s/statistics/%s", folder, key);
    if (words != METRIC_UNKNOWN)
        metric_slot_u64(slot, member, words * 4);
}

static void read_class(struct metric_batch *batch)
{
    const struct device_class *class = metric_batch_source(batch)->data;
    struct os_listing listing = os_list(batch, "%s", class->folder);
    uint32_t number;
    uint32_t count = 0;
    char folder[300];

    for (int i = 0; i < listing.count; i++) {
        struct metric_span name = metric_span_of(listing.entries[i]->d_name);

        if (!os_numbered(name, class->prefix, INT32_MAX, &number))
            continue;
        struct metric_member *member = metric_batch_member(batch, &class->indom, name);
        snprintf(folder, sizeof(folder), "%s/%s", class->folder, name.start);
        os_put_files(batch, &class->indom, member, folder);
        put_words_as_bytes(batch, member, folder, "rx_words");
        put_words_as_bytes(batch, member, folder, "tx_words");
        count++;
    }
    if (count || os_of(batch)->live)
        metric_slot_u64(metricd_slot(batch, "count"), NULL, count);
    os_listing_free(&listing);
}

static const struct metric_source tape = {.read = read_class, .data = &tapes};
/* Drivers ask the adapter's firmware for these, and wait. */
static const struct metric_source fibre = {.read = read_class, .flags = METRIC_OWN_THREAD, .data = &hosts};

static const struct metric_indom scsi_devices = {"scsi_device",
                                                 "SCSI block devices, by host, channel, target and unit"};

static void read_scsi(struct metric_batch *batch)
{
    struct os_listing listing = os_list(batch, "/sys/class/scsi_device");

    for (int i = 0; i < listing.count; i++) {
        const char *address = listing.entries[i]->d_name;
        struct os_listing block = os_list(batch, "/sys/class/scsi_device/%s/device/block", address);

        if (block.count)
            metric_slot_string(metric_batch_next(batch, NULL), os_member(batch, &scsi_devices, "scsi%s", address),
                               metric_span_of(block.entries[0]->d_name));
        os_listing_free(&block);
    }
    os_listing_free(&listing);
}

static const struct metric_source scsi = {.read = read_scsi};

static const struct metric_indom lines = {"serial_line", "Serial ports", NULL, "device_name"};

/* A line is like "0: uart:16550A port:000003F8 irq:4 tx:12 rx:0 fe:1". Errors are left out while they are 0. */
static void parse_serial(struct metric_span text, struct metric_batch *batch)
{
    static const char *const errors[] = {"fe", "pe", "brk", "oe"};
    struct os_seen seen = {batch};
    struct metric_span line, word;
    uint32_t port;

    while (metric_span_line(&text, &line)) {
        struct metric_span number = metric_span_word(&line, ":");

        bool has_counts = memmem(line.start, line.length, " tx:", 4) != NULL;

        if (!has_counts || !os_numbered(number, "", INT32_MAX, &port) || !os_is_first(&seen, number, line))
            continue;
        struct metric_member *member = os_member(batch, &lines, "ttyS%u", port);
        for (size_t i = 0; i < METRIC_COUNT(errors); i++)
            metric_slot_u64(metricd_slot(batch, errors[i]), member, 0);
        while (os_next_word(&line, " ", &word)) {
            struct metric_slot *slot = metric_batch_find(batch, metric_span_word(&word, ":"));

            if (slot && metric_span_skip(&word, ":"))
                metric_slot_parse(slot, member, word);
        }
    }
    os_seen_clear(&seen);
}

static const struct metric_source serial = {"/proc/tty/driver/serial", parse_serial};

// clang-format off
#define TAPE(file, semantics, units, help) {"tape.dev." file, METRIC_U64, METRIC_##semantics, units, help, {&tape, .data = "stats/" file}, &tapes.indom}
#define FIBRE(leaf, units, help, ...) {"fchost." leaf, METRIC_U64, METRIC_COUNTER, units, help, {&fibre, __VA_ARGS__}, &hosts.indom}
/* Counts of characters tell the length of a password, so the kernel shows them to root alone. */
#define SERIAL(leaf, semantics, key, help) {"tty.serial." leaf, METRIC_U32, METRIC_##semantics, "none", help, {&serial, key}, &lines, METRIC_ADMIN_ONLY}

static const struct metric_def rows[] = {
    {"hinv.map.scsi", METRIC_STRING, METRIC_DISCRETE, "none", "The block device at a SCSI address", {&scsi}, &scsi_devices},
    {"hinv.ntape", METRIC_U32, METRIC_DISCRETE, "none", "Tape drives", {&tape, "count"}},
    TAPE("in_flight", INSTANT, "count", "Requests in flight"),
    TAPE("io_ns", COUNTER, "nanosec", "Time waiting for requests of any kind"),
    TAPE("read_ns", COUNTER, "nanosec", "Time waiting for reads"),
    TAPE("write_ns", COUNTER, "nanosec", "Time waiting for writes"),
    TAPE("read_cnt", COUNTER, "count", "Reads"),
    TAPE("write_cnt", COUNTER, "count", "Writes"),
    TAPE("other_cnt", COUNTER, "count", "Other requests, such as rewinding"),
    TAPE("resid_cnt", COUNTER, "count", "Reads and writes that moved less than was asked"),
    TAPE("read_byte_cnt", COUNTER, "byte", "Data read"),
    TAPE("write_byte_cnt", COUNTER, "byte", "Data written"),
    {"hinv.nfchost", METRIC_U32, METRIC_DISCRETE, "none", "Fibre Channel hosts", {&fibre, "count"}},
    FIBRE("in.bytes", "byte", "Data received", "rx_words"),
    FIBRE("out.bytes", "byte", "Data sent", "tx_words"),
    FIBRE("in.frames", "count", "Frames received", .data = "statistics/rx_frames"),
    FIBRE("out.frames", "count", "Frames sent", .data = "statistics/tx_frames"),
    FIBRE("error_frames", "count", "Frames received with an error", .data = "statistics/error_frames"),
    FIBRE("dumped_frames", "count", "Frames lost for want of buffers", .data = "statistics/dumped_frames"),
    FIBRE("lip_count", "count", "Loop initialisations", .data = "statistics/lip_count"),
    FIBRE("nos_count", "count", "Times that the link was not operational", .data = "statistics/nos_count"),
    SERIAL("tx", COUNTER, "tx", "Characters sent"),
    SERIAL("rx", COUNTER, "rx", "Characters received"),
    SERIAL("frame", COUNTER, "fe", "Framing errors"),
    SERIAL("parity", COUNTER, "pe", "Parity errors"),
    SERIAL("brk", COUNTER, "brk", "Breaks received"),
    SERIAL("overrun", COUNTER, "oe", "Overruns of the receiver"),
    SERIAL("irq", DISCRETE, "irq", "Interrupt number"),
};
// clang-format on

OS_TABLE(adapters, rows);
