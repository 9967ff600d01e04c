/* process-tap: chosen programs, seen from outside. */
#include "watch/watch.h"

struct tap {
    struct watches watches;
};

struct settings {
    struct metric_node_list watch;
};

static const struct metric_setting keys[] = {
    {"watch", METRIC_SET_LIST, offsetof(struct settings, watch)},
    {0},
};

static int configure(struct metric_agent *agent, const struct metric_node *config, struct metric_error *err)
{
    struct tap *tap = metric_agent_state(agent);
    struct settings settings = {0};

    if (metric_node_bind(config, keys, &settings, err) < 0)
        return err->code;
    return watches_configure(&tap->watches, agent, settings.watch, err);
}

static int open_tap(struct metric_agent *agent, struct metric_error *err)
{
    struct tap *tap = metric_agent_state(agent);

    watches_open(&tap->watches, agent);
    (void)err;
    return 0;
}

static void close_tap(struct metric_agent *agent)
{
    struct tap *tap = metric_agent_state(agent);

    watches_free(&tap->watches);
}

METRIC_AGENT_WITH("process-tap", .state_size = sizeof(struct tap), .configure = configure, .open = open_tap,
                  .close = close_tap);
