/* Rows and reads: the two things that pass between the host's loop and an agent's threads. Both are counted with
 * shared_ref. */
#ifndef AGENT_READ_H
#define AGENT_READ_H

#include <metric-private/types.h>
#include <metric/agent.h>
#include <stdatomic.h>

enum { MOST_SOURCES = 1024, MOST_ROWS = 100000 }; /* of one agent */

struct agent_row {
    struct metric_desc desc;         /* without help and labels, if there is a def to take them from */
    const struct metric_def *def;    /* NULL for a metric of an isolated agent */
    const struct metricd_type *type; /* that of `desc`, if there is a def */
    uint32_t source;                 /* its position among the agent's sources */
    uint32_t key_length;
    double factor;             /* from the source's units to the metric's */
    struct metric_arena arena; /* for whatever had to be copied */
    atomic_bool removed;       /* by its agent */

    /* Only the loop touches these. */
    struct provider *provider;
    uint32_t ordinal; /* its position among the rows of its source */
};

/* The row whose own copy this instance domain is, or NULL. */
static inline struct agent_row *row_owning(const struct metric_indom *indom)
{
    return indom->reserved[0];
}

void row_unref(struct agent_row *row);
/* Among rows in order of name, the position of the first whose name is not before `name`. */
size_t rows_position(struct agent_row *const *rows, size_t count, const char *name);

/* Rows of one source, each there once and with a reference. A list never changes once it is shared. So a fetch counts
 * one reference for a source and not one for a row, which would take each row out of the reading core's cache. */
struct row_list {
    size_t count, capacity;
    struct agent_row **items;
};

void row_list_unref(struct row_list *list);
/* Either may be NULL. */
bool row_list_equal(const struct row_list *a, const struct row_list *b);

/* One call of one source, for the rows that any waiting fetch wants; or one store. */
struct read {
    struct row_list *rows;
    void *handle;                 /* the provider's own name for what is to be read */
    const char *instance, *value; /* a store has a value */
    bool can_wait;                /* to be handed back with a later read of its job, which its waiters need too */

    /* Filled in by whoever does the read. */
    struct metric_result *results; /* one for each row */
    int64_t time, monotonic;       /* when it began; 0 if it never did */
    int64_t duration;              /* its values were all taken within this long after that */
    int64_t elapsed;               /* for how long it kept its lane busy */
    struct metric_arena arena;
    const struct metric_sample *borrowed; /* what the results point into, if not the arena */
    struct read *next_handed;             /* between threads */

    /* Only the loop touches these. */
    struct source_feed *feed;
    struct fetch_part *waiters;
    struct read *prev, *next; /* in its lane */
};

void read_unref(struct read *read);
/* Makes the empty results. */
void read_begin(struct read *read);
/* Gives every row the same error. */
void read_fail(struct read *read, const struct metric_error *cause);

#endif
