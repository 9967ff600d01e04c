/* The rows of control groups that version 2 has, with their places in version 1 too. */
#include "cgroup.h"

#include "container.h"
#include "mounts.h"
#include "pressure.h"

#include <stdlib.h>

void os_cgroup_put_word(struct cgroup_visit *visit, struct metric_slot *slot, struct metric_span text, const char *key)
{
    if (key && !os_find(visit->batch, visit->name, text, key, &text))
        return;
    struct metric_span word = metric_span_trim(text);
    for (int i = 0; slot->def->type != METRIC_STRING && i <= slot->def->from.field; i++)
        word = metric_span_word(&text, " \n");
    if (word.length)
        metric_slot_parse(slot, visit->member, word);
}

/* For no limit, version 2 says "max", and version 1 gives a number close to 2^63. */
static void put_limit(struct cgroup_visit *visit, struct metric_slot *slot, struct metric_span text, const char *key)
{
    uint64_t limit;

    (void)key;
    if (metric_span_u64(metric_span_trim(text), &limit) && limit < INT64_MAX / 2)
        metric_slot_u64(slot, visit->member, limit);
}

static void put_quota(struct cgroup_visit *visit, struct metric_slot *slot, struct metric_span text, const char *key)
{
    os_cgroup_put_word(visit, slot, metric_span_skip(&text, "max ") ? metric_span_of("-1") : text, key);
}

static void put_period(struct cgroup_visit *visit, struct metric_slot *slot, struct metric_span text, const char *key)
{
    if (visit->v2) /* the quota comes first */
        metric_span_word(&text, " ");
    os_cgroup_put_word(visit, slot, text, key);
}

static void put_throttled(struct cgroup_visit *visit, struct metric_slot *slot, struct metric_span text,
                          const char *key)
{
    uint64_t time = os_find_number(visit->batch, visit->name, text, key);

    if (time != METRIC_UNKNOWN)
        metric_slot_u64(slot, visit->member, visit->v2 ? time * 1000 : time);
}

/* Since Linux 5.9 the kernel splits these into anon and file. */
static void put_workingset(struct cgroup_visit *visit, struct metric_slot *slot, struct metric_span text,
                           const char *key)
{
    struct os_seen seen = {visit->batch, visit->name};
    struct metric_span line;
    uint64_t total = METRIC_UNKNOWN;
    uint64_t number;

    while (metric_span_line(&text, &line)) {
        struct metric_span name = metric_span_word(&line, " ");
        struct metric_span suffix = name;

        if (metric_span_skip(&suffix, key) && os_is_first(&seen, name, line) && metric_span_numbers(&line, &number, 1))
            os_add_fields(&total, &number, 1);
    }
    os_seen_clear(&seen);
    os_put(slot, visit->member, total);
}

static void put_pressure(struct cgroup_visit *visit, struct metric_slot *slot, struct metric_span text, const char *key)
{
    if (os_find(visit->batch, visit->name, text, key, &text) && os_pressure_field(text, slot->def->from.field, &text))
        metric_slot_parse(slot, visit->member, text);
}

/* Lines are like "8:0 rbytes=1 wbytes=2". */
static void put_io(struct cgroup_visit *visit, struct metric_slot *slot, struct metric_span text, const char *key)
{
    struct os_seen seen = {visit->batch, visit->name};
    struct metric_span line, word;

    while (metric_span_line(&text, &line)) {
        struct metric_span device = metric_span_word(&line, " ");

        while (os_next_word(&line, " ", &word)) {
            if (memchr(word.start, ':', word.length)) /* some kernels end no line for an idle device */
                device = word;
            else if (metric_span_skip(&word, key) && os_is_first(&seen, device, word))
                metric_slot_parse(slot, os_cgroup_device(visit, slot->def->indom, device), word);
        }
    }
    os_seen_clear(&seen);
}

static void put_container(struct cgroup_visit *visit, struct metric_slot *slot, struct metric_span text,
                          const char *key)
{
    struct metric_span id = os_container_id(metric_span_of(visit->name));

    (void)text;
    (void)key;
    if (id.length)
        metric_slot_string(slot, visit->member, id);
}

static const struct metric_indom controllers = {"cgroup_subsystem", "Controllers that the kernel has"};
static const struct metric_indom mount_points = {"cgroup_mount", "Where trees of control groups are mounted"};

static void parse_controllers(struct metric_span text, struct metric_batch *batch)
{
    struct os_seen seen = {batch};
    struct metric_span line;
    uint64_t fields[3];
    uint64_t count = 0;

    while (metric_span_line(&text, &line)) {
        struct metric_span name = metric_span_word(&line, " \t");

        if (os_is_first(&seen, name, line) && metric_span_numbers(&line, fields, 3) == 3) {
            metric_batch_fields(batch, metric_batch_member(batch, &controllers, name), fields, 3);
            count++;
        }
    }
    os_seen_clear(&seen);
    metric_slot_u64(metricd_slot(batch, "count"), NULL, count);
}

/* Version 2 lists its controllers in a file. Version 1 has them among the options of its mount. */
static void put_mount(struct metric_batch *batch, const struct os_mount *mount)
{
    static const char other_options[] = "rw,ro,nosuid,nodev,noexec,relatime,noatime,seclabel,xattr,noprefix,"
                                        "clone_children,cpuset_v2_mode,favordynmods";
    struct metric_span text = metric_span_of(mount->options);
    struct metric_span word;
    struct metric_buffer list = {0};
    bool v2 = strcmp(mount->type, "cgroup2") == 0;

    if (v2 && !os_read_text(batch, &text, "%s/cgroup.controllers", mount->folder))
        text.length = 0;
    while (os_next_word(&text, ", ", &word)) {
        char *option = metric_format("%.*s", METRIC_SPAN_ARGS(word));

        if (!strchr(option, '=') && !os_has_option(other_options, option))
            metric_buffer_printf(&list, "%s%s", list.length ? "," : "", option);
        free(option);
    }
    metric_slot_string(metricd_slot(batch, "list"),
                       metric_batch_member(batch, &mount_points, metric_span_of(mount->folder)),
                       metric_span_of(metric_buffer_text(&list)));
    metric_buffer_free(&list);
}

static void read_mounts(struct metric_batch *batch)
{
    struct os_mounts mounts = {0};
    uint64_t count = 0;

    if (!os_mounts_read(batch, &mounts))
        return;
    for (size_t i = 0; i < mounts.list.count; i++) {
        const struct os_mount *mount = &mounts.list.items[i];

        if (os_has_option("cgroup,cgroup2", mount->type) && !mount->hidden) {
            put_mount(batch, mount);
            count++;
        }
    }
    metric_slot_u64(metricd_slot(batch, "count"), NULL, count);
    os_mounts_free(&mounts);
}

static const struct metric_source kernel = {"/proc/cgroups", parse_controllers};
static const struct metric_source mounted = {.read = read_mounts};

// clang-format off
#define CPU(leaf, help) CGROUP_ROW("cpu.stat." leaf, U64, COUNTER, "microsec", help, os_unified.groups, 0, os_cgroup_put_word, .v2 = {"cpu.stat", leaf "_usec"})
#define IO(key, units, help) CGROUP_ROW("io.stat." key, U64, COUNTER, units, help, os_unified.parts, 0, put_io, .v2 = {"io.stat", key "="})
#define STALL_ROW(file, line, leaf, type, units, word, help) \
    CGROUP_ROW("pressure." file "." line "." leaf, type, INSTANT, units, help, os_unified.groups, word, put_pressure, .v2 = {file ".pressure", line})
#define STALL(file, line, when) \
    STALL_ROW(file, line, "avg10sec", FLOAT, "none", PRESSURE_AVG10, "Percentage of the last 10 seconds " when), \
    STALL_ROW(file, line, "avg1min", FLOAT, "none", PRESSURE_AVG60, "Percentage of the last minute " when), \
    STALL_ROW(file, line, "avg5min", FLOAT, "none", PRESSURE_AVG300, "Percentage of the last 5 minutes " when), \
    STALL_ROW(file, line, "total", U64, "microsec", PRESSURE_TOTAL, "All the time so far " when)
#define MEMORY(leaf, semantics, units, help, ...) CGROUP_ROW("memory." leaf, U64, semantics, units, help, os_memory.groups, 0, __VA_ARGS__)
#define SIZE(key, help) MEMORY("stat." key, INSTANT, "byte", help, os_cgroup_put_word, {"memory.stat", key}, {"memory.stat", key})
#define EVENTS(key, help) MEMORY("stat." key, COUNTER, "count", help, os_cgroup_put_word, {"memory.stat", key}, {"memory.stat", key})
#define WORKINGSET(leaf, help) \
    MEMORY("stat.workingset." leaf, COUNTER, "count", help, put_workingset, {"memory.stat", "workingset_" leaf}, {"memory.stat", "workingset_" leaf})
#define SCHED(leaf, type, semantics, units, help, ...) CGROUP_ROW("cpusched." leaf, type, semantics, units, help, os_cpusched.groups, 0, __VA_ARGS__)
#define CPUSET(leaf, help) \
    CGROUP_ROW("cpuset." leaf, STRING, INSTANT, "none", help, os_cpuset.groups, 0, os_cgroup_put_word, {"cpuset." leaf}, {"cpuset." leaf ".effective"})
#define CONTAINER(tree) \
    CGROUP_ROW(#tree ".id.container", STRING, DISCRETE, "none", "Id of the group's container, if it has one", os_##tree.groups, 0, put_container, {""}, {""})

static const struct metric_def rows[] = {
    CPU("usage", "CPU time of the group and those under it"),
    CPU("user", "CPU time of the group in user mode"),
    CPU("system", "CPU time of the group in the kernel"),
    IO("rbytes", "byte", "Data read"),
    IO("wbytes", "byte", "Data written"),
    IO("dbytes", "byte", "Data discarded"),
    IO("rios", "count", "Reads"),
    IO("wios", "count", "Writes"),
    IO("dios", "count", "Discards"),
    STALL("cpu", "some", "in which some of its tasks waited for a CPU"),
    STALL("io", "some", "in which some of its tasks waited for I/O"),
    STALL("io", "full", "in which all its busy tasks waited for I/O"),
    STALL("memory", "some", "in which some of its tasks waited for memory"),
    STALL("memory", "full", "in which all its busy tasks waited for memory"),
    STALL("irq", "full", "that interrupts took from its tasks"),

    MEMORY("current", INSTANT, "byte", "Memory of the group and those under it, page cache included", os_cgroup_put_word, {"memory.usage_in_bytes"}, {"memory.current"}),
    MEMORY("usage", INSTANT, "byte", "The same as cgroup.memory.current", os_cgroup_put_word, {"memory.usage_in_bytes"}, {"memory.current"}),
    MEMORY("limit", INSTANT, "byte", "The group's own limit on memory; no value if it has none", put_limit, {"memory.limit_in_bytes"}, {"memory.max"}),
    MEMORY("failcnt", COUNTER, "count", "Times that the group reached its limit", os_cgroup_put_word, {"memory.failcnt"}, {"memory.events", "max"}),
    MEMORY("oom_kill", COUNTER, "count", "Processes of the group killed for want of memory", os_cgroup_put_word, {"memory.oom_control", "oom_kill"}, {"memory.events", "oom_kill"}),
    SIZE("anon", "Anonymous memory"),
    SIZE("anon_thp", "Anonymous memory in transparent huge pages"),
    SIZE("file", "Page cache, tmpfs and shared memory"),
    SIZE("file_dirty", "Page cache that waits to be written out"),
    SIZE("file_mapped", "Page cache that processes have mapped"),
    SIZE("file_writeback", "Page cache being written out"),
    SIZE("shmem", "Shared memory and tmpfs"),
    SIZE("active_anon", "Anonymous and shared memory used lately"),
    SIZE("inactive_anon", "Anonymous and shared memory not used lately"),
    SIZE("active_file", "Page cache used lately"),
    SIZE("inactive_file", "Page cache not used lately"),
    SIZE("unevictable", "Memory that cannot be reclaimed"),
    SIZE("kernel_stack", "Kernel stacks"),
    SIZE("slab", "The kernel's objects"),
    SIZE("slab_reclaimable", "The kernel's objects that can be reclaimed"),
    SIZE("slab_unreclaimable", "The kernel's objects that cannot be reclaimed"),
    SIZE("sock", "Buffers of sockets"),
    EVENTS("pgfault", "Page faults, minor and major"),
    EVENTS("pgmajfault", "Page faults that waited for I/O"),
    EVENTS("pgactivate", "Pages moved to an active list"),
    EVENTS("pgdeactivate", "Pages moved to an inactive list"),
    EVENTS("pglazyfree", "Pages given up by MADV_FREE"),
    EVENTS("pglazyfreed", "Pages reclaimed after MADV_FREE"),
    EVENTS("pgrefill", "Active pages examined for ageing"),
    EVENTS("pgscan", "Pages scanned for reclaim"),
    EVENTS("pgsteal", "Pages reclaimed"),
    EVENTS("thp_collapse_alloc", "Huge pages allocated to replace runs of small ones"),
    EVENTS("thp_fault_alloc", "Faults served with a huge page"),
    WORKINGSET("refault", "Evicted pages that were needed again"),
    WORKINGSET("activate", "Evicted pages that came back soon enough to be made active"),
    WORKINGSET("nodereclaim", "Nodes that tracked evicted pages, reclaimed"),

    SCHED("cfs_period", U64, INSTANT, "microsec", "The period for which the quota holds", put_period, {"cpu.cfs_period_us"}, {"cpu.max"}),
    SCHED("cfs_quota", I64, INSTANT, "microsec", "CPU time allowed in each period; -1 for no limit", put_quota, {"cpu.cfs_quota_us"}, {"cpu.max"}),
    SCHED("periods", U64, INSTANT, "none", "Periods so far in which the group ran under a quota", os_cgroup_put_word, {"cpu.stat", "nr_periods"}, {"cpu.stat", "nr_periods"}),
    SCHED("throttled", U64, INSTANT, "none", "Periods so far in which the group used up its quota", os_cgroup_put_word, {"cpu.stat", "nr_throttled"}, {"cpu.stat", "nr_throttled"}),
    SCHED("throttled_time", U64, COUNTER, "nanosec", "Time for which the quota kept the group from running", put_throttled, {"cpu.stat", "throttled_time"}, {"cpu.stat", "throttled_usec"}),
    SCHED("shares", U64, INSTANT, "none", "Weight of the group beside its siblings, in version 1", os_cgroup_put_word, {"cpu.shares"}),
    CPUSET("cpus", "The CPUs that the group may use"),
    CPUSET("mems", "The NUMA nodes that the group may use"),
    CONTAINER(memory), CONTAINER(cpusched), CONTAINER(cpuset), CONTAINER(cpuacct), CONTAINER(blkio), CONTAINER(netclass),

    {"cgroup.subsys.count", METRIC_U32, METRIC_INSTANT, "count", "Controllers in /proc/cgroups", {&kernel, "count"}},
    {"cgroup.subsys.hierarchy", METRIC_U32, METRIC_INSTANT, "none", "The controller's tree of version 1, or 0", {&kernel, .field = 0}, &controllers},
    {"cgroup.subsys.num_cgroups", METRIC_U32, METRIC_INSTANT, "none", "Groups in the controller's tree", {&kernel, .field = 1}, &controllers},
    {"cgroup.subsys.enabled", METRIC_U32, METRIC_INSTANT, "none", "1 if the controller is enabled, else 0", {&kernel, .field = 2}, &controllers},
    {"cgroup.mounts.count", METRIC_U32, METRIC_INSTANT, "count", "Mounted trees of control groups", {&mounted, "count"}},
    {"cgroup.mounts.subsys", METRIC_STRING, METRIC_INSTANT, "none", "The controllers of the tree", {&mounted, "list"}, &mount_points},
};
// clang-format on

OS_TABLE(cgroup, rows);
