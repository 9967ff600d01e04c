/* What a script sends to the python agent: each part is a frame, after its length. Values are read by a fetch. */
#include "rostered.h"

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
    struct roster_row **rows;
    struct rostered agent;
    struct metric_error err;
    size_t count;

    fuzz_ok(frame_take(&whole, &body, &err), &err);
    rostered_open(&agent, read_values);
    while (input.length) {
        body = fuzz_part(&input);
        if (fuzz_byte(&body) != 'C')
            serving_fetch(&agent.serving, agent.client);
        else if (fuzz_ok(frame_parse_catalog(body, &fuzz_arena, &rows, &count, &err), &err))
            rostered_set(&agent, rows, count);
    }
    rostered_close(&agent);
}
