/* Sampling an Erlang node: named expressions, evaluated there by erl_eval in one round trip, with no module loaded.
 *
 * The node parses each expression once a connection. erl_eval takes a few microseconds for each call, and far more
 * to make a `fun`, so loops that run at every sample are left to compiled code: lists:map(fun m:f/1, ...).
 * It also compares every pair of bound variables at each argument of each call, so such expressions bind few or none:
 * a guarded one has a process dictionary of its own for that. */
#ifndef ERLANG_NODE_H
#define ERLANG_NODE_H

#include "link.h"
#include "remote.h"

struct erlang_query {
    const char *text;
    /* May wait for another process, or take long: it runs in a process of its own, which is killed before the
     * deadline. Then only its metrics are missing, and it is left alone for a while. */
    bool guarded;
    /* It gives a tuple or list of values, each alone or as {Key, Value}; `undefined` is no value. For the rows of this
     * indom, if it has one, item 0 is a list of instances' names, and their own item is a list of values. */
    const struct metric_indom *indom;
};

/* The `from` of a row that takes item `field` of a query's answer. */
#define ERLANG_FROM(source, query, field, ...)                                                                         \
    {                                                                                                                  \
        &(source), NULL, field, .data = &(query), __VA_ARGS__                                                          \
    }

struct erlang_answer {
    const struct erlang_query *query;
    bool wanted;
    uint64_t sample;                 /* in which it was last evaluated */
    const struct erlang_term *value; /* NULL if it failed */
    struct metric_error failure;
    int64_t rest_until;
};

struct erlang_node {
    struct remote remote; /* first, so that the driver's callbacks can cast */
    const char *node;
    struct link_address address;
    const char *role;
    struct erlang_link link;
    METRIC_VECTOR(struct erlang_answer) answers;
    struct metric_arena settings, replies;
    struct metric_buffer evaluator; /* its pid, encoded */
    uint64_t sample;                /* counts the rounds */
    int64_t sample_deadline;        /* tells one round from the next */
    bool answered;                  /* in this round */
};

/* The keys that say how to reach a node, for a struct that starts with a struct erlang_node. */
// clang-format off
#define ERLANG_NODE_SETTINGS \
    {"node", METRIC_SET_TEXT, offsetof(struct erlang_node, node), .required = true}, \
    {"name", METRIC_SET_TEXT, offsetof(struct erlang_node, remote.name)}, \
    {"cookie_file", METRIC_SET_PATH, offsetof(struct erlang_node, remote.secret_file), .required = true}, \
    {"port", METRIC_SET_NUMBER, offsetof(struct erlang_node, address.port), .least = 1, .most = 65535}, \
    {"epmd_port", METRIC_SET_NUMBER, offsetof(struct erlang_node, address.epmd_port), .least = 1, .most = 65535}
// clang-format on

/* Checks the node's name, after those keys are bound. `role` becomes part of our own node's name. */
int erlang_node_configure(struct erlang_node *node, const struct metric_node *config, const char *role,
                          struct metric_error *err);
/* Makes a query known, before the node is opened. It must outlive the node. */
void erlang_node_add(struct erlang_node *node, const struct erlang_query *query);
/* Makes known the query of each row that has one. */
void erlang_node_add_rows(struct erlang_node *node, const struct metric_def *rows, size_t count);
/* Disconnects, and releases what the node holds. */
void erlang_node_free(struct erlang_node *node);

/* The parts of a struct remote_driver. To connect, join and then prepare, which starts the node's evaluator. */
int erlang_node_join(struct erlang_node *node, int64_t deadline, struct metric_error *err);
int erlang_node_prepare(struct erlang_node *node, int64_t deadline, struct metric_error *err);
int erlang_node_receive(struct remote *remote, struct metric_error *err);
void erlang_node_disconnect(struct remote *remote);

/* Marks a query for the next sample. One that is unknown, or NULL, is ignored. */
void erlang_node_want(struct erlang_node *node, const struct erlang_query *query);
/* Evaluates the wanted queries that this round has not, or makes an empty call if it has made none. False if the node
 * is down: see remote.problem. */
bool erlang_node_sample(struct erlang_node *node);
/* The same by any deadline, and with the handling of a failure left to the caller: for the dialling thread. */
int erlang_node_evaluate(struct erlang_node *node, int64_t deadline, struct metric_error *err);
/* The answer to a query. It has no value and no failure unless the query was wanted in this round. */
const struct erlang_answer *erlang_node_answer(struct erlang_node *node, const struct erlang_query *query);

/* Sets a number or a string, if the term is what the slot takes. */
void erlang_slot_set(struct metric_slot *slot, struct metric_member *member, const struct erlang_term *value);
/* Fills a slot from the query and field that `row` names. For `incarnation`, see remote_member. */
void erlang_node_fill(struct erlang_node *node, struct metric_batch *batch, struct metric_slot *slot,
                      const struct metric_def *row, uint32_t incarnation);

#endif
