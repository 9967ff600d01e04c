/* Making sites, and their variables. */
#include "bpf/source.h"

static void check_privilege(const struct resolution *resolution, const struct site *site)
{
    const struct probe_options *options = resolution->script->options;
    bool traceable = site->kind <= SITE_EXIT;

    if (resolution->script->listing || !site_uses_bpf(site))
        return;
    if (options->engine == PROBE_PTRACE)
        fail_point(resolution, "%s needs BPF, and ptrace was asked for", resolution->text);
    if (bpf_permitted())
        return;

    const char *advice = "";
    if (options->resident)
        advice = "; see the agent's user and capabilities";
    else if (traceable)
        advice = "; without them it can follow a process of your own, with -c or -x";
    fail_with(resolution->program, -EPERM, site->where, "%s needs root, or CAP_BPF and CAP_PERFMON%s", resolution->text,
              advice);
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
    if (site->entry)
        site->address = site->entry;
}

void site_add_variable(struct program *program, struct site *site, const char *name, enum role role,
                       struct c_place place)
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
