/* Frames over a non-blocking socket. */
#include "channel.h"

#include <assert.h>
#include <errno.h>
#include <metric/install.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    SMALLEST_READ = 1000,
    SEALED_READ = 32 * 1024,
    LARGEST_IDLE_BUFFER = 16 * 1024,
};

struct channel channel_open(int fd, const struct wire_protocol *protocol, size_t limit)
{
    return (struct channel){.fd = fd, .protocol = protocol, .limit = limit};
}

void channel_close(struct channel *channel)
{
    if (channel->fd >= 0)
        close(channel->fd);
    if (channel->link)
        channel->tls->link_free(channel->link);
    metric_buffer_free(&channel->unsealed);
    metric_buffer_free(&channel->in);
    metric_buffer_free(&channel->out);
    *channel = channel_open(-1, channel->protocol, channel->limit);
}

/* Drops what is done with once that is most of the buffer, so no byte is moved more than once on average. */
static void compact(struct metric_buffer *buffer, size_t *done)
{
    if (*done == 0 || *done < buffer->length - *done)
        return;
    buffer->length -= *done;
    memmove(buffer->bytes, buffer->bytes + *done, buffer->length);
    *done = 0;
    if (buffer->length == 0 && buffer->capacity > LARGEST_IDLE_BUFFER)
        metric_buffer_free(buffer);
}

int metricd_tls_load(const struct tls_module **out, struct metric_error *err)
{
    return *out ? 0 : metric_install_load("tls", "metric_tls_module", (const void **)out, err);
}

static int unseal(struct channel *channel, struct metric_span bytes, struct metric_error *err)
{
    const char alert = TLS_FIRST_BYTE - 1;

    if (!channel->heard && bytes.start[0] != TLS_FIRST_BYTE && bytes.start[0] != alert)
        return channel->protocol->fail_plain_answer(bytes, err);
    channel->heard = true;
    int rc = channel->tls->unseal(channel->link, bytes, &channel->in, &channel->out, err);
    /* The end then stays readable, as it does without TLS, and is met once the frames before it are done with. */
    if (rc == METRIC_EEND)
        shutdown(channel->fd, SHUT_RD);
    return rc == METRIC_EEND ? 0 : rc;
}

int channel_secure(struct channel *channel, const struct tls_module *tls, struct tls_link *link,
                   struct metric_error *err)
{
    struct metric_buffer early = channel->in;

    channel->tls = tls;
    channel->link = link;
    channel->in = (struct metric_buffer){0};
    int rc = early.length ? unseal(channel, (struct metric_span){early.bytes, early.length}, err) : 0;
    metric_buffer_free(&early);
    return rc;
}

/* Like channel_receive, but it returns how many bytes came. */
static ssize_t receive(const struct channel *channel, char *room, size_t size, struct metric_error *err)
{
    ssize_t got = recv(channel->fd, room, size, MSG_DONTWAIT);

    if (got == 0)
        return metric_fail(err, METRIC_EEND, "the connection was closed");
    if (got > 0)
        return got;
    return errno == EAGAIN || errno == EINTR ? 0 : metric_fail_errno(err, "the connection was lost");
}

static int receive_sealed(struct channel *channel, struct metric_error *err)
{
    char bytes[SEALED_READ];
    ssize_t got = receive(channel, bytes, sizeof bytes, err);

    if (got <= 0)
        return (int)got;
    return unseal(channel, (struct metric_span){bytes, (size_t)got}, err) < 0 ? err->code : 1;
}

int channel_receive(struct channel *channel, struct metric_error *err)
{
    struct metric_buffer *in = &channel->in;

    if (channel->link)
        return receive_sealed(channel, err);
    /* Room follows the bytes that have come, never the length that a frame claims. */
    char *room = metric_buffer_reserve(in, in->length > SMALLEST_READ ? in->length : SMALLEST_READ);
    ssize_t got = receive(channel, room, in->capacity - in->length - 1, err);

    if (got <= 0)
        return (int)got;
    in->length += (size_t)got;
    return 1;
}

static size_t claimed_length(const struct channel *channel)
{
    return channel->protocol->body_size(channel->in.bytes + channel->taken);
}

bool channel_has_frame(const struct channel *channel)
{
    if (channel_unread(channel) < WIRE_HEADER)
        return false;
    size_t length = claimed_length(channel);
    return length > channel->limit || length <= channel_unread(channel) - WIRE_HEADER;
}

int channel_peek_frame(const struct channel *channel, struct metric_span *body, struct metric_error *err)
{
    if (!channel_has_frame(channel))
        return 0;
    size_t length = claimed_length(channel);
    if (length > channel->limit)
        return metric_fail(err, METRIC_EPROTOCOL,
                           "a frame of %zu bytes is over the limit of %zu; is the other end "
                           "speaking metricd's protocol?",
                           length, channel->limit);
    *body = (struct metric_span){channel->in.bytes + channel->taken + WIRE_HEADER, length};
    return 1;
}

void channel_drop_frame(struct channel *channel, struct metric_span body)
{
    assert(WIRE_HEADER + body.length <= channel_unread(channel));
    channel->taken += WIRE_HEADER + body.length;
    compact(&channel->in, &channel->taken);
}

char *channel_add_frame(struct channel *channel, size_t size)
{
    struct metric_buffer *out = channel->link ? &channel->unsealed : &channel->out;
    char *room = metric_buffer_reserve(out, size);

    out->length += size;
    return room;
}

int channel_flush(struct channel *channel, struct metric_error *err)
{
    struct metric_buffer *unsealed = &channel->unsealed;

    if (unsealed->length &&
        channel->tls->seal(channel->link, (struct metric_span){unsealed->bytes, unsealed->length}, &channel->out))
        metric_buffer_free(unsealed);
    if (channel_backlog(channel) == 0)
        return 0;
    ssize_t sent =
        send(channel->fd, channel->out.bytes + channel->sent, channel_backlog(channel), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : metric_fail_errno(err, "the connection was lost");
    channel->sent += (size_t)sent;
    compact(&channel->out, &channel->sent);
    return 0;
}
