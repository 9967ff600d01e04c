/* An agent that tests steer through files in its `folder`, and that uses every part of the agent interface. Its
 * metrics lie under its name in the configuration, so it can be loaded many times.
 *
 *   items       lines of "VALUE OWNER HIDDEN NAME": the instances of item.*
 *   hang-WHAT   while it exists, that thread blocks: main, side, open, or a target's name
 *   refuse      while it exists, opening fails
 *   fifo        bytes written to it are counted
 */
#include <metric/agent.h>

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct puppet {
    const char *folder;
    struct metric_node_list targets;
    int fifo;
    uint64_t ticks, bytes;
};

enum { READS, TICKS, BYTES, UID, FIELDS };
enum { SETTING, ADD, REMOVE, RESTART, CRASH };

static const struct metric_indom items = {"item", "What the test lists", "{\"kind\":\"toy\"}", "item_name"};
static const struct metric_indom targets = {"target", "What the configuration lists"};

static bool exists(const struct metric_agent *agent, const char *prefix, const char *name)
{
    char *path = metric_format("%s/%s%s", metric_agent_root(agent), prefix, name);
    bool found = access(path, F_OK) == 0;

    free(path);
    return found;
}

static void hang_if_told(const struct metric_agent *agent, const char *thread)
{
    while (exists(agent, "hang-", thread))
        usleep(5000);
}

static struct metric_slot *slot(struct metric_batch *batch, const char *key)
{
    return metric_batch_find(batch, metric_span_of(key));
}

static void read_main(struct metric_batch *batch)
{
    const struct puppet *puppet = metric_agent_state(metric_batch_agent(batch));
    uint64_t *reads = metric_batch_state(batch);

    hang_if_told(metric_batch_agent(batch), "main");
    ++*reads;
    metric_batch_fields(batch, NULL, (uint64_t[FIELDS]){*reads, puppet->ticks, puppet->bytes, getuid()}, FIELDS);
    metric_slot_i64(slot(batch, "least"), NULL, INT64_MIN);
    metric_slot_u64(slot(batch, "most"), NULL, UINT64_MAX);
    metric_slot_double(slot(batch, "real"), NULL, 0.1);
    metric_slot_string(slot(batch, "text"), NULL, metric_span_of("=a\"\x1b[2J\xff"));
    metric_slot_u64(slot(batch, "too big"), NULL, UINT64_C(1) << 32);
    metric_slot_histogram(slot(batch, "latency"), NULL,
                          &(struct metric_histogram){3, (double[]){1, 10, INFINITY},
                                                     (uint64_t[]){*reads, 3 * *reads, 0}, 16.0 * (double)*reads});
}

static void read_side(struct metric_batch *batch)
{
    hang_if_told(metric_batch_agent(batch), "side");
    metric_batch_fields(batch, NULL, &(uint64_t){++*(uint64_t *)metric_batch_state(batch)}, 1);
}

static void read_quick(struct metric_batch *batch)
{
    metric_batch_fields(batch, NULL, &(uint64_t){(uint64_t)metric_time_monotonic()}, 1);
}

static void read_target(struct metric_batch *batch)
{
    const char *name = metric_target_state(metric_batch_target(batch));
    struct metric_member *member = metric_batch_member(batch, &targets, metric_span_of(name));

    hang_if_told(metric_batch_agent(batch), name);
    metric_batch_fields(batch, member, &(uint64_t){++*(uint64_t *)metric_member_state(member)}, 1);
}

static void parse_items(struct metric_span text, struct metric_batch *batch)
{
    for (struct metric_span line; metric_span_line(&text, &line);) {
        uint64_t fields[3];

        if (metric_span_numbers(&line, fields, 3) != 3 || !metric_span_skip(&line, " ")) {
            metric_batch_warn(batch, "a line makes no sense");
            continue;
        }
        struct metric_member *member = metric_batch_member(batch, &items, line);
        metric_member_set_owner(member, (uint32_t)fields[1], fields[2]);
        metric_batch_fields(batch, member, fields, 1);
    }
}

static void read_controls(struct metric_batch *batch)
{
    for (struct metric_slot *each = NULL; (each = metric_batch_next(batch, each));)
        if (each->def->from.field == SETTING)
            metric_slot_i64(each, NULL, *(int64_t *)metric_batch_state(batch));
}

static int add_row(struct metric_agent *agent, struct metric_def row, struct metric_error *err)
{
    char name[METRIC_MAX_NAME + 1];

    snprintf(name, sizeof name, "%s.%s", metric_agent_name(agent), row.name);
    row.name = name;
    return metric_agent_add(agent, &row, err);
}

static int store_control(struct metric_batch *batch, const struct metric_def *row, const char *instance,
                         union metric_datum value, struct metric_error *err)
{
    struct metric_agent *agent = metric_batch_agent(batch);

    (void)instance;
    if (row->from.field == ADD)
        return add_row(agent, (struct metric_def){value.s, METRIC_I32, METRIC_INSTANT, "", "New", {row->from.source}},
                       err);
    if (row->from.field == SETTING && value.i == 13)
        return metric_fail(err, -EINVAL, "unlucky");
    if (row->from.field == SETTING)
        *(int64_t *)metric_batch_state(batch) = value.i;
    if (row->from.field == REMOVE)
        metric_agent_remove(agent, value.s);
    if (row->from.field == RESTART)
        metric_batch_restart(batch);
    if (row->from.field == CRASH)
        _exit(3);
    return 0;
}

#define COUNTING .state_size = sizeof(uint64_t)
static const struct metric_source main_source = {.read = read_main, COUNTING};
static const struct metric_source side = {.read = read_side, .flags = METRIC_OWN_THREAD, COUNTING};
static const struct metric_source quick = {.read = read_quick, .flags = METRIC_QUICK};
static const struct metric_source item_file = {.path = "/items", .parse = parse_items};
static const struct metric_source target = {
    .read = read_target, .flags = METRIC_PER_TARGET, .member_size = sizeof(uint64_t)};
static const struct metric_source controls = {.read = read_controls, .store = store_control, COUNTING};

// clang-format off
static const struct metric_def rows[] = {
    {"reads",           METRIC_U64,       METRIC_COUNTER,  "count", "Reads\nOf the main source.", {&main_source, .field = READS}},
    {"ticks",           METRIC_U64,       METRIC_COUNTER,  "count", "Calls of a timer", {&main_source, .field = TICKS}},
    {"bytes",           METRIC_U64,       METRIC_COUNTER,  "byte",  "Read from the fifo", {&main_source, .field = BYTES}},
    {"uid",             METRIC_U32,       METRIC_DISCRETE, "",      "Who it runs as", {&main_source, .field = UID}, .labels = "{\"n\":1}"},
    {"admin",           METRIC_U64,       METRIC_INSTANT,  "",      "For admins", {&main_source, .field = READS}, .flags = METRIC_ADMIN_ONLY},
    {"costly",          METRIC_U64,       METRIC_INSTANT,  "",      "Costly", {&main_source, .field = READS}, .flags = METRIC_COSTLY},
    {"type.least",      METRIC_I64,       METRIC_INSTANT,  "",      "The least", {&main_source, "least"}},
    {"type.most",       METRIC_U64,       METRIC_INSTANT,  "",      "The most", {&main_source, "most"}},
    {"type.single",     METRIC_FLOAT,     METRIC_INSTANT,  "",      "A tenth", {&main_source, "real"}},
    {"type.real",       METRIC_DOUBLE,    METRIC_INSTANT,  "ms",    "A tenth of a second", {&main_source, "real", .units = "s"}},
    {"type.text",       METRIC_STRING,    METRIC_DISCRETE, "",      "Hostile", {&main_source, "text"}},
    {"type.too_big",    METRIC_U32,       METRIC_INSTANT,  "",      "Does not fit", {&main_source, "too big"}},
    {"type.absent",     METRIC_U32,       METRIC_INSTANT,  "",      "Never set", {&main_source, "absent"}},
    {"type.latency",    METRIC_HISTOGRAM, METRIC_COUNTER,  "ms",    "Grows with each read", {&main_source, "latency"}},
    {"side",            METRIC_U64,       METRIC_COUNTER,  "count", "Reads on another thread", {&side}},
    {"clock",           METRIC_U64,       METRIC_COUNTER,  "ns",    "The monotonic clock", {&quick}},
    {"item.count",      METRIC_U64,       METRIC_COUNTER,  "count", "Listed values", {&item_file}, &items},
    {"item.level",      METRIC_U64,       METRIC_INSTANT,  "KiB",   "The same, as gauges", {&item_file}, &items},
    {"item.secret",     METRIC_U64,       METRIC_INSTANT,  "",      "The same, for owners", {&item_file}, &items, METRIC_OWNER_ONLY},
    {"target.reads",    METRIC_U64,       METRIC_COUNTER,  "count", "Reads of each target", {&target}, &targets},
    {"control.setting", METRIC_I32,       METRIC_COUNTER,  "",      "Any number but 13", {&controls, .field = SETTING}, .flags = METRIC_WRITABLE},
    {"control.add",     METRIC_STRING,    METRIC_INSTANT,  "",      "Adds a metric", {&controls, .field = ADD}, .flags = METRIC_WRITABLE},
    {"control.remove",  METRIC_STRING,    METRIC_INSTANT,  "",      "Removes a subtree", {&controls, .field = REMOVE}, .flags = METRIC_WRITABLE},
    {"control.restart", METRIC_U32,       METRIC_INSTANT,  "",      "Begins an epoch", {&controls, .field = RESTART}, .flags = METRIC_WRITABLE},
    {"control.crash",   METRIC_U32,       METRIC_INSTANT,  "",      "Exits", {&controls, .field = CRASH}, .flags = METRIC_WRITABLE},
};
// clang-format on

static int configure(struct metric_agent *agent, const struct metric_node *config, struct metric_error *err)
{
    static const struct metric_setting settings[] = {
        {"folder", METRIC_SET_PATH, offsetof(struct puppet, folder), .required = true},
        {"targets", METRIC_SET_TEXTS, offsetof(struct puppet, targets)},
        {0},
    };
    struct puppet *puppet = metric_agent_state(agent);

    puppet->fifo = -1;
    int rc = metric_node_bind(config, settings, puppet, err);
    if (rc == 0)
        metric_agent_set_root(agent, puppet->folder);
    for (size_t i = 0; i < METRIC_COUNT(rows) && rc == 0; i++)
        rc = add_row(agent, rows[i], err);
    return rc;
}

static void on_tick(struct metric_target *unused, void *puppet)
{
    (void)unused;
    ((struct puppet *)puppet)->ticks++;
}

static void on_fifo(struct metric_target *unused, void *argument)
{
    struct puppet *puppet = argument;
    char bytes[64];
    ssize_t got = read(puppet->fifo, bytes, sizeof bytes);

    (void)unused;
    puppet->bytes += got > 0 ? (uint64_t)got : 0;
}

static int start(struct metric_agent *agent, struct metric_error *err)
{
    static const struct metric_source *const sources[] = {&target, NULL};
    struct puppet *puppet = metric_agent_state(agent);

    hang_if_told(agent, "open");
    if (exists(agent, "", "refuse"))
        return metric_fail(err, -EHOSTDOWN, "told to refuse");
    for (size_t i = 0; i < puppet->targets.count; i++) {
        const char *name = puppet->targets.items[i].text;
        metric_agent_add_target(agent, &(struct metric_target_def){name, sources, metric_strdup(name), free});
    }
    char *path = metric_format("%s/fifo", puppet->folder);
    puppet->fifo = open(path, O_RDWR | O_CLOEXEC);
    free(path);
    metric_target_watch(metric_agent_target(agent), puppet->fifo, on_fifo, puppet);
    metric_target_every(metric_agent_target(agent), 50 * METRIC_MILLISECOND, on_tick, puppet);
    return 0;
}

static void stop(struct metric_agent *agent)
{
    const struct puppet *puppet = metric_agent_state(agent);

    if (puppet->ticks)
        metric_agent_log(agent, "closed");
    if (puppet->fifo >= 0)
        close(puppet->fifo);
}

METRIC_AGENT_WITH("puppet", .state_size = sizeof(struct puppet), .configure = configure, .open = start, .close = stop);
