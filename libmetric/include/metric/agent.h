/* Writing an agent: a shared object with a table of metrics, and the sources that fill them.
 *
 * Threads. Every callback runs on a thread of the agent's own, one call at a time, except where a source asks for
 * METRIC_QUICK or METRIC_OWN_THREAD, or belongs to targets. So the agent's state is best left alone after `open`;
 * a source's, a target's and a member's state need no lock. A call that passes the agent's `timeout` costs only the
 * metrics that wait for that thread: its late reply is dropped, and the thread is used again when it returns. */
#ifndef METRIC_AGENT_H
#define METRIC_AGENT_H

#include <metric/config.h>
#include <metric/model.h>
#include <metric/time.h>

/* A host loads agents of its own major version, and of its minor version or an older one. Minor versions only
 * add functions, append fields to metric_def and metric_agent_def, and put reserved fields to use. */
#define METRIC_ABI_MAJOR 1
#define METRIC_ABI_MINOR 1

struct metric_agent;  /* one loaded agent; the same object may be loaded twice, so keep nothing in globals */
struct metric_target; /* a thread, for one thing that the agent watches */
struct metric_batch;  /* one read of one source; it and its slots last until the callback returns */
struct metric_member; /* an instance, as its source sees it; lasts for as long as every read names it */
struct metric_def;

struct metric_indom {
    const char *name; /* sources that use the same name agree on their instances' ids */
    const char *help;
    const char *labels; /* a JSON object, for all its metrics */
    const char *label;  /* if set, each instance has its name as a label with this key */
    void *reserved[2];
};

enum metric_source_flags {
    /* Reads only small kernel files that never block, so it runs on the host's loop, with no thread switch.
     * Ignored while the agent's root has no live /proc. */
    METRIC_QUICK = 1 << 0,
    /* Slow or liable to hang: gets a thread that the agent's other sources do not wait for. */
    METRIC_OWN_THREAD = 1 << 1,
    /* Read once for each target added to it, on that target's thread. The host joins their instances. */
    METRIC_PER_TARGET = 1 << 2,
    /* The kernel gives the whole of `path` in one read(2), so none is spent on finding its end. */
    METRIC_ONE_READ = 1 << 3,
};

/* Something that is read once a fetch, and only if one of its metrics is wanted. Set `path` and `parse`, or `read`.
 * It must outlive the agent. */
struct metric_source {
    const char *path; /* under the agent's root; kept open if it is a kernel file; at most 64 MiB */
    void (*parse)(struct metric_span text, struct metric_batch *batch);
    void (*read)(struct metric_batch *batch);
    unsigned flags;
    const void *data; /* the agent's own, for callbacks that serve several sources */

    size_t state_size;                 /* zeroed memory that lasts from read to read: metric_batch_state */
    void (*close)(void *state);        /* releases what that state holds */
    size_t member_size;                /* the same for each instance: metric_member_state */
    void (*close_member)(void *state); /* releases what that state holds */

    /* For METRIC_WRITABLE rows. `instance` is the name that the client gave, or NULL. The batch has no slots. */
    int (*store)(struct metric_batch *batch, const struct metric_def *row, const char *instance,
                 union metric_datum value, struct metric_error *err);
    void *reserved[4];
};

/* One metric. */
struct metric_def {
    const char *name;
    enum metric_type type;
    enum metric_semantics semantics;
    const char *units; /* as metric_units_parse reads them */
    const char *help;  /* its first line is the summary; any further lines are the long help */
    struct {
        const struct metric_source *source;
        const char *key;   /* for metric_batch_find */
        int field;         /* for metric_batch_fields, or the source's own use */
        const char *units; /* of the numbers that the source gives, if not the metric's: the host converts */
        const void *data;  /* the agent's own */
    } from;
    const struct metric_indom *indom; /* NULL for a single value; must outlive the agent, unless it is copied */
    unsigned flags;                   /* enum metric_flags */
    const char *labels;               /* a JSON object */
    /* Since 1.1, for rows that come and go: the row takes a copy of `indom`, which goes when the row does. A read names
     * its members through slot->def->indom. Rows whose domains have one name still agree on ids. */
    bool copy_indom;
};

/* The one symbol that an agent exports. Define it with METRIC_AGENT. */
struct metric_agent_def {
    uint16_t abi_major, abi_minor;
    uint32_t size, row_size;
    const char *name;
    const struct metric_def *rows;
    size_t row_count;

    /* All the rest is optional. */
    bool isolate;      /* runs in a child of the daemon unless the configuration says otherwise */
    size_t state_size; /* zeroed memory: metric_agent_state */
    /* Reads the agent's own keys, which outlive it, into its state. It may add rows and set the root, but touches
     * nothing outside: `metricd --check` calls this and then `close`. Without it, the agent takes no keys. */
    int (*configure)(struct metric_agent *agent, const struct metric_node *config, struct metric_error *err);
    /* Starts work, and may block. If it fails it undoes what it did, and is tried again later. */
    int (*open)(struct metric_agent *agent, struct metric_error *err);
    /* Releases the state, after all other callbacks have returned and whether or not `open` ran. */
    void (*close)(struct metric_agent *agent);
};

#define METRIC_AGENT_WITH(agent_name, ...)                                                                             \
    __attribute__((visibility("default")))                                                                             \
    const struct metric_agent_def metric_agent_descriptor = {.abi_major = METRIC_ABI_MAJOR,                            \
                                                             .abi_minor = METRIC_ABI_MINOR,                            \
                                                             .size = sizeof(struct metric_agent_def),                  \
                                                             .row_size = sizeof(struct metric_def),                    \
                                                             .name = (agent_name),                                     \
                                                             __VA_ARGS__}
/* METRIC_AGENT("mine", rows) or METRIC_AGENT("mine", rows, .open = start). Without a table: METRIC_AGENT_WITH. */
#define METRIC_AGENT(agent_name, table, ...)                                                                           \
    METRIC_AGENT_WITH(agent_name, .rows = (table), .row_count = METRIC_COUNT(table), __VA_ARGS__)

/* The agent. These may be called from any of its threads. */

void *metric_agent_state(const struct metric_agent *agent);
/* Its name in the configuration. */
const char *metric_agent_name(const struct metric_agent *agent);
/* How long the host waits for a callback. */
int64_t metric_agent_timeout(const struct metric_agent *agent);
/* The folder that stands for "/" in its sources' paths. Set it only in `configure`. It is "" for the real root. */
void metric_agent_set_root(struct metric_agent *agent, const char *root);
const char *metric_agent_root(const struct metric_agent *agent);
/* Writes a line to the host's log, unless the agent wrote the same one lately or is flooding the log. */
void metric_agent_log(struct metric_agent *agent, const char *format, ...) METRIC_PRINTF(2, 3);

/* Adds rows that outlive the agent. If one is wrong, or its name is taken (-EEXIST), those after it are not added.
 * An agent has at most 100000 rows. */
int metric_agent_add_table(struct metric_agent *agent, const struct metric_def *rows, size_t count,
                           struct metric_error *err);
/* Adds one row, copying it and its strings. */
int metric_agent_add(struct metric_agent *agent, const struct metric_def *row, struct metric_error *err);
/* Removes a metric or a subtree. A read that is under way may still have slots for them. */
void metric_agent_remove(struct metric_agent *agent, const char *subtree);

/* Targets, timers and descriptors. */

struct metric_target_def {
    const char *name;                           /* for messages; copied */
    const struct metric_source *const *sources; /* METRIC_PER_TARGET ones, ending with NULL */
    void *state;
    void (*close)(void *state); /* runs on the target's thread when the agent stops */
    void *reserved[2];
};

/* Adds a target, from `open` or later. It lasts as long as the agent. NULL past 1024 of them. */
struct metric_target *metric_agent_add_target(struct metric_agent *agent, const struct metric_target_def *def);
/* The agent's own thread, as a target with no state. */
struct metric_target *metric_agent_target(struct metric_agent *agent);
void *metric_target_state(const struct metric_target *target);

typedef void metric_event_fn(struct metric_target *target, void *argument);
/* Calls `fn` on the target's thread, at once and then every `interval`, between reads. The same `fn` and `argument`
 * replace an earlier timer; an interval of 0 ends it. */
void metric_target_every(struct metric_target *target, int64_t interval, metric_event_fn *fn, void *argument);
/* Calls `fn` on the target's thread whenever `fd` is readable or closed. A NULL `fn` ends that: do so, on that
 * thread, before closing `fd`. */
void metric_target_watch(struct metric_target *target, int fd, metric_event_fn *fn, void *argument);

/* A batch: the wanted rows of one source, each with a slot for its values. Rows that get none stay absent. */

struct metric_slot {
    const struct metric_def *def;
    /* The host keeps more here. */
};

struct metric_agent *metric_batch_agent(const struct metric_batch *batch);
/* The target that is being read; the agent's own unless the source is METRIC_PER_TARGET. */
struct metric_target *metric_batch_target(const struct metric_batch *batch);
const struct metric_source *metric_batch_source(const struct metric_batch *batch);
void *metric_batch_state(const struct metric_batch *batch);
/* Equal for batches that one thread was handed together, so that they can share a costly query. Never 0. */
uint64_t metric_batch_round(const struct metric_batch *batch);

/* The next slot, from NULL to NULL: for (slot = NULL; (slot = metric_batch_next(batch, slot));) */
struct metric_slot *metric_batch_next(struct metric_batch *batch, const struct metric_slot *slot);
/* The slot whose row has this key, or NULL if none is wanted. Rows may share a key: whatever is put into the slot
 * that this returns goes to all of them. */
struct metric_slot *metric_batch_find(struct metric_batch *batch, struct metric_span key);
/* Whether a wanted row has this instance domain; NULL asks about single values. */
bool metric_batch_wants(const struct metric_batch *batch, const struct metric_indom *indom);

/* Reads a file under the agent's root; the text, with a NUL after it, lasts until the next call. Kernel files stay
 * open while they are in use, up to 64 for a source. Returns 0 or a negative errno, and fails no slot. */
int metric_batch_read(struct metric_batch *batch, struct metric_span *text, const char *path_format, ...)
    METRIC_PRINTF(3, 4);

/* Fails all the slots. The source's path, if it has one, is put before this and the other messages. */
void metric_batch_fail(struct metric_batch *batch, int code, const char *format, ...) METRIC_PRINTF(3, 4);
/* Tells clients, beside the values of every slot, why some are missing. Also logs it, once. */
void metric_batch_warn(struct metric_batch *batch, const char *format, ...) METRIC_PRINTF(2, 3);
/* What is being read has restarted: begins a new epoch for this source. For one instance, see metric_member_renew. */
void metric_batch_restart(struct metric_batch *batch);

/* Instances. A read names all that exist; those it does not name are gone, unless it failed or wanted no row of
 * their domain. These return NULL past METRIC_MAX_INSTANCES, and every function below then does nothing. */

/* By name. The host numbers it, and a name that comes back after it was gone gets a new id. */
struct metric_member *metric_batch_member(struct metric_batch *batch, const struct metric_indom *indom,
                                          struct metric_span name);
/* By a number of its own, such as a pid. Name it with metric_member_rename. A domain uses one way or the other. */
struct metric_member *metric_batch_numbered(struct metric_batch *batch, const struct metric_indom *indom,
                                            uint32_t number);
/* Takes back the naming of a member, and its values, in this read: it has just vanished. */
void metric_member_drop(struct metric_member *member);
/* Cut at METRIC_MAX_INSTANCE_NAME or a NUL. Cheap when nothing changes, as are the other setters. */
void metric_member_rename(struct metric_member *member, struct metric_span name);
/* NULL until a numbered member is named. */
const char *metric_member_name(const struct metric_member *member);
/* Sets the high half of its id, to something like a start time. When that changes, it is another instance. */
void metric_member_renew(struct metric_member *member, uint32_t incarnation);
void metric_member_set_owner(struct metric_member *member, uint32_t uid, bool hidden);
/* A JSON object, in place of the domain's `label`. */
void metric_member_set_labels(struct metric_member *member, const char *labels);
void *metric_member_state(struct metric_member *member);

/* Values. `member` is NULL for a single value. A slot of another instance domain ignores the call, and so does a
 * NULL slot. A later value for a member replaces an earlier one, with a warning if they differ and are not strings.
 * Numbers are converted to the row's type and units; one that does not fit fails the slot. Strings and histograms are
 * copied. */

void metric_slot_u64(struct metric_slot *slot, struct metric_member *member, uint64_t value);
void metric_slot_i64(struct metric_slot *slot, struct metric_member *member, int64_t value);
void metric_slot_double(struct metric_slot *slot, struct metric_member *member, double value);
void metric_slot_string(struct metric_slot *slot, struct metric_member *member, struct metric_span value);
void metric_slot_histogram(struct metric_slot *slot, struct metric_member *member,
                           const struct metric_histogram *value);
/* Reads a decimal number or a string, as the row's type needs. False, with nothing set, if it is not one. */
bool metric_slot_parse(struct metric_slot *slot, struct metric_member *member, struct metric_span text);
void metric_slot_fail(struct metric_slot *slot, int code, const char *format, ...) METRIC_PRINTF(3, 4);
void metric_slot_warn(struct metric_slot *slot, const char *format, ...) METRIC_PRINTF(2, 3);

/* In metric_batch_fields: a field that this kernel does not have. */
#define METRIC_UNKNOWN UINT64_MAX
/* Gives fields[from.field] to each numeric slot of the member's domain whose row has no key. */
void metric_batch_fields(struct metric_batch *batch, struct metric_member *member, const uint64_t *fields,
                         size_t count);

/* Ready parsers. */

/* Lines of "key value" or "key: value", as in /proc/meminfo. A bad value fails that metric alone. */
void metric_parse_keyed(struct metric_span text, struct metric_batch *batch);
/* Blank-separated words, as in /proc/sys/fs/file-nr: each row takes word number from.field, from 0. */
void metric_parse_words(struct metric_span text, struct metric_batch *batch);

#endif
