/* Where daemons are. */
#ifndef METRIC_PRIVATE_ADDRESS_H
#define METRIC_PRIVATE_ADDRESS_H

#include <metric/error.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#define METRIC_SYSTEM_SOCKET "/run/metricd/metricd.sock"

enum { METRIC_MOST_ENDPOINTS = 16 };

struct metric_endpoint {
    struct sockaddr_storage address;
    socklen_t length;
};

/* What a text stands for: endpoints to try in order, or a name to look up and the ports to try on it. */
struct metric_address {
    struct metric_endpoint endpoints[METRIC_MOST_ENDPOINTS];
    size_t endpoint_count;
    char name[256];
    uint16_t ports[4];
    size_t port_count;
    bool tls;
    char host[256]; /* as it was written; empty for a socket */
};

/* Reads the text of METRIC_ORIGIN_HOST, without any lookup. `unix:` alone is the user's socket, then the system's. */
int metricd_address_parse(struct metric_address *address, const char *text, struct metric_error *err);
/* The socket of a daemon that this user starts with no configuration, for free(). */
char *metricd_default_socket(void);
/* Whether the path is in the user's folder under /tmp, which must be checked to be theirs alone before use. */
bool metricd_socket_folder_is_unsafe(const char *path);
/* No delay for small writes, and probes that find a vanished peer within about `idle_seconds` times two. */
void metricd_socket_tune(int fd, int idle_seconds);

#endif
