/* Addresses. */
#include "listen.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

enum { BACKLOG = 128 };

struct host_and_port {
    char host[256];
    const char *port; /* or NULL */
};

static bool split(const char *text, struct host_and_port *parts)
{
    bool is_bracketed = *text == '[';
    const char *host = is_bracketed ? text + 1 : text;
    size_t length = strcspn(host, is_bracketed ? "]" : ":");
    struct metric_span rest = metric_span_of(host + length);
    uint64_t port;

    if (length >= sizeof parts->host || (is_bracketed && !metric_span_skip(&rest, "]")))
        return false;
    memcpy(parts->host, host, length);
    parts->host[length] = '\0';
    parts->port = NULL;
    if (rest.length == 0)
        return true;
    if (!metric_span_skip(&rest, ":"))
        return false;
    parts->port = rest.start;
    return metric_span_u64(rest, &port) && port <= UINT16_MAX;
}

static bool is_loopback(const char *host)
{
    struct in_addr four;
    struct in6_addr six;

    if (inet_pton(AF_INET, host, &four) == 1)
        return ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, host, &six) == 1)
        return IN6_IS_ADDR_LOOPBACK(&six) || (IN6_IS_ADDR_V4MAPPED(&six) && six.s6_addr[12] == IN_LOOPBACKNET);
    return strcasecmp(host, "localhost") == 0;
}

/* The port is not compared, since a tunnel may lead here from any. */
bool listener_answers_to(const struct listener *listener, const struct cli_texts *names, const char *host)
{
    struct host_and_port parts;

    if (!split(host, &parts))
        return false;
    for (size_t i = 0; i < names->count; i++)
        if (strcasecmp(parts.host, names->items[i]) == 0)
            return true;
    return is_loopback(parts.host) || (!listener->on_loopback && names->count == 0);
}

static int bind_to(struct listener *listener, const struct addrinfo *address, const char *scheme,
                   struct metric_error *err)
{
    struct sockaddr_storage bound;
    socklen_t length = sizeof bound;
    char host[64], port[8];
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, BACKLOG) < 0 ||
        getsockname(fd, (struct sockaddr *)&bound, &length) < 0 ||
        getnameinfo((struct sockaddr *)&bound, length, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
        int rc = metric_fail_errno(err, "cannot listen");

        if (fd >= 0)
            close(fd);
        return rc;
    }
    *listener = (struct listener){fd, is_loopback(host)};
    snprintf(listener->url, sizeof listener->url, address->ai_family == AF_INET6 ? "%s://[%s]:%s/" : "%s://%s:%s/",
             scheme, host, port);
    return 0;
}

int listener_open(struct listener *listener, const char *address, const char *scheme, struct metric_error *err)
{
    struct host_and_port parts, defaults;
    struct addrinfo *found;
    char text[300];

    bool is_port_alone = address[strspn(address, "0123456789")] == '\0';
    snprintf(text, sizeof text, "%s%s", is_port_alone ? ":" : "", address);
    if (!split(text, &parts) || !split(DEFAULT_LISTEN, &defaults))
        return metric_fail(err, -EINVAL, "--listen: \"%.200s\" should be ADDRESS:PORT, such as " DEFAULT_LISTEN,
                           address);

    const char *host = *parts.host && strcmp(parts.host, "localhost") != 0 ? parts.host : defaults.host;
    const char *port = parts.port ? parts.port : defaults.port;
    int rc = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (rc != 0)
        return metric_fail(err, -EINVAL, "--listen: %s: %s", parts.host, gai_strerror(rc));
    rc = bind_to(listener, found, scheme, err);
    freeaddrinfo(found);
    return rc < 0 ? metric_wrap(err, "%.200s", address) : 0;
}
