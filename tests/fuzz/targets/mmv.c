/* Files of memory-mapped values, ours and PCP's. */
#include "agents.h"

#include "agents/mmv/layout.h"

/* The agent's buffer has room to spare, so the parser is first given the input itself. */
static bool has_metrics(struct metric_span input)
{
    struct metric_span head = {input.start, input.length < HEADER_BYTES ? input.length : HEADER_BYTES};
    struct file_layout layout = {0};
    struct metric_error err;
    struct file_header header;

    if (!fuzz_ok(file_header_parse(&header, head, input.length, &err), &err))
        return false;
    input.length = input.length < header.length ? input.length : header.length;
    bool any = fuzz_ok(layout_parse(&layout, &header, input, "shop", &err), &err) && layout.rows.count;
    layout_free(&layout);
    return any && !header.locked && header.pid <= 0; /* or the agent would look for its writer */
}

void fuzz_one(struct metric_span input)
{
    if (!has_metrics(input))
        return;
    fuzz_file("mmv/shop", input);

    struct metric_context *agent = start_agent("mmv", "directory: mmv");
    fetch_subtree(agent, "mmv");
    metric_context_close(agent);
}
