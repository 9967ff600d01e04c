/* Probe scripts, whose globals are the probe.* metrics. They come from the configuration and from nowhere else. */
#ifndef TAP_SCRIPTS_H
#define TAP_SCRIPTS_H

#include <metric/agent.h>

struct scripts;

/* The module's one symbol. */
struct scripts_module {
    /* Sets `out`, for `free`, even if it fails. */
    int (*configure)(struct scripts **out, struct metric_agent *agent, struct metric_node_list entries,
                     struct metric_error *err);
    /* Starts each script in a thread of its own. */
    void (*open)(struct scripts *scripts);
    /* Call it once those threads have ended. */
    void (*free)(struct scripts *scripts);
};

extern const struct scripts_module scripts_module;

#endif
