/* The `listen` and `allow` keys: where clients may connect, and from where. */
#ifndef DAEMON_ACCESS_H
#define DAEMON_ACCESS_H

#include "config/settings.h"
#include "source/address.h"

#include <netinet/in.h>

struct place {
    struct metric_endpoint endpoint;
    bool optional; /* ::1, when it was not named: the machine may have no IPv6 */
};

struct network {
    struct in6_addr address; /* IPv4 is mapped into it */
    unsigned bits;
};

struct access {
    METRIC_VECTOR(struct place) places;
    METRIC_VECTOR(struct network) networks;
};

/* The default configuration, which has no file, gets the default socket and the loopback port. */
int access_read(struct access *access, const struct metric_settings *settings, struct metric_error *err);
void access_free(struct access *access);
/* Fails with the reason to give the client. */
int access_check(const struct access *access, const struct metric_endpoint *peer, struct metric_error *err);

struct endpoint_text {
    char text[128];
};

struct endpoint_text endpoint_format(const struct metric_endpoint *endpoint);
bool endpoint_equal(const struct metric_endpoint *a, const struct metric_endpoint *b);

#endif
