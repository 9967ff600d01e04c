/* The forms of probe point, and those that need no program: begin, end, timers, perf events and netfilter. */
#include "bpf/source.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <metric/time.h>

enum { MAX_FORM = 128, PROFILE_FREQUENCY = 100, DEFAULT_PERF_PERIOD = 1000000, SHORTEST_TIMER = 10000 };

#define PROCESS "process{,(string),(number)}"
#define CODE PROCESS "{,.library(string)}"

/* Braces hold alternatives. */
static const struct {
    const char *forms;
    void (*resolve)(struct resolution *resolution);
} families[] = {
    {"{begin,end,error}{,(number)}", resolve_life_cycle},
    {"never", resolve_life_cycle},
    {"timer.{s,sec,ms,msec,us,usec,ns,nsec,hz}(number)", resolve_timer},
    {"timer.profile{,.freq.hz(number)}", resolve_perf},
    {PROCESS "{,.thread}.{begin,end}", resolve_process_life},
    {CODE ".function(string){,.call,.inline,.exported,.return,.call.return,.exported.return}", resolve_process_code},
    {CODE ".statement(string)", resolve_process_code},
    {CODE "{,.provider(string)}.mark(string)", resolve_marks},
    {"syscall.NAME{,.return}", resolve_syscalls},
    {"syscall_any{,.return}", resolve_any_syscall},
    {"{kernel,kprobe}.function(string){,.call,.inline,.return}", resolve_kernel_code},
    {"kernel.statement(string)", resolve_kernel_code},
    {"kernel.trace(string)", resolve_tracepoints},
    {"perf.type(number).config(number){,.sample(number),.hz(number)}{,.process}", resolve_perf},
    {"netfilter.{hook(string).pf(string),pf(string).hook(string)}{,.priority(string)}", resolve_netfilter},
    {"java{,(number)}.class(string).method(string){,.return}", resolve_java},
};

/* Calls `take` with each form, until it returns true. `form` holds `length` bytes of it so far. */
static bool each_form(const char *forms, char form[MAX_FORM], size_t length,
                      bool (*take)(const char *form, void *state), void *state)
{
    size_t plain = strcspn(forms, "{");

    memcpy(form + length, forms, plain);
    form[length + plain] = '\0';
    if (!forms[plain])
        return take(form, state);
    for (const char *at = forms + plain; *at != '}';) {
        size_t size = strcspn(++at, ",}");

        memcpy(form + length + plain, at, size);
        at += size;
        if (each_form(strchr(at, '}') + 1, form, length + plain + size, take, state))
            return true;
    }
    return false;
}

static bool add_line(const char *form, void *lines)
{
    metric_buffer_printf(lines, "%s\n", form);
    return false;
}

void probe_list_types(struct metric_buffer *lines)
{
    for (size_t i = 0; i < METRIC_COUNT(families); i++)
        each_form(families[i].forms, (char[MAX_FORM]){0}, 0, add_line, lines);
}

struct form_search {
    struct program *program;
    struct metric_suggestion suggestion;
};

static bool is_wanted(const char *form, void *state)
{
    return strcmp(form, ((struct form_search *)state)->suggestion.wanted) == 0;
}

static bool offer(const char *form, void *state)
{
    struct form_search *search = state;

    metric_suggestion_offer(&search->suggestion, metric_arena_strdup(&search->program->arena, form));
    return false;
}

static const char *form_of(struct program *program, const struct point *point)
{
    const char *form = "";

    for (size_t i = 0; i < point->parts.count; i++) {
        const struct part *part = &point->parts.items[i];

        form = FORMAT(program, "%s%s%s%s", form, i ? "." : "",
                      i == 1 && strcmp(form, "syscall") == 0 ? "NAME" : part->name,
                      !part->argument                       ? ""
                      : part->argument->kind == NODE_NUMBER ? "(number)"
                                                            : "(string)");
    }
    return form;
}

void resolve_point(struct resolution *resolution)
{
    struct program *program = resolution->program;
    struct form_search search = {program, {form_of(program, resolution->point)}};
    char form[MAX_FORM];

    for (size_t i = 0; i < METRIC_COUNT(families); i++)
        if (each_form(families[i].forms, form, 0, is_wanted, &search)) {
            families[i].resolve(resolution);
            return;
        }
    for (size_t i = 0; i < METRIC_COUNT(families); i++)
        each_form(families[i].forms, form, 0, offer, &search);
    for (size_t i = 0; i < program->aliases.count; i++)
        metric_suggestion_offer(&search.suggestion, point_text(program, program->aliases.items[i]->names.items));
    fail_absent(resolution, "there is no probe point %s%s", resolution->text,
                search.suggestion.best ? hint(program, &search.suggestion) : "; --dump-probe-types lists the forms");
}

const struct part *point_part(const struct point *point, const char *name)
{
    for (size_t i = 0; i < point->parts.count; i++)
        if (strcmp(point->parts.items[i].name, name) == 0)
            return &point->parts.items[i];
    return NULL;
}

const char *point_string(const struct point *point, const char *name)
{
    const struct part *part = point_part(point, name);

    return part && part->argument && part->argument->kind == NODE_STRING ? part->argument->name : NULL;
}

int64_t point_number(const struct point *point, const char *name, int64_t otherwise)
{
    const struct part *part = point_part(point, name);

    return part && part->argument && part->argument->kind == NODE_NUMBER ? part->argument->number : otherwise;
}

static void check_privilege(const struct resolution *resolution, const struct site *site)
{
    const struct probe_options *options = resolution->script->options;
    bool traceable = site->kind <= SITE_EXIT;

    if (resolution->script->listing || !site_uses_bpf(site))
        return;
    if (options->engine == PROBE_PTRACE)
        fail_point(resolution, "%s needs BPF, and ptrace was asked for", resolution->text);
    if (!bpf_permitted())
        fail_with(resolution->program, -EPERM, site->where, "%s needs root, or CAP_BPF and CAP_PERFMON%s",
                  resolution->text,
                  options->resident ? "; see the agent's user and capabilities"
                  : traceable       ? "; without them it can follow a process of your own, with -c or -x"
                                    : "");
}

struct site *site_add(struct resolution *resolution, enum site_kind kind)
{
    struct site *site = NEW(resolution->program, struct site);

    *site = (struct site){kind, .where = resolution->point->where, .point = resolution->text, .function = ""};
    site->traced = resolution->script->use_ptrace && kind >= SITE_USER && kind <= SITE_EXIT;
    check_privilege(resolution, site);
    if (resolution->sites.count == MAX_SITES)
        fail_point(resolution, "%s stands for more than %d places", resolution->text, MAX_SITES);
    APPEND(resolution->program, resolution->sites, site);
    return site;
}

void site_make_return(struct resolution *resolution, struct site *site)
{
    struct site *opener = NEW(resolution->program, struct site);

    site->point = FORMAT(resolution->program, "%s.return", site->point);
    *opener = *site;
    opener->is_opener = true;
    site->opener = opener;
    site->returns = true;
    site->frame = NULL;
    site->variables = (struct c_variables){0};
    site->address = site->entry ? site->entry : site->address;
}

void site_add_variable(struct program *program, struct site *site, const char *name, enum role role, struct place place)
{
    APPEND(program, site->variables, (struct c_variable){name, role, place});
}

const struct c_variables *site_variables(struct probe_script *script, struct site *site)
{
    if (!site->variables_found && site->find_variables)
        site->find_variables(script, site);
    site->variables_found = true;
    return &site->variables;
}

void resolve_life_cycle(struct resolution *resolution)
{
    const char *name = resolution->point->parts.items[0].name;
    enum site_kind kind = strcmp(name, "begin") == 0   ? SITE_BEGIN
                          : strcmp(name, "end") == 0   ? SITE_END
                          : strcmp(name, "error") == 0 ? SITE_ERROR
                                                       : SITE_NEVER;

    site_add(resolution, kind)->number = point_number(resolution->point, name, 0);
}

void resolve_timer(struct resolution *resolution)
{
    const struct part *part = &resolution->point->parts.items[1];
    char unit = part->name[0];
    int64_t count = part->argument->number, year = METRIC_SECOND * 86400 * 366;
    int64_t scale = unit == 's' ? METRIC_SECOND : unit == 'm' ? 1000000 : unit == 'u' ? 1000 : 1;
    int64_t interval = count < 1 || count > year / scale ? 0 : unit == 'h' ? METRIC_SECOND / count : count * scale;

    if (interval < SHORTEST_TIMER)
        fail_point(resolution, "a timer's interval is from 10 microseconds to a year");
    site_add(resolution, SITE_TIMER)->number = interval;
}

void resolve_perf(struct resolution *resolution)
{
    const struct point *point = resolution->point;
    bool by_frequency = point_part(point, "profile") || point_part(point, "hz");
    int64_t rate = by_frequency ? point_number(point, "hz", PROFILE_FREQUENCY)
                                : point_number(point, "sample", DEFAULT_PERF_PERIOD);

    if (rate < 1)
        fail_point(resolution, "%s needs a rate above 0", resolution->text);
    if (point_part(point, "process") && !resolution->script->options->target && !resolution->script->listing)
        fail_point(resolution, "%s needs a target, from -c or -x", resolution->text);

    struct site *site = site_add(resolution, SITE_PERF);
    site->perf.type = (uint32_t)point_number(point, "type", PERF_TYPE_SOFTWARE);
    site->perf.config = (uint64_t)point_number(point, "config", PERF_COUNT_SW_CPU_CLOCK);
    *(by_frequency ? &site->perf.frequency : &site->perf.period) = (uint64_t)rate;
    if (!resolution->script->listing && !bpf_has_perf_event(site))
        fail_absent(resolution, "this machine has no perf event of type %" PRIu32 " and config %" PRIu64 "%s",
                    site->perf.type, site->perf.config,
                    site->perf.type == PERF_TYPE_SOFTWARE ? "" : "; virtual machines often have no hardware counters");
}

static void find_netfilter_variables(struct probe_script *script, struct site *site)
{
    static const char *const names[][2] = {{"state", "nf_hook_state"}, {"skb", "sk_buff"}};
    struct program *program = &script->program;

    for (size_t i = 0; i < METRIC_COUNT(names); i++) {
        const struct c_type *type = kernel_type(script, site->where, names[i][1]);

        if (type)
            site_add_variable(program, site, names[i][0], ROLE_PARAMETER,
                              (struct place){c_pointer(program, type),
                                             .value = node_leaf(program, NODE_ARGUMENT, site->where, (int64_t)i)});
    }
}

void resolve_netfilter(struct resolution *resolution)
{
    static const char *const hooks[] = {"NF_INET_PRE_ROUTING", "NF_INET_LOCAL_IN", "NF_INET_FORWARD",
                                        "NF_INET_LOCAL_OUT", "NF_INET_POST_ROUTING"};
    enum { FAMILY_IPV4 = 2, FAMILY_IPV6 = 10 };
    const char *hook = point_string(resolution->point, "hook"), *family = point_string(resolution->point, "pf");
    const char *priority_text = point_string(resolution->point, "priority");
    int64_t priority = 0;
    uint32_t number = 0;

    while (number < METRIC_COUNT(hooks) && strcmp(hooks[number], hook) != 0)
        number++;
    if (number == METRIC_COUNT(hooks))
        fail_absent(resolution,
                    "there is no hook %s; there are NF_INET_PRE_ROUTING, _LOCAL_IN, _FORWARD, _LOCAL_OUT "
                    "and _POST_ROUTING",
                    hook);
    if (strcmp(family, "NFPROTO_IPV4") != 0 && strcmp(family, "NFPROTO_IPV6") != 0)
        fail_absent(resolution, "BPF hooks only NFPROTO_IPV4 and NFPROTO_IPV6, not %s", family);
    if (priority_text && (!metric_span_i64(metric_span_of(priority_text), &priority) || priority != (int16_t)priority))
        fail_point(resolution, "a priority is a number from -32768 to 32767, not \"%s\"", priority_text);

    struct site *site = site_add(resolution, SITE_NETFILTER);
    if (!kernel_type(resolution->script, site->where, "bpf_nf_ctx"))
        fail_absent(resolution, "this kernel has no netfilter hooks for BPF, which came with Linux 6.4");
    site->netfilter.family = strcmp(family, "NFPROTO_IPV4") == 0 ? FAMILY_IPV4 : FAMILY_IPV6;
    site->netfilter.hook = number;
    site->netfilter.priority = (int32_t)priority;
    site->find_variables = find_netfilter_variables;
}
