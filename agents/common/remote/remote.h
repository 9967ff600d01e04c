/* A server that an agent keeps a connection to: dialling, backing off, deadlines, and why it is down.
 *
 * A fetch joins all of an agent's targets, so none may keep it waiting. A read gets half of the agent's timeout.
 * Connecting happens on a thread of its own, and no read waits for a server that is known to be silent. */
#ifndef REMOTE_H
#define REMOTE_H

#include <metric-private/slots.h>
#include <pthread.h>

struct remote;

struct remote_driver {
    /* On the dialling thread, which has the connection to itself. Sets `fd`. It fails with METRIC_EDENIED if the
     * server refused our credentials, and with METRIC_ETIMEOUT if it was silent. */
    int (*connect)(struct remote *remote, int64_t deadline, struct metric_error *err);
    /* Takes in what arrives between reads. A failure ends the connection. */
    int (*receive)(struct remote *remote, struct metric_error *err);
    /* Releases the connection, or what a failed attempt left of it. */
    void (*disconnect)(struct remote *remote);
    /* Optional: about once a second while connected, with a deadline of its own. */
    void (*maintain)(struct remote *remote);
};

struct remote {
    /* Set these first. */
    const char *name;
    const char *secret_file; /* may be NULL */
    const struct remote_driver *driver;

    struct metric_agent *agent;
    struct metric_target *target;
    int fd;
    bool connected;
    uint32_t connections;        /* so far: no rate may span two, since the server may have restarted between */
    struct metric_error problem; /* why it is down; its code is 0 while it is up */
    uint64_t round;
    int64_t deadline; /* of the current round, by the monotonic clock */

    /* Dialling. */
    pthread_t dialler;
    bool dialling;
    struct metric_error outcome;
    int64_t dialled_at, retry_at, pause;
    int64_t secret_changed_at;
};

/* Begins to connect. */
void remote_open(struct remote *remote, struct metric_agent *agent);
/* Waits until the first attempt has ended, or has taken as long as a read may. Only before remote_serve. */
void remote_await(struct remote *remote);
/* Gives it a target, whose state is the remote, and which keeps it connected until the agent stops. */
void remote_serve(struct remote *remote, const struct metric_source *const *sources);
/* Ends the connection, after waiting for an attempt that is under way. Call it from the agent's `close`. */
void remote_close(struct remote *remote);

/* Starts a read, and sets the deadline if it is the first of its round. False if there is no connection. */
bool remote_begin(struct remote *remote, struct metric_batch *batch);
/* Ends the connection, on the target's thread. */
void remote_drop(struct remote *remote, const struct metric_error *cause);
/* Fails with METRIC_ETIMEOUT, saying how long a read may take. */
int remote_fail_silent(const struct remote *remote, struct metric_error *err);

/* The instance "NAME/part", or "NAME" for an empty part. It is another instance, which no rate reaches from the last,
 * with each connection and whenever `incarnation` changes. */
struct metric_member *remote_member(const struct remote *remote, struct metric_batch *batch,
                                    const struct metric_indom *indom, struct metric_span part, uint32_t incarnation);
/* Fails a slot with `cause`, after the remote's name. */
void remote_slot_fail(const struct remote *remote, struct metric_slot *slot, const struct metric_error *cause);
/* Fills a numeric slot with whether it is up, or a string slot with `problem`. Their instance never changes, so that
 * an alert can tell that the same target has recovered. */
void remote_slot_health(const struct remote *remote, struct metric_batch *batch, struct metric_slot *slot, bool up,
                        const char *problem);

/* Waits for poll's `events`. Returns 0, METRIC_ETIMEOUT or a negative errno. */
int remote_wait(int fd, short events, int64_t deadline);

enum { REMOTE_MAX_SECRET = 1024 };

/* The first line of `secret_file`, read anew for each connection. Wipe it with explicit_bzero. */
int remote_read_secret(const struct remote *remote, char secret[REMOTE_MAX_SECRET + 1], struct metric_error *err);

#endif
