/* Making requests. */
#include "request.h"

static uint32_t queue(struct channel *channel, struct wire_request request)
{
    channel->last_id++;
    if (channel->last_id == 0)
        channel->last_id = 1;
    request.id = channel->last_id;
    channel->protocol->queue_request(channel, &request);
    return request.id;
}

uint32_t request_hello(struct channel *channel, const char *token)
{
    return queue(channel, (struct wire_request){WIRE_HELLO, .token = token});
}

uint32_t request_prepare(struct channel *channel, uint32_t set, const struct metric_query *query, bool follow)
{
    return queue(channel, (struct wire_request){WIRE_PREPARE, .set = set, .prepare = {*query, follow}});
}

uint32_t request_fetch(struct channel *channel, uint32_t set)
{
    return queue(channel, (struct wire_request){WIRE_FETCH, .set = set});
}

uint32_t request_describe(struct channel *channel, uint32_t set)
{
    return queue(channel, (struct wire_request){WIRE_DESCRIBE, .set = set});
}

uint32_t request_subscribe(struct channel *channel, uint32_t set, int64_t interval)
{
    return queue(channel, (struct wire_request){WIRE_SUBSCRIBE, .set = set, .interval = (uint64_t)interval});
}

uint32_t request_release(struct channel *channel, uint32_t set)
{
    return queue(channel, (struct wire_request){WIRE_RELEASE, .set = set});
}

uint32_t request_store(struct channel *channel, const char *name, const char *instance, const char *value)
{
    return queue(channel, (struct wire_request){WIRE_STORE, .store = {name, value, instance}});
}

uint32_t request_ping(struct channel *channel)
{
    return queue(channel, (struct wire_request){WIRE_PING});
}

int request_failure(const struct wire_reply *reply, struct metric_error *err)
{
    if (reply->kind != WIRE_ERROR)
        return metric_fail(err, METRIC_EPROTOCOL, "the daemon sent a reply of the wrong kind");
    return metric_fail(err, reply->error.code, "%s", reply->error.text);
}
