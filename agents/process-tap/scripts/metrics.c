/* probe.SCRIPT.GLOBAL, and probe.status.* */
#include "resident.h"

#include <errno.h>
#include <metric/query.h>

enum { RUNNING, SITES, HITS, LOST, ERRORS, FIELDS };

static const struct metric_indom scripts = {"probe.script", "Probe scripts in the configuration", .label = "script"};

static void read_status(struct metric_batch *batch)
{
    struct metric_target *thread = metric_batch_target(batch);
    struct resident *resident = metric_target_state(thread);

    resident_step(resident, thread);

    struct probe_status now =
        resident->script ? metricd_probe_status(resident->script) : (struct probe_status){.last_error = ""};
    struct metric_member *member = metric_batch_member(batch, &scripts, metric_span_of(resident->name));
    uint64_t fields[FIELDS] = {resident->running, resident->running ? now.sites : 0, resident->earlier.hits + now.hits,
                               resident->earlier.lost + now.lost, resident->earlier.errors + now.errors};
    const char *error = resident->running ? now.last_error : resident->trouble.text;

    metric_batch_fields(batch, member, fields, FIELDS);
    /* A script's own error() may say anything that it has read. */
    if (resident->admin_only && *error)
        error = "see the daemon's log";
    metric_slot_string(metric_batch_find(batch, metric_span_of("error")), member, metric_span_of(error));
}

const struct metric_source status_source = {.read = read_status, .flags = METRIC_PER_TARGET};

// clang-format off
static const struct metric_def status_rows[] = {
    {"probe.status.running", METRIC_U32,    METRIC_INSTANT, "none",  "1 while the script's probes are in place, else 0", {&status_source, .field = RUNNING}, &scripts},
    {"probe.status.sites",   METRIC_U32,    METRIC_INSTANT, "count", "Places that the script probes", {&status_source, .field = SITES}, &scripts},
    {"probe.status.hits",    METRIC_U64,    METRIC_COUNTER, "count", "Runs of the script's handlers", {&status_source, .field = HITS}, &scripts},
    {"probe.status.lost",    METRIC_U64,    METRIC_COUNTER, "count", "Events for which no handler ran\n"
        "They found the buffer full, were skipped by the kernel because their probe was still running, or were returns from calls nested more than 64 deep.", {&status_source, .field = LOST}, &scripts},
    {"probe.status.errors",  METRIC_U64,    METRIC_COUNTER, "count", "Runs of handlers that an error cut short", {&status_source, .field = ERRORS}, &scripts},
    {"probe.status.error",   METRIC_STRING, METRIC_INSTANT, "none",  "Why the script is not running, or else its latest error; or empty", {&status_source, "error"}, &scripts},
};
// clang-format on

int add_status_rows(struct metric_agent *agent, struct metric_error *err)
{
    return metric_agent_add_table(agent, status_rows, METRIC_COUNT(status_rows), err);
}

static const char *units_of(const struct probe_global *global)
{
    static const char *const endings[][2] = {
        {"ns", "nanosec"}, {"us", "microsec"}, {"ms", "millisec"}, {"seconds", "sec"}, {"bytes", "byte"}};
    const char *last = strrchr(global->name, '_');

    for (size_t i = 0; i < METRIC_COUNT(endings) && global->type != METRIC_STRING; i++)
        if (strcmp(last ? last + 1 : global->name, endings[i][0]) == 0)
            return endings[i][1];
    return global->counter && global->type != METRIC_HISTOGRAM ? "count" : "none";
}

int add_global_rows(struct resident *resident, struct metric_error *err)
{
    struct metric_arena *arena = &resident->arena;

    for (struct probe_global global; metricd_probe_global(resident->script, resident->exported, &global);
         resident->exported++) {
        struct metric_def row = {
            metric_arena_format(arena, "probe.%s.%s", resident->name, global.name),
            global.type,
            global.counter ? METRIC_COUNTER : METRIC_INSTANT,
            units_of(&global),
            metric_arena_format(arena, "The global %s of the probe script %s", global.name, resident->name),
            {&resident->source, .field = (int)resident->exported},
            .flags = resident->admin_only ? METRIC_ADMIN_ONLY : 0,
        };

        if (global.array)
            row.indom = memcpy(
                metric_arena_alloc(arena, 1, sizeof *row.indom),
                &(struct metric_indom){row.name, "The keys of the array, with commas between them", .label = "key"},
                sizeof *row.indom);
        /* No metric's name can begin with an underscore, so such a global stays the script's own. */
        if (global.name[0] != '_' && metric_agent_add(resident->agent, &row, err) < 0)
            return err->code;
    }
    return 0;
}

struct reading {
    struct metric_batch *batch;
    struct metric_slot *slot;
};

static void take_value(void *state, const struct probe_value *value)
{
    const struct reading *reading = state;
    const struct metric_def *row = reading->slot->def;
    struct metric_member *member = row->indom ? metric_batch_member(reading->batch, row->indom, value->keys) : NULL;

    if (member && row->semantics == METRIC_COUNTER)
        metric_member_renew(member, value->serial);
    if (row->type == METRIC_HISTOGRAM)
        metric_slot_histogram(reading->slot, member, value->datum.h);
    else if (row->type == METRIC_STRING)
        metric_slot_string(reading->slot, member, metric_span_of(value->datum.s));
    else
        metric_slot_i64(reading->slot, member, value->datum.i);
}

/* Changes when a counter has gone back to 0 with no instance to show it. */
static uint32_t count_resets(const struct resident *resident)
{
    uint32_t resets = resident->restarts << 20;
    struct probe_global global;

    for (size_t i = 0; metricd_probe_global(resident->script, i, &global); i++)
        resets += global.counter && !global.array ? global.resets : 0;
    return resets;
}

void read_globals(struct metric_batch *batch)
{
    struct metric_target *thread = metric_batch_target(batch);
    struct resident *resident = metric_target_state(thread);
    struct probe_global global;

    resident_step(resident, thread);
    if (!resident->running)
        metric_batch_warn(batch, "the script %s is not running; see probe.status.error", resident->name);
    if (!resident->script)
        return;
    if (resident->resets_seen != count_resets(resident))
        metric_batch_restart(batch);
    resident->resets_seen = count_resets(resident);
    for (struct metric_slot *slot = NULL; (slot = metric_batch_next(batch, slot));)
        if (metricd_probe_global(resident->script, (size_t)slot->def->from.field, &global) &&
            global.type == slot->def->type && global.array == (slot->def->indom != NULL))
            metricd_probe_global_read(&global, take_value, &(struct reading){batch, slot});
}
