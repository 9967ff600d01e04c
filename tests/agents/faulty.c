/* A small agent, built once for each fault that the host must catch before it calls anything. */
#include <metric/agent.h>

#include <signal.h>

enum { NONE, OTHER_MAJOR, NEWER_MINOR, SHORT_ROWS, SAME_NAME, LEAF_AND_SUBTREE, BAD_NAME, BAD_UNITS, NO_SOURCE, CRASH };

#define IF(fault, then, otherwise) ((int)FAULT == (fault) ? (then) : (otherwise))

static const struct metric_source meminfo = {.path = "/proc/meminfo", .parse = metric_parse_keyed};

// clang-format off
static const struct metric_def rows[] = {
    {"small.total", METRIC_U64, METRIC_DISCRETE, IF(BAD_UNITS, "furlong", "KiB"), "RAM", {&meminfo, "MemTotal"}},
    {IF(SAME_NAME, "small.total", IF(LEAF_AND_SUBTREE, "small.total.mib", IF(BAD_NAME, "small.2x", "small.mib"))),
     METRIC_U32, METRIC_DISCRETE, "MiB", "RAM", {IF(NO_SOURCE, NULL, &meminfo), "MemTotal", .units = "KiB"}},
};
// clang-format on

/* Every faulty build dies here, which shows that the other faults were found before any call. */
static int configure(struct metric_agent *agent, const struct metric_node *config, struct metric_error *err)
{
    (void)agent;
    return IF(NONE, metric_node_bind(config, &(struct metric_setting){0}, NULL, err), raise(SIGKILL));
}

const struct metric_agent_def metric_agent_descriptor = {
    .abi_major = METRIC_ABI_MAJOR + IF(OTHER_MAJOR, 1, 0),
    .abi_minor = METRIC_ABI_MINOR + IF(NEWER_MINOR, 1, 0),
    .size = sizeof(struct metric_agent_def),
    .row_size = IF(SHORT_ROWS, 8, sizeof rows[0]),
    .name = "small",
    .rows = rows,
    .row_count = METRIC_COUNT(rows),
    .configure = configure,
};
