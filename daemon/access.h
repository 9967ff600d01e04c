/* The `listen` and `allow` keys: where clients may connect, and from where. */
#ifndef DAEMON_ACCESS_H
#define DAEMON_ACCESS_H

#include <metric-private/address.h>
#include <metric-private/server.h>
#include <metric-private/settings.h>
#include <netinet/in.h>

struct listen_address {
    struct metric_endpoint endpoint;
    bool optional; /* ::1, when it was not named: the machine may have no IPv6 */
    bool tls_only;
};

struct network {
    struct in6_addr address; /* IPv4 is mapped into it */
    unsigned bits;
};

struct networks {
    METRIC_VECTOR(struct network) list;
};

/* `key` is for the message. */
int networks_add(struct networks *networks, const char *key, const struct metric_node *node, struct metric_error *err);
bool networks_contain(const struct networks *networks, const struct metric_endpoint *endpoint);

struct access {
    METRIC_VECTOR(struct listen_address) places;
    struct networks allowed;
};

/* The default configuration, which has no file, gets the default socket and the loopback port. */
int access_read(struct access *access, const struct metric_settings *settings, struct metric_error *err);
void access_free(struct access *access);
/* Fails with the reason to give the client. */
int access_check(const struct access *access, const struct metric_endpoint *peer, struct metric_error *err);

/* Whether a connection that came to this address of ours must use TLS. */
bool access_is_tls_only(const struct access *access, const struct metric_endpoint *own);

struct endpoint_text {
    char text[128];
};

/* As "unix:PATH", "ADDRESS:PORT" or "[ADDRESS]:PORT". */
struct endpoint_text endpoint_format(const struct metric_endpoint *endpoint);
/* Whether it is a unix socket or on loopback. */
bool endpoint_is_local(const struct metric_endpoint *endpoint);
/* All of loopback shares one quota, and so does each /64 of IPv6, since one host can have every address of those. */
struct metric_quota_key endpoint_quota(const struct metric_endpoint *endpoint, uint32_t uid);
bool endpoint_equal(const struct metric_endpoint *a, const struct metric_endpoint *b);

#endif
