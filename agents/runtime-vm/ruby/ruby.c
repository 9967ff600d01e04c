/* The metrics of Ruby processes. The probe and rbtrace both give words, in pairs of key and value. */
#include "ruby.h"

#include <limits.h>
#include <metric/install.h>
#include <stdlib.h>

enum { MOST_RBTRACES = 256, MOST_TYPES = 64, MOST_FOLDER = 190 };

static const struct metric_source source;
static const struct metric_indom processes = {"ruby", "Ruby processes, as PID PROGRAM"};
static const struct metric_indom types = {"ruby.type", "Types of object, as PID/TYPE"};
static const struct metric_indom stats = {"ruby.stat", "Keys of GC.stat, as PID/KEY"};
static const struct metric_indom results = {"ruby.result", "Keys of what expressions gave, as PID/NAME/KEY"};
static const struct metric_indom expressions = {"ruby.expression", "Expressions, as PID/NAME"};
static const struct metric_indom targets = {"ruby.rbtrace", "Entries under rbtrace in the configuration"};

/* Keys are those of GC.stat. One that starts with a space is none that a process can give. */
#define STAT(key) {&source, key}, &processes

// clang-format off
static const struct metric_def rows[] = {
    {"ruby.version",               METRIC_STRING, METRIC_DISCRETE, "none",     "The process's version of Ruby", STAT("version")},
    {"ruby.sample.age",            METRIC_DOUBLE, METRIC_INSTANT,  "sec",      "Time since the process's figures were taken\nThe probe takes them after each collection. So the counts of collections lack at most the one that Ruby is still sweeping, whatever their age, but those of objects and slots are as old as this.", STAT("sampled")},
    {"ruby.running",               METRIC_U32,    METRIC_INSTANT,  "none",     "1, or 0 with the last figures of a process that has ended\nThose are given only with the setting `ended`.", STAT(" running")},
    {"ruby.own.collections",       METRIC_U64,    METRIC_COUNTER,  "count",    "Garbage collections since the process loaded the probe, or was forked\nUnlike ruby.gc.count, these can be added up over a parent and its workers.", STAT("own.count")},
    {"ruby.own.gc_time",           METRIC_U64,    METRIC_COUNTER,  "millisec", "CPU time that those collections took (from Ruby 3.1)", STAT("own.time")},
    {"ruby.own.allocations",       METRIC_U64,    METRIC_COUNTER,  "count",    "Objects made since then, other than by the probe", STAT("own.objects")},
    {"ruby.gc.stat",               METRIC_U64,    METRIC_INSTANT,  "none",     "All of GC.stat, with the keys and units of the process's own Ruby", {&source, " stat"}, &stats, METRIC_COSTLY},
    {"ruby.gc.count",              METRIC_U64,    METRIC_COUNTER,  "count",    "Garbage collections, minor and major\nA forked process starts with its parent's counts.", STAT("count")},
    {"ruby.gc.minor",              METRIC_U64,    METRIC_COUNTER,  "count",    "Collections of young objects", STAT("minor_gc_count")},
    {"ruby.gc.major",              METRIC_U64,    METRIC_COUNTER,  "count",    "Collections of all objects", STAT("major_gc_count")},
    {"ruby.gc.compactions",        METRIC_U64,    METRIC_COUNTER,  "count",    "Collections that moved objects together", STAT("compact_count")},
    {"ruby.gc.time",               METRIC_U64,    METRIC_COUNTER,  "millisec", "CPU time spent collecting (from Ruby 3.1)", STAT("time")},
    {"ruby.gc.marking_time",       METRIC_U64,    METRIC_COUNTER,  "millisec", "The part of that spent finding live objects (from Ruby 3.3)", STAT("marking_time")},
    {"ruby.gc.sweeping_time",      METRIC_U64,    METRIC_COUNTER,  "millisec", "The part of that spent freeing dead ones (from Ruby 3.3)", STAT("sweeping_time")},
    {"ruby.heap.pages",            METRIC_U64,    METRIC_INSTANT,  "count",    "Pages of the object heap", STAT("heap_allocated_pages")},
    {"ruby.heap.pages_allocated",  METRIC_U64,    METRIC_COUNTER,  "count",    "Pages added to the heap", STAT("total_allocated_pages")},
    {"ruby.heap.pages_freed",      METRIC_U64,    METRIC_COUNTER,  "count",    "Pages given back", STAT("total_freed_pages")},
    {"ruby.heap.slots",            METRIC_U64,    METRIC_INSTANT,  "count",    "Places for objects in the heap", STAT("heap_available_slots")},
    {"ruby.heap.live_slots",       METRIC_U64,    METRIC_INSTANT,  "count",    "Slots that hold an object, dead ones that are not yet swept among them", STAT("heap_live_slots")},
    {"ruby.heap.free_slots",       METRIC_U64,    METRIC_INSTANT,  "count",    "Slots that are empty", STAT("heap_free_slots")},
    {"ruby.heap.marked_slots",     METRIC_U64,    METRIC_INSTANT,  "count",    "Objects that survived the latest collection\nIf this keeps growing, the program leaks.", STAT("heap_marked_slots")},
    {"ruby.heap.final_slots",      METRIC_U64,    METRIC_INSTANT,  "count",    "Dead objects that wait for their finalizers", STAT("heap_final_slots")},
    {"ruby.objects.allocated",     METRIC_U64,    METRIC_COUNTER,  "count",    "Objects made", STAT("total_allocated_objects")},
    {"ruby.objects.freed",         METRIC_U64,    METRIC_COUNTER,  "count",    "Objects collected", STAT("total_freed_objects")},
    {"ruby.objects.moved",         METRIC_U64,    METRIC_COUNTER,  "count",    "Objects that compaction has moved", STAT("total_moved_objects")},
    {"ruby.objects.old",           METRIC_U64,    METRIC_INSTANT,  "count",    "Objects that only a major collection can free", STAT("old_objects")},
    {"ruby.objects.old_limit",     METRIC_U64,    METRIC_INSTANT,  "count",    "The number of old objects that sets off a major collection", STAT("old_objects_limit")},
    {"ruby.objects.shady",         METRIC_U64,    METRIC_INSTANT,  "count",    "Objects without write barriers that old objects refer to", STAT("remembered_wb_unprotected_objects")},
    {"ruby.objects.shady_limit",   METRIC_U64,    METRIC_INSTANT,  "count",    "The number of those that sets off a major collection", STAT("remembered_wb_unprotected_objects_limit")},
    {"ruby.malloc.increase",       METRIC_U64,    METRIC_INSTANT,  "byte",     "Growth of memory outside the object heap, since the latest collection", STAT("malloc_increase_bytes")},
    {"ruby.malloc.limit",          METRIC_U64,    METRIC_INSTANT,  "byte",     "The growth that sets off a minor collection", STAT("malloc_increase_bytes_limit")},
    {"ruby.malloc.old_increase",   METRIC_U64,    METRIC_INSTANT,  "byte",     "The same growth, since the latest major collection", STAT("oldmalloc_increase_bytes")},
    {"ruby.malloc.old_limit",      METRIC_U64,    METRIC_INSTANT,  "byte",     "The growth that sets off a major collection", STAT("oldmalloc_increase_bytes_limit")},
    {"ruby.objectspace.count",     METRIC_U64,    METRIC_INSTANT,  "count",    "Objects of each type, by ObjectSpace.count_objects\nThat walks the heap, so the probe does it only with METRICD_RUBY_OBJECTS=1. Nothing is counted while the process has a second Ractor, since the walk would not be safe.", {&source, "T_"}, &types, METRIC_COSTLY},
    {"ruby.objectspace.total",     METRIC_U64,    METRIC_INSTANT,  "count",    "Slots in the heap when the objects were counted", STAT("TOTAL"), METRIC_COSTLY},
    {"ruby.objectspace.free",      METRIC_U64,    METRIC_INSTANT,  "count",    "Those of them that were empty", STAT("FREE"), METRIC_COSTLY},
    {"ruby.expression.number",     METRIC_DOUBLE, METRIC_INSTANT,  "none",     "The numbers in the hash that one of your expressions gave", {&source, " number"}, &results, METRIC_COSTLY},
    {"ruby.expression.text",       METRIC_STRING, METRIC_INSTANT,  "none",     "Its other values, as text", {&source, " text"}, &results, METRIC_COSTLY | METRIC_OWNER_ONLY},
    {"ruby.expression.error",      METRIC_STRING, METRIC_INSTANT,  "none",     "What an expression raised", {&source, " raised"}, &expressions, METRIC_COSTLY | METRIC_OWNER_ONLY},
    {"ruby.expression.age",        METRIC_DOUBLE, METRIC_INSTANT,  "sec",      "Time since the expressions were evaluated", STAT("expressions.sampled"), METRIC_COSTLY},
    {"ruby.objectspace.age",       METRIC_DOUBLE, METRIC_INSTANT,  "sec",      "Time since the objects were counted", STAT("objects_sampled"), METRIC_COSTLY},
    {"ruby.rbtrace.up",            METRIC_U32,    METRIC_INSTANT,  "none",     "1 if the process, and any workers, answered through rbtrace; else 0", {&source, " up"}, &targets},
    {"ruby.rbtrace.error",         METRIC_STRING, METRIC_INSTANT,  "none",     "Why one did not; empty if all did", {&source, " error"}, &targets},
};
// clang-format on

/* False at the end of the words. */
static bool next_pair(struct metric_span *words, struct metric_span *key, struct metric_span *value)
{
    *key = metric_span_word(words, " \n");
    *value = metric_span_word(words, " \n");
    return key->length > 0;
}

static struct metric_span value_of(struct metric_span words, const char *wanted)
{
    struct metric_span key, value;

    while (next_pair(&words, &key, &value))
        if (metric_span_is(key, wanted))
            return value;
    return metric_span_of("");
}

/* A row of type double is an age, and its value is a time by the monotonic clock. */
static void fill_value(struct metric_slot *slot, struct metric_member *member, struct metric_span value)
{
    enum { MOST_TEXT = 64 };
    uint64_t number;

    if (!slot)
        return;
    if (slot->def->type == METRIC_STRING) {
        if (value.length <= MOST_TEXT)
            metric_slot_string(slot, member, value);
        return;
    }
    if (!metric_span_u64(value, &number))
        return;
    if (slot->def->type == METRIC_U64) {
        metric_slot_u64(slot, member, number);
        return;
    }
    uint64_t now = metric_time_monotonic();
    if (number <= now)
        metric_slot_double(slot, member, (double)(now - number) / METRIC_SECOND);
}

static int hex_digit(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    if (digit >= 'A' && digit <= 'F')
        return digit - 'A' + 10;
    return -1;
}

/* Undoes the %XX of metricd_expressions.rb, as far as there is room. */
static struct metric_span unescape(struct metric_span word, char *room, size_t size)
{
    size_t length = 0;

    for (size_t i = 0; i < word.length && length < size; i++) {
        const char *at = word.start + i;
        bool is_escape = at[0] == '%' && i + 2 < word.length && hex_digit(at[1]) >= 0 && hex_digit(at[2]) >= 0;

        if (is_escape) {
            room[length++] = (char)(hex_digit(at[1]) * 16 + hex_digit(at[2]));
            i += 2;
        } else {
            room[length++] = at[0];
        }
    }
    return (struct metric_span){room, length};
}

/* The result of an expression has a / in its key. */
static bool is_result(struct metric_span key)
{
    return memchr(key.start, '/', key.length) != NULL;
}

/* A value that begins with = is text. One that begins with ! is what the expression raised, and its key is "NAME/". */
static void fill_result(struct metric_batch *batch, const struct runtime_process *process, struct metric_span key,
                        struct metric_span value)
{
    char key_room[256], text_room[256];
    const char *row_key = " number";
    double number;

    if (metric_span_skip(&value, "!")) {
        row_key = " raised";
        key.length--;
    } else if (metric_span_skip(&value, "=")) {
        row_key = " text";
    }
    struct metric_slot *slot = metricd_slot(batch, row_key);
    if (!slot)
        return;
    struct metric_span name = unescape(key, key_room, sizeof key_room);
    struct metric_member *member = process_part(process, batch, slot->def->indom, name);
    if (slot->def->type == METRIC_STRING)
        metric_slot_string(slot, member, unescape(value, text_room, sizeof text_room));
    else if (metric_span_double(value, &number))
        metric_slot_double(slot, member, number);
}

static void fill_results_only(struct metric_batch *batch, const struct runtime_process *process,
                              struct metric_span words)
{
    struct metric_span key, value;

    while (next_pair(&words, &key, &value))
        if (is_result(key))
            fill_result(batch, process, key, value);
}

static bool is_of_gc_stat(struct metric_span key)
{
    static const char *const others[] = {"start", "sampled", "version", "program", "probed", "objects_sampled"};

    for (size_t i = 0; i < METRIC_COUNT(others); i++)
        if (metric_span_is(key, others[i]))
            return false;
    return key.start[0] >= 'a' && key.start[0] <= 'z' && !memchr(key.start, '.', key.length);
}

static void fill(struct metric_batch *batch, const struct runtime_process *process, struct metric_span words)
{
    struct metric_member *member =
        process_member(process, batch, &processes, process_title(value_of(words, "program")));
    struct metric_slot *by_type = metricd_slot(batch, "T_");
    struct metric_slot *stat = metricd_slot(batch, " stat");
    bool probed = value_of(words, "start").length > 0;
    int type_count = 0;

    metric_slot_u64(metricd_slot(batch, " running"), member, !process->ended);
    for (struct metric_span key, value; next_pair(&words, &key, &value);) {
        if (is_result(key)) {
            fill_result(batch, process, key, value);
            continue;
        }
        if (stat && is_of_gc_stat(key))
            fill_value(stat, process_part(process, batch, &stats, key), value);
        if (!metric_span_skip(&key, "T_")) {
            fill_value(metric_batch_find(batch, key), member, value);
        } else if (by_type && type_count < MOST_TYPES) {
            fill_value(by_type, process_part(process, batch, &types, key), value);
            type_count++;
        }
    }
    if (by_type && type_count == 0)
        metric_slot_warn(by_type, "process %u counts no objects: that takes %sa time when it has only one Ractor",
                         process->pid, probed ? "METRICD_RUBY_OBJECTS=1, and " : "");
}

static void read_file(struct metric_batch *batch, const struct runtime_process *process, struct metric_span words)
{
    struct runtime_process writer = *process;

    /* Or else it was left by an earlier process with that pid. */
    if (metric_span_u64(value_of(words, "start"), &writer.start) && (process->ended || writer.start == process->start))
        fill(batch, &writer, words);
}

static void report_health(struct metric_batch *batch, const struct rbtrace *rbtrace, const struct metric_error *err)
{
    struct metric_member *member = metric_batch_member(batch, &targets, metric_span_of(rbtrace->name));

    metric_slot_u64(metricd_slot(batch, " up"), member, err->code == 0);
    metric_slot_string(metricd_slot(batch, " error"), member, metric_span_of(err->text));
    if (err->code < 0)
        metric_batch_warn(batch, "rbtrace %s: %s", rbtrace->name, err->text);
}

static void read_rbtrace(struct metric_batch *batch, struct rbtrace *rbtrace)
{
    bool evaluates = metric_batch_wants(batch, &results) || metric_batch_wants(batch, &expressions);
    bool counts_objects = metricd_slot(batch, "T_") || metricd_slot(batch, "TOTAL") || metricd_slot(batch, "FREE") ||
                          metricd_slot(batch, "objects_sampled");
    struct rbtrace_question question = {counts_objects, rbtrace->library, evaluates ? rbtrace->expressions : NULL};
    int64_t now = metric_time_monotonic();
    struct metric_error err = {0};

    rbtrace_sample(rbtrace, &question, now + metric_agent_timeout(metric_batch_agent(batch)) / 2, &err);
    for (size_t i = 0; i < rbtrace->sessions.count; i++) {
        struct rbtrace_session *session = &rbtrace->sessions.items[i];

        if (session->problem.code < 0) {
            err = session->problem;
            metric_wrap(&err, "process %u", session->process.pid);
        }
        struct metric_span words = {session->answer.bytes, session->answer.length};
        if (metric_span_is(value_of(words, "probed"), "false"))
            fill(batch, &session->process, words);
        else /* its probe gives the rest */
            fill_results_only(batch, &session->process, words);
    }
    report_health(batch, rbtrace, &err);
}

static void read_target(struct metric_batch *batch)
{
    struct ruby_target *target = metric_target_state(metric_batch_target(batch));

    if (target->files)
        published_each(target->files, batch, read_file);
    else
        read_rbtrace(batch, &target->rbtrace);
}

static const struct metric_source source = {.read = read_target, .flags = METRIC_PER_TARGET};

/* A path goes between single quotes, in a command of 256 bytes. */
static int check_quotable(const char *path, const struct metric_node *entry, struct metric_error *err)
{
    if (strlen(path) <= MOST_FOLDER && !strpbrk(path, "'\\"))
        return 0;
    return metric_node_fail(entry, err, "rbtrace cannot be sent %s: the limit is %d bytes, with no ' or \\", path,
                            MOST_FOLDER);
}

static int configure_rbtrace(struct rbtrace *rbtrace, const struct metric_node *entry, struct metric_error *err)
{
    static const struct metric_setting keys[] = {
        {"name", METRIC_SET_TEXT, offsetof(struct rbtrace, name)},
        {"pid", METRIC_SET_NUMBER, offsetof(struct rbtrace, pid), .least = 1, .most = INT_MAX},
        {"pid_file", METRIC_SET_PATH, offsetof(struct rbtrace, pid_file)},
        {"workers", METRIC_SET_BOOL, offsetof(struct rbtrace, workers)},
        {"expressions", METRIC_SET_PATH, offsetof(struct rbtrace, expressions)},
        {0},
    };

    if (metric_node_bind(entry, keys, rbtrace, err) < 0)
        return err->code;
    if ((rbtrace->pid && rbtrace->pid_file) || (!rbtrace->pid && !rbtrace->pid_file))
        return metric_node_fail(entry, err, "an entry under rbtrace needs either \"pid\" or \"pid_file\"");
    if (!rbtrace->name)
        rbtrace->name = rbtrace->pid_file ? rbtrace->pid_file : metric_node_get(entry, "pid")->text;
    if (!rbtrace->expressions)
        return 0;
    rbtrace->library = metric_install_path("ruby/metricd_expressions.rb");
    if (check_quotable(rbtrace->library, entry, err) < 0)
        return err->code;
    return check_quotable(rbtrace->expressions, entry, err);
}

int ruby_configure(struct ruby *ruby, struct metric_agent *agent, const struct metric_node *config,
                   struct metric_error *err)
{
    static const struct metric_setting keys[] = {
        PUBLISHED_SETTINGS, {"rbtrace", METRIC_SET_LIST, offsetof(struct ruby, rbtrace)}, {0}};

    ruby->files = (struct published_files){"/dev/shm", "metricd-ruby-", 16384, .containers = true, .left_behind = true};
    if (config && metric_node_bind(config, keys, ruby, err) < 0)
        return err->code;
    if (ruby->rbtrace.count > MOST_RBTRACES)
        return metric_node_fail(ruby->rbtrace.items, err, "there can be at most %d entries", MOST_RBTRACES);
    ruby->target_count = ruby->rbtrace.count + 1;
    ruby->targets = metric_alloc(ruby->target_count, sizeof *ruby->targets);
    ruby->targets[0].files = &ruby->files;
    for (size_t i = 0; i < ruby->rbtrace.count; i++)
        if (configure_rbtrace(&ruby->targets[i + 1].rbtrace, &ruby->rbtrace.items[i], err) < 0)
            return err->code;
    return metric_agent_add_table(agent, rows, METRIC_COUNT(rows), err);
}

void ruby_open(struct ruby *ruby, struct metric_agent *agent)
{
    static const struct metric_source *const sources[] = {&source, NULL};

    for (size_t i = 0; i < ruby->target_count; i++) {
        struct ruby_target *target = &ruby->targets[i];
        const char *name = target->files ? "ruby" : target->rbtrace.name;

        metric_agent_add_target(agent, &(struct metric_target_def){name, sources, target});
    }
}

void ruby_free(struct ruby *ruby)
{
    for (size_t i = 0; i < ruby->target_count; i++)
        rbtrace_free(&ruby->targets[i].rbtrace);
    free(ruby->targets);
    published_free(&ruby->files);
}
