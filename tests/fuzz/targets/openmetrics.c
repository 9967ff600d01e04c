/* Prometheus text and OpenMetrics, as a file for the agent. It keeps running, so each input also changes its table. */
#include "agents.h"

void fuzz_one(struct metric_span input)
{
    static struct metric_context *agent;

    fuzz_file("texts/a.prom", fuzz_part(&input));
    fuzz_file("texts/b.prom", input);
    agent = agent ? agent : start_agent("openmetrics", "sources: [{name: t, path: texts, rescan: 1h}]");
    /* The first fetch finds the new metrics, and the second has them. */
    fetch_subtree(agent, "openmetrics");
    fetch_subtree(agent, "openmetrics");
}
