/* What the targets of the protocol share: a daemon's host and server on this thread, and frames. */
#ifndef FUZZ_SERVING_H
#define FUZZ_SERVING_H

#include "fuzz.h"

#include <metric-private/server.h>

struct serving {
    uv_loop_t loop;
    struct metric_host *host;
    struct metric_server *server;
};

/* With no agent yet. */
void serving_open(struct serving *serving, struct metric_host_hooks hooks);
/* With one agent, whose sources must all be quick. */
void serving_open_built_in(struct serving *serving, const struct metric_agent_def *agent);
/* Returns the client's end of a new connection. */
int serving_connect(struct serving *serving, struct metric_peer peer);
/* The same for a client that has prepared everything, and can then fetch it. */
int serving_connect_watcher(struct serving *serving);
void serving_fetch(struct serving *serving, int watcher);
/* Runs the loop until it has nothing to do, and drops all that the client is sent. */
void serving_run(struct serving *serving, int client);
void serving_close(struct serving *serving);

/* Sends the next part of the input as a frame; but one that begins with a NUL, as no message does, as it is. */
void send_part(int fd, struct metric_span *input);

#endif
