/* The host syntax, and the default sockets. */
#include "dial.h"

#include <arpa/inet.h>
#include <errno.h>
#include <metric/query.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define FALLBACK_FOLDER "/tmp/metricd-%u"

char *metricd_default_socket(void)
{
    const char *chosen = secure_getenv("METRICD_SOCKET"), *runtime = secure_getenv("XDG_RUNTIME_DIR");

    if (chosen && *chosen)
        return metric_strdup(chosen);
    if (geteuid() == 0)
        return metric_strdup(METRIC_SYSTEM_SOCKET);
    if (runtime && runtime[0] == '/' && access(runtime, W_OK) == 0)
        return metric_format("%s/metricd.sock", runtime);
    return metric_format(FALLBACK_FOLDER "/metricd.sock", geteuid());
}

bool metricd_socket_folder_is_unsafe(const char *path)
{
    char folder[32];
    struct stat status;
    size_t length = (size_t)snprintf(folder, sizeof folder, FALLBACK_FOLDER, geteuid());

    return strncmp(path, folder, length) == 0 && path[length] == '/' && lstat(folder, &status) == 0 &&
           (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 022));
}

static void add_endpoint(struct metric_address *address, const void *socket_address, size_t length)
{
    if (address->endpoint_count == METRIC_MOST_ENDPOINTS)
        return;
    struct metric_endpoint *endpoint = &address->endpoints[address->endpoint_count++];
    memcpy(&endpoint->address, socket_address, length);
    endpoint->length = (socklen_t)length;
}

static int add_path(struct metric_address *address, const char *path, struct metric_error *err)
{
    struct sockaddr_un socket_address = {AF_UNIX};

    if (strlen(path) >= sizeof socket_address.sun_path)
        return metric_fail(err, -ENAMETOOLONG, "a socket's path has at most %zu bytes",
                           sizeof socket_address.sun_path - 1);
    memcpy(socket_address.sun_path, path, strlen(path) + 1);
    add_endpoint(address, &socket_address, sizeof socket_address);
    return 0;
}

static int add_default_sockets(struct metric_address *address, struct metric_error *err)
{
    char *own = metricd_default_socket();
    const char *chosen = secure_getenv("METRICD_SOCKET");
    int rc = metricd_socket_folder_is_unsafe(own) ? 0 : add_path(address, own, err);

    if (rc == 0 && !(chosen && *chosen) && strcmp(own, METRIC_SYSTEM_SOCKET) != 0)
        rc = add_path(address, METRIC_SYSTEM_SOCKET, err);
    free(own);
    return rc;
}

/* Adds the host on each port, if it is a numeric address. */
static bool add_numeric(struct metric_address *address, const char *host)
{
    struct sockaddr_in four = {AF_INET};
    struct sockaddr_in6 six = {AF_INET6};
    bool is_four = inet_pton(AF_INET, host, &four.sin_addr) == 1;

    if (!is_four && inet_pton(AF_INET6, host, &six.sin6_addr) != 1)
        return false;
    for (size_t i = 0; i < address->port_count; i++) {
        four.sin_port = six.sin6_port = htons(address->ports[i]);
        add_endpoint(address, is_four ? (void *)&four : &six, is_four ? sizeof four : sizeof six);
    }
    return true;
}

static int parse_ports(struct metric_address *address, struct metric_span text, struct metric_error *err)
{
    if (text.length == 0) {
        address->ports[address->port_count++] = METRIC_DEFAULT_PORT;
        return 0;
    }
    if (!metric_span_skip(&text, ":"))
        return metric_fail(err, -EINVAL, "expected :PORT after the ]");
    do {
        struct metric_span word = metric_span_word(&text, ",");
        uint64_t port;

        if (!metric_span_u64(word, &port) || port == 0 || port > UINT16_MAX)
            return metric_fail(err, -EINVAL, "the port \"%.*s\" is not from 1 to 65535", METRIC_SPAN_ARGS(word));
        if (address->port_count == METRIC_COUNT(address->ports))
            return metric_fail(err, -E2BIG, "more than the limit of %zu ports", METRIC_COUNT(address->ports));
        address->ports[address->port_count++] = (uint16_t)port;
    } while (text.length);
    return 0;
}

static int parse_network(struct metric_address *address, const char *text, struct metric_error *err)
{
    struct metric_span host = {text, strcspn(text, ":")};
    const char *rest = text + host.length;

    if (strpbrk(text, "@?"))
        return metric_fail(err, -ENOTSUP, "proxies and attributes are not supported");
    for (const char *c = text; *c; c++)
        if (*c <= ' ' || *c > '~')
            return metric_fail(err, -EINVAL, "\"%.200s\" is not a host name, which is ASCII with no spaces", text);
    if (strchr(text, '/'))
        return metric_fail(err, -EINVAL, "expected HOST[:PORT], tls://HOST[:PORT] or unix:PATH");
    if (text[0] == '[' && strchr(text, ']')) {
        host = (struct metric_span){text + 1, strcspn(text + 1, "]")};
        rest = host.start + host.length + 1;
    } else if (*rest && strchr(rest + 1, ':')) { /* a bare IPv6 address */
        host = metric_span_of(text);
        rest = "";
    }
    if (host.length == 0 || host.length >= sizeof address->name)
        return metric_fail(err, -EINVAL, "a host name has 1 to %zu bytes", sizeof address->name - 1);
    if (parse_ports(address, metric_span_of(rest), err) < 0)
        return err->code;

    memcpy(address->host, host.start, host.length);
    memcpy(address->name, host.start, host.length);
    if (strcmp(address->name, "localhost") == 0) {
        add_numeric(address, "127.0.0.1");
        add_numeric(address, "::1");
    } else if (!add_numeric(address, address->name)) {
        return 0;
    }
    address->name[0] = '\0';
    return 0;
}

static int parse(struct metric_address *address, struct metric_span text, struct metric_error *err)
{
    bool local = metric_span_skip(&text, "local:");

    if (local || metric_span_skip(&text, "unix:")) {
        if (text.length > 2 && text.start[0] == '/' && text.start[1] == '/')
            metric_span_skip(&text, text.start[2] == '/' ? "//" : "/");
        int rc = text.length ? add_path(address, text.start, err) : add_default_sockets(address, err);
        return rc == 0 && local ? parse_network(address, "localhost", err) : rc;
    }
    address->tls = metric_span_skip(&text, "pcps://") || metric_span_skip(&text, "tls://");
    if (!address->tls && !metric_span_skip(&text, "pcp://"))
        metric_span_skip(&text, "tcp://");
    return parse_network(address, text.start, err);
}

int metricd_address_parse(struct metric_address *address, const char *text, struct metric_error *err)
{
    memset(address, 0, sizeof *address);
    return parse(address, metric_span_of(text), err) < 0 ? metric_wrap(err, "address \"%.300s\"", text) : 0;
}

int address_resolve(struct metric_address *address, struct metric_error *err)
{
    struct addrinfo *found;
    int rc = getaddrinfo(address->name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);

    if (rc != 0)
        return metric_fail(err, -EHOSTUNREACH, "cannot look up the name: %s", gai_strerror(rc));
    address->endpoint_count = 0;
    for (size_t i = 0; i < address->port_count; i++)
        for (const struct addrinfo *entry = found; entry; entry = entry->ai_next) {
            /* The port is at the same place in both families. */
            ((struct sockaddr_in *)entry->ai_addr)->sin_port = htons(address->ports[i]);
            add_endpoint(address, entry->ai_addr, entry->ai_addrlen);
        }
    freeaddrinfo(found);
    return 0;
}
