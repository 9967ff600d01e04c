/* An agent with no rows of its own. */
#include "rostered.h"

#include <unistd.h>

static struct metric_agent *opened;

static int start(struct metric_agent *agent, struct metric_error *err)
{
    (void)err;
    opened = agent;
    return 0;
}

METRIC_AGENT_WITH("rostered", .open = start);

void rostered_open(struct rostered *agent, void (*read)(struct metric_batch *batch))
{
    serving_open_built_in(&agent->serving, &metric_agent_descriptor);
    agent->source = (struct metric_source){.read = read, .flags = METRIC_QUICK};
    agent->roster = (struct roster){opened, &agent->source};
    agent->client = serving_connect_watcher(&agent->serving);
}

void rostered_set(struct rostered *agent, struct roster_row *const *rows, size_t count)
{
    struct metric_error err;

    fuzz_ok(roster_set(&agent->roster, rows, count, &err), &err);
    serving_run(&agent->serving, agent->client);
}

void rostered_close(struct rostered *agent)
{
    close(agent->client);
    roster_free(&agent->roster);
    serving_close(&agent->serving);
}
