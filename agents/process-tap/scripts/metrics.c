/* The metrics of scripts: probe.SCRIPT.GLOBAL for each global, and probe.status.* for how the scripts are doing. */
#include "resident.h"

#include <errno.h>
#include <metric-private/secrets.h>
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
    if (*error && (resident->admin_only || now.reads_arguments))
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
    const char *underscore = strrchr(global->name, '_');
    const char *last_word = underscore ? underscore + 1 : global->name;

    if (global->type == METRIC_STRING)
        return "none";
    for (size_t i = 0; i < METRIC_COUNT(endings); i++)
        if (strcmp(last_word, endings[i][0]) == 0)
            return endings[i][1];
    return global->counter && global->type != METRIC_HISTOGRAM ? "count" : "none";
}

/* The daemon can cut a whole command line down to its program for a stranger. It cannot do that for a piece of one, nor
 * for the name of an instance, so those are kept from strangers altogether. */
static uint32_t flags_of(const struct resident *resident, const struct probe_global *global)
{
    uint32_t flags = resident->admin_only ? METRIC_ADMIN_ONLY : 0;

    if (global->arguments_in_values != PROBE_NO_ARGUMENTS)
        flags |= METRIC_ARGUMENTS;
    if (global->arguments_in_values == PROBE_ANY_ARGUMENTS || global->arguments_in_keys)
        flags |= METRIC_ADMIN_ONLY | METRIC_SENSITIVE;
    return flags;
}

static int add_global_row(struct resident *resident, const struct probe_global *global, struct metric_error *err)
{
    struct metric_arena *arena = &resident->arena;
    struct metric_def row = {
        metric_arena_format(arena, "probe.%s.%s", resident->name, global->name),
        global->type,
        global->counter ? METRIC_COUNTER : METRIC_INSTANT,
        units_of(global),
        metric_arena_format(arena, "The global %s of the probe script %s", global->name, resident->name),
        {&resident->source, .field = (int)resident->exported},
        .flags = flags_of(resident, global),
    };

    if (global->array) {
        struct metric_indom *indom = metric_arena_alloc(arena, 1, sizeof *indom);

        *indom = (struct metric_indom){row.name, "The keys of the array, with commas between them", .label = "key"};
        row.indom = indom;
    }
    return metric_agent_add(resident->agent, &row, err);
}

int add_global_rows(struct resident *resident, struct metric_error *err)
{
    struct probe_global global;

    for (; metricd_probe_global(resident->script, resident->exported, &global); resident->exported++) {
        /* No metric's name can begin with an underscore, so such a global stays the script's own. */
        if (global.name[0] != '_' && add_global_row(resident, &global, err) < 0)
            return err->code;
    }
    return 0;
}

struct global_reading {
    struct metric_batch *batch;
    struct metric_slot *slot;
    bool masks_keys;
};

/* A recorder takes the name of an instance for prose, and would miss a secret such as "--password x". So keys that may
 * hold arguments are masked here. The row's number keeps apart those that differed only in a secret. */
static struct metric_member *member_of(const struct global_reading *reading, const struct probe_value *value)
{
    const struct metric_indom *indom = reading->slot->def->indom;
    struct metric_buffer name = {0};

    if (!reading->masks_keys)
        return metric_batch_member(reading->batch, indom, value->keys);
    if (metricd_mask(&name, value->keys.start, METRIC_TEXT_UNQUOTED_COMMAND))
        metric_buffer_printf(&name, " #%u", value->serial);

    struct metric_member *member =
        metric_batch_member(reading->batch, indom, metric_span_of(metric_buffer_text(&name)));
    metric_buffer_free(&name);
    return member;
}

static void take_value(void *state, const struct probe_value *value)
{
    const struct global_reading *reading = state;
    const struct metric_def *row = reading->slot->def;
    struct metric_member *member = row->indom ? member_of(reading, value) : NULL;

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
        if (global.counter && !global.array)
            resets += global.resets;
    return resets;
}

/* The rows were made when the script first ran. A probed file may have changed since, and the global with it. */
static bool fits_row(const struct resident *resident, const struct probe_global *global, const struct metric_def *row)
{
    uint32_t missing_flags = flags_of(resident, global) & ~row->flags;

    return global->type == row->type && global->array == (row->indom != NULL) && !missing_flags;
}

static void read_global(const struct resident *resident, struct metric_batch *batch, struct metric_slot *slot)
{
    struct probe_global global;

    if (!metricd_probe_global(resident->script, (size_t)slot->def->from.field, &global))
        return;
    if (fits_row(resident, &global, slot->def))
        metricd_probe_global_read(&global, take_value, &(struct global_reading){batch, slot, global.arguments_in_keys});
}

void read_globals(struct metric_batch *batch)
{
    struct metric_target *thread = metric_batch_target(batch);
    struct resident *resident = metric_target_state(thread);

    resident_step(resident, thread);
    if (!resident->running)
        metric_batch_warn(batch, "the script %s is not running; see probe.status.error", resident->name);
    if (!resident->script)
        return;
    if (resident->resets_seen != count_resets(resident))
        metric_batch_restart(batch);
    resident->resets_seen = count_resets(resident);
    for (struct metric_slot *slot = metric_batch_next(batch, NULL); slot; slot = metric_batch_next(batch, slot))
        read_global(resident, batch, slot);
}
