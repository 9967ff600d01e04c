/* An agent that is loaded into this process: what lies behind <metric/agent.h>. It knows nothing of the host, and
 * reports to it through a mailbox. */
#ifndef AGENT_LOADED_H
#define AGENT_LOADED_H

#include "read.h"

#include <metric-private/agent.h>
#include <pthread.h>
#include <stdatomic.h>

enum { MOST_TARGETS = 1024, REMEMBERED_LINES = 64, REMEMBERED_UNITS = 16 };

/* One source on one target, with all that lasts between its reads. Only its target's thread touches it; or the loop,
 * if it is quick. */
struct source_reader {
    struct metric_agent *agent;
    const struct metric_source *source;
    uint32_t position;            /* of the source, among the agent's */
    struct metric_target *target; /* the one that the agent sees */
    struct metric_target *thread; /* the one that runs it */
    void *state;
    uint64_t reads;
    METRIC_VECTOR(struct member_domain *) domains;
    size_t last_domain; /* the position of the one that was last looked for */
    struct file_cache *files;
};

struct target_event {
    int fd; /* -1 for a timer */
    int64_t interval, due;
    metric_event_fn *fn;
    void *argument;
};

struct metric_target {
    struct metric_agent *agent;
    char *name; /* NULL for a thread that is not a target to the agent */
    void *state;
    void (*close)(void *state);
    void *lane; /* the loop's own */

    /* Under the agent's lock. */
    int doorbell; /* an eventfd; -1 until the thread starts */
    struct read *job;
    METRIC_VECTOR(struct target_event) events;
};

/* What the agent has to tell the host. */
struct mail {
    struct read *finished;
    bool announced;  /* the bell has been rung for it, or is about to be */
    bool changed;    /* its rows or readers have */
    bool tried_open; /* with the outcome in `failure` */
    struct metric_error failure;
};

struct metric_agent {
    struct metric_agent_def def;
    const struct metric_settings *all_settings;
    const struct metric_agent_settings *settings;
    void *state;
    char *root;
    uint64_t epoch;
    bool built_in;  /* its state is borrowed, and it has no thread */
    bool live_proc; /* quick sources may run on the loop; set before it first reports being open */
    bool tried_open;
    int mail_bell; /* an eventfd, which is readable when there is mail */
    metric_log_fn *log;
    struct metric_target *own_target;
    atomic_uint restarts[MOST_SOURCES];
    atomic_uint_fast64_t rounds;

    pthread_mutex_t lock;                   /* for all below */
    METRIC_VECTOR(struct agent_row *) rows; /* by name */
    METRIC_VECTOR(const struct metric_source *) sources;
    METRIC_VECTOR(struct source_reader *) readers;
    METRIC_VECTOR(struct metric_target *) targets;
    struct numbering *numberings;
    uint64_t first_id; /* for a new numbering: past every id of those that have gone */
    struct mail mail;
    unsigned users; /* the host, and each running thread */
    bool stopping;
    int closed_fd; /* closed when the agent has gone; or -1 */

    struct {
        uint64_t hashes[REMEMBERED_LINES];
        int64_t times[REMEMBERED_LINES];
        size_t next;
        bool flooding;
    } logged;
    struct {
        char text[24];
        struct metric_units units;
    } parsed_units[REMEMBERED_UNITS];
    const struct metric_indom *checked_indom;
};

/* Loads and configures an agent, and starts no thread. A built-in one comes with its descriptor and its state. */
int agent_load(struct metric_agent **out, const struct metric_settings *all, const struct metric_agent_settings *own,
               const struct metric_agent_def *built_in, void *state, metric_log_fn *log, struct metric_error *err);
/* Opens it on its own thread. */
void agent_start(struct metric_agent *agent);
/* Ends the host's use of it. Its last thread to return closes it, and then `closed_fd` unless that is -1. */
void agent_stop(struct metric_agent *agent, int closed_fd);
struct mail agent_take_mail(struct metric_agent *agent);

/* For the other files of this folder. Those that say so need the lock held. */

void agent_notify_locked(struct metric_agent *agent);
/* Drops a user; the last one frees the agent. */
void agent_leave(struct metric_agent *agent);
/* The source's position among the agent's, adding it if it is new; or a negative code. */
int agent_source_locked(struct metric_agent *agent, const struct metric_source *source, struct metric_error *err);

struct metric_target *target_new_locked(struct metric_agent *agent, const char *name);
/* Hands over a chain of reads, with a reference to each. They come back, one by one, in the mail. */
void target_hand(struct metric_target *target, struct read *job);
void target_ring_locked(struct metric_target *target);
void target_free(struct metric_target *target);

void reader_new_locked(struct metric_agent *agent, uint32_t position, struct metric_target *target);
/* Does the read or the store, on the calling thread. */
void reader_run(struct source_reader *reader, struct read *read, uint64_t round);
/* Releases all that it holds between reads. May be called twice. */
void reader_close(struct source_reader *reader);

#endif
