/* Making requests. */
#include "request.h"

#include "codec.h"

static uint32_t queue(struct channel *channel, Metricd__Request__BodyCase kind, void *body)
{
    Metricd__Request request = METRICD__REQUEST__INIT;

    if (++channel->last_id == 0)
        channel->last_id = 1;
    request.id = channel->last_id;
    request.body_case = kind;
    request.hello = body; /* the bodies are one union of pointers */
    channel_queue(channel, &request.base);
    return request.id;
}

uint32_t request_hello(struct channel *channel, const char *token)
{
    Metricd__Hello hello = METRICD__HELLO__INIT;

    hello.version = WIRE_VERSION;
    if (token)
        hello.token = (char *)token;
    return queue(channel, METRICD__REQUEST__BODY_HELLO, &hello);
}

uint32_t request_prepare(struct channel *channel, uint32_t set, const struct metric_query *query, bool follow)
{
    struct metric_arena arena = {0};
    Metricd__Prepare prepare = METRICD__PREPARE__INIT;

    prepare.set = set;
    prepare.all = (query->flags & METRIC_QUERY_ALL) != 0;
    prepare.help = (query->flags & METRIC_QUERY_HELP) != 0;
    prepare.follow = follow;
    prepare.n_selectors = query->count;
    prepare.selectors = metric_arena_alloc(&arena, query->count, sizeof *prepare.selectors);
    for (size_t i = 0; i < query->count; i++) {
        const struct metric_selector *from = &query->selectors[i];
        Metricd__Selector *selector = prepare.selectors[i] = metric_arena_alloc(&arena, 1, sizeof *selector);

        metricd__selector__init(selector);
        selector->name = wire_encode_text(from->name, &arena);
        selector->n_instances = from->instance_count;
        selector->instances = metric_arena_alloc(&arena, from->instance_count, sizeof *selector->instances);
        for (size_t j = 0; j < from->instance_count; j++)
            selector->instances[j] = wire_bytes(from->instances[j]);
    }
    uint32_t id = queue(channel, METRICD__REQUEST__BODY_PREPARE, &prepare);
    metric_arena_free(&arena);
    return id;
}

uint32_t request_fetch(struct channel *channel, uint32_t set)
{
    Metricd__Fetch fetch = METRICD__FETCH__INIT;

    fetch.set = set;
    return queue(channel, METRICD__REQUEST__BODY_FETCH, &fetch);
}

uint32_t request_describe(struct channel *channel, uint32_t set)
{
    Metricd__Describe describe = METRICD__DESCRIBE__INIT;

    describe.set = set;
    return queue(channel, METRICD__REQUEST__BODY_DESCRIBE, &describe);
}

uint32_t request_subscribe(struct channel *channel, uint32_t set, int64_t interval)
{
    Metricd__Subscribe subscribe = METRICD__SUBSCRIBE__INIT;

    subscribe.set = set;
    subscribe.interval_ns = (uint64_t)interval;
    return queue(channel, METRICD__REQUEST__BODY_SUBSCRIBE, &subscribe);
}

uint32_t request_release(struct channel *channel, uint32_t set)
{
    Metricd__Release release = METRICD__RELEASE__INIT;

    release.set = set;
    return queue(channel, METRICD__REQUEST__BODY_RELEASE, &release);
}

uint32_t request_store(struct channel *channel, const char *name, const char *instance, const char *value)
{
    Metricd__Store store = METRICD__STORE__INIT;

    store.name = (char *)name;
    store.instance = wire_bytes(instance);
    store.value = wire_bytes(value);
    return queue(channel, METRICD__REQUEST__BODY_STORE, &store);
}

uint32_t request_ping(struct channel *channel)
{
    Metricd__Ping ping = METRICD__PING__INIT;

    return queue(channel, METRICD__REQUEST__BODY_PING, &ping);
}

int request_failure(const Metricd__Reply *reply, struct metric_error *err)
{
    if (reply->body_case != METRICD__REPLY__BODY_ERROR)
        return metric_fail(err, METRIC_EPROTOCOL, "the daemon sent a reply of the wrong kind");
    return metric_fail(err, reply->error->code, "%s", reply->error->text);
}
