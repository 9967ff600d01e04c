/* Prometheus text and OpenMetrics. Each part is a file of one source, whose metrics are then served and fetched. */
#include "dynamic_agent.h"

#include "agents/openmetrics/exposition.h"

static struct exposition exposition = {"openmetrics.t"};

static void read_values(struct metric_batch *batch)
{
    exposition_read(&exposition, batch);
}

void fuzz_one(struct metric_span input)
{
    struct dynamic_agent agent;
    struct metric_error err;

    while (input.length)
        fuzz_ok(exposition_add(&exposition, fuzz_part(&input), "input", &err), &err);
    exposition_finish(&exposition);
    if (exposition.rows.count) {
        dynamic_agent_open(&agent, read_values);
        dynamic_agent_set(&agent, exposition.rows.items, exposition.rows.count);
        serving_fetch(&agent.serving, agent.client);
        dynamic_agent_close(&agent);
    }
    exposition_clear(&exposition);
}
