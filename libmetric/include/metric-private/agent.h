/* What a program that runs agents needs, beyond <metric/agent.h>. */
#ifndef METRIC_PRIVATE_AGENT_H
#define METRIC_PRIVATE_AGENT_H

#include <metric-private/settings.h>
#include <metric/agent.h>

/* Takes one line for the log, from any thread. */
typedef void metric_log_fn(const char *line);

/* Loads, configures and closes an agent, and says whether it asks to be isolated. */
int metricd_agent_check(const struct metric_settings *all, const struct metric_agent_settings *own, bool *isolate,
                        struct metric_error *err);

#endif
