/* The daemon's configuration file, which `--local` reads too. */
#ifndef METRIC_PRIVATE_SETTINGS_H
#define METRIC_PRIVATE_SETTINGS_H

#include <metric/config.h>

enum { METRIC_MOST_AGENTS = 64 };

struct metric_agent_settings {
    const char *name;
    const struct metric_node *node; /* all its keys */
    struct metric_node own;         /* those that are for the agent itself */
    const char *path, *module;
    bool isolate, isolate_given;
    const char *user;
    struct metric_node_list capabilities;
    struct metric_node_list metrics, exclude; /* subtrees */
    int64_t timeout;
};

/* Shared by the agents that were started from it, each with a reference. */
struct metric_settings {
    METRIC_VECTOR(const struct metric_node *) listen, allow, access;
    METRIC_VECTOR(struct metric_agent_settings) agents;
    const struct metric_node *user; /* NULL if not given, like the next three */
    const struct metric_node *tls;
    const char *hostname;
    const char *labels; /* a JSON object */
    uint64_t max_clients;
    bool has_access; /* an empty list of rules lets no remote client in */
    bool is_default; /* it came from no file */

    METRIC_VECTOR(struct metric_config *) files;
    struct metric_arena arena;
};

/* A NULL path gives the default agents, and no addresses. */
int metricd_settings_open(struct metric_settings **out, const char *path, struct metric_error *err);
/* The same from memory, as metric_config_parse takes it. */
int metricd_settings_parse(struct metric_settings **out, const char *name, const char *text, struct metric_error *err);
/* These two accept NULL. */
struct metric_settings *metricd_settings_ref(const struct metric_settings *settings);
void metricd_settings_unref(const struct metric_settings *settings);
/* The agent of this name, or NULL. */
const struct metric_agent_settings *metricd_settings_agent(const struct metric_settings *settings, const char *name);

#endif
