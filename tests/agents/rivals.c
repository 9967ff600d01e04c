/* An agent whose two targets give values for the same things. */
#include <metric/agent.h>

static const struct metric_indom things = {"thing"};

static void read_target(struct metric_batch *batch)
{
    uint64_t own = *(const uint64_t *)metric_target_state(metric_batch_target(batch));

    metric_batch_fields(batch, NULL, &own, 1);
    metric_batch_fields(batch, metric_batch_member(batch, &things, metric_span_of("disputed")), &own, 1);
    metric_batch_fields(batch, metric_batch_member(batch, &things, metric_span_of("agreed")), &(uint64_t){7}, 1);
}

static const struct metric_source source = {.read = read_target, .flags = METRIC_PER_TARGET};

static const struct metric_def rows[] = {
    {"rivals.single", METRIC_U32, METRIC_INSTANT, "", "The number of the target", {&source}},
    {"rivals.each", METRIC_U32, METRIC_INSTANT, "", "That, and a number on which they agree", {&source}, &things},
};

static int add_targets(struct metric_agent *agent, struct metric_error *err)
{
    static const struct metric_source *const sources[] = {&source, NULL};
    static uint64_t numbers[] = {1, 2};

    (void)err;
    metric_agent_add_target(agent, &(struct metric_target_def){"first", sources, &numbers[0]});
    metric_agent_add_target(agent, &(struct metric_target_def){"second", sources, &numbers[1]});
    return 0;
}

METRIC_AGENT("rivals", rows, .open = add_targets);
