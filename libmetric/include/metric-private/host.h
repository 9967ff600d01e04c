/* The agent host: one namespace over any number of agents, in this process or in children, read without ever
 * blocking its libuv loop. */
#ifndef METRIC_PRIVATE_HOST_H
#define METRIC_PRIVATE_HOST_H

#include <metric-private/agent.h>
#include <metric/query.h>
#include <uv.h>

struct metric_host;

struct metric_host_hooks {
    metric_log_fn *log; /* may be NULL */
    /* Has a child serve the named agent on `fd`, which the host then closes. Only needed for isolated agents. */
    int (*launch)(void *data, const char *agent, int fd, struct metric_error *err);
    /* Called when no agent is starting any more: each has opened, failed or timed out. */
    void (*settled)(void *data);
    void *data;
};

/* A host with no agents yet. The hooks are copied. */
struct metric_host *metricd_host_new(uv_loop_t *loop, const struct metric_host_hooks *hooks);
/* Adds an agent that is part of the program. Its sources must all be quick, and it survives reconfiguring. */
int metricd_host_build_in(struct metric_host *host, const struct metric_agent_def *def, void *state,
                          struct metric_error *err);

enum metric_placement { METRIC_LEFT_OUT, METRIC_IN_PROCESS, METRIC_IN_CHILD };

/* Starts and stops agents to match the settings, and leaves running those whose keys are unchanged, unless they
 * are isolated and do not answer. There is a placement for each agent of the settings. On failure nothing has changed.
 */
int metricd_host_configure(struct metric_host *host, const struct metric_settings *settings,
                           const enum metric_placement *placements, struct metric_error *err);
/* Stops every agent, and waits up to two seconds for them to close. Run the loop afterwards, to free its handles. */
void metricd_host_close(struct metric_host *host);

struct metric_agent_status {
    const char *name;
    const char *state; /* starting, running, stalled or failed */
    const char *problem;
    bool isolated;
    uint64_t pid, metrics, reads, read_time, timeouts, restarts;
};

/* False past the last agent. The strings last until the loop next runs. */
bool metricd_host_status(const struct metric_host *host, size_t index, struct metric_agent_status *status);

#endif
