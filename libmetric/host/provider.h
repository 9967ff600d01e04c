/* The host's view of an agent, wherever it runs. Only the loop touches any of this.
 *
 * A provider has sources; a source has a feed for each target; a feed is read in a lane. A lane does one job at a
 * time, and that is what keeps a hung call from costing more than its own metrics. */
#ifndef HOST_PROVIDER_H
#define HOST_PROVIDER_H

#include "host.h"

struct lane {
    struct provider *provider;
    void *handle;
    const char *name;   /* of its target, or NULL */
    bool on_loop;       /* for quick sources: it is never busy */
    struct read *queue; /* not begun, so more rows can join them */
    struct read *job;   /* begun */
    int64_t busy_since;
    bool overdue;
    int child_error; /* what an isolated agent last said of it: 0, METRIC_ETIMEOUT or METRIC_EAGENT */
    bool due;        /* it is in the host's list */
    struct lane *next_due;
};

/* By a row's ordinal, where it may be in a list. It is never cleared: an entry counts only if the row is there. */
struct row_places {
    uint32_t *positions;
    size_t count;
};

/* The row's position in a list that is not shared yet, to which it is added if need be. */
uint32_t row_list_add(struct row_list *list, struct row_places *places, struct agent_row *row);

struct source_feed {
    struct lane *lane;
    void *handle;
    struct read *joinable;
    bool has_own_rows;        /* `joinable` has a list that it shares with no plan */
    struct row_places places; /* for that list */
};

struct provider_source {
    METRIC_VECTOR(struct source_feed *) feeds;
    uint32_t row_count;
    struct row_places places; /* for making plans */
};

enum provider_state { PROVIDER_STARTING, PROVIDER_RUNNING, PROVIDER_FAILED };

struct provider_ops {
    void (*start)(struct provider *provider);
    /* Begins the reads of `lane->job`, and calls lane_finish for each, now or later. */
    void (*read)(struct lane *lane);
    /* Calls lane_finish for the reads that are done, but were held back for the rest of their job. May be NULL. */
    void (*collect)(struct provider *provider);
    /* Lets go of the agent, and has `closed_fd` closed when that has gone. Nothing of the provider may be used later.
     */
    void (*stop)(struct provider *provider, int closed_fd);
    /* A reload has left its keys unchanged: replaces the agent if it does not answer. May be NULL. */
    void (*reload)(struct provider *provider);
};

struct provider {
    const struct provider_ops *ops;
    void *handle;
    struct metric_host *host;
    const struct metric_settings *all_settings;
    const struct metric_agent_settings *settings;
    bool built_in;
    int64_t timeout;
    uv_timer_t timer; /* for the start, and for the lane that is due first */

    enum provider_state state;
    struct metric_error problem; /* why it is not running, or last timed out */
    int64_t starting_since;      /* 0 once the host no longer waits for it */
    METRIC_VECTOR(struct agent_row *) rows;
    METRIC_VECTOR(struct provider_source) sources;
    METRIC_VECTOR(struct lane *) lanes;
    uint32_t position; /* among the host's */
    uint64_t pid, reads, read_time, timeouts, restarts;
};

struct metric_host {
    uv_loop_t *loop;
    struct metric_host_hooks hooks;
    const struct metric_settings *settings;
    METRIC_VECTOR(struct provider *) providers;
    METRIC_VECTOR(struct agent_row *) rows; /* by name */
    uint64_t generation, clashes, jobs;
    void (*changed)(void *observer);
    void *observer;
    bool settling;
    int closed_pipe[2]; /* a pipe that ends when every stopped agent has gone */
    struct lane *due;
    struct fetch *finished;
    bool delivering;
};

extern const struct provider_ops child_ops;
/* Loads the agent into this process, and sets the provider's `ops` and `handle`. */
int in_process_load(struct provider *provider, const struct metric_agent_def *built_in, void *state,
                    struct metric_error *err);

/* Logs a line that begins with the agent's name. */
void provider_log(const struct provider *provider, const char *format, ...) METRIC_PRINTF(2, 3);
/* With a `problem` it has failed, and so does all that waits for it. */
void provider_set_state(struct provider *provider, const struct metric_error *problem);
/* Replaces its rows, which are in order of name, taking a reference to each; then renews the namespace. */
void provider_set_rows(struct provider *provider, struct agent_row *const *rows, size_t count);
/* The source at that position, which is made if need be. It may move when another is made. */
struct provider_source *provider_source(struct provider *provider, uint32_t position);
/* What these two make lasts as long as the provider. `handle` is for its `ops`. */
struct lane *provider_add_lane(struct provider *provider, void *handle, const char *name);
struct source_feed *provider_add_feed(struct provider *provider, uint32_t source, struct lane *lane, void *handle);
/* Sets its timer for whatever is due first. */
void provider_watch_time(struct provider *provider);
/* The position of the first row whose name is not before `name`. */
size_t host_position(const struct metric_host *host, const char *name);
/* Merges the providers' rows anew, which makes every plan out of date. */
void host_renew_namespace(struct metric_host *host);

/* One step of one fetch. */
struct fetch_part {
    struct fetch *fetch;
    struct read *read;         /* NULL if it has failed */
    const uint32_t *positions; /* for each slot of its step, that of its row in the read */
    int error;
    const char *message;
    bool waiting;
    bool misdated;                  /* its counters would give a wrong rate with the sample's time */
    struct fetch_part *prev, *next; /* among the waiters of its read */
};

/* Why the lane cannot take a read now, or 0. */
int lane_refusal(const struct lane *lane, struct metric_error *err);
/* A new read at the end of the lane's queue, which holds the reference. */
struct read *lane_enqueue(struct source_feed *feed, struct row_list *rows);
/* The read is done: tells its waiters. Follow with host_dispatch. */
void lane_finish(struct lane *lane, struct read *read);
/* Fails all that waits in the lane. With `forget`, no reply to its job is expected any more. */
void lane_fail(struct lane *lane, const struct metric_error *cause, bool forget);
/* Its job has passed the timeout: fails all who wait, and refuses reads until the job ends. */
void lane_time_out(struct lane *lane);
/* Starts a job in each lane that has a queue and is idle. */
void lanes_start_due(struct metric_host *host);
/* Sets `can_wait` in each read, so that the loop is woken only when a fetch may be complete. */
void job_mark_waits(struct metric_host *host, struct read *job);
/* Ends the part's wait; with a `cause`, in failure. */
void part_finish(struct fetch_part *part, const struct metric_error *cause);

/* Joins the results that several targets gave for one metric. `last` is the list of the previous join, for reuse. */
struct metric_result join_results(struct fetch *fetch, const struct metric_result *parts, size_t count,
                                  struct metric_instances **last, struct metric_arena *arena);

#endif
