/* Frames over a non-blocking socket, for either end of a connection. */
#ifndef WIRE_CHANNEL_H
#define WIRE_CHANNEL_H

#include <metric-private/tls.h>
#include <metric/memory.h>
#include <metric/text.h>
#include <metricd.pb-c.h>

enum {
    WIRE_VERSION = 1,
    WIRE_LARGEST_REQUEST = 1 << 20,
    WIRE_LARGEST_REPLY = 64 << 20,
};

struct channel {
    int fd;
    size_t limit;     /* on a frame that comes in */
    uint32_t last_id; /* of the requests sent */
    struct metric_buffer in, out;
    size_t taken, sent; /* how much of each buffer is done with */

    const struct tls_module *tls;
    struct tls_link *link;         /* NULL without TLS; with it, `out` holds what is sealed */
    struct metric_buffer unsealed; /* frames that have yet to be */
    bool heard;                    /* something has come over TLS */
};

/* Takes `fd`. */
struct channel channel_open(int fd, size_t limit);
/* Leaves `fd` as -1, and may be called again. */
void channel_close(struct channel *channel);

/* Takes the link. From here on all goes through it, beginning with what has come and is still unread. */
int channel_secure(struct channel *channel, const struct tls_module *tls, struct tls_link *link,
                   struct metric_error *err);

/* Reads once. Returns 1 if bytes came, 0 if there were none, METRIC_EEND when the peer has finished, or an error. */
int channel_receive(struct channel *channel, struct metric_error *err);
/* Whether channel_next has a frame, or an error, to give. */
bool channel_has_frame(const struct channel *channel);
/* Unpacks the next whole frame into `arena`. Returns 1, 0 if there is none yet, or METRIC_EPROTOCOL. */
int channel_next(struct channel *channel, const ProtobufCMessageDescriptor *type, struct metric_arena *arena,
                 void *message_out, struct metric_error *err);

/* False, with nothing queued, if the message is larger than WIRE_LARGEST_REPLY. */
bool channel_queue(struct channel *channel, const ProtobufCMessage *message);
/* Writes as much as the socket takes. */
int channel_flush(struct channel *channel, struct metric_error *err);

/* How much waits for room in the socket. What waits for the end of a handshake does not count. */
static inline size_t channel_backlog(const struct channel *channel)
{
    bool can_seal = channel->unsealed.length && channel->tls->is_ready(channel->link);

    return channel->out.length - channel->sent + (can_seal ? channel->unsealed.length : 0);
}

static inline size_t channel_unread(const struct channel *channel)
{
    return channel->in.length - channel->taken;
}

#endif
