/* Accepting clients. */
#ifndef DAEMON_LISTENERS_H
#define DAEMON_LISTENERS_H

#include "bind.h"
#include "gate.h"

struct listeners {
    uv_loop_t *loop;
    struct metric_server *server;
    METRIC_VECTOR(struct open_listener *) open;
    struct access access, proposed;
    struct gate gate, proposed_gate;
    uint64_t max_clients;
    bool accepting, log_clients;
    int spare_fd; /* given up for a moment, to turn a client away when no descriptor is left */
    int64_t last_complaint;
};

/* A change has two steps, so that a failure in between leaves all as it was. The first binds the new addresses. */
int listeners_propose(struct listeners *listeners, const struct metric_settings *settings, struct metric_error *err);
/* Closes the addresses that are no longer listed, and drops the clients that are no longer allowed. */
void listeners_commit(struct listeners *listeners, const struct metric_settings *settings);
/* Closes what was proposed, and listens again as before. */
void listeners_abandon(struct listeners *listeners);

/* Until this is called, clients wait in the kernel's queue. */
void listeners_start(struct listeners *listeners);
/* Appends the addresses, for the log. */
void listeners_describe(const struct listeners *listeners, struct metric_buffer *text);
void listeners_close(struct listeners *listeners);

#endif
