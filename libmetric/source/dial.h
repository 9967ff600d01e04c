/* Connecting to an address without blocking, the name lookup included. */
#ifndef SOURCE_DIAL_H
#define SOURCE_DIAL_H

#include <metric-private/address.h>
#include <poll.h>

struct dial;

/* The address is copied. Call dial_step until it has succeeded or failed, and then dial_free. */
struct dial *dial_start(const struct metric_address *address);
/* Returns a connected socket, METRIC_EAGAIN, or why no endpoint answered. */
int dial_step(struct dial *dial, struct metric_error *err);
/* What to wait for before the next step, and until when. */
int64_t dial_watch(const struct dial *dial, struct pollfd *wanted);
void dial_free(struct dial *dial);

/* Fills in the endpoints of a name. It blocks. */
int address_resolve(struct metric_address *address, struct metric_error *err);

#endif
