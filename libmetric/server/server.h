/* Serving a host's metrics to clients on connected sockets. Not installed. */
#ifndef SERVER_SERVER_H
#define SERVER_SERVER_H

#include "host/host.h"

struct metric_server;

struct metric_peer {
    uint32_t uid; /* METRIC_NO_OWNER unless it came over a unix socket */
    bool admin;
    bool trusted; /* the parent of an isolated agent, or the process itself: its requests may be large */
};

struct metric_server_counts {
    uint64_t clients, subscriptions, queued_bytes;
    uint64_t connections, refused, dropped, requests, samples, missed_ticks, bytes_sent;
};

/* `left`, if given, is called whenever a client has gone. */
int metric_server_new(struct metric_server **out, uv_loop_t *loop, struct metric_host *host, void (*left)(void *data),
                      void *data, struct metric_error *err);
/* Close it before its host. */
void metric_server_close(struct metric_server *server);
const struct metric_server_counts *metric_server_counts(const struct metric_server *server);
/* The name that it gives its host; it lasts until the next call. */
const char *metric_server_hostname(struct metric_server *server);

/* Each of these takes `fd`. The second tells the client why, and closes it. */
void metric_server_adopt(struct metric_server *server, int fd, struct metric_peer peer);
void metric_server_refuse(struct metric_server *server, int fd, const struct metric_error *cause);
/* Drops each client for which `check` fails. */
void metric_server_recheck(struct metric_server *server, int (*check)(void *data, int fd, struct metric_error *err),
                           void *data);

/* A host and a server for one trusted client: an isolated agent's parent, or a client's own -L. */
struct metric_solo;

/* Loads the named agent, or all if that is NULL. Takes `fd` only on success. */
int metric_solo_open(struct metric_solo **out, const struct metric_settings *settings, const char *agent, int fd,
                     metric_log_fn *log, struct metric_error *err);
/* Serves until the client has gone, and then closes the agents and itself. */
void metric_solo_run(struct metric_solo *solo);

#endif
