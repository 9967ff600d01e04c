/* Listening sockets. */
#ifndef DAEMON_BIND_H
#define DAEMON_BIND_H

#include "privilege.h"
#include <metric-private/address.h>

struct bound {
    int fd;
    struct metric_endpoint endpoint;
    ino_t inode; /* of a unix socket's file */
};

/* Takes over a unix socket that a dead daemon left, but never a live one. A missing folder is made, for `owner`. */
int bound_open(struct bound *bound, const struct metric_endpoint *endpoint, const struct privilege *owner,
               struct metric_error *err);
/* Removes a unix socket's file too, unless another daemon's has replaced it. */
void bound_close(struct bound *bound);
/* Stops listening, but stays bound, if it has the endpoint's port: 127.0.0.1 and 0.0.0.0 cannot both listen on one. */
void bound_make_way(const struct bound *bound, const struct metric_endpoint *endpoint);
/* Listens again, if it has made way. */
void bound_resume(const struct bound *bound);

#endif
