/* An Erlang node that runtime-vm watches. */
#ifndef RUNTIME_ERLANG_VM_H
#define RUNTIME_ERLANG_VM_H

#include "node.h"

struct tiers {
    METRIC_VECTOR(const char *) names; /* the entry's first; none if tiers are not timed */
    struct metric_buffer functions;    /* as an Erlang list of lists */
    uint64_t one_in, event_limit;
    struct metric_buffer start_text, read_text;
    struct erlang_query start, read;
    bool running;
    uint32_t starts;
    struct metric_error obstacle; /* why it is not running */
};

/* A function of the user's that gives figures. */
struct app_figures {
    const char *name;
    struct metric_node_list counters;
    struct erlang_query query;
    size_t rows; /* that it has added */
};

struct vm {
    struct erlang_node node;
    uint64_t top;
    struct erlang_query *top_query;
    struct tiers tiers;
    size_t figure_count;
    struct app_figures *figures;
    int64_t discover_at;
};

extern const struct metric_source vm_source;
extern const struct metric_indom vm_indom;

/* Adds the rows that all nodes share. Call it once. */
int vm_add_metrics(struct metric_agent *agent, struct metric_error *err);
/* Reads one entry under `erlang`. `vm` starts as zeros, and needs vm_free even if this fails. */
int vm_configure(struct vm *vm, const struct metric_node *config, struct metric_error *err);
/* Disconnects, and releases what it holds. */
void vm_free(struct vm *vm);

/* Which part of the agent fills a row. Rows without a key are filled from their query. */
#define KEY_HEALTH "health"
#define KEY_TOP "top"
#define KEY_TIERS "tiers"

extern const struct metric_def vm_rows[];
extern const size_t vm_row_count;
/* To follow "Most = N,". */
extern const char vm_top_text[];
extern const struct metric_indom vm_top_indom;

/* Appends "module:function/arity" as an Erlang {M, F, A}. Names are checked and quoted, so they stay names. */
int function_parse(const struct metric_node *config, struct metric_buffer *tuple, uint64_t *arity,
                   struct metric_error *err);

/* Adds the rows erlang.tier.*. */
int tiers_add_metrics(struct metric_agent *agent, struct metric_error *err);
/* Reads a node's `tiers`, which maps each tier's name to its functions. */
int tiers_configure(struct vm *vm, const struct metric_node *config, struct metric_error *err);
/* Writes the queries for a connection that has just been made. */
void tiers_joined(struct vm *vm);
/* Whether `start` should be evaluated; after which, call tiers_started. */
bool tiers_need_start(const struct tiers *tiers);
/* Takes the answer to `start`. */
void tiers_started(struct vm *vm);
/* Fills a slot of erlang.tier.* from this round's answer to `read`. */
void tiers_fill(struct vm *vm, struct metric_batch *batch, struct metric_slot *slot);
/* Releases what it holds. */
void tiers_free(struct tiers *tiers);
struct metric_span tiers_beam(void);

/* Reads a node's `figures`, and makes a query for each function. */
int figures_configure(struct vm *vm, struct metric_node_list entries, struct metric_error *err);
/* The function that a row belongs to, if this node has it. */
const struct app_figures *figures_of(const struct vm *vm, const struct metric_def *row);
/* Fills the slots of `batch` from the answers of this round; or if that is NULL, adds a row for each new key. */
void figures_take(struct vm *vm, struct metric_batch *batch);

#endif
