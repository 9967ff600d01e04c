/* Watching one Erlang node: its settings, and a read of all its metrics in one call. */
#include "vm.h"

#include <inttypes.h>

#define DISCOVER_EVERY (10 * METRIC_SECOND)

static bool has_key(const struct metric_slot *slot, const char *key)
{
    return slot->def->from.key && strcmp(slot->def->from.key, key) == 0;
}

/* NULL if the slot needs none, or is not this node's. */
static const struct erlang_query *query_for(const struct vm *vm, const struct metric_slot *slot)
{
    if (!slot->def->from.key)
        return slot->def->from.data;
    if (has_key(slot, KEY_TOP))
        return vm->top_query;
    if (has_key(slot, KEY_TIERS))
        return vm->tiers.names.count ? &vm->tiers.read : NULL;

    const struct app_figures *figures = figures_of(vm, slot->def);
    return figures ? &figures->query : NULL;
}

/* A slot of the user's figures gets only its failure here, since figures_take gives the values. */
static void fill(struct vm *vm, struct metric_batch *batch, struct metric_slot *slot, bool up)
{
    const struct erlang_query *query = query_for(vm, slot);
    struct metric_def row = *slot->def;

    if (!query)
        return;
    row.from.data = query;
    if (!up)
        remote_slot_fail(&vm->node.remote, slot, &vm->node.remote.problem);
    else if (has_key(slot, KEY_TIERS))
        tiers_fill(vm, batch, slot);
    else if (!row.from.key || has_key(slot, KEY_TOP) || erlang_node_answer(&vm->node, query)->failure.code)
        erlang_node_fill(&vm->node, batch, slot, &row, 0);
}

static void read_node(struct metric_batch *batch)
{
    struct vm *vm = metric_target_state(metric_batch_target(batch));
    struct remote *remote = &vm->node.remote;
    bool up = remote_begin(remote, batch);

    if (up) {
        METRICD_EACH_SLOT (slot, batch)
            erlang_node_want(&vm->node, query_for(vm, slot));
        up = erlang_node_sample(&vm->node);
    }
    METRICD_EACH_SLOT (slot, batch) {
        if (has_key(slot, KEY_HEALTH))
            remote_slot_health(remote, batch, slot, up, remote->problem.text);
        else
            fill(vm, batch, slot, up);
    }
    if (up)
        figures_take(vm, batch);
}

const struct metric_source vm_source = {.read = read_node, .flags = METRIC_PER_TARGET};

/* What no fetch asks for: starting the tiers' collector, and learning the keys of the user's figures. */
static bool want_background_queries(struct vm *vm)
{
    bool discover = vm->figure_count && metric_time_monotonic() >= vm->discover_at;

    if (discover) {
        for (size_t i = 0; i < vm->figure_count; i++)
            erlang_node_want(&vm->node, &vm->figures[i].query);
        vm->discover_at = metric_time_monotonic() + DISCOVER_EVERY;
    }
    if (tiers_need_start(&vm->tiers))
        erlang_node_want(&vm->node, &vm->tiers.start);
    return discover || tiers_need_start(&vm->tiers);
}

static void take_background_answers(struct vm *vm)
{
    if (tiers_need_start(&vm->tiers))
        tiers_started(vm);
    figures_take(vm, NULL);
}

static void maintain(struct remote *remote)
{
    struct vm *vm = (struct vm *)remote;

    if (want_background_queries(vm) && erlang_node_sample(&vm->node))
        take_background_answers(vm);
}

static int connect_node(struct remote *remote, int64_t deadline, struct metric_error *err)
{
    struct vm *vm = (struct vm *)remote;

    if (erlang_node_join(&vm->node, deadline, err) < 0)
        return err->code;
    tiers_joined(vm);
    if (erlang_node_prepare(&vm->node, deadline, err) < 0)
        return err->code;
    vm->discover_at = 0;
    if (!want_background_queries(vm))
        return 0;
    /* A function that hangs gets as long as in a read. */
    int rc = erlang_node_evaluate(&vm->node, metric_time_monotonic() + metric_agent_timeout(remote->agent) / 2, err);
    if (rc == 0)
        take_background_answers(vm);
    return rc;
}

static const struct remote_driver driver = {connect_node, erlang_node_receive, erlang_node_disconnect, maintain};

int vm_add_metrics(struct metric_agent *agent, struct metric_error *err)
{
    int rc = metric_agent_add_table(agent, vm_rows, vm_row_count, err);

    return rc < 0 ? rc : tiers_add_metrics(agent, err);
}

struct vm_settings {
    struct vm vm;
    const struct metric_node *tiers;
    struct metric_node_list figures;
};

static const struct metric_setting keys[] = {
    ERLANG_NODE_SETTINGS,
    {"top", METRIC_SET_NUMBER, offsetof(struct vm_settings, vm.top), .least = 1, .most = 1000},
    {"figures", METRIC_SET_MAP, offsetof(struct vm_settings, figures)},
    {"tiers", METRIC_SET_NODE, offsetof(struct vm_settings, tiers)},
    {"sample_one_in", METRIC_SET_NUMBER, offsetof(struct vm_settings, vm.tiers.one_in), .least = 1, .most = 1000000},
    {"event_limit", METRIC_SET_NUMBER, offsetof(struct vm_settings, vm.tiers.event_limit), .least = 10,
     .most = 10000000},
    {0},
};

int vm_configure(struct vm *vm, const struct metric_node *config, struct metric_error *err)
{
    struct vm_settings settings = {.vm = {.top = 10, .tiers = {.one_in = 1, .event_limit = 20000}}};

    if (metric_node_bind(config, keys, &settings, err) < 0)
        return err->code;
    *vm = settings.vm;
    vm->node.remote.driver = &driver;
    if (erlang_node_configure(&vm->node, config, "vm", err) < 0)
        return err->code;

    const char *top = metric_arena_format(&vm->node.settings, "Most = %" PRIu64 ", %s", vm->top, vm_top_text);
    vm->top_query = metric_arena_alloc(&vm->node.settings, 1, sizeof *vm->top_query);
    *vm->top_query = (struct erlang_query){top, .guarded = true, .indom = &vm_top_indom};
    erlang_node_add(&vm->node, vm->top_query);
    erlang_node_add_rows(&vm->node, vm_rows, vm_row_count);
    if (settings.tiers && tiers_configure(vm, settings.tiers, err) < 0)
        return err->code;
    return figures_configure(vm, settings.figures, err);
}

void vm_free(struct vm *vm)
{
    erlang_node_free(&vm->node);
    tiers_free(&vm->tiers);
}
