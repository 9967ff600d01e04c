/* Probe points that need no program: begin, end, timers, perf events and netfilter. */
#include "bpf/source.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <metric/time.h>

enum { PROFILE_FREQUENCY = 100, DEFAULT_PERF_PERIOD = 1000000, SHORTEST_TIMER = 10000 };

void resolve_life_cycle(struct resolution *resolution)
{
    const char *name = resolution->point->parts.items[0].name;
    enum site_kind kind = SITE_NEVER;

    if (strcmp(name, "begin") == 0)
        kind = SITE_BEGIN;
    else if (strcmp(name, "end") == 0)
        kind = SITE_END;
    else if (strcmp(name, "error") == 0)
        kind = SITE_ERROR;
    site_add(resolution, kind)->number = point_number(resolution->point, name, 0);
}

/* Nanoseconds; or 0 if the count is below 1 or comes to more than a year. The unit's first letter tells it apart. */
static int64_t timer_interval(const char *unit, int64_t count)
{
    int64_t year = METRIC_SECOND * 86400 * 366;
    int64_t scale = 1;

    if (count < 1)
        return 0;
    if (unit[0] == 'h')
        return METRIC_SECOND / count;
    if (unit[0] == 's')
        scale = METRIC_SECOND;
    else if (unit[0] == 'm')
        scale = METRIC_MILLISECOND;
    else if (unit[0] == 'u')
        scale = 1000;
    return count > year / scale ? 0 : count * scale;
}

void resolve_timer(struct resolution *resolution)
{
    const struct point_part *part = &resolution->point->parts.items[1];
    int64_t interval = timer_interval(part->name, part->argument->number);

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
    if (by_frequency)
        site->perf.frequency = (uint64_t)rate;
    else
        site->perf.period = (uint64_t)rate;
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
                              (struct c_place){c_pointer(program, type),
                                               .value = node_leaf(program, NODE_ARGUMENT, site->where, (int64_t)i)});
    }
}

void resolve_netfilter(struct resolution *resolution)
{
    static const char *const hooks[] = {"NF_INET_PRE_ROUTING", "NF_INET_LOCAL_IN", "NF_INET_FORWARD",
                                        "NF_INET_LOCAL_OUT", "NF_INET_POST_ROUTING"};
    enum { FAMILY_IPV4 = 2, FAMILY_IPV6 = 10 };
    const char *hook = point_string(resolution->point, "hook");
    const char *family = point_string(resolution->point, "pf");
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
