/* What a probe point stands for, and which variables it offers. */
#include "compile.h"

#include <stdlib.h>

struct listing {
    struct probe_script *script;
    const char *point;
    bool variables;
    struct metric_buffer *out;
    const struct handler *handler;
};

static void lower_alone(void *state)
{
    const struct listing *listing = state;
    struct probe_script *script = listing->script;

    script->sites.count = 0;
    script->instances.count = 0;
    script_add_site(script, listing->handler->site);
    lower_handler(script, listing->handler);
    infer_types(script);
}

static const char *with_context(struct probe_script *script, const char *line, struct site *site, bool statics)
{
    const struct c_variables *variables = site_variables(script, site);

    for (const struct c_variable *each = variables->items; each < variables->items + variables->count; each++)
        if ((each->place.address || each->place.value) && (statics || each->role != ROLE_STATIC))
            line = FORMAT(&script->program, "%s $%s:%s", line, each->name, each->place.type->name);
    return line;
}

static const char *describe(struct listing *listing)
{
    struct probe_script *script = listing->script;
    struct site *site = listing->handler->site;
    bool opened = site->opener && site->kind != SITE_SYSCALL;
    const char *line = site->name;

    if (!listing->variables)
        return line;
    if (attempt(&script->program, lower_alone, listing) < 0)
        site->scope.locals.count = 0;
    for (size_t i = 0; i < site->scope.locals.count; i++) {
        const struct variable *local = site->scope.locals.items[i];

        if (strncmp(local->name, "__", 2) != 0)
            line =
                FORMAT(&script->program, "%s %s:%s", line, local->name, local->type == TYPE_STRING ? "string" : "long");
    }
    line = with_context(script, line, site, !opened);
    return opened ? with_context(script, line, site->opener, true) : line;
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void list(void *state)
{
    struct listing *listing = state;
    struct program *program = &listing->script->program;
    LIST(const char *) lines = {0};

    load_program(program, NULL);

    struct handlers handlers = expand_probe(listing->script, parse_probe_points(program, listing->point));
    for (size_t i = 0; i < handlers.count; i++) {
        listing->handler = &handlers.items[i];
        /* The limits are for a script, and here each site stands alone. */
        program->node_count = 0;
        program->token_count = 0;
        if (!listing->handler->site->hidden)
            APPEND(program, lines, describe(listing));
    }
    if (lines.count == 0)
        fail_with(program, -ENOENT, (struct where){0}, "%s stands for nothing here", listing->point);
    qsort(lines.items, lines.count, sizeof *lines.items, compare_lines);
    for (size_t i = 0; i < lines.count; i++)
        if (i == 0 || strcmp(lines.items[i], lines.items[i - 1]) != 0)
            metric_buffer_printf(listing->out, "%s\n", lines.items[i]);
}

int metricd_probe_list(const struct probe_options *options, const char *point, bool variables,
                       struct metric_buffer *lines, struct metric_error *err)
{
    struct probe_script *script = script_new(options);

    script->listing = true;

    int rc = attempt(&script->program, list, &(struct listing){script, point, variables, lines});
    if (rc < 0)
        *err = script->program.failure;
    metricd_probe_free(script);
    return rc;
}
