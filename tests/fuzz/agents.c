/* Agents, run as `pminfo -L` runs them. */
#include "agents.h"

struct metric_context *start_agent(const char *name, const char *keys)
{
    const char *text = metric_arena_format(&fuzz_arena, "agents: {%s: {timeout: 5m, %s}}", name, keys);
    struct metric_origin origin = {METRIC_ORIGIN_LOCAL, fuzz_file("agent.yaml", metric_span_of(text))};
    struct metric_context *agent;
    struct metric_error err;

    EXPECT(metric_context_open(&agent, &origin, 0, &err) == 0);
    return agent;
}

void fetch_subtree(struct metric_context *agent, const char *subtree)
{
    struct metric_query query = {1, &(struct metric_selector){subtree}, METRIC_QUERY_ALL};
    struct metric_sample *sample;
    struct metric_error err;

    /* Whatever an agent has read may fail its metrics, but never the fetch. */
    EXPECT(metric_context_fetch(agent, &query, 0, &sample, &err) == 0);
    fuzz_check_catalog(sample->catalog);
    fuzz_check_sample(sample);
    metric_sample_unref(sample);
}
