/* What the server may ask of the agent host: plans, fetches and stores. */
#ifndef HOST_HOST_H
#define HOST_HOST_H

#include "agent/loaded.h"

#include <metric-private/host.h>

/* The settings in force. */
const struct metric_settings *host_settings(const struct metric_host *host);
/* The longest that a fetch can take. */
int64_t host_patience(const struct metric_host *host);
/* How long the oldest call into an agent has been running, if it is past its timeout; else 0. */
int64_t host_longest_stall(const struct metric_host *host);
/* `changed` is called whenever the namespace has. */
void host_observe(struct metric_host *host, void (*changed)(void *observer), void *observer);
/* The metric with this very name, or NULL. */
struct agent_row *host_find(const struct metric_host *host, const char *name);

/* A query, resolved against the namespace as it was at one moment. Counted with shared_ref. */
struct plan {
    uint64_t generation;
    size_t count;
    struct plan_slot {
        struct agent_row *row; /* NULL for a selector that matched nothing */
        const struct metric_desc *desc;
        uint32_t selector, source;
        const char *agent;
        bool refused; /* it is not read, and stands for all that its selector may not have */
    } * slots;

    size_t step_count;
    struct plan_step {
        struct source_feed *feed;
        struct row_list *rows;
        const uint32_t *slots, *positions; /* of each, in the plan and among `rows` */
        size_t count;
    } * steps;
    struct metric_arena arena;
};

struct plan_bounds {
    size_t most; /* a query that chooses more metrics fails */
    bool (*may_read)(const void *data, const char *name);
    const void *data;
};

/* Fails with -E2BIG past the bounds. */
int plan_new(struct plan **out, const struct metric_host *host, const struct metric_query *query,
             const struct plan_bounds *bounds, struct metric_error *err);
void plan_unref(struct plan *plan);
/* Only a current plan may be fetched. */
bool plan_is_current(const struct plan *plan, const struct metric_host *host);
/* Whether a client that knows the one needs no new descriptors for the other. Either may be NULL. */
bool plan_same_layout(const struct plan *a, const struct plan *b);
/* Its descriptors, which borrow from the plan. */
struct metric_desc *plan_describe(const struct plan *plan, bool help, struct metric_arena *arena);

/* One fetch or store. Reads that have not begun are shared, so start all the fetches that are due, and then call
 * host_dispatch. `done` is called from there or from the loop, never from the call that starts it. */
struct fetch;

struct fetch *fetch_start(struct metric_host *host, struct plan *plan, void (*done)(void *owner), void *owner);
struct fetch *fetch_start_store(struct metric_host *host, struct agent_row *row, const char *instance,
                                const char *value, void (*done)(void *owner), void *owner);
void host_dispatch(struct metric_host *host);
/* Done or not. */
void fetch_free(struct fetch *fetch);

/* What a fetch that is done gave. The caller may change the array of results, and all lasts as long as the fetch. */
struct fetch_outcome {
    struct plan *plan;
    int64_t time, monotonic; /* when its first read began */
    int64_t duration;        /* from then until the last read that gave a counter had ended */
    struct metric_result *results;
};

/* When the reads of one set's samples happened. It starts as zeros; free its `items`. */
struct fetch_history {
    size_t count;
    struct feed_history *items;
};

/* Call it once for each of a set's fetches, in order. For a tick, `interval` is that of the subscription, and counters
 * that would give a wrong rate with the sample's time are left out, with a warning. Otherwise it is 0. */
struct fetch_outcome fetch_outcome(struct fetch *fetch, struct fetch_history *history, int64_t interval);
/* For a store that is done: 0, or why it failed. */
int fetch_store_outcome(const struct fetch *fetch, struct metric_error *err);
/* Keeps a list alive as long as the fetch, taking over the caller's reference. */
void fetch_keep(struct fetch *fetch, struct metric_instances *list);

#endif
