/* The rows of control groups that only version 1 has. */
#include "cgroup.h"

#include <stdio.h>

static void put_ticks(struct cgroup_visit *visit, struct metric_slot *slot, struct metric_span text, const char *key)
{
    os_put(slot, visit->member,
           os_ticks_to_ms(os_of(visit->batch), os_find_number(visit->batch, visit->name, text, key)));
}

static void put_each_cpu(struct cgroup_visit *visit, struct metric_slot *slot, struct metric_span text, const char *key)
{
    uint64_t time;
    char name[16];

    (void)key;
    for (unsigned cpu = 0; metric_span_numbers(&text, &time, 1); cpu++) {
        snprintf(name, sizeof(name), "cpu%u", cpu);
        metric_slot_u64(slot, os_cgroup_part(visit, slot->def->indom, metric_span_of(name)), time);
    }
}

/* A line of a blkio file is like "8:0 Read 123", or "8:0 123". */
struct blkio_line {
    struct metric_span device, key, figure;
    uint64_t number;
};

/* Takes the next line that is about a device. */
static bool next_blkio_line(struct metric_span *text, struct blkio_line *parsed)
{
    struct metric_span line;

    while (metric_span_line(text, &line)) {
        parsed->device = metric_span_word(&line, " ");
        parsed->key = metric_span_word(&line, " ");
        parsed->figure = metric_span_word(&line, " ");
        if (parsed->figure.length == 0) {
            parsed->figure = parsed->key;
            parsed->key = metric_span_of("");
        }
        if (parsed->device.length && memchr(parsed->device.start, ':', parsed->device.length) &&
            metric_span_u64(parsed->figure, &parsed->number))
            return true;
    }
    return false;
}

/* Takes the next device's line with this key. */
static bool next_blkio_figure(struct metric_span *text, const char *key, struct os_seen *seen, struct blkio_line *line)
{
    while (next_blkio_line(text, line))
        if (metric_span_is(line->key, key ? key : "") && os_is_first(seen, line->device, line->figure))
            return true;
    return false;
}

/* from.field is a divisor. */
static void put_blkio_devices(struct cgroup_visit *visit, struct metric_slot *slot, struct metric_span text,
                              const char *key)
{
    struct os_seen seen = {visit->batch, visit->name};
    struct blkio_line line;

    while (next_blkio_figure(&text, key, &seen, &line))
        metric_slot_u64(slot, os_cgroup_device(visit, slot->def->indom, line.device),
                        line.number / slot->def->from.field);
    os_seen_clear(&seen);
}

static const struct block_device *device_of(struct cgroup_visit *visit, const struct blkio_line *line)
{
    const struct block_device *device = os_cgroup_find_device(visit, line->device);

    return device ? device : os_block_unlisted(&visit->stack, line->device);
}

/* The kernel charges a group at each layer that its I/O passes, so the total is taken at the lowest. That is not
 * always a disk: multipath and RAID devices can pass I/O on in their own name, and then the disks show zeros. */
static void put_blkio_total(struct cgroup_visit *visit, struct metric_slot *slot, struct metric_span text,
                            const char *key)
{
    struct os_seen seen = {visit->batch, visit->name};
    const struct block_device *last = NULL;
    struct blkio_line line;
    uint64_t total = 0;

    visit->stack.in_use.count = 0;
    for (struct metric_span rest = text; next_blkio_line(&rest, &line);) {
        const struct block_device *device = line.number ? device_of(visit, &line) : NULL;

        if (device && device != last) { /* a device's lines stand together */
            METRIC_PUSH(visit->stack.in_use, device);
            last = device;
        }
    }
    while (next_blkio_figure(&text, key, &seen, &line)) {
        const struct block_device *device = line.number ? device_of(visit, &line) : NULL;

        if (device && os_block_is_lowest(&visit->stack, device))
            total += line.number;
    }
    metric_slot_u64(slot, visit->member, total / slot->def->from.field);
    os_seen_clear(&seen);
}

// clang-format off
#define STAT(leaf, key, semantics, units, help) CGROUP_ROW("memory.stat." leaf, U64, semantics, units, help, os_memory.groups, 0, os_cgroup_put_word, {"memory.stat", key})
#define TOTAL(key, semantics, units, help) STAT("total." key, "total_" key, semantics, units, help ", with the groups under it")
#define OWN_AND_TOTAL(key, semantics, units, help) STAT(key, key, semantics, units, help), TOTAL(key, semantics, units, help)
#define BLKIO(leaf, file, key, units, divisor, help) \
    CGROUP_ROW("blkio.all." leaf, U64, COUNTER, units, help "\nEach request counts once, at the lowest device that charged the group for it.", os_blkio.groups, divisor, put_blkio_total, {"blkio." file, key}), \
    CGROUP_ROW("blkio.dev." leaf, U64, COUNTER, units, help, os_blkio.parts, divisor, put_blkio_devices, {"blkio." file, key})
#define BY_KIND(file, units, help) \
    BLKIO(file ".read", file, "Read", units, 1, help ": reads"), BLKIO(file ".write", file, "Write", units, 1, help ": writes"), \
    BLKIO(file ".sync", file, "Sync", units, 1, help ": synchronous"), BLKIO(file ".async", file, "Async", units, 1, help ": asynchronous"), \
    BLKIO(file ".total", file, "Total", units, 1, help)

static const struct metric_def rows[] = {
    CGROUP_ROW("cpuacct.usage", U64, COUNTER, "nanosec", "CPU time of the group and those under it", os_cpuacct.groups, 0, os_cgroup_put_word, {"cpuacct.usage"}),
    CGROUP_ROW("cpuacct.usage_percpu", U64, COUNTER, "nanosec", "Time of the group on one CPU", os_cpuacct.parts, 0, put_each_cpu, {"cpuacct.usage_percpu"}),
    CGROUP_ROW("cpuacct.stat.user", U64, COUNTER, "millisec", "CPU time of the group in user mode", os_cpuacct.groups, 0, put_ticks, {"cpuacct.stat", "user"}),
    CGROUP_ROW("cpuacct.stat.system", U64, COUNTER, "millisec", "CPU time of the group in the kernel", os_cpuacct.groups, 0, put_ticks, {"cpuacct.stat", "system"}),
    CGROUP_ROW("netclass.classid", U64, INSTANT, "none", "The traffic class of the group's packets", os_netclass.groups, 0, os_cgroup_put_word, {"net_cls.classid"}),

    OWN_AND_TOTAL("cache", INSTANT, "byte", "Page cache, tmpfs and shared memory"),
    OWN_AND_TOTAL("rss", INSTANT, "byte", "Anonymous memory"),
    OWN_AND_TOTAL("rss_huge", INSTANT, "byte", "Anonymous memory in transparent huge pages"),
    OWN_AND_TOTAL("mapped_file", INSTANT, "byte", "Page cache that processes have mapped"),
    OWN_AND_TOTAL("writeback", INSTANT, "byte", "Memory being written out"),
    OWN_AND_TOTAL("swap", INSTANT, "byte", "Memory in swap"),
    OWN_AND_TOTAL("pgpgin", COUNTER, "count", "Pages charged to the group"),
    OWN_AND_TOTAL("pgpgout", COUNTER, "count", "Pages no longer charged to the group"),
    TOTAL("active_anon", INSTANT, "byte", "Anonymous and shared memory used lately"),
    TOTAL("inactive_anon", INSTANT, "byte", "Anonymous and shared memory not used lately"),
    TOTAL("active_file", INSTANT, "byte", "Page cache used lately"),
    TOTAL("inactive_file", INSTANT, "byte", "Page cache not used lately"),
    TOTAL("unevictable", INSTANT, "byte", "Memory that cannot be reclaimed"),
    TOTAL("pgfault", COUNTER, "count", "Page faults, minor and major"),
    TOTAL("pgmajfault", COUNTER, "count", "Page faults that waited for I/O"),

    BY_KIND("throttle.io_service_bytes", "byte", "Data transferred"),
    BY_KIND("throttle.io_serviced", "count", "Requests issued"),
    /* Only the CFQ scheduler, which Linux 5.0 dropped, has these. */
    BY_KIND("io_service_bytes", "byte", "Data transferred under CFQ"),
    BY_KIND("io_serviced", "count", "Requests issued under CFQ"),
    BY_KIND("io_merged", "count", "Requests merged under CFQ"),
    BY_KIND("io_queued", "count", "Requests now queued under CFQ"),
    BY_KIND("io_service_time", "nanosec", "Time of requests at the device under CFQ"),
    BY_KIND("io_wait_time", "nanosec", "Time of requests in CFQ's queue"),
    BLKIO("sectors", "sectors", NULL, "Kbyte", 2, "Data transferred under CFQ"),
    BLKIO("time", "time", NULL, "millisec", 1, "Time that CFQ gave the group"),
};
// clang-format on

OS_TABLE(cgroup_v1, rows);
