/* Finding a node's port through epmd, and reaching it. libei gives one error for every way in which that can fail. */
#include "link.h"

#include "remote.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { EPMD_PORT = 4369, EPMD_NAMES = 'n', EPMD_PORT_PLEASE = 'z', EPMD_PORT_REPLY = 'w', EPMD_MAX_REPLY = 2048 };

int link_write(int fd, const void *bytes, size_t length, int64_t deadline)
{
    for (size_t done = 0; done < length;) {
        ssize_t sent = send(fd, (const char *)bytes + done, length - done, MSG_NOSIGNAL);

        if (sent >= 0) {
            done += sent;
            continue;
        }
        int rc = errno == EAGAIN ? remote_wait(fd, POLLOUT, deadline) : -errno;
        if (rc < 0)
            return rc;
    }
    return 0;
}

int link_read(int fd, void *bytes, size_t *length, int64_t deadline)
{
    int rc = remote_wait(fd, POLLIN, deadline);
    if (rc < 0)
        return rc;

    ssize_t got = recv(fd, bytes, *length, 0);
    if (got <= 0)
        return got < 0 ? -errno : -ECONNRESET;
    *length = got;
    return 0;
}

/* A descriptor, or a negative code. */
static int connect_to(const struct addrinfo *address, int64_t deadline)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int refusal = 0;

    if (fd < 0)
        return -errno;
    bool under_way = connect(fd, address->ai_addr, address->ai_addrlen) == 0 || errno == EINPROGRESS;
    int rc = under_way ? remote_wait(fd, POLLOUT, deadline) : -errno;
    if (rc == 0 && getsockopt(fd, SOL_SOCKET, SO_ERROR, &refusal, &(socklen_t){sizeof refusal}) == 0)
        rc = -refusal;
    if (rc < 0) {
        close(fd);
        return rc;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd;
}

static int reach(const char *what, const char *host, unsigned port, int64_t deadline, int *fd, struct metric_error *err)
{
    struct addrinfo *addresses;
    char service[16];

    snprintf(service, sizeof service, "%u", port);
    int rc = getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);
    if (rc != 0)
        return metric_fail(err, -EHOSTUNREACH, "look up host %s: %s", host, gai_strerror(rc));
    *fd = -EHOSTUNREACH;
    for (const struct addrinfo *address = addresses; address && *fd < 0; address = address->ai_next)
        *fd = connect_to(address, deadline);
    freeaddrinfo(addresses);
    if (*fd < 0)
        return metric_fail(err, *fd, "cannot reach %s at %s port %u: %s", what, host, port, metric_strerror(*fd));
    return 0;
}

static unsigned epmd_port(const struct link_address *address)
{
    const char *text = getenv("ERL_EPMD_PORT");
    uint64_t port;

    if (address->epmd_port)
        return address->epmd_port;
    if (text && metric_span_u64(metric_span_of(text), &port) && port <= UINT16_MAX)
        return port;
    return EPMD_PORT;
}

/* epmd answers one request, and hangs up. */
static int ask_epmd(const struct link_address *address, char request, const char *name, int64_t deadline,
                    struct metric_buffer *reply, struct metric_error *err)
{
    size_t length = strlen(name) + 1;
    struct metric_buffer message = {0};
    int fd = -1;

    if (reach("epmd", address->host, epmd_port(address), deadline, &fd, err) < 0)
        return err->code;
    metric_buffer_add(&message, (uint8_t[]){length >> 8, length & 0xff, request}, 3);
    metric_buffer_add_text(&message, name);
    int rc = link_write(fd, message.bytes, message.length, deadline);
    while (rc == 0 && reply->length < EPMD_MAX_REPLY) {
        char bytes[512];
        size_t got = sizeof bytes;

        rc = link_read(fd, bytes, &got, deadline);
        if (rc == 0)
            metric_buffer_add(reply, bytes, got);
    }
    metric_buffer_free(&message);
    close(fd);
    if (rc < 0 && rc != -ECONNRESET)
        return metric_fail(err, rc, "epmd on %s: %s", address->host, metric_strerror(rc));
    return 0;
}

static int fail_unknown(const struct link_address *address, int64_t deadline, struct metric_error *err)
{
    struct metric_buffer reply = {0}, known = {0};

    /* After four bytes, lines of "name shop at port 40001". */
    if (ask_epmd(address, EPMD_NAMES, "", deadline, &reply, err) == 0 && reply.length > 4) {
        struct metric_span text = {reply.bytes + 4, reply.length - 4};
        struct metric_span line;

        while (metric_span_line(&text, &line) && metric_span_skip(&line, "name ")) {
            struct metric_span name = metric_span_word(&line, " ");
            metric_buffer_printf(&known, "%s%.*s", known.length ? ", " : "", METRIC_SPAN_ARGS(name));
        }
    }
    metric_fail(err, -ENOENT, "unknown node: epmd on %s has no node called %s (it has %s)", address->host,
                address->name, known.length ? known.bytes : "none");
    metric_buffer_free(&reply);
    metric_buffer_free(&known);
    return -ENOENT;
}

/* The reply is its letter, a byte that is 0 if the node is known, and two bytes of port. */
static int find_port(const struct link_address *address, int64_t deadline, unsigned *port, struct metric_error *err)
{
    struct metric_buffer reply = {0};
    int rc = ask_epmd(address, EPMD_PORT_PLEASE, address->name, deadline, &reply, err);
    const uint8_t *bytes = (const uint8_t *)reply.bytes;

    if (rc == 0 && (reply.length < 2 || bytes[0] != EPMD_PORT_REPLY))
        rc = metric_fail(err, METRIC_EPROTOCOL, "what answers at %s port %u is not epmd", address->host,
                         epmd_port(address));
    else if (rc == 0 && (bytes[1] != 0 || reply.length < 4))
        rc = fail_unknown(address, deadline, err);
    else if (rc == 0)
        *port = bytes[2] << 8 | bytes[3];
    metric_buffer_free(&reply);
    return rc;
}

int link_dial(const struct link_address *address, int64_t deadline, int *fd, struct metric_error *err)
{
    unsigned port = address->port;

    if (!port && find_port(address, deadline, &port, err) < 0)
        return err->code;
    return reach("the node", address->host, port, deadline, fd, err);
}
