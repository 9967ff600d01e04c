/* An agent with no rows of its own. */
#include "dynamic_agent.h"

#include <unistd.h>

static struct metric_agent *opened;

static int start(struct metric_agent *agent, struct metric_error *err)
{
    (void)err;
    opened = agent;
    return 0;
}

METRIC_AGENT_WITH("dynamic_agent", .open = start);

void dynamic_agent_open(struct dynamic_agent *agent, void (*read)(struct metric_batch *batch))
{
    serving_open_built_in(&agent->serving, &metric_agent_descriptor);
    agent->source = (struct metric_source){.read = read, .flags = METRIC_QUICK};
    agent->table = (struct dynamic_table){opened, &agent->source};
    agent->client = serving_connect_watcher(&agent->serving);
}

void dynamic_agent_set(struct dynamic_agent *agent, struct dynamic_row *const *rows, size_t count)
{
    struct metric_error err;

    fuzz_ok(dynamic_table_set(&agent->table, rows, count, &err), &err);
    serving_run(&agent->serving, agent->client);
}

void dynamic_agent_close(struct dynamic_agent *agent)
{
    close(agent->client);
    dynamic_table_free(&agent->table);
    serving_close(&agent->serving);
}
