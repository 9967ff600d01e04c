/* process-tap: chosen programs, seen from outside. */
#include "scripts/scripts.h"
#include "watch/watch.h"

#include <metric/install.h>

struct tap_agent {
    struct watches watches;
    const struct scripts_module *module; /* loaded only if there are scripts */
    struct scripts *scripts;
};

struct tap_settings {
    struct metric_node_list watch, scripts;
};

static const struct metric_setting keys[] = {
    {"watch", METRIC_SET_LIST, offsetof(struct tap_settings, watch)},
    {"scripts", METRIC_SET_LIST, offsetof(struct tap_settings, scripts)},
    {0},
};

static int configure(struct metric_agent *agent, const struct metric_node *config, struct metric_error *err)
{
    struct tap_agent *tap = metric_agent_state(agent);
    struct tap_settings settings = {0};

    if (metric_node_bind(config, keys, &settings, err) < 0 ||
        watches_configure(&tap->watches, agent, settings.watch, err) < 0)
        return err->code;
    if (settings.scripts.count == 0)
        return 0;
    if (metric_install_load("probe", "scripts_module", (const void **)&tap->module, err) < 0)
        return err->code;
    return tap->module->configure(&tap->scripts, agent, settings.scripts, err);
}

static int open_tap(struct metric_agent *agent, struct metric_error *err)
{
    struct tap_agent *tap = metric_agent_state(agent);

    watches_open(&tap->watches, agent);
    if (tap->scripts)
        tap->module->open(tap->scripts);
    (void)err;
    return 0;
}

static void close_tap(struct metric_agent *agent)
{
    struct tap_agent *tap = metric_agent_state(agent);

    watches_free(&tap->watches);
    if (tap->scripts)
        tap->module->free(tap->scripts);
}

METRIC_AGENT_WITH("process-tap", .state_size = sizeof(struct tap_agent), .configure = configure, .open = open_tap,
                  .close = close_tap);
