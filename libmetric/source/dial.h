/* Connecting to an address without blocking, the name lookup included. */
#ifndef SOURCE_DIAL_H
#define SOURCE_DIAL_H

#include "address.h"

#include <poll.h>

struct dial;

struct dial *dial_start(const struct metric_address *address);
/* Returns a connected socket, METRIC_EAGAIN, or why no endpoint answered. */
int dial_step(struct dial *dial, struct metric_error *err);
/* What to wait for before the next step, and until when. */
int64_t dial_watch(const struct dial *dial, struct pollfd *wanted);
void dial_free(struct dial *dial);

/* No delay for small writes, and probes that find a vanished peer within about `idle_seconds` times two. */
void metric_socket_tune(int fd, int idle_seconds);

#endif
