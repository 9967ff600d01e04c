/* What a script sends to the python agent: each part is a frame, after its length. Values are read by a fetch. */
#include "dynamic_agent.h"

#include "agents/python/frames.h"

static struct metric_span body;

static void read_values(struct metric_batch *batch)
{
    struct metric_error err;

    fuzz_ok(frame_parse_values(body, batch, &err), &err);
}

void fuzz_one(struct metric_span input)
{
    struct metric_span whole = input;
    struct dynamic_row **rows;
    struct dynamic_agent agent;
    struct metric_error err;
    size_t count;

    fuzz_ok(frame_take(&whole, &body, &err), &err);
    dynamic_agent_open(&agent, read_values);
    while (input.length) {
        body = fuzz_part(&input);
        if (fuzz_byte(&body) != 'C')
            serving_fetch(&agent.serving, agent.client);
        else if (fuzz_ok(frame_parse_catalog(body, &fuzz_arena, &rows, &count, &err), &err))
            dynamic_agent_set(&agent, rows, count);
    }
    dynamic_agent_close(&agent);
}
