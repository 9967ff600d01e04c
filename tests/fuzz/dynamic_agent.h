/* For parsers whose input decides the metrics: an agent that serves whatever rows it is given, and its one client. */
#ifndef FUZZ_DYNAMIC_AGENT_H
#define FUZZ_DYNAMIC_AGENT_H

#include "serving.h"

#include <dynamic_table.h>

struct dynamic_agent {
    struct serving serving;
    struct metric_source source;
    struct dynamic_table table;
    int client;
};

/* Each serving_fetch then calls `read`. */
void dynamic_agent_open(struct dynamic_agent *agent, void (*read)(struct metric_batch *batch));
void dynamic_agent_set(struct dynamic_agent *agent, struct dynamic_row *const *rows, size_t count);
void dynamic_agent_close(struct dynamic_agent *agent);

#endif
