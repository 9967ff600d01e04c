/* What epmd and an Erlang node say. After a J, each part is all that one connection gives while we join, which libei
 * does with our help. After any other byte come the messages of a node that we have joined. */
#include "fuzz.h"

#include <node.h>
#include <sys/socket.h>
#include <unistd.h>

static struct metric_span unheard;
static METRIC_VECTOR(int) far_ends;

static int connection_that_gives(struct metric_span bytes)
{
    int ends[2];

    EXPECT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
    EXPECT(write(ends[1], bytes.start, bytes.length) == (ssize_t)bytes.length && shutdown(ends[1], SHUT_WR) == 0);
    METRIC_PUSH(far_ends, ends[1]);
    return ends[0];
}

/* With these, nothing is really dialled. */
int __wrap_socket(int family, int type, int protocol);
int __wrap_connect(int fd, const struct sockaddr *address, socklen_t length);

int __wrap_socket(int family, int type, int protocol)
{
    (void)family, (void)type, (void)protocol;
    return connection_that_gives(fuzz_part(&unheard));
}

int __wrap_connect(int fd, const struct sockaddr *address, socklen_t length)
{
    (void)fd, (void)address, (void)length;
    return 0;
}

static void join(int64_t deadline)
{
    const struct link_address address = {"shop", "127.0.0.1", .epmd_port = 1};
    struct metric_error err;
    struct erlang_link link;

    if (fuzz_ok(link_open(&link, &address, "vm", "cookie", deadline, &err), &err))
        link_close(&link);
}

/* The node answers one call at a time, so each part arrives only once the one before it has been read. */
ssize_t __real_recv(int fd, void *bytes, size_t length, int flags);
ssize_t __wrap_recv(int fd, void *bytes, size_t length, int flags);
static bool joined;

ssize_t __wrap_recv(int fd, void *bytes, size_t length, int flags)
{
    if (!joined)
        return __real_recv(fd, bytes, length, flags);

    struct metric_span part = fuzz_part(&unheard);
    length = part.length < length ? part.length : length;
    memcpy(bytes, part.start, length);
    return (ssize_t)length;
}

static void converse(int64_t deadline)
{
    static const struct erlang_query queries[] = {{"plain"}, {"guarded", .guarded = true}};
    struct erlang_node node = {.link.fd = connection_that_gives(metric_span_of(""))};
    struct metric_error err;

    EXPECT(ei_connect_xinit(&node.link.self, "h", "us", "us@h", &(struct in_addr){0}, "cookie", 4) == 0);
    for (size_t i = 0; i < METRIC_COUNT(queries); i++) {
        erlang_node_add(&node, &queries[i]);
        erlang_node_want(&node, &queries[i]);
    }
    if (fuzz_ok(erlang_node_prepare(&node, deadline, &err), &err) &&
        fuzz_ok(erlang_node_evaluate(&node, deadline, &err), &err))
        fuzz_ok(erlang_node_receive(&node.remote, &err), &err);
    close(node.link.fd);
    erlang_node_disconnect(&node.remote);
    erlang_node_free(&node);
}

void fuzz_one(struct metric_span input)
{
    joined = fuzz_byte(&input) != 'J';
    unheard = input;
    (joined ? converse : join)(metric_time_monotonic() + 10 * METRIC_SECOND);
    while (far_ends.count)
        close(far_ends.items[--far_ends.count]);
}
