/* Requests and replies, to and from frames of protobuf. Layouts and samples are in encode.c and decode.c. */
#include "codec.h"

#include <arpa/inet.h>
#include <assert.h>

enum { MOST_EXPANSION = 16 }; /* a frame's unpacked size, as a multiple of the limit on frames */

static size_t body_size(const char *header)
{
    uint32_t length;

    memcpy(&length, header, sizeof length);
    return ntohl(length);
}

/* How much more unpacking one frame may take from its arena. */
struct allowance {
    struct metric_arena *arena;
    size_t left;
};

static void *allocate(void *data, size_t size)
{
    struct allowance *allowance = data;

    if (size > allowance->left)
        return NULL;
    allowance->left -= size;
    return metric_arena_alloc(allowance->arena, size, 1);
}

static void leave_to_arena(void *data, void *memory)
{
    (void)data;
    (void)memory;
}

int wire_next_message(struct channel *channel, const ProtobufCMessageDescriptor *type, struct metric_arena *arena,
                      void *message_out, struct metric_error *err)
{
    struct metric_span body;
    int rc = channel_peek_frame(channel, &body, err);

    if (rc <= 0)
        return rc;
    struct allowance allowance = {arena, channel->limit * MOST_EXPANSION};
    ProtobufCAllocator allocator = {allocate, leave_to_arena, &allowance};
    ProtobufCMessage *message = protobuf_c_message_unpack(type, &allocator, body.length, (const uint8_t *)body.start);

    channel_drop_frame(channel, body);
    if (!message)
        return metric_fail(err, METRIC_EPROTOCOL, "a frame of %zu bytes is not a %s", body.length, type->name);
    memcpy(message_out, &message, sizeof message);
    return 1;
}

bool wire_queue_message(struct channel *channel, const ProtobufCMessage *message)
{
    size_t length = protobuf_c_message_get_packed_size(message);
    uint32_t header = htonl((uint32_t)length);

    if (length > WIRE_LARGEST_REPLY)
        return false;
    char *frame = channel_add_frame(channel, WIRE_HEADER + length);
    memcpy(frame, &header, WIRE_HEADER);
    protobuf_c_message_pack(message, (uint8_t *)frame + WIRE_HEADER);
    return true;
}

/* Requests. */

static void queue_request_body(struct channel *channel, uint32_t id, Metricd__Request__BodyCase kind, void *body)
{
    Metricd__Request message = METRICD__REQUEST__INIT;

    message.id = id;
    message.body_case = kind;
    message.hello = body; /* the bodies are one union of pointers */
    wire_queue_message(channel, &message.base);
}

static Metricd__Selector *encode_selector(const struct metric_selector *from, struct metric_arena *arena)
{
    Metricd__Selector *selector = metric_arena_alloc(arena, 1, sizeof *selector);

    metricd__selector__init(selector);
    selector->name = wire_encode_text(from->name, arena);
    selector->n_instances = from->instance_count;
    selector->instances = metric_arena_alloc(arena, from->instance_count, sizeof *selector->instances);
    for (size_t i = 0; i < from->instance_count; i++)
        selector->instances[i] = wire_bytes(from->instances[i]);
    return selector;
}

static void queue_prepare(struct channel *channel, const struct wire_request *request)
{
    const struct metric_query *query = &request->prepare.query;
    struct metric_arena arena = {0};
    Metricd__Prepare prepare = METRICD__PREPARE__INIT;

    prepare.set = request->set;
    prepare.all = (query->flags & METRIC_QUERY_ALL) != 0;
    prepare.help = (query->flags & METRIC_QUERY_HELP) != 0;
    prepare.follow = request->prepare.follow;
    prepare.n_selectors = query->count;
    prepare.selectors = metric_arena_alloc(&arena, query->count, sizeof *prepare.selectors);
    for (size_t i = 0; i < query->count; i++)
        prepare.selectors[i] = encode_selector(&query->selectors[i], &arena);
    queue_request_body(channel, request->id, METRICD__REQUEST__BODY_PREPARE, &prepare);
    metric_arena_free(&arena);
}

static void queue_request(struct channel *channel, const struct wire_request *request)
{
    switch (request->kind) {
    case WIRE_HELLO: {
        Metricd__Hello hello = METRICD__HELLO__INIT;
        hello.version = WIRE_VERSION;
        if (request->token)
            hello.token = (char *)request->token;
        queue_request_body(channel, request->id, METRICD__REQUEST__BODY_HELLO, &hello);
        break;
    }
    case WIRE_PREPARE:
        queue_prepare(channel, request);
        break;
    case WIRE_FETCH: {
        Metricd__Fetch fetch = METRICD__FETCH__INIT;
        fetch.set = request->set;
        queue_request_body(channel, request->id, METRICD__REQUEST__BODY_FETCH, &fetch);
        break;
    }
    case WIRE_DESCRIBE: {
        Metricd__Describe describe = METRICD__DESCRIBE__INIT;
        describe.set = request->set;
        queue_request_body(channel, request->id, METRICD__REQUEST__BODY_DESCRIBE, &describe);
        break;
    }
    case WIRE_SUBSCRIBE: {
        Metricd__Subscribe subscribe = METRICD__SUBSCRIBE__INIT;
        subscribe.set = request->set;
        subscribe.interval_ns = request->interval;
        queue_request_body(channel, request->id, METRICD__REQUEST__BODY_SUBSCRIBE, &subscribe);
        break;
    }
    case WIRE_RELEASE: {
        Metricd__Release release = METRICD__RELEASE__INIT;
        release.set = request->set;
        queue_request_body(channel, request->id, METRICD__REQUEST__BODY_RELEASE, &release);
        break;
    }
    case WIRE_STORE: {
        Metricd__Store store = METRICD__STORE__INIT;
        store.name = (char *)request->store.name;
        store.instance = wire_bytes(request->store.instance);
        store.value = wire_bytes(request->store.value);
        queue_request_body(channel, request->id, METRICD__REQUEST__BODY_STORE, &store);
        break;
    }
    case WIRE_PING: {
        Metricd__Ping ping = METRICD__PING__INIT;
        queue_request_body(channel, request->id, METRICD__REQUEST__BODY_PING, &ping);
        break;
    }
    case WIRE_UNKNOWN_REQUEST:
        break;
    }
}

static struct metric_query decode_query(const Metricd__Prepare *prepare, struct metric_arena *arena)
{
    struct metric_selector *selectors = metric_arena_alloc(arena, prepare->n_selectors, sizeof *selectors);
    struct metric_query query = {prepare->n_selectors, selectors};

    for (size_t i = 0; i < prepare->n_selectors; i++) {
        const Metricd__Selector *from = prepare->selectors[i];
        const char **instances = metric_arena_alloc(arena, from->n_instances, sizeof *instances);

        for (size_t j = 0; j < from->n_instances; j++)
            instances[j] = wire_string(from->instances[j], arena);
        selectors[i] = (struct metric_selector){from->name, from->n_instances, instances};
    }
    if (prepare->all)
        query.flags |= METRIC_QUERY_ALL;
    if (prepare->help)
        query.flags |= METRIC_QUERY_HELP;
    return query;
}

static struct wire_request decode_request(const Metricd__Request *message, struct metric_arena *arena)
{
    uint32_t id = message->id;

    switch (message->body_case) {
    case METRICD__REQUEST__BODY_HELLO:
        return (struct wire_request){WIRE_HELLO, id, .token = *message->hello->token ? message->hello->token : NULL};
    case METRICD__REQUEST__BODY_PREPARE:
        return (struct wire_request){WIRE_PREPARE, id, message->prepare->set,
                                     .prepare = {decode_query(message->prepare, arena), message->prepare->follow,
                                                 metricd__prepare__get_packed_size(message->prepare)}};
    case METRICD__REQUEST__BODY_FETCH:
        return (struct wire_request){WIRE_FETCH, id, message->fetch->set};
    case METRICD__REQUEST__BODY_DESCRIBE:
        return (struct wire_request){WIRE_DESCRIBE, id, message->describe->set};
    case METRICD__REQUEST__BODY_SUBSCRIBE:
        return (struct wire_request){WIRE_SUBSCRIBE, id, message->subscribe->set,
                                     .interval = message->subscribe->interval_ns};
    case METRICD__REQUEST__BODY_RELEASE:
        return (struct wire_request){WIRE_RELEASE, id, message->release->set};
    case METRICD__REQUEST__BODY_STORE: {
        const Metricd__Store *store = message->store;
        const char *instance = store->instance.len ? wire_string(store->instance, arena) : NULL;

        return (struct wire_request){WIRE_STORE, id,
                                     .store = {store->name, wire_string(store->value, arena), instance}};
    }
    case METRICD__REQUEST__BODY_PING:
        return (struct wire_request){WIRE_PING, id};
    default:
        return (struct wire_request){WIRE_UNKNOWN_REQUEST, id};
    }
}

static int next_request(struct channel *channel, struct metric_arena *arena, struct wire_request *request,
                        struct metric_error *err)
{
    Metricd__Request *message;
    int rc = wire_next_message(channel, &metricd__request__descriptor, arena, &message, err);

    if (rc <= 0)
        return rc;
    /* A body that we do not know may be from a newer client, but none at all is nonsense. */
    bool has_body = message->body_case != METRICD__REQUEST__BODY__NOT_SET || message->base.n_unknown_fields > 0;
    if (message->id == 0 || !has_body)
        return metric_fail(err, METRIC_EPROTOCOL, "a request needs an id and a body");
    if (message->body_case == METRICD__REQUEST__BODY_HELLO && message->hello->version < 1)
        return metric_fail(err, METRIC_EPROTOCOL, "Hello needs a version; this daemon speaks %d", WIRE_VERSION);
    *request = decode_request(message, arena);
    return 1;
}

/* Replies. */

static bool queue_reply_body(struct channel *channel, uint32_t id, Metricd__Reply__BodyCase kind, void *body)
{
    Metricd__Reply message = METRICD__REPLY__INIT;

    message.id = id;
    message.body_case = kind;
    message.error = body; /* the bodies are one union of pointers */
    return wire_queue_message(channel, &message.base);
}

static bool queue_welcome(struct channel *channel, uint32_t id, const struct wire_welcome *from)
{
    Metricd__Welcome welcome = METRICD__WELCOME__INIT;

    welcome.version = WIRE_VERSION;
    welcome.release = (char *)from->release;
    welcome.hostname = (char *)from->hostname;
    welcome.zone = (char *)from->zone;
    welcome.labels = (char *)from->labels;
    welcome.timeout_ns = from->timeout;
    welcome.pid = from->pid;
    return queue_reply_body(channel, id, METRICD__REPLY__BODY_WELCOME, &welcome);
}

static bool queue_sample(struct channel *channel, uint32_t id, const struct wire_sample *from,
                         struct metric_arena *arena)
{
    Metricd__Sample *sample = wire_encode_sample(from->memory, from->results, arena);

    sample->time_ns = from->time;
    sample->monotonic_ns = from->monotonic;
    sample->duration_ns = from->duration;
    if (from->layout.descs)
        sample->layout = wire_encode_layout(from->layout.descs, from->layout.count, arena);
    return queue_reply_body(channel, id, METRICD__REPLY__BODY_SAMPLE, sample);
}

static bool encode_and_queue(struct channel *channel, const struct wire_reply *reply, struct metric_arena *arena)
{
    switch (reply->kind) {
    case WIRE_ERROR: {
        Metricd__Error error = METRICD__ERROR__INIT;
        error.code = reply->error.code;
        error.text = wire_encode_text(reply->error.text, arena);
        return queue_reply_body(channel, reply->id, METRICD__REPLY__BODY_ERROR, &error);
    }
    case WIRE_DONE: {
        Metricd__Done done = METRICD__DONE__INIT;
        return queue_reply_body(channel, reply->id, METRICD__REPLY__BODY_DONE, &done);
    }
    case WIRE_WELCOME:
        return queue_welcome(channel, reply->id, &reply->welcome);
    case WIRE_LAYOUT: {
        Metricd__Layout *layout = wire_encode_layout(reply->layout.descs, reply->layout.count, arena);
        return queue_reply_body(channel, reply->id, METRICD__REPLY__BODY_LAYOUT, layout);
    }
    case WIRE_SAMPLE:
        return queue_sample(channel, reply->id, &reply->sample, arena);
    case WIRE_PONG: {
        Metricd__Pong pong = METRICD__PONG__INIT;
        pong.stalled_ns = reply->stalled_for;
        return queue_reply_body(channel, reply->id, METRICD__REPLY__BODY_PONG, &pong);
    }
    case WIRE_UNKNOWN_REPLY:
        break;
    }
    return false;
}

static bool queue_reply(struct channel *channel, const struct wire_reply *reply)
{
    struct metric_arena arena = {0};
    bool queued = encode_and_queue(channel, reply, &arena);

    metric_arena_free(&arena);
    return queued;
}

static struct wire_reply decode_reply(const Metricd__Reply *message)
{
    uint32_t id = message->id;

    switch (message->body_case) {
    case METRICD__REPLY__BODY_ERROR:
        return (struct wire_reply){WIRE_ERROR, id, .error = {message->error->code, message->error->text}};
    case METRICD__REPLY__BODY_DONE:
        return (struct wire_reply){WIRE_DONE, id};
    case METRICD__REPLY__BODY_WELCOME: {
        const Metricd__Welcome *from = message->welcome;
        struct wire_welcome welcome = {from->release, from->hostname,   from->zone,
                                       from->labels,  from->timeout_ns, from->pid};

        return (struct wire_reply){WIRE_WELCOME, id, .welcome = welcome};
    }
    case METRICD__REPLY__BODY_LAYOUT:
        return (struct wire_reply){WIRE_LAYOUT, id, .encoded = message->layout};
    case METRICD__REPLY__BODY_SAMPLE:
        return (struct wire_reply){WIRE_SAMPLE, id, .sample.duration = message->sample->duration_ns,
                                   .encoded = message->sample};
    case METRICD__REPLY__BODY_PONG:
        return (struct wire_reply){WIRE_PONG, id, .stalled_for = message->pong->stalled_ns};
    default:
        return (struct wire_reply){WIRE_UNKNOWN_REPLY, id};
    }
}

static int next_reply(struct channel *channel, struct metric_arena *arena, struct wire_reply *reply,
                      struct metric_error *err)
{
    Metricd__Reply *message;
    int rc = wire_next_message(channel, &metricd__reply__descriptor, arena, &message, err);

    if (rc <= 0)
        return rc;
    if (message->body_case == METRICD__REPLY__BODY_WELCOME && message->welcome->version != WIRE_VERSION)
        return metric_fail(err, METRIC_EPROTOCOL, "it speaks protocol %u, and not %d", message->welcome->version,
                           WIRE_VERSION);
    *reply = decode_reply(message);
    return 1;
}

static int decode_layout(struct wire_decoder *decoder, const struct wire_reply *reply, struct metric_error *err)
{
    assert(reply->kind == WIRE_LAYOUT);
    return wire_decode_layout(decoder, reply->encoded, err);
}

static int decode_sample(struct wire_decoder *decoder, const struct wire_reply *reply, struct metric_sample **out,
                         struct metric_error *err)
{
    assert(reply->kind == WIRE_SAMPLE);
    return wire_decode_sample(decoder, reply->encoded, out, err);
}

/* A daemon that turns a client away before the handshake, or has no TLS, says so in a plain frame. */
static int fail_plain_answer(struct metric_span bytes, struct metric_error *err)
{
    Metricd__Reply *reply = NULL;

    if (bytes.length > WIRE_HEADER && bytes.start[0] == 0)
        reply = metricd__reply__unpack(NULL, bytes.length - WIRE_HEADER, (const uint8_t *)bytes.start + WIRE_HEADER);
    if (reply && reply->body_case == METRICD__REPLY__BODY_ERROR)
        metric_fail(err, METRIC_EDENIED, "%s", reply->error->text);
    else
        metric_fail(err, METRIC_EPROTOCOL, "it does not speak TLS");
    if (reply)
        metricd__reply__free_unpacked(reply, NULL);
    return err->code;
}

const struct wire_protocol wire_metricd_protocol = {
    .body_size = body_size,
    .next_request = next_request,
    .next_reply = next_reply,
    .queue_request = queue_request,
    .queue_reply = queue_reply,
    .decode_layout = decode_layout,
    .decode_sample = decode_sample,
    .fail_plain_answer = fail_plain_answer,
};
