/* The python agent: it runs each script in a process of its own, and serves that script's metrics. */
#include "script.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum { MOST_SCRIPTS = 256 };

/* The host waits for `open` this long, or for the timeout if that is longer. */
static const int64_t least_time_to_open = 5 * METRIC_SECOND;

struct python {
    struct metric_node_list listed;
    const char *interpreter;
    int64_t kill_after;
    struct python_script *scripts;
    sem_t first_starts;
    struct metric_arena arena;
};

static const struct metric_setting keys[] = {
    {"scripts", METRIC_SET_LIST, offsetof(struct python, listed)},
    {"interpreter", METRIC_SET_PATH, offsetof(struct python, interpreter)},
    {"kill_after", METRIC_SET_INTERVAL, offsetof(struct python, kill_after), .least = METRIC_MILLISECOND},
    {0},
};

static const struct metric_setting script_keys[] = {
    {"file", METRIC_SET_PATH, offsetof(struct python_script, command.file), .required = true},
    {"name", METRIC_SET_TEXT, offsetof(struct python_script, name)},
    {"arguments", METRIC_SET_TEXTS, offsetof(struct python_script, command.arguments)},
    {"interpreter", METRIC_SET_PATH, offsetof(struct python_script, command.interpreter)},
    {0},
};

static const struct metric_indom script_indom = {"python_script", "Python scripts", .label = "script"};

enum { UP, RESTARTS, PID, FIELDS };

static void read_status(struct metric_batch *batch)
{
    const struct python_script *script = metric_target_state(metric_batch_target(batch));
    struct metric_member *member = metric_batch_member(batch, &script_indom, metric_span_of(script->name));
    const uint64_t fields[FIELDS] = {
        [UP] = script->state == SCRIPT_IDLE,
        [RESTARTS] = script->starts > 0 ? script->starts - 1 : 0,
        [PID] = script->process.pid ? (uint64_t)script->process.pid : METRIC_UNKNOWN,
    };

    metric_batch_fields(batch, member, fields, FIELDS);
    metric_slot_string(metricd_slot(batch, "problem"), member, metric_span_of(script_problem(script)));
}

static const struct metric_source status = {.read = read_status, .flags = METRIC_PER_TARGET};

// clang-format off
static const struct metric_def status_rows[] = {
    {"up",       METRIC_U32,    METRIC_INSTANT, "",      "1 if the script is running and answering; else 0", {&status, .field = UP}, &script_indom},
    {"problem",  METRIC_STRING, METRIC_INSTANT, "",      "Why the script is down, or some of its metrics are left out; else empty", {&status, "problem"}, &script_indom},
    {"restarts", METRIC_U64,    METRIC_COUNTER, "count", "Times that the script has been started again", {&status, .field = RESTARTS}, &script_indom},
    {"pid",      METRIC_U32,    METRIC_INSTANT, "",      "The script's process", {&status, .field = PID}, &script_indom},
};
// clang-format on

/* The agent is loaded again under another name for scripts of another user, and each needs names of its own. */
static int add_status_rows(struct metric_agent *agent, struct metric_arena *arena, struct metric_error *err)
{
    const char *name = metric_agent_name(agent);
    const char *part = strcmp(name, "python") == 0 ? "control" : name;
    const char *subtree = dynamic_row_name(arena, "python", metric_span_of(part));

    for (size_t i = 0; i < METRIC_COUNT(status_rows); i++) {
        struct metric_def row = status_rows[i];

        row.name = metric_arena_format(arena, "%s.%s", subtree, row.name);
        if (metric_agent_add(agent, &row, err) < 0)
            return err->code;
    }
    return 0;
}

static int configure_script(struct python *python, size_t position, struct metric_error *err)
{
    const struct metric_node *node = &python->listed.items[position];
    struct python_script *script = &python->scripts[position];
    struct script_command *command = &script->command;

    *script = (struct python_script){.command.interpreter = python->interpreter, .kill_after = python->kill_after};
    if (node->kind == METRIC_NODE_TEXT)
        command->file = metric_node_path(node, node->text);
    else if (metric_node_bind(node, script_keys, script, err) < 0)
        return err->code;
    if (access(command->file, F_OK) < 0 && errno != EACCES)
        return metric_node_fail(node, err, "%s: %s", command->file, metric_strerror(-errno));
    if (access(command->interpreter, F_OK) < 0 && errno != EACCES)
        return metric_node_fail(node, err, "the interpreter %s: %s", command->interpreter, metric_strerror(-errno));
    if (!script->name)
        script->name = strrchr(command->file, '/') + 1;
    for (size_t i = 0; i < position; i++)
        if (strcmp(python->scripts[i].name, script->name) == 0)
            return metric_node_fail(node, err, "two scripts are called %s: give one another \"name\"", script->name);
    return 0;
}

static int configure(struct metric_agent *agent, const struct metric_node *config, struct metric_error *err)
{
    struct python *python = metric_agent_state(agent);

    *python = (struct python){.interpreter = DEFAULT_INTERPRETER, .kill_after = 10 * METRIC_SECOND};
    sem_init(&python->first_starts, 0, 0);
    if (metric_node_bind(config, keys, python, err) < 0)
        return err->code;
    if (python->listed.count > MOST_SCRIPTS)
        return metric_node_fail(python->listed.items, err, "more than the limit of %d scripts", MOST_SCRIPTS);
    python->scripts = metric_arena_alloc(&python->arena, python->listed.count, sizeof *python->scripts);
    for (size_t i = 0; i < python->listed.count; i++)
        if (configure_script(python, i, err) < 0)
            return err->code;
    return add_status_rows(agent, &python->arena, err);
}

static int open_python(struct metric_agent *agent, struct metric_error *err)
{
    struct python *python = metric_agent_state(agent);
    int64_t timeout = metric_agent_timeout(agent);

    (void)err;
    for (size_t i = 0; i < python->listed.count; i++) {
        python->scripts[i].first_start.reports = &python->first_starts;
        script_serve(&python->scripts[i], agent, &status);
    }
    startup_wait(&python->first_starts, python->listed.count, MAX(timeout, least_time_to_open) / 10 * 9);
    return 0;
}

static void close_python(struct metric_agent *agent)
{
    struct python *python = metric_agent_state(agent);

    sem_destroy(&python->first_starts);
    metric_arena_free(&python->arena);
}

METRIC_AGENT_WITH("python", .state_size = sizeof(struct python), .configure = configure, .open = open_python,
                  .close = close_python);
