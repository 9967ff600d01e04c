/* Frames over a non-blocking socket. */
#include "channel.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    HEADER = 4,
    SMALLEST_READ = 1000,
    LARGEST_IDLE_BUFFER = 16 * 1024,
    MOST_EXPANSION = 16, /* a frame's unpacked size, as a multiple of the limit on frames */
};

struct channel channel_open(int fd, size_t limit)
{
    return (struct channel){.fd = fd, .limit = limit};
}

void channel_close(struct channel *channel)
{
    if (channel->fd >= 0)
        close(channel->fd);
    metric_buffer_free(&channel->in);
    metric_buffer_free(&channel->out);
    *channel = channel_open(-1, channel->limit);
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

int channel_receive(struct channel *channel, struct metric_error *err)
{
    struct metric_buffer *in = &channel->in;
    /* Room follows the bytes that have come, never the length that a frame claims. */
    char *room = metric_buffer_reserve(in, in->length > SMALLEST_READ ? in->length : SMALLEST_READ);
    ssize_t got = recv(channel->fd, room, in->capacity - in->length - 1, MSG_DONTWAIT);

    if (got > 0) {
        in->length += (size_t)got;
        return 1;
    }
    if (got == 0)
        return metric_fail(err, METRIC_EEND, "the connection was closed");
    return errno == EAGAIN || errno == EINTR ? 0 : metric_fail_errno(err, "the connection was lost");
}

static size_t claimed_length(const struct channel *channel)
{
    uint32_t length;

    memcpy(&length, channel->in.bytes + channel->taken, HEADER);
    return ntohl(length);
}

bool channel_has_frame(const struct channel *channel)
{
    return channel_unread(channel) >= HEADER &&
           (claimed_length(channel) > channel->limit || claimed_length(channel) <= channel_unread(channel) - HEADER);
}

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

int channel_next(struct channel *channel, const ProtobufCMessageDescriptor *type, struct metric_arena *arena,
                 void *message_out, struct metric_error *err)
{
    if (!channel_has_frame(channel))
        return 0;
    size_t length = claimed_length(channel);
    if (length > channel->limit)
        return metric_fail(err, METRIC_EPROTOCOL,
                           "a frame of %zu bytes is over the limit of %zu; is the other end "
                           "speaking metricd's protocol?",
                           length, channel->limit);

    struct allowance allowance = {arena, channel->limit * MOST_EXPANSION};
    ProtobufCAllocator allocator = {allocate, leave_to_arena, &allowance};
    const uint8_t *bytes = (const uint8_t *)channel->in.bytes + channel->taken + HEADER;
    ProtobufCMessage *message = protobuf_c_message_unpack(type, &allocator, length, bytes);

    channel->taken += HEADER + length;
    compact(&channel->in, &channel->taken);
    if (!message)
        return metric_fail(err, METRIC_EPROTOCOL, "a frame of %zu bytes is not a %s", length, type->name);
    memcpy(message_out, &message, sizeof message);
    return 1;
}

bool channel_queue(struct channel *channel, const ProtobufCMessage *message)
{
    size_t length = protobuf_c_message_get_packed_size(message);
    uint32_t header = htonl((uint32_t)length);

    if (length > WIRE_LARGEST_REPLY)
        return false;
    char *room = metric_buffer_reserve(&channel->out, HEADER + length);
    memcpy(room, &header, HEADER);
    channel->out.length += HEADER + protobuf_c_message_pack(message, (uint8_t *)room + HEADER);
    return true;
}

int channel_flush(struct channel *channel, struct metric_error *err)
{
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
