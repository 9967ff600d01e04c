/* What /sys/block and /proc/partitions tell of block devices. */
#include "blockdev.h"
#include "repeats.h"

#include <ctype.h>
#include <stdlib.h>

/* The id that all paths to a disk share, as multipath and udev spell it; NULL if it has none. */
static const char *wwid_of(struct metric_batch *batch, const struct block_device *device, struct metric_arena *arena)
{
    static const char *const kinds[] = {"t10.", "eui.", "naa."}; /* numbered from 1 by SCSI */
    struct block_folder folder = os_block_folder(device);
    struct metric_span text;

    if (!os_read_text(batch, &text, "%s/device/wwid", folder.path) &&
        !os_read_text(batch, &text, "%s/wwid", folder.path))
        return NULL;
    char *id = metric_arena_copy(arena, text.start, text.length);
    for (size_t i = 0; i < METRIC_COUNT(kinds); i++) {
        if (strncmp(id, kinds[i], 4) == 0) {
            id += 3;
            *id = '1' + i;
            break;
        }
    }
    for (char *c = id; *c; c++)
        *c = isspace((unsigned char)*c) ? '_' : *c;
    return id;
}

static void put_scheduler(struct metric_batch *batch, struct metric_member *member, const struct block_device *device)
{
    struct metric_slot *slot = metricd_slot(batch, "scheduler");
    struct metric_span text;

    if (!slot || !os_read_text(batch, &text, "%s/queue/scheduler", os_block_folder(device).path))
        return;
    const char *chosen = memchr(text.start, '[', text.length);
    if (chosen)
        text = (struct metric_span){chosen, text.start + text.length - chosen};
    metric_slot_string(slot, member, metric_span_word(&text, "[] "));
}

/* As the exit status of mdadm --detail --test. */
static uint64_t array_status(struct metric_batch *batch, const struct block_device *device)
{
    struct block_folder folder = os_block_folder(device);
    uint64_t missing = os_read_number(batch, "%s/md/degraded", folder.path);
    struct metric_span state;

    if (!os_read_text(batch, &state, "%s/md/array_state", folder.path))
        return METRIC_UNKNOWN;
    if (metric_span_is(state, "inactive") || metric_span_is(state, "clear") || metric_span_is(state, "broken"))
        return 2;
    return missing != METRIC_UNKNOWN && missing > 0;
}

struct disk_capacity {
    uint64_t major, minor, kib;
};

struct details_read {
    struct metric_batch *batch;
    METRIC_VECTOR(struct disk_capacity) capacities;
    size_t next; /* the file has the order of diskstats, so the search starts after the last one found */
    struct metric_arena arena;
};

/* A line has the major and minor numbers, the size and the name. */
static void read_capacities(struct details_read *reading)
{
    struct os_seen seen = {reading->batch, "/proc/partitions"};
    struct metric_span text, line;
    uint64_t numbers[3];

    if (!metricd_slot(reading->batch, "capacity") || !os_read_text(reading->batch, &text, "/proc/partitions"))
        return;
    while (metric_span_line(&text, &line)) {
        struct metric_span name = line;

        if (metric_span_numbers(&name, numbers, 3) == 3 && os_is_first(&seen, metric_span_trim(name), line))
            METRIC_PUSH(reading->capacities, (struct disk_capacity){numbers[0], numbers[1], numbers[2]});
    }
    os_seen_clear(&seen);
}

static uint64_t capacity_of(struct details_read *reading, const struct block_device *device)
{
    for (size_t i = 0, count = reading->capacities.count; i < count; i++) {
        const struct disk_capacity *entry = &reading->capacities.items[(reading->next + i) % count];

        if (entry->major == device->major && entry->minor == device->minor) {
            reading->next += i + 1;
            return entry->kib;
        }
    }
    return reading->capacities.count ? 0 : METRIC_UNKNOWN; /* the file leaves out empty devices */
}

static void put_device(struct details_read *reading, const struct block_device *device, struct metric_member *member)
{
    struct metric_batch *batch = reading->batch;
    struct metric_slot *status_slot = metricd_slot(batch, "status");
    struct metric_slot *id_slot = metricd_slot(batch, "id");

    metric_slot_string(metricd_slot(batch, "name"), member, metric_span_of(device->name));
    os_put(metricd_slot(batch, "capacity"), member, capacity_of(reading, device));
    if (device->kind == BLOCK_MD && status_slot)
        os_put(status_slot, member, array_status(batch, device));
    if (device->kind != BLOCK_DISK && device->kind != BLOCK_STACKED)
        return;
    put_scheduler(batch, member, device);
    const char *id = id_slot ? wwid_of(batch, device, &reading->arena) : NULL;
    if (id)
        metric_slot_string(id_slot, member, metric_span_of(id));
}

struct disk_path {
    const char *wwid;
    const struct block_device *device;
};

static int by_wwid(const void *a, const void *b)
{
    const struct disk_path *first = a, *second = b;
    int order = strcmp(first->wwid, second->wwid);

    return order ? order : strverscmp(first->device->name, second->device->name);
}

/* Returns the first path to the next disk. */
static const struct disk_path *put_paths(struct details_read *reading, const struct disk_path *first,
                                         const struct disk_path *end)
{
    struct metric_member *member = metric_batch_member(reading->batch, &os_wwids, metric_span_of(first->wwid));
    struct metric_buffer names = {0};
    uint64_t totals[BLOCK_FIELDS];
    uint64_t capacity = capacity_of(reading, first->device);
    const struct disk_path *path;

    os_set_unknown(totals, BLOCK_FIELDS);
    for (path = first; path < end && strcmp(path->wwid, first->wwid) == 0; path++) {
        os_add_fields(totals, path->device->fields, BLOCK_FIELDS);
        metric_buffer_printf(&names, "%s%s", names.length ? " " : "", path->device->name);
        if (capacity_of(reading, path->device) != capacity)
            metric_batch_warn(reading->batch, "%s and %s have one world-wide id but different sizes; the first is used",
                              first->device->name, path->device->name);
    }
    metric_batch_fields(reading->batch, member, totals, BLOCK_FIELDS);
    metric_slot_string(metricd_slot(reading->batch, "paths"), member, metric_span_of(metric_buffer_text(&names)));
    os_put(metricd_slot(reading->batch, "capacity"), member, capacity);
    put_scheduler(reading->batch, member, first->device);
    metric_buffer_free(&names);
    return path;
}

static void put_wwids(struct details_read *reading, const struct block_devices *devices)
{
    struct disk_path *paths = metric_arena_alloc(&reading->arena, devices->now.count + 1, sizeof(*paths));
    struct disk_path *end = paths;

    for (size_t i = 0; i < devices->now.count; i++) {
        const struct block_device *device = &devices->now.items[i];
        const char *wwid = device->kind == BLOCK_DISK ? wwid_of(reading->batch, device, &reading->arena) : NULL;

        if (wwid)
            *end++ = (struct disk_path){wwid, device};
    }
    qsort(paths, end - paths, sizeof(*paths), by_wwid);
    for (const struct disk_path *path = paths; path < end;)
        path = put_paths(reading, path, end);
}

static void parse(struct metric_span text, struct metric_batch *batch)
{
    struct block_devices *devices = metric_batch_state(batch);
    struct details_read reading = {batch};

    os_block_update(devices, text, batch);
    read_capacities(&reading);
    for (size_t i = 0; i < devices->now.count; i++) {
        struct metric_member *member = os_block_member(batch, &devices->now.items[i]);

        if (member)
            put_device(&reading, &devices->now.items[i], member);
    }
    if (metric_batch_wants(batch, &os_wwids))
        put_wwids(&reading, devices);
    free(reading.capacities.items);
    metric_arena_free(&reading.arena);
}

/* Reading a queue's settings waits while the queue is frozen. */
const struct metric_source os_block_details = {"/proc/diskstats", parse, .flags = METRIC_OWN_THREAD,
                                               .state_size = sizeof(struct block_devices), .close = os_block_close};

// clang-format off
#define TEXT(name, key, indom, help) {name, METRIC_STRING, METRIC_DISCRETE, "none", help, {&os_block_details, key}, &indom}
#define CAPACITY(subtree, indom) {subtree ".capacity", METRIC_U64, METRIC_DISCRETE, "Kbyte", "Size of the device", {&os_block_details, "capacity"}, &indom}

static const struct metric_def rows[] = {
    CAPACITY("disk.dev", os_disks),
    CAPACITY("disk.partitions", os_partitions),
    CAPACITY("disk.dm", os_mapped),
    CAPACITY("disk.md", os_arrays),
    CAPACITY("disk.wwid", os_wwids),
    CAPACITY("zram", os_zrams),
    TEXT("disk.dev.scheduler", "scheduler", os_disks, "The I/O scheduler in use"),
    TEXT("disk.wwid.scheduler", "scheduler", os_wwids, "The I/O scheduler of the first path"),
    TEXT("disk.wwid.scsi_paths", "paths", os_wwids, "The devices that lead to the disk"),
    TEXT("hinv.map.dmname", "name", os_mapped, "The kernel's name for the device, such as dm-0"),
    TEXT("hinv.map.mdname", "name", os_arrays, "The kernel's name for the array, such as md0"),
    TEXT("hinv.map.scsi_id", "id", os_disks, "World-wide id of the disk"),
    {"disk.md.status", METRIC_I32, METRIC_INSTANT, "none", "0 if the array is whole, 1 if it lacks a disk, 2 if it cannot be used",
        {&os_block_details, "status"}, &os_arrays},
};
// clang-format on

OS_TABLE(disk_details, rows);
