/* Connecting without blocking. */
#include "dial.h"

#include "base/shared.h"
#include "base/thread.h"

#include <errno.h>
#include <metric/memory.h>
#include <metric/time.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

static const int64_t time_to_connect = 3 * METRIC_SECOND;

/* Shared with its thread, which cannot be cancelled and so may outlive the dial. */
struct lookup {
    struct metric_address address;
    struct metric_error failure;
    int doorbell;
    atomic_bool done;
};

struct dial {
    struct metric_address address;
    struct lookup *lookup;
    size_t next;
    int fd;
    int64_t deadline;
    struct metric_error failure;
};

void metricd_socket_tune(int fd, int idle_seconds)
{
    const int on = 1, probes = 5, interval = idle_seconds / probes + 1;

    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &idle_seconds, sizeof idle_seconds);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &interval, sizeof interval);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &probes, sizeof probes);
}

static void clear_lookup(void *lookup)
{
    if (((struct lookup *)lookup)->doorbell >= 0)
        close(((struct lookup *)lookup)->doorbell);
}

static void *look_up(void *argument)
{
    struct lookup *lookup = argument;

    address_resolve(&lookup->address, &lookup->failure);
    lookup->done = true;
    eventfd_write(lookup->doorbell, 1);
    shared_unref(lookup, clear_lookup);
    return NULL;
}

static struct lookup *start_lookup(const struct metric_address *address)
{
    struct lookup *lookup = shared_new(sizeof *lookup);

    lookup->address = *address;
    lookup->doorbell = eventfd(0, EFD_CLOEXEC);
    if (lookup->doorbell < 0) {
        metric_fail_errno(&lookup->failure, "cannot look up the name");
        lookup->done = true;
    } else if (thread_start(NULL, "lookup", look_up, shared_ref(lookup), &lookup->failure) < 0) {
        lookup->done = true;
        shared_unref(lookup, clear_lookup);
    }
    return lookup;
}

struct dial *dial_start(const struct metric_address *address)
{
    struct dial *dial = metric_alloc(1, sizeof *dial);

    dial->address = *address;
    dial->fd = -1;
    if (address->name[0])
        dial->lookup = start_lookup(address);
    return dial;
}

void dial_free(struct dial *dial)
{
    if (!dial)
        return;
    if (dial->fd >= 0)
        close(dial->fd);
    shared_unref(dial->lookup, clear_lookup);
    free(dial);
}

int64_t dial_watch(const struct dial *dial, struct pollfd *wanted)
{
    *wanted = dial->lookup ? (struct pollfd){dial->lookup->doorbell, POLLIN} : (struct pollfd){dial->fd, POLLOUT};
    return dial->lookup ? METRIC_NEVER : dial->deadline;
}

/* Returns 0, EINPROGRESS or the reason for failing. */
static int begin_attempt(struct dial *dial)
{
    const struct metric_endpoint *endpoint = &dial->address.endpoints[dial->next++];

    dial->fd = socket(endpoint->address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (dial->fd < 0)
        return errno;
    if (endpoint->address.ss_family != AF_UNIX)
        metricd_socket_tune(dial->fd, 5);
    dial->deadline = metric_time_monotonic() + time_to_connect;
    return connect(dial->fd, (const struct sockaddr *)&endpoint->address, endpoint->length) < 0 ? errno : 0;
}

static int check_attempt(const struct dial *dial)
{
    int reason = 0;

    if (poll(&(struct pollfd){dial->fd, POLLOUT}, 1, 0) <= 0)
        return metric_time_monotonic() < dial->deadline ? EINPROGRESS : ETIMEDOUT;
    getsockopt(dial->fd, SOL_SOCKET, SO_ERROR, &reason, &(socklen_t){sizeof reason});
    return reason;
}

int dial_step(struct dial *dial, struct metric_error *err)
{
    if (dial->lookup && !dial->lookup->done)
        return METRIC_EAGAIN;
    if (dial->lookup) {
        dial->address = dial->lookup->address;
        dial->failure = dial->lookup->failure;
        shared_unref(dial->lookup, clear_lookup);
        dial->lookup = NULL;
    }
    while (dial->fd >= 0 || dial->next < dial->address.endpoint_count) {
        int reason = dial->fd >= 0 ? check_attempt(dial) : begin_attempt(dial);
        int fd = dial->fd;

        if (reason == EINPROGRESS)
            return METRIC_EAGAIN;
        dial->fd = -1;
        if (reason == 0)
            return fd;
        if (fd >= 0)
            close(fd);
        if (!dial->failure.code || dial->failure.code == -ENOENT) /* the first reason, unless a later says more */
            metric_fail(&dial->failure, -reason, "cannot connect: %s", metric_strerror(-reason));
    }
    return metric_fail(err, dial->failure.code, "%s", dial->failure.code ? dial->failure.text : "it has no address");
}
