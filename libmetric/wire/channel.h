/* Frames over a non-blocking socket, for either end of a connection. */
#ifndef WIRE_CHANNEL_H
#define WIRE_CHANNEL_H

#include "protocol.h"

#include <metric-private/tls.h>
#include <metric/memory.h>
#include <metric/text.h>

struct channel {
    int fd;
    const struct wire_protocol *protocol;
    size_t limit;     /* on a frame that comes in */
    uint32_t last_id; /* of the requests sent */
    struct metric_buffer in, out;
    size_t taken, sent; /* how much of each buffer is done with */

    const struct tls_module *tls;
    struct tls_link *link;         /* NULL without TLS; with it, `out` holds what is encrypted */
    struct metric_buffer unsealed; /* frames that are not encrypted yet */
    bool heard;                    /* something has come over TLS */
};

/* Takes `fd`. */
struct channel channel_open(int fd, const struct wire_protocol *protocol, size_t limit);
/* Leaves `fd` as -1, and may be called again. */
void channel_close(struct channel *channel);

/* Takes the link. From here on all goes through it, beginning with what has come and is still unread. */
int channel_secure(struct channel *channel, const struct tls_module *tls, struct tls_link *link,
                   struct metric_error *err);

/* Reads once. Returns 1 if bytes came, 0 if there were none, METRIC_EEND when the peer has finished, or an error. */
int channel_receive(struct channel *channel, struct metric_error *err);
/* Whether channel_peek_frame has a frame, or an error, to give. */
bool channel_has_frame(const struct channel *channel);

/* These three are for protocols. */

/* Finds the next whole frame, without its header. Returns 1, 0 if there is none yet, or METRIC_EPROTOCOL. */
int channel_peek_frame(const struct channel *channel, struct metric_span *body, struct metric_error *err);
/* Is done with the frame that was just found, whose bytes may then move. */
void channel_drop_frame(struct channel *channel, struct metric_span body);
/* Queues a frame of `size` bytes, header and all, and returns where the caller must write them. */
char *channel_add_frame(struct channel *channel, size_t size);

/* Writes as much as the socket takes. */
int channel_flush(struct channel *channel, struct metric_error *err);

/* How much waits for room in the socket. What waits for the end of a handshake does not count. */
static inline size_t channel_backlog(const struct channel *channel)
{
    bool can_seal = channel->unsealed.length && channel->tls->is_ready(channel->link);

    return channel->out.length - channel->sent + (can_seal ? channel->unsealed.length : 0);
}

/* How many bytes have come and are not yet done with. */
static inline size_t channel_unread(const struct channel *channel)
{
    return channel->in.length - channel->taken;
}

#endif
