/* Making requests. Each function queues one on the channel, and returns its id. docs/protocol.md says what each asks
 * for. */
#ifndef WIRE_REQUEST_H
#define WIRE_REQUEST_H

#include "channel.h"

#include <metric/query.h>

/* `token` may be NULL. */
uint32_t request_hello(struct channel *channel, const char *token);
uint32_t request_prepare(struct channel *channel, uint32_t set, const struct metric_query *query, bool follow);
uint32_t request_fetch(struct channel *channel, uint32_t set);
uint32_t request_describe(struct channel *channel, uint32_t set);
uint32_t request_subscribe(struct channel *channel, uint32_t set, int64_t interval);
uint32_t request_release(struct channel *channel, uint32_t set);
uint32_t request_store(struct channel *channel, const char *name, const char *instance, const char *value);
uint32_t request_ping(struct channel *channel);

/* Fills `err` from a reply that is an Error or otherwise not what was asked for. */
int request_failure(const struct wire_reply *reply, struct metric_error *err);

#endif
