/* The forms of probe point, and their parts. */
#include "script.h"

enum { MAX_FORM = 128 };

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
        at++; /* past the brace or the comma */

        size_t size = strcspn(at, ",}");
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

void metricd_probe_list_types(struct metric_buffer *lines)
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

static const char *argument_form(const struct point_part *part)
{
    if (!part->argument)
        return "";
    return part->argument->kind == NODE_NUMBER ? "(number)" : "(string)";
}

static const char *form_of(struct program *program, const struct point *point)
{
    const char *form = "";

    for (size_t i = 0; i < point->parts.count; i++) {
        const struct point_part *part = &point->parts.items[i];
        const char *name = part->name;

        if (i == 1 && strcmp(form, "syscall") == 0)
            name = "NAME";
        form = FORMAT(program, "%s%s%s%s", form, i ? "." : "", name, argument_form(part));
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

const struct point_part *point_part(const struct point *point, const char *name)
{
    for (size_t i = 0; i < point->parts.count; i++)
        if (strcmp(point->parts.items[i].name, name) == 0)
            return &point->parts.items[i];
    return NULL;
}

const char *point_string(const struct point *point, const char *name)
{
    const struct point_part *part = point_part(point, name);

    return part && part->argument && part->argument->kind == NODE_STRING ? part->argument->name : NULL;
}

int64_t point_number(const struct point *point, const char *name, int64_t otherwise)
{
    const struct point_part *part = point_part(point, name);

    return part && part->argument && part->argument->kind == NODE_NUMBER ? part->argument->number : otherwise;
}
