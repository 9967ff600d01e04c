/* Serving a host's metrics to clients on connected sockets. */
#ifndef METRIC_PRIVATE_SERVER_H
#define METRIC_PRIVATE_SERVER_H

#include <metric-private/host.h>
#include <metric-private/tls.h>

struct metric_server;

/* What a client may do in a subtree. */
enum metric_right {
    METRIC_MAY_READ,     /* what is public; each of the others brings this with it */
    METRIC_MAY_READ_ALL, /* what an admin sees */
    METRIC_MAY_STORE,
    METRIC_RIGHTS
};

/* All zeros is the right to read all that is public, and no more. */
struct metric_rights {
    bool confined; /* it may read only what is granted */
    METRIC_VECTOR(char *) patterns[METRIC_RIGHTS];
};

/* `pattern` is a subtree or a glob, and is copied. */
void metricd_rights_grant(struct metric_rights *rights, enum metric_right right, const char *pattern);

/* The same for connections that share one quota of the server's limits. */
struct metric_quota_key {
    uint8_t bytes[16];
};

struct metric_peer {
    uint32_t uid; /* METRIC_NO_OWNER unless it came over a unix socket */
    bool admin;
    bool trusted; /* the parent of an isolated agent, or the process itself: its requests may be large */
    struct metric_quota_key quota;
};

/* What a client has shown by its Hello. */
struct metric_proof {
    int fd;
    const struct metric_peer *peer;
    const struct tls_link *link; /* NULL without TLS */
    const char *token;           /* or NULL */
};

/* Who is let in, and with which rights. All zeros lets in everyone, without TLS. */
struct metric_gate {
    const struct tls_module *tls;
    struct tls_context *tls_context;
    int (*authorize)(void *data, const struct metric_proof *proof, struct metric_rights *rights,
                     struct metric_error *err);
    void (*refused)(void *data, int fd,
                    const struct metric_error *cause); /* told of each Hello that `authorize` fails */
    void *data;
};

struct metric_server_counts {
    uint64_t clients, subscriptions, queued_bytes;
    uint64_t connections, refused, dropped, requests, samples, missed_ticks, bytes_sent;
};

/* `left`, if given, is called whenever a client has gone. */
int metricd_server_new(struct metric_server **out, uv_loop_t *loop, struct metric_host *host, void (*left)(void *data),
                       void *data, struct metric_error *err);
/* Close it before its host. */
void metricd_server_close(struct metric_server *server);
const struct metric_server_counts *metricd_server_counts(const struct metric_server *server);
/* The name that it gives its host; it lasts until the next call. */
const char *metricd_server_hostname(struct metric_server *server);

/* Each of these takes `fd`. The second tells the client why, and closes it. */
void metricd_server_adopt(struct metric_server *server, int fd, struct metric_peer peer);
void metricd_server_refuse(struct metric_server *server, int fd, const struct metric_error *cause);
/* Fails if there are `most` clients, or the peer's user or address has its share of those. */
int metricd_server_has_room(const struct metric_server *server, const struct metric_peer *peer, uint64_t most,
                            struct metric_error *err);
/* Judges every client anew, and drops those who are no longer let in or whose rights have changed. */
void metricd_server_set_gate(struct metric_server *server, const struct metric_gate *gate);

/* A host and a server for one trusted client: an isolated agent's parent, or a client's own -L. */
struct metric_solo;

/* Loads the named agent, or all if that is NULL. Takes `fd` only on success. */
int metricd_solo_open(struct metric_solo **out, const struct metric_settings *settings, const char *agent, int fd,
                      metric_log_fn *log, struct metric_error *err);
/* Serves until the client has gone, and then closes the agents and itself. */
void metricd_solo_run(struct metric_solo *solo);

#endif
