/* What the processors are and how they run: /proc/cpuinfo and /sys/devices/system/cpu. */
#include "repeats.h"

#include <stdio.h>

#define CPUS "/sys/devices/system/cpu"

/* Other architectures' words for x86's keys. */
static struct metric_span usual_key(struct metric_span key)
{
    static const char *const synonyms[][2] = {
        {"BogoMIPS", "bogomips"}, {"Features", "flags"},        {"CPU implementer", "vendor_id"},
        {"CPU part", "model"},    {"CPU revision", "stepping"}, {"cpu", "model name"},
    };

    for (size_t i = 0; i < METRIC_COUNT(synonyms); i++)
        if (metric_span_is(key, synonyms[i][0]))
            return metric_span_of(synonyms[i][1]);
    return key;
}

static void put_description(struct os_seen *seen, struct metric_member *cpu, struct metric_span key,
                            struct metric_span value)
{
    struct metric_slot *slot = metric_batch_find(seen->batch, usual_key(key));
    char name[128];

    if (!slot)
        return;
    snprintf(name, sizeof(name), "%.*s of %s", METRIC_SPAN_ARGS(key), metric_member_name(cpu));
    if (os_is_first(seen, metric_span_of(name), value))
        metric_slot_parse(slot, cpu, slot->def->type == METRIC_STRING ? value : metric_span_word(&value, " "));
}

static void parse_cpuinfo(struct metric_span text, struct metric_batch *batch)
{
    struct metric_member *cpu = NULL;
    struct os_seen seen = {batch};
    struct metric_span line;
    uint32_t number;

    while (metric_span_line(&text, &line)) {
        struct metric_span key = metric_span_trim(metric_span_word(&line, ":"));

        metric_span_skip(&line, ":");
        line = metric_span_trim(line);
        if (key.length == 0)
            cpu = NULL;
        else if (metric_span_is(key, "processor"))
            cpu = os_numbered(line, "", OS_MAX_CPUS, &number) ? os_cpu(batch, number) : NULL;
        else if (cpu && line.length)
            put_description(&seen, cpu, key, line);
    }
    os_seen_clear(&seen);
}

static uint64_t node_of(struct metric_batch *batch, const char *folder, uint32_t cpu)
{
    struct os_listing own = os_list(batch, "%s", folder);
    uint64_t found = METRIC_UNKNOWN;
    uint32_t node;

    for (int i = 0; i < own.count; i++)
        if (os_numbered(metric_span_of(own.entries[i]->d_name), "node", OS_MAX_NODES, &node))
            found = node;
    os_listing_free(&own);
    if (found != METRIC_UNKNOWN)
        return found;

    struct os_listing nodes = os_list(batch, "/sys/devices/system/node");
    for (int i = 0; i < nodes.count; i++)
        if (os_numbered(metric_span_of(nodes.entries[i]->d_name), "node", OS_MAX_NODES, &node) &&
            os_exists(batch, "/sys/devices/system/node/node%u/cpu%u", node, cpu))
            found = node;
    os_listing_free(&nodes);
    return found;
}

/* Each line is a frequency, and the ticks spent at it. */
static uint64_t time_in_states(struct metric_batch *batch, const char *folder)
{
    struct metric_span text, line;
    uint64_t pair[2];
    uint64_t ticks = 0;

    if (!os_read_text(batch, &text, "%s/cpufreq/stats/time_in_state", folder))
        return METRIC_UNKNOWN;
    while (metric_span_line(&text, &line))
        if (metric_span_numbers(&line, pair, 2) == 2)
            ticks += pair[1];
    return os_ticks_to_ms(os_of(batch), ticks);
}

static void put_processor(struct metric_batch *batch, uint32_t number)
{
    struct metric_member *cpu = os_cpu(batch, number);
    struct metric_slot *online = metricd_slot(batch, "online");
    struct metric_slot *node = metricd_slot(batch, "node");
    struct metric_slot *time = metricd_slot(batch, "time");
    char folder[64];

    snprintf(folder, sizeof(folder), CPUS "/cpu%u", number);
    os_put_files(batch, &os_cpus, cpu, folder);
    metric_slot_u64(metricd_slot(batch, "number"), cpu, number);
    if (online) /* one that cannot be taken offline has no such file */
        metric_slot_u64(online, cpu, os_read_number(batch, "%s/online", folder) != 0);
    if (node)
        os_put(node, cpu, node_of(batch, folder, number));
    if (time)
        os_put(time, cpu, time_in_states(batch, folder));
}

static void read_processors(struct metric_batch *batch)
{
    struct os_listing listing = os_list(batch, CPUS);
    uint32_t number;

    for (int i = 0; i < listing.count; i++)
        if (os_numbered(metric_span_of(listing.entries[i]->d_name), "cpu", OS_MAX_CPUS, &number))
            put_processor(batch, number);
    os_listing_free(&listing);
}

/* Some kernels wake every processor, and wait, to learn its clock rate. */
static const struct metric_source cpuinfo = {"/proc/cpuinfo", parse_cpuinfo, .flags = METRIC_OWN_THREAD};
static const struct metric_source sysfs = {.read = read_processors};

// clang-format off
#define CPU(name, type, semantics, units, help, ...) {"hinv." name, METRIC_##type, METRIC_##semantics, units, help, {__VA_ARGS__}, &os_cpus}

static const struct metric_def rows[] = {
    CPU("cpu.vendor", STRING, DISCRETE, "none", "Maker of the processor", &cpuinfo, "vendor_id"),
    CPU("cpu.model", STRING, DISCRETE, "none", "Model number of the processor", &cpuinfo, "model"),
    CPU("cpu.model_name", STRING, DISCRETE, "none", "Model name of the processor", &cpuinfo, "model name"),
    CPU("cpu.stepping", STRING, DISCRETE, "none", "Revision of the processor", &cpuinfo, "stepping"),
    CPU("cpu.flags", STRING, DISCRETE, "none", "Features of the processor", &cpuinfo, "flags"),
    CPU("cpu.clock", FLOAT, DISCRETE, "/ microsec", "Clock rate in MHz", &cpuinfo, "cpu MHz"),
    CPU("cpu.bogomips", FLOAT, DISCRETE, "none", "Speed of the kernel's delay loop", &cpuinfo, "bogomips"),
    CPU("cpu.cache", U32, DISCRETE, "Kbyte", "Size of the processor's cache", &cpuinfo, "cache size"),
    CPU("cpu.cache_alignment", U32, DISCRETE, "none", "Bytes in a cache line", &cpuinfo, "cache_alignment"),
    CPU("cpu.online", U32, INSTANT, "none", "1 if the CPU is online, else 0", &sysfs, "online"),
    CPU("map.cpu_num", U32, DISCRETE, "none", "The kernel's number for the CPU", &sysfs, "number"),
    CPU("map.cpu_node", U32, DISCRETE, "none", "The NUMA node of the CPU", &sysfs, "node"),
    CPU("cpu.frequency_scaling.count", U64, COUNTER, "count", "Changes of clock rate", &sysfs, .data = "cpufreq/stats/total_trans"),
    CPU("cpu.frequency_scaling.time", U64, COUNTER, "microsec", "Time accounted to all clock rates", &sysfs, "time", .units = "millisec"),
    CPU("cpu.frequency_scaling.max", U32, INSTANT, "/ microsec", "Highest clock rate allowed, in MHz", &sysfs, .units = "/ millisec", .data = "cpufreq/scaling_max_freq"),
    CPU("cpu.frequency_scaling.min", U32, INSTANT, "/ microsec", "Lowest clock rate allowed, in MHz", &sysfs, .units = "/ millisec", .data = "cpufreq/scaling_min_freq"),
    CPU("cpu.thermal_throttle.core.count", U64, COUNTER, "count", "Times that heat slowed the core", &sysfs, .data = "thermal_throttle/core_throttle_count"),
    CPU("cpu.thermal_throttle.core.time", U64, COUNTER, "millisec", "Time for which heat slowed the core", &sysfs, .data = "thermal_throttle/core_throttle_total_time_ms"),
    CPU("cpu.thermal_throttle.package.count", U64, COUNTER, "count", "Times that heat slowed the package", &sysfs, .data = "thermal_throttle/package_throttle_count"),
    CPU("cpu.thermal_throttle.package.time", U64, COUNTER, "millisec", "Time for which heat slowed the package", &sysfs, .data = "thermal_throttle/package_throttle_total_time_ms"),
};
// clang-format on

OS_TABLE(processors, rows);
