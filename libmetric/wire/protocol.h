/* What a wire protocol must provide, and the requests and replies that it carries.
 *
 * The server, the live source and the host's isolated agents deal only in the structs below. A protocol turns them into
 * frames and back, and is the only code that knows an encoding. Each has a folder of its own beside this file. */
#ifndef WIRE_PROTOCOL_H
#define WIRE_PROTOCOL_H

#include <metric/query.h>

enum {
    WIRE_LARGEST_REQUEST = 1 << 20,
    WIRE_LARGEST_REPLY = 64 << 20,
    WIRE_MOST_SLOTS = 200000, /* metrics in a set */
    WIRE_HEADER = 4,          /* bytes at the start of a frame, from which its size can be told */
};

/* What both ends remember of a set, so that a sample need carry only what has changed. A slot is one of its metrics. */
struct wire_memory {
    size_t count;
    struct wire_slot {
        const struct metric_instances *instances;
        uint64_t epoch;
    } * slots;
};

/* Forgets everything, and makes `count` empty slots. With 0 it releases all that it holds. */
void wire_memory_reset(struct wire_memory *memory, size_t count);

/* The client's end of one set; all zeros before its first layout. After an error, only clear it. */
struct wire_decoder {
    struct metric_catalog *catalog;
    struct wire_memory memory;
};

/* Releases all that it holds, and leaves it as it was before its first layout. */
void wire_decoder_clear(struct wire_decoder *decoder);

enum wire_request_kind {
    WIRE_UNKNOWN_REQUEST, /* from a newer client */
    WIRE_HELLO,
    WIRE_PREPARE,
    WIRE_FETCH,
    WIRE_DESCRIBE,
    WIRE_SUBSCRIBE,
    WIRE_RELEASE,
    WIRE_STORE,
    WIRE_PING,
};

/* docs/protocol.md says what each kind asks for. Its strings are borrowed. */
struct wire_request {
    enum wire_request_kind kind;
    uint32_t id;  /* never 0 */
    uint32_t set; /* for the kinds that are about one */
    union {
        const char *token; /* of a hello; or NULL */
        uint64_t interval; /* of a subscription */
        struct {
            struct metric_query query;
            bool follow;
            size_t size; /* in bytes, as it was received */
        } prepare;
        struct {
            const char *name, *value;
            const char *instance; /* NULL for a single value */
        } store;
    };
};

enum wire_reply_kind {
    WIRE_UNKNOWN_REPLY, /* from a newer daemon */
    WIRE_ERROR,
    WIRE_DONE,
    WIRE_WELCOME,
    WIRE_LAYOUT,
    WIRE_SAMPLE,
    WIRE_PONG,
};

/* What a daemon says of itself. No string is NULL. */
struct wire_welcome {
    const char *release, *hostname, *zone, *labels;
    uint64_t timeout; /* the longest that a reply should take */
    uint32_t pid;
};

/* The metrics of a set. With NULL `descs`, there is no layout. */
struct wire_layout {
    const struct metric_desc *descs;
    size_t count;
};

struct wire_sample {
    int64_t time, monotonic;
    uint64_t duration;
    struct wire_layout layout;           /* if it has changed */
    const struct metric_result *results; /* one for each slot of the memory */
    struct wire_memory *memory;          /* which sending brings up to date */
};

struct wire_reply {
    enum wire_reply_kind kind;
    uint32_t id; /* of its request; 0 for an error that ends the connection */
    union {
        struct {
            int code;
            const char *text;
        } error;
        struct wire_welcome welcome;
        struct wire_layout layout;
        struct wire_sample sample;
        uint64_t stalled_for; /* of a pong */
    };
    /* A layout or a sample that was received is left in the protocol's own form until its set's decoder is known.
     * Of the union, only `sample.duration` is then set. */
    const void *encoded;
};

struct channel;

struct wire_protocol {
    /* The size of the frame that begins with these WIRE_HEADER bytes, which it does not count. */
    size_t (*body_size)(const char *header);

    /* Each of these takes the next frame, and puts what it points to into `arena`. It returns 1, 0 if no whole frame
     * has come, or an error that ends the connection. */
    int (*next_request)(struct channel *channel, struct metric_arena *arena, struct wire_request *request,
                        struct metric_error *err);
    int (*next_reply)(struct channel *channel, struct metric_arena *arena, struct wire_reply *reply,
                      struct metric_error *err);

    void (*queue_request)(struct channel *channel, const struct wire_request *request);
    /* False, with nothing queued, if it would be larger than WIRE_LARGEST_REPLY. */
    bool (*queue_reply)(struct channel *channel, const struct wire_reply *reply);

    /* These finish reading a reply of their kind, and fail with METRIC_EPROTOCOL if it makes no sense. */
    int (*decode_layout)(struct wire_decoder *decoder, const struct wire_reply *reply, struct metric_error *err);
    int (*decode_sample)(struct wire_decoder *decoder, const struct wire_reply *reply, struct metric_sample **out,
                         struct metric_error *err);

    /* A TLS handshake was answered with these bytes, which are not TLS. Fails, with the daemon's reason if they hold
     * one. */
    int (*fail_plain_answer)(struct metric_span bytes, struct metric_error *err);
};

/* The protocol of proto/metricd.proto. */
extern const struct wire_protocol wire_metricd_protocol;

/* Any bytes, or NULL, as valid UTF-8. The result is `text` itself, or is in `arena`. */
char *wire_encode_text(const char *text, struct metric_arena *arena);

#endif
