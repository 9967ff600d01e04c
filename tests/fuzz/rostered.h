/* For parsers whose input decides the metrics: an agent that serves whatever rows it is given, and its one client. */
#ifndef FUZZ_ROSTERED_H
#define FUZZ_ROSTERED_H

#include "serving.h"

#include <roster.h>

struct rostered {
    struct serving serving;
    struct metric_source source;
    struct roster roster;
    int client;
};

/* Each serving_fetch then calls `read`. */
void rostered_open(struct rostered *agent, void (*read)(struct metric_batch *batch));
void rostered_set(struct rostered *agent, struct roster_row *const *rows, size_t count);
void rostered_close(struct rostered *agent);

#endif
