/* One client's connection, and its sets. */
#ifndef SERVER_SESSION_H
#define SERVER_SESSION_H

#include "host/host.h"
#include "rights.h"
#include "wire/channel.h"

/* docs/protocol.md states these. */
enum {
    MOST_SETS = 2048,                  /* of a client */
    MOST_GLOBS = 64,                   /* in a set */
    MOST_SELECTED_INSTANCES = 1024,    /* in a set */
    MOST_WEIGHT = 2 * WIRE_MOST_SLOTS, /* of a client's sets: a metric, or 32 bytes of names, weighs one */
    MOST_TOTAL_WEIGHT = 8000000,       /* of everyone's */
    MOST_INTERVALS = 256,              /* different ones, of everyone */
    MOST_OPEN_REQUESTS = 64,           /* of a client; it is not read from while it has so many */
    MOST_OPEN_TICKS = 256,             /* of a set */
    MOST_BACKLOG = 256 * 1024,         /* of a client; beyond it nothing more is queued */
    MOST_TOTAL_BUFFERS = 256 << 20,    /* of everyone; beyond it the largest is dropped */
    MOST_QUOTA_INTERVALS = 32,
    MOST_QUOTA_RATE = 500000, /* metrics a second, over its subscriptions */
    SAMPLE_AS_METRICS = 20,   /* what each sample adds to that, besides its metrics */
    SECONDS_TO_GREET = 10,
};

struct interval_use {
    int64_t interval;
    size_t sets;
};

/* What the connections of one user or address hold between them. */
struct quota {
    struct metric_quota_key key; /* first, since the tree is searched by it */
    bool admin;                  /* then it may use all there is */
    size_t clients, weight, buffered;
    uint64_t rate;
    METRIC_VECTOR(struct interval_use) intervals;
};

struct metric_server {
    uv_loop_t *loop;
    struct metric_host *host;
    void (*left)(void *data);
    void *data;
    struct client_session *sessions;
    size_t weight, followers;
    struct metric_server_counts counts;
    uv_check_t relayout; /* runs once after the namespace has changed */
    struct ticks *ticks;
    struct host_identity *identity;
    struct metric_gate gate;
    uv_timer_t greeting_timer; /* runs while anyone has yet to say Hello */
    void *quotas;              /* a tree of <search.h> */
};

struct client_session {
    struct metric_server *server;
    struct metric_peer peer;
    struct quota *quota;
    struct metric_rights rights;
    char *token;
    struct channel channel;
    uv_poll_t poll;
    int events; /* that it is polled for */
    int seconds_silent;
    bool checked_for_tls, greeted, in_turn, ended, closed;
    METRIC_VECTOR(struct set *) sets;
    struct set *stores; /* a set of nothing, whose answers are those of stores */
    size_t open_requests, weight, buffered;
    bool held_back; /* an answer is ready, but the backlog was too long */
    struct client_session *prev, *next;
};

/* A fetch, a tick or a store that is not yet answered. A set's answers go out in order. */
struct pending_answer {
    struct set *set;
    struct fetch *fetch;
    uint32_t id;
    bool is_tick, ready;
    struct pending_answer *prev, *next;
};

struct set {
    struct client_session *session;
    uint32_t number;
    struct metric_query query;
    struct metric_arena arena;
    size_t query_weight, weight;
    bool selects_instances;
    struct plan *plan, *announced;
    struct wire_memory memory;
    struct fetch_history history;
    struct pending_answer *answers;
    size_t open_ticks;
    uint32_t follow_id, tick_id;
    int64_t interval; /* of its subscription */
    uint64_t rate;    /* what that counts for, of its quota's */
    struct ticker *ticker;
    struct set *prev, *next; /* among its ticker's */
};

/* Queues a reply. If that is too large, it queues an error instead and returns false. */
bool session_reply(struct client_session *session, const struct wire_reply *reply);
/* Queues Done, or the error if there is one. */
void session_conclude(struct client_session *session, uint32_t id, const struct metric_error *error);
/* Writes what is queued, and sets what the session waits for. It may close, but is not freed before the loop runs. */
void session_flush(struct client_session *session);
/* With a `cause`, tells the client first. */
void session_close(struct client_session *session, const struct metric_error *cause);
/* A failure ends the connection. */
int session_handle(struct client_session *session, const struct wire_request *request, struct metric_error *err);
/* Tells a client why it is being turned away, as far as its socket allows. */
void send_closing_error(struct channel *channel, const struct metric_error *cause);

/* Starts the time within which a new session must say Hello. */
void greeting_await(struct client_session *session);
/* Starts TLS, if the first bytes that have come are those of a handshake. */
int greeting_detect_tls(struct client_session *session, struct metric_error *err);
/* Lets the client in and queues its welcome, or fails with the reason to give it. */
int greeting_take(struct client_session *session, const struct wire_request *request, struct metric_error *err);

/* Counts one more connection against the peer's quota, which lasts until its last one has left. */
struct quota *quota_join(struct metric_server *server, const struct metric_peer *peer);
void quota_leave(struct metric_server *server, struct quota *quota);
/* How much more of something the quota allows, so that it never holds more than is left for the others. */
size_t quota_room(const struct quota *quota, size_t held, size_t left);
/* Counts a subscription against the quota of the set's client, or fails with -E2BIG. */
int quota_subscribe(struct set *set, int64_t interval, struct metric_error *err);
void quota_unsubscribe(struct set *set, int64_t interval);

/* Makes or replaces the set, and queues its layout. */
int set_prepare(struct client_session *session, const struct wire_request *request, struct metric_error *err);
/* NULL if the client has prepared none of that number. */
struct set *set_find(const struct client_session *session, uint32_t number);
/* Brings its plan up to date with the namespace. */
int set_replan(struct set *set, struct metric_error *err);
/* The layout of `plan`, if the client has yet to be told of it; else one without descriptors. */
struct wire_layout set_announce(struct set *set, struct plan *plan, struct metric_arena *arena);
/* Ends its subscription, cancels its answers, and takes it from its session. */
void set_free(struct set *set);

/* These two start the work, and its answer is queued when that is done. Follow them with host_dispatch. */
int answer_fetch(struct set *set, uint32_t id, bool is_tick, struct metric_error *err);
void answer_store(struct client_session *session, uint32_t id, struct agent_row *row, const char *instance,
                  const char *value);
/* Queues the answers that are ready, as far as the backlog allows. */
void answers_send(struct set *set);
/* Tells the client that its requests about the set will not be answered, and frees them. */
void answers_cancel(struct set *set);

/* Leaves in the results only what the client asked for and may see. */
void filter_outcome(const struct set *set, struct fetch *fetch, const struct fetch_outcome *outcome,
                    struct metric_arena *arena);

/* Makes the one timer of all subscriptions. */
int ticks_open(struct metric_server *server, struct metric_error *err);
void ticks_close(struct metric_server *server);
/* An interval of 0 ends the subscription. */
int ticks_subscribe(struct set *set, int64_t interval, struct metric_error *err);
/* The monotonic time of the tick that follows one due at `last` (0 for none), given both clocks now. */
int64_t ticks_next(int64_t interval, int64_t last, int64_t wall, int64_t monotonic);

/* What to tell a new client. Its strings last until the next call. */
struct wire_welcome identity_welcome(struct metric_server *server);
void identity_free(struct host_identity *identity);

#endif
