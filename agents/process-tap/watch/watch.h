/* Watches: named groups of processes, and the tap.* metrics of each. */
#ifndef TAP_WATCH_H
#define TAP_WATCH_H

#include <metric/agent.h>

struct watches {
    size_t count;
    struct process_watch *items;
};

/* Reads the entries of `watch`, and adds the metrics. Call watches_free even if it fails. */
int watches_configure(struct watches *watches, struct metric_agent *agent, struct metric_node_list entries,
                      struct metric_error *err);
/* Gives each watch a target, and so a thread. */
void watches_open(struct watches *watches, struct metric_agent *agent);
/* Releases them, once their threads have stopped. */
void watches_free(struct watches *watches);

#endif
