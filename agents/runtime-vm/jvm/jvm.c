/* The metrics of a JVM. Nothing is asked of the JVM itself, so one that is frozen or in a long pause is read too. */
#include "jvm.h"

#include "perfdata.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { MOST_COLLECTORS = 8, MOST_GENERATIONS = 4, MOST_SPACES = 4 };

static const struct metric_source source;
static const struct metric_indom jvms = {"jvm", "Java virtual machines, as PID MAIN"};
static const struct metric_indom collectors = {"jvm.collector", "Garbage collectors, as PID/NAME"};
static const struct metric_indom spaces = {"jvm.space", "Memory spaces, as PID/NAME"};

/* How a row's key leads to its counters. */
enum { ONE, WITH_SHARED, OF_COLLECTORS, OF_SPACES, OF_GENERATIONS, LAST_PAUSE, UPTIME, RUNNING };

#define JVM(key, ...) {&source, key, __VA_ARGS__}, &jvms
#define COLLECTOR(key, ...) {&source, key, __VA_ARGS__}, &collectors
#define SPACE(key) {&source, key}, &spaces

// clang-format off
static const struct metric_def rows[] = {
    {"jvm.version",              METRIC_STRING, METRIC_DISCRETE, "none",     "The JVM's version of Java", JVM("java.property.java.version", ONE)},
    {"jvm.uptime",               METRIC_DOUBLE, METRIC_INSTANT,  "sec",      "Time since the JVM's process started", JVM("", UPTIME)},
    {"jvm.running",              METRIC_U32,    METRIC_INSTANT,  "none",     "1, or 0 with the last figures of a JVM that has ended\nThose are given only with the setting `ended`.", JVM("", RUNNING)},
    {"jvm.gc.count",             METRIC_U64,    METRIC_COUNTER,  "count",    "Pauses for garbage collection, by all collectors\nShenandoah publishes no figures of its pauses, so it has no value. They are among those of jvm.safepoint.count.", JVM("invocations", OF_COLLECTORS)},
    {"jvm.gc.time",              METRIC_U64,    METRIC_COUNTER,  "microsec", "Time in pauses for garbage collection, by all collectors\nShenandoah publishes no figures of its pauses, so it has no value. They are part of jvm.safepoint.time.", JVM("time", OF_COLLECTORS)},
    {"jvm.gc.cause",             METRIC_STRING, METRIC_INSTANT,  "none",     "What set off the latest collection", JVM("sun.gc.lastCause", ONE)},
    {"jvm.collector.count",      METRIC_U64,    METRIC_COUNTER,  "count",    "Pauses by one garbage collector", COLLECTOR("invocations", ONE)},
    {"jvm.collector.time",       METRIC_U64,    METRIC_COUNTER,  "microsec", "Time in one garbage collector's pauses", COLLECTOR("time", ONE)},
    {"jvm.collector.last_pause", METRIC_U64,    METRIC_INSTANT,  "microsec", "Length of a collector's latest pause", COLLECTOR("", LAST_PAUSE)},
    {"jvm.heap.used",            METRIC_U64,    METRIC_INSTANT,  "byte",     "Heap that holds objects, live or not\nThe JVM brings this up to date at each collection. In between, G1 and Shenandoah do so as they fill whole regions, and before JDK 25 the serial and parallel collectors do so 20 times a second. It has no value until the JVM has first measured it.", JVM("used", OF_SPACES)},
    {"jvm.heap.capacity",        METRIC_U64,    METRIC_INSTANT,  "byte",     "Heap that the JVM has taken from the system", JVM("capacity", OF_GENERATIONS)},
    {"jvm.space.used",           METRIC_U64,    METRIC_INSTANT,  "byte",     "Use of a heap space, or of the space for classes\nIt is as recent as jvm.heap.used. From JDK 25 on, the serial and parallel collectors give no value for eden.", SPACE("used")},
    {"jvm.space.capacity",       METRIC_U64,    METRIC_INSTANT,  "byte",     "Present size of a space", SPACE("capacity")},
    {"jvm.space.max",            METRIC_U64,    METRIC_DISCRETE, "byte",     "Size to which a space may grow\nUnder G1 the spaces share the heap, so several show all of it.", SPACE("maxCapacity")},
    {"jvm.threads.live",         METRIC_U64,    METRIC_INSTANT,  "count",    "Java threads", JVM("java.threads.live", ONE)},
    {"jvm.threads.daemon",       METRIC_U64,    METRIC_INSTANT,  "count",    "Java threads that do not keep the JVM alive", JVM("java.threads.daemon", ONE)},
    {"jvm.threads.peak",         METRIC_U64,    METRIC_INSTANT,  "count",    "The most Java threads that have lived at once", JVM("java.threads.livePeak", ONE)},
    {"jvm.threads.started",      METRIC_U64,    METRIC_COUNTER,  "count",    "Java threads started", JVM("java.threads.started", ONE)},
    {"jvm.classes.loaded",       METRIC_U64,    METRIC_COUNTER,  "count",    "Classes loaded, from files or the shared archive", JVM("java.cls.loadedClasses", WITH_SHARED, .data = "java.cls.sharedLoadedClasses")},
    {"jvm.classes.unloaded",     METRIC_U64,    METRIC_COUNTER,  "count",    "Classes unloaded", JVM("java.cls.unloadedClasses", WITH_SHARED, .data = "java.cls.sharedUnloadedClasses")},
    {"jvm.classes.time",         METRIC_U64,    METRIC_COUNTER,  "microsec", "Time spent loading classes", JVM("sun.cls.time", ONE)},
    {"jvm.safepoint.count",      METRIC_U64,    METRIC_COUNTER,  "count",    "Times that all Java threads were stopped, for whatever reason", JVM("sun.rt.safepoints", ONE)},
    {"jvm.safepoint.time",       METRIC_U64,    METRIC_COUNTER,  "microsec", "Time at safepoints", JVM("sun.rt.safepointTime", ONE)},
    {"jvm.safepoint.sync_time",  METRIC_U64,    METRIC_COUNTER,  "microsec", "Time spent waiting for threads to reach a safepoint", JVM("sun.rt.safepointSyncTime", ONE)},
    {"jvm.compiler.count",       METRIC_U64,    METRIC_COUNTER,  "count",    "Methods compiled to machine code", JVM("sun.ci.totalCompiles", ONE)},
    {"jvm.compiler.time",        METRIC_U64,    METRIC_COUNTER,  "microsec", "Time spent compiling", JVM("java.ci.totalTime", ONE)},
    {"jvm.locks.contended",      METRIC_U64,    METRIC_COUNTER,  "count",    "Attempts to enter a monitor that another thread held\nFrom JDK 25 on, the JVM has no such counter, so this has no value.", JVM("sun.rt._sync_ContendedLockAttempts", ONE)},
};
// clang-format on

struct jvm {
    struct metric_batch *batch;
    const struct runtime_process *process;
    const struct perfdata *data;
    double microseconds; /* in a tick */
};

/* Adds a counter to a sum, which stays negative until it has a part. */
static int64_t add_counter(const struct jvm *jvm, int64_t sum, const struct perfdata_entry *entry)
{
    if (!entry || entry->is_text || entry->number < 0)
        return sum;

    int64_t part = entry->number;
    if (entry->in_ticks) {
        if (jvm->microseconds == 0)
            return sum;
        double scaled = (double)entry->number * jvm->microseconds;
        part = scaled < 0x1p62 ? (int64_t)scaled : INT64_MAX;
    }
    if (sum < 0)
        return part;
    return part <= INT64_MAX - sum ? sum + part : -1;
}

/* A counter's value, with ticks turned into microseconds; or -1. */
static int64_t value_of(const struct jvm *jvm, const struct perfdata_entry *entry)
{
    return add_counter(jvm, -1, entry);
}

static void set_if_known(struct metric_slot *slot, struct metric_member *member, int64_t value)
{
    if (value >= 0)
        metric_slot_u64(slot, member, value);
}

static double age_in_seconds(const struct runtime_process *process)
{
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / METRIC_SECOND - (double)process->start / sysconf(_SC_CLK_TCK);
}

/* Shenandoah adds its pauses, its concurrent phases and its whole cycles to one and the same counter, from which the
 * pauses cannot be told apart. The counters of all other collectors hold pauses alone. */
static bool collectors_count_pauses(const struct jvm *jvm)
{
    const struct perfdata_entry *first = perfdata_find(jvm->data, "sun.gc.collector.0.name");
    struct metric_span name = first ? first->text : metric_span_of("");

    return !metric_span_skip(&name, "Shenandoah");
}

/* The sum of a counter over the heap's spaces, or -1. */
static int64_t sum_of_spaces(const struct jvm *jvm, const char *key)
{
    int64_t sum = -1;

    for (int generation = 0; generation < MOST_GENERATIONS; generation++)
        for (int space = 0; space < MOST_SPACES; space++)
            sum = add_counter(jvm, sum,
                              perfdata_find(jvm->data, "sun.gc.generation.%d.space.%d.%s", generation, space, key));
    return sum;
}

/* From JDK 25 on, nothing samples the counters between collections, as the missing clock shows. The serial and parallel
 * collectors then measure eden only when they have just emptied it. */
static bool eden_is_measured(const struct jvm *jvm)
{
    const struct perfdata_entry *policy = perfdata_find(jvm->data, "sun.gc.policy.name");

    return perfdata_find(jvm->data, "sun.os.hrt.ticks") || (policy && metric_span_is(policy->text, "GarbageFirst"));
}

static void fill_whole(const struct jvm *jvm, struct metric_slot *slot, struct metric_member *member)
{
    const char *key = slot->def->from.key;
    const struct perfdata_entry *entry = perfdata_find(jvm->data, "%s", key);
    int64_t sum = value_of(jvm, entry);

    switch (slot->def->from.field) {
    case WITH_SHARED:
        sum = add_counter(jvm, sum, perfdata_find(jvm->data, "%s", (const char *)slot->def->from.data));
        break;
    case OF_COLLECTORS:
        if (!collectors_count_pauses(jvm)) {
            metric_slot_warn(slot, "process %u: Shenandoah publishes no figures of its pauses; see jvm.safepoint",
                             jvm->process->pid);
            return;
        }
        for (int i = 0; i < MOST_COLLECTORS; i++)
            sum = add_counter(jvm, sum, perfdata_find(jvm->data, "sun.gc.collector.%d.%s", i, key));
        break;
    case OF_GENERATIONS:
        for (int i = 0; i < MOST_GENERATIONS; i++)
            sum = add_counter(jvm, sum, perfdata_find(jvm->data, "sun.gc.generation.%d.%s", i, key));
        break;
    case OF_SPACES:
        sum = sum_of_spaces(jvm, key);
        if (sum == 0) /* no heap is empty: it has yet to be measured */
            return;
        break;
    case UPTIME:
        metric_slot_double(slot, member, age_in_seconds(jvm->process));
        return;
    case RUNNING:
        sum = !jvm->process->ended;
        break;
    default:
        break;
    }
    if (slot->def->type != METRIC_STRING)
        set_if_known(slot, member, sum);
    else if (entry && entry->is_text)
        metric_slot_string(slot, member, entry->text);
}

/* A collector's counters are called PREFIX.KEY. */
static void fill_collector(const struct jvm *jvm, const char *prefix, struct metric_span name)
{
    struct metric_member *member = process_part(jvm->process, jvm->batch, &collectors, name);

    METRICD_EACH_SLOT (slot, jvm->batch) {
        if (slot->def->indom != &collectors)
            continue;
        if (slot->def->from.field != LAST_PAUSE) {
            set_if_known(slot, member, value_of(jvm, perfdata_find(jvm->data, "%s.%s", prefix, slot->def->from.key)));
            continue;
        }
        int64_t entered = value_of(jvm, perfdata_find(jvm->data, "%s.lastEntryTime", prefix));
        int64_t left = value_of(jvm, perfdata_find(jvm->data, "%s.lastExitTime", prefix));
        if (entered > 0 && left >= entered) /* else there has been no pause, or one is under way */
            metric_slot_u64(slot, member, left - entered);
    }
}

static void fill_collectors(const struct jvm *jvm)
{
    char prefix[64];

    for (int i = 0; i < MOST_COLLECTORS; i++) {
        snprintf(prefix, sizeof prefix, "sun.gc.collector.%d", i);
        const struct perfdata_entry *name = perfdata_find(jvm->data, "%s.name", prefix);
        if (name)
            fill_collector(jvm, prefix, name->text);
    }
}

/* A space's counters are called PREFIX.KEY. If it is all of a generation, `generation` is that one's prefix, and else
 * NULL. The generation's capacity then counts, since Shenandoah gives its space's limit as its capacity. */
static void fill_space(const struct jvm *jvm, const char *prefix, const char *generation, struct metric_span name)
{
    struct metric_member *member = process_part(jvm->process, jvm->batch, &spaces, name);

    METRICD_EACH_SLOT (slot, jvm->batch) {
        if (slot->def->indom != &spaces)
            continue;
        const char *key = slot->def->from.key;
        if (strcmp(key, "used") == 0 && metric_span_is(name, "eden") && !eden_is_measured(jvm))
            continue;
        bool of_generation = generation && strcmp(key, "capacity") == 0;
        set_if_known(slot, member,
                     value_of(jvm, perfdata_find(jvm->data, "%s.%s", of_generation ? generation : prefix, key)));
    }
}

static void fill_generation(const struct jvm *jvm, int number)
{
    char generation[32], prefix[64];

    snprintf(generation, sizeof generation, "sun.gc.generation.%d", number);
    bool has_one_space = !perfdata_find(jvm->data, "%s.space.1.name", generation);
    for (int i = 0; i < MOST_SPACES; i++) {
        snprintf(prefix, sizeof prefix, "%s.space.%d", generation, i);
        const struct perfdata_entry *name = perfdata_find(jvm->data, "%s.name", prefix);
        /* A generation's only space may be called just that. */
        if (name && metric_span_is(name->text, "space"))
            name = perfdata_find(jvm->data, "%s.name", generation);
        if (name)
            fill_space(jvm, prefix, has_one_space ? generation : NULL, name->text);
    }
}

static void fill_spaces(const struct jvm *jvm)
{
    for (int i = 0; i < MOST_GENERATIONS; i++)
        fill_generation(jvm, i);
    fill_space(jvm, "sun.gc.metaspace", NULL, metric_span_of("metaspace"));
    fill_space(jvm, "sun.gc.compressedclassspace", NULL, metric_span_of("classes"));
}

struct jvm_state {
    struct perfdata data;
    METRIC_VECTOR(struct runtime_process)
    known, seen; /* processes that proved to be JVMs, in the last read and in this */
};

/* A killed JVM leaves its file behind, and its pid may go to another program. */
static bool is_live(struct jvm_state *state, const struct jvm *jvm)
{
    const struct runtime_process *process = jvm->process;

    if (process->ended)
        return true;
    for (size_t i = 0; i < state->known.count; i++)
        if (state->known.items[i].pid == process->pid && state->known.items[i].start == process->start)
            return true;
    int mapped = metricd_procfs_has_mapped(process->pid, "/hsperfdata_");
    if (mapped >= 0)
        return mapped;

    /* We may not read its maps. Then the JVM that wrote the file must not be older than the process. */
    const struct perfdata_entry *began = perfdata_find(jvm->data, "sun.rt.createVmBeginTime");
    double started = (double)metric_time_now() / METRIC_SECOND - age_in_seconds(process);
    return began && started < (double)began->number / 1000 + 2;
}

static void read_one(struct metric_batch *batch, const struct runtime_process *process, struct metric_span contents)
{
    struct jvm_state *state = metric_batch_state(batch);
    struct jvm jvm = {batch, process, &state->data};
    struct metric_error err;

    int rc = perfdata_parse(&state->data, contents, &err);
    if (rc < 0 && rc != METRIC_EAGAIN)
        metric_batch_warn(batch, "process %u: %s", process->pid, err.text);
    if (rc < 0 || !is_live(state, &jvm))
        return;
    METRIC_PUSH(state->seen, *process);

    const struct perfdata_entry *frequency = perfdata_find(jvm.data, "sun.os.hrt.frequency");
    const struct perfdata_entry *command = perfdata_find(jvm.data, "sun.rt.javaCommand");
    struct metric_span title = process_title(command ? command->text : metric_span_of(""));
    struct metric_member *member = process_member(process, batch, &jvms, title);
    if (frequency && frequency->number > 0)
        jvm.microseconds = 1e6 / (double)frequency->number;
    METRICD_EACH_SLOT (slot, batch)
        if (slot->def->indom == &jvms)
            fill_whole(&jvm, slot, member);
    if (metric_batch_wants(batch, &collectors) && collectors_count_pauses(&jvm))
        fill_collectors(&jvm);
    if (metric_batch_wants(batch, &spaces))
        fill_spaces(&jvm);
}

static void read_all(struct metric_batch *batch)
{
    struct jvm_state *state = metric_batch_state(batch);
    __typeof__(state->known) older = state->known;

    state->known = state->seen;
    state->seen = older;
    state->seen.count = 0;
    published_each(metric_target_state(metric_batch_target(batch)), batch, read_one);
}

static void close_state(void *argument)
{
    struct jvm_state *state = argument;

    free(state->data.entries.items);
    free(state->known.items);
    free(state->seen.items);
}

static const struct metric_source source = {
    .read = read_all, .flags = METRIC_PER_TARGET, .state_size = sizeof(struct jvm_state), .close = close_state};

int jvm_configure(struct published_files *files, struct metric_agent *agent, const struct metric_node *config,
                  struct metric_error *err)
{
    static const struct metric_setting keys[] = {PUBLISHED_SETTINGS, {0}};

    /* 2 MiB is the most that -XX:PerfDataMemorySize allows. */
    *files = (struct published_files){"/tmp", "hsperfdata_", 2 << 20, .containers = true};
    if (config && metric_node_bind(config, keys, files, err) < 0)
        return err->code;
    return metric_agent_add_table(agent, rows, METRIC_COUNT(rows), err);
}

void jvm_open(struct published_files *files, struct metric_agent *agent)
{
    static const struct metric_source *const sources[] = {&source, NULL};

    metric_agent_add_target(agent, &(struct metric_target_def){"jvm", sources, files});
}
