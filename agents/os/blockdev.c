/* Reading /proc/diskstats, and telling disks from what is built on them.
 *
 * The file does not say what a device is. That is worked out once, when it first appears: from its name, from whether
 * it is named as a partition of another, and from whether /sys shows devices beneath it. The last read is kept, both
 * for those kinds and to notice times that have wrapped. */
#include "blockdev.h"

#include "repeats.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

static const struct {
    const char *pattern;
    enum block_kind kind;
} known[] = {
    {"dm-[0-9]*", BLOCK_DM},         {"md[0-9_]*", BLOCK_MD},       {"zram[0-9]*", BLOCK_ZRAM},
    {"loop[0-9]*", BLOCK_OTHER},     {"ram[0-9]*", BLOCK_OTHER},    {"sr[0-9]*", BLOCK_OTHER},
    {"bcache[0-9]*", BLOCK_STACKED}, {"drbd[0-9]*", BLOCK_STACKED}, {"zd[0-9]*", BLOCK_STACKED},
    {"emcpower*", BLOCK_STACKED},    {"VxVM*", BLOCK_STACKED},      {"VxDMP*", BLOCK_STACKED},
    {"fd[0-9]*", BLOCK_PARTITION}, /* where PCP lists floppy drives, out of the totals */
};

struct block_folder os_block_folder(const struct block_device *device)
{
    struct block_folder folder;
    int name_at = strlen("/sys/block/");

    snprintf(folder.path, sizeof(folder.path), "/sys/block/%s", device->name);
    for (char *slash = strchr(folder.path + name_at, '/'); slash; slash = strchr(slash, '/'))
        *slash = '!';
    return folder;
}

bool os_block_parse_numbers(struct metric_span text, uint64_t *major, uint64_t *minor)
{
    struct metric_span first = metric_span_word(&text, ":");

    return metric_span_skip(&text, ":") && metric_span_u64(first, major) && metric_span_u64(text, minor);
}

/* The kernel names a partition by its disk and a number, with a "p" between if the disk's name ends in a digit. */
bool os_block_is_partition_of(const char *name, const char *whole)
{
    struct metric_span rest = metric_span_of(name);
    uint64_t number;

    if (!*whole || !metric_span_skip(&rest, whole))
        return false;
    if (isdigit((unsigned char)whole[strlen(whole) - 1]) && !metric_span_skip(&rest, "p"))
        return false;
    return metric_span_u64(rest, &number);
}

/* Partitions follow their disk, so the search goes backwards. */
static bool is_partition(const struct block_devices *devices, size_t index)
{
    const char *name = devices->now.items[index].name;
    size_t count = devices->now.count;

    for (size_t back = 1; back < count; back++)
        if (os_block_is_partition_of(name, devices->now.items[(index + count - back) % count].name))
            return true;
    return false;
}

/* With native multipathing, nvme0n1 passes its I/O to paths like nvme0c2n1. */
static bool has_paths(const struct block_devices *devices, const char *name)
{
    const char *namespace = strrchr(name, 'n');
    char pattern[160];

    if (fnmatch("nvme[0-9]*n[0-9]*", name, 0) != 0 || strchr(name, 'c'))
        return false;
    snprintf(pattern, sizeof(pattern), "%.*sc[0-9]*%s", (int)(namespace - name), name, namespace);
    for (size_t i = 0; i < devices->now.count; i++)
        if (fnmatch(pattern, devices->now.items[i].name, 0) == 0)
            return true;
    return false;
}

static enum block_kind classify(const struct block_devices *devices, size_t index, struct metric_batch *batch)
{
    const struct block_device *device = &devices->now.items[index];

    for (size_t i = 0; i < METRIC_COUNT(known); i++) {
        if (fnmatch(known[i].pattern, device->name, 0) != 0)
            continue;
        bool divisible = known[i].kind == BLOCK_MD || known[i].kind == BLOCK_STACKED;
        return divisible && is_partition(devices, index) ? BLOCK_PARTITION : known[i].kind;
    }
    if (is_partition(devices, index))
        return BLOCK_PARTITION;

    struct os_listing beneath = os_list(batch, "%s/slaves", os_block_folder(device).path);
    bool stacked = beneath.count > 0 || has_paths(devices, device->name);
    os_listing_free(&beneath);
    return stacked ? BLOCK_STACKED : BLOCK_DISK;
}

/* The kernel prints times as 32 bits. One that falls while the counts of I/O do not has wrapped. */
static void carry_times(uint64_t *fields, const uint64_t *before)
{
    static const enum block_field times[] = {READ_MS, WRITE_MS, BUSY_MS, QUEUE_MS, DISCARD_MS, FLUSH_MS};

    if (fields[READS] < before[READS] || fields[WRITES] < before[WRITES])
        return;
    for (size_t i = 0; i < METRIC_COUNT(times); i++) {
        uint64_t *time = &fields[times[i]];
        uint64_t last = before[times[i]];
        uint32_t step = *time - last;

        if (*time > UINT32_MAX || last == METRIC_UNKNOWN)
            continue;
        if (*time >= (uint32_t)last || step <= INT32_MAX)
            *time = last + step;
    }
}

static uint64_t sectors_to_kib(uint64_t sectors)
{
    return sectors == METRIC_UNKNOWN ? sectors : sectors / 2;
}

static void add_derived_fields(uint64_t *fields)
{
    fields[TRANSFERS] = fields[READS] + fields[WRITES];
    fields[TRANSFER_SECTORS] = fields[READ_SECTORS] + fields[WRITE_SECTORS];
    fields[TRANSFER_MS] = fields[READ_MS] + fields[WRITE_MS];
    fields[READ_KIB] = sectors_to_kib(fields[READ_SECTORS]);
    fields[WRITE_KIB] = sectors_to_kib(fields[WRITE_SECTORS]);
    fields[TRANSFER_KIB] = sectors_to_kib(fields[TRANSFER_SECTORS]);
    fields[DISCARD_KIB] = sectors_to_kib(fields[DISCARD_SECTORS]);
}

/* Devices keep their order, so the search starts after the last one found. */
static const struct block_device *find_before(const struct block_devices *devices, const struct block_device *device,
                                              size_t *next)
{
    for (size_t i = 0, count = devices->before.count; i < count; i++) {
        size_t at = *next + i < count ? *next + i : *next + i - count;
        const struct block_device *old = &devices->before.items[at];

        if (old->minor == device->minor && old->major == device->major && strcmp(old->name, device->name) == 0) {
            *next = at + 1;
            return old;
        }
    }
    return NULL;
}

static bool parse_line(struct metric_span line, struct block_devices *devices, struct os_seen *seen, size_t *next)
{
    struct block_device device = {0};
    uint64_t numbers[2];

    if (metric_span_numbers(&line, numbers, 2) != 2)
        return false;
    struct metric_span name = metric_span_word(&line, " \t");
    if (name.length == 0 || name.length >= sizeof(device.name))
        return false;
    if (!os_is_first(seen, name, line))
        return true;
    memcpy(device.name, name.start, name.length);
    device.major = numbers[0];
    device.minor = numbers[1];

    const struct block_device *old = find_before(devices, &device, next);
    if (old) {
        device.kind = old->kind;
        device.classified = true;
    }
    if (!old || old->kind != BLOCK_OTHER) {
        os_set_unknown(device.fields, BLOCK_FIELDS);
        size_t count = metric_span_numbers(&line, device.fields, BLOCK_COLUMNS);
        if (count <= QUEUE_MS || (count < BLOCK_COLUMNS && metric_span_trim(line).length))
            return false;
        if (old)
            carry_times(device.fields, old->fields);
        add_derived_fields(device.fields);
    }
    METRIC_PUSH(devices->now, device);
    return true;
}

void os_block_update(struct block_devices *devices, struct metric_span text, struct metric_batch *batch)
{
    __typeof__(devices->now) spare = devices->before;
    struct os_seen seen = {batch};
    struct metric_span line;
    bool newcomers = false;
    size_t next = 0;

    devices->before = devices->now;
    devices->now = spare;
    devices->now.count = 0;
    for (unsigned n = 1; metric_span_line(&text, &line); n++)
        if (!parse_line(line, devices, &seen, &next) && metric_span_trim(line).length)
            metric_batch_warn(batch, "line %u is malformed", n);
    os_seen_clear(&seen);
    for (size_t i = 0; i < devices->now.count; i++)
        if (!devices->now.items[i].classified)
            newcomers = true;
    for (size_t i = 0; newcomers && i < devices->now.count; i++) {
        struct block_device *device = &devices->now.items[i];

        if (!device->classified)
            device->kind = classify(devices, i, batch);
        else if (device->kind == BLOCK_DISK && has_paths(devices, device->name))
            device->kind = BLOCK_STACKED;
    }
}

void os_block_close(void *devices)
{
    free(((struct block_devices *)devices)->now.items);
    free(((struct block_devices *)devices)->before.items);
}
