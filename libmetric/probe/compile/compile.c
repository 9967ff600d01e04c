/* The compiler's passes in order, and the choice between BPF and ptrace. */
#include "compile.h"

#include "bpf/source.h"

#include <inttypes.h>
#include <stdlib.h>

const struct probe_limits metricd_probe_default_limits = {
    .steps = 1000000, .rows = 65536, .nesting = 100, .string = 4096, .lost = 0, .buffer = 8};

int metricd_probe_limits_set(struct probe_limits *limits, const char *setting, struct metric_error *err)
{
    const struct {
        const char *name;
        int64_t *value, least, most;
    } names[] = {
        {"MAXACTION=", &limits->steps, 1, INT64_MAX / 10}, {"MAXMAPENTRIES=", &limits->rows, 1, METRIC_MAX_INSTANCES},
        {"MAXNESTING=", &limits->nesting, 1, 10000},       {"MAXSTRINGLEN=", &limits->string, 16, METRIC_MAX_STRING},
        {"MAXSKIPPED=", &limits->lost, 0, INT64_MAX},
    };

    for (size_t i = 0; i < METRIC_COUNT(names); i++) {
        struct metric_span rest = metric_span_of(setting);
        int64_t number;

        if (!metric_span_skip(&rest, names[i].name))
            continue;
        if (!metric_span_i64(rest, &number) || number < names[i].least || number > names[i].most)
            return metric_fail(err, -EINVAL, "%s: it takes a number from %" PRId64 " to %" PRId64, setting,
                               names[i].least, names[i].most);
        *names[i].value = number;
        return 0;
    }
    return metric_fail(
        err, -EINVAL, "\"%s\" sets none of MAXACTION, MAXMAPENTRIES, MAXNESTING, MAXSTRINGLEN and MAXSKIPPED", setting);
}

struct probe_script *script_new(const struct probe_options *options)
{
    struct probe_script *script = metric_alloc(1, sizeof *script);

    script->options = options;
    script->program.options = options;
    script->machine = (struct machine){script, &options->limits};
    script->poller = -1;
    return script;
}

void script_add_site(struct probe_script *script, struct site *site)
{
    if (script->sites.count == 2 * MAX_SITES)
        fail_at(&script->program, site->where, "the script probes more than %d places", 2 * MAX_SITES);
    site->index = (uint32_t)script->sites.count;
    APPEND(&script->program, script->sites, site);
}

static void load(void *state)
{
    struct probe_script *script = state;

    load_program(&script->program, script->options->text);
}

int metricd_probe_parse(const struct probe_options *options, struct metric_buffer *parsed, struct metric_error *err)
{
    struct probe_script *script = script_new(options);
    int rc = attempt(&script->program, load, script);

    if (rc < 0)
        *err = script->program.failure;
    else if (parsed)
        unparse_program(&script->program, parsed);
    metricd_probe_free(script);
    return rc;
}

/* The first instruction is the cheapest to probe, and no loop comes back to it. */
static void prefer_entry(struct program *program, struct site *site)
{
    if (site->reads_variables || !site->entry)
        return;
    site->address = site->entry;
    if (site->is_opener && site->kind == SITE_USER)
        site->frame = node_offset(program, node_leaf(program, NODE_REGISTER, site->where, REGISTER_SP), 8);
}

static void add_handler(struct probe_script *script, const struct handler *handler)
{
    struct site *site = handler->site;
    struct site *opener = site->opener;

    lower_handler(script, handler);
    prefer_entry(&script->program, site);
    /* Under BPF, only their entries show that returns were missed. */
    site->paired = opener && (opener->saves.count || (site->kind == SITE_USER && !site->traced));
    if (site->paired) {
        prefer_entry(&script->program, opener);
        if (opener->frame)
            site->frame = node_leaf(&script->program, NODE_REGISTER, site->where, REGISTER_SP);
        script_add_site(script, opener);
    }
    script_add_site(script, site);
}

static void add_probes(struct probe_script *script)
{
    struct program *program = &script->program;
    size_t own = 0;

    /* A handler may be the first to use a tapset, whose own probes then count too. */
    for (bool more = true; more;) {
        more = false;
        for (size_t i = 0; i < program->probes.count; i++) {
            struct probe_block *probe = program->probes.items[i];

            if (probe->expanded || !probe->where.source->used)
                continue;
            struct handlers handlers = expand_probe(script, probe);

            probe->expanded = true;
            more = true;
            if (probe->where.source->origin == FROM_SCRIPT)
                own++;
            for (size_t j = 0; j < handlers.count; j++)
                add_handler(script, &handlers.items[j]);
        }
    }
    if (script->sites.count == 0)
        fail_at(program, (struct where){0}, "%s: %s", script->options->name,
                own ? "none of the script's probe points exists here" : "the script has no probes");
}

static void set_initial(struct program *program, struct variable *global, const char *setting, const char *value)
{
    struct where nowhere = {0};
    char *end;

    if (global->keys || global->type == TYPE_STATS)
        fail_at(program, nowhere, "%s: only a plain number or string can be set", setting);
    if (global->type == TYPE_STRING) {
        global->initial = node_string(program, global->where, metric_span_of(value));
        return;
    }
    errno = 0;

    int64_t number = (int64_t)strtoull(value, &end, 0);
    if (errno || *end || end == value)
        fail_at(program, nowhere, "%s: %s is a number", setting, global->name);
    global->initial = node_number(program, global->where, number);
}

static void set_global(struct program *program, const char *setting)
{
    const char *equals = strchr(setting, '=');
    const char *name = equals ? metric_arena_copy(&program->arena, setting, (size_t)(equals - setting)) : NULL;
    struct metric_suggestion suggestion = {name};
    struct where nowhere = {0};

    if (!equals)
        fail_at(program, nowhere, "\"%s\" is not NAME=VALUE", setting);
    for (size_t i = program->globals.count; i-- > 0;) {
        struct variable *global = program->globals.items[i];

        metric_suggestion_offer(&suggestion, global->name);
        if (strcmp(global->name, name) != 0)
            continue;
        set_initial(program, global, setting, equals + 1);
        return;
    }
    fail_at(program, nowhere, "%s: the script has no global %s%s", setting, name, hint(program, &suggestion));
}

static void warn_of_unset_locals(struct probe_script *script, const struct scope *scope)
{
    struct program *program = &script->program;

    for (size_t i = 0; i < scope->locals.count; i++) {
        const struct variable *local = scope->locals.items[i];
        struct metric_suggestion suggestion = {local->name};
        size_t known = 0;

        if (local->written || local->where.source->origin != FROM_SCRIPT)
            continue;
        for (size_t j = 0; j < scope->locals.count; j++)
            if (scope->locals.items[j]->written)
                metric_suggestion_offer(&suggestion, scope->locals.items[j]->name);
        for (size_t j = 0; j < program->globals.count; j++)
            if (program->globals.items[j]->where.source->origin == FROM_SCRIPT)
                metric_suggestion_offer(&suggestion, program->globals.items[j]->name);

        const char *place =
            FORMAT(program, "%s:%u:%u: ", local->where.source->name, local->where.line, local->where.column);
        while (known < script->warnings.count && strncmp(script->warnings.items[known], place, strlen(place)) != 0)
            known++;
        if (known == script->warnings.count)
            APPEND(program, script->warnings,
                   FORMAT(program, "%s%s is read but never set%s", place, local->name, hint(program, &suggestion)));
    }
}

static void compile(void *state)
{
    struct probe_script *script = state;
    struct program *program = &script->program;

    load(script);
    add_probes(script);
    infer_types(script);
    for (size_t i = 0; i < script->sites.count; i++) {
        plan_captures(script, script->sites.items[i]);
        warn_of_unset_locals(script, &script->sites.items[i]->scope);
    }
    for (size_t i = 0; i < program->functions.count; i++)
        warn_of_unset_locals(script, &program->functions.items[i]->scope);
    for (size_t i = 0; i < script->options->globals.count; i++)
        set_global(program, script->options->globals.items[i]);
    if (script->options->resident)
        trace_arguments(script);
    globals_start(script);
}

static int compile_for(struct probe_script **out, const struct probe_options *options, bool ptrace,
                       struct metric_error *err)
{
    struct probe_script *script = script_new(options);

    script->use_ptrace = ptrace;
    if (attempt(&script->program, compile, script) < 0) {
        *err = script->program.failure;
        metricd_probe_free(script);
        return err->code;
    }
    for (size_t i = 0; i < script->warnings.count; i++)
        script_warn(script, "%s", script->warnings.items[i]);
    *out = script;
    return 0;
}

int metricd_probe_compile(struct probe_script **out, const struct probe_options *options, struct metric_error *err)
{
    bool can_trace = options->target && !options->system_wide && !options->resident;
    bool may_choose = can_trace && options->engine == PROBE_AUTOMATIC;

    if ((options->engine == PROBE_PTRACE || options->guru) && !can_trace)
        return metric_fail(err, -EINVAL, "%s works only on a target, from -c or -x, and not system-wide",
                           options->guru ? "guru mode" : "ptrace");

    bool must_trace = options->engine == PROBE_PTRACE || (may_choose && !bpf_permitted());
    int rc = compile_for(out, options, must_trace, err);
    if (rc == NEEDS_PTRACE && may_choose)
        return compile_for(out, options, true, err);
    if (rc == NEEDS_PTRACE && !can_trace) {
        struct metric_error cause = *err;

        return metric_fail(err, rc, "%s, and that needs %s", cause.text,
                           options->resident ? "pmstap" : "a target, from -c or -x");
    }
    return rc;
}
