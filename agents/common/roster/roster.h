/* A roster keeps an agent's table equal to a list that keeps changing, such as the metrics of one file. */
#ifndef ROSTER_H
#define ROSTER_H

#include <metric/agent.h>

/* Fill in the name, type, semantics, units, help, flags and labels; and `indom`, unless it has a single value. */
struct roster_row {
    struct metric_def def;
    struct metric_indom indom;
    bool served; /* set by roster_set */
};

/* For one thread. Set the first two fields, and zero the rest. */
struct roster {
    struct metric_agent *agent;
    const struct metric_source *source;
    struct roster_entry *entries;
};

/* Removes the metrics that are no longer listed, adds new ones, and leaves alone those that are unchanged. If the host
 * refuses some, the rest are served, and it fails with the first cause. */
int roster_set(struct roster *roster, struct roster_row *const *rows, size_t count, struct metric_error *err);
/* Removes them all. */
void roster_clear(struct roster *roster);
/* Only forgets them, for an agent that is closing. */
void roster_free(struct roster *roster);

/* The row's slot, or NULL if it is not wanted. Its members are of slot->def->indom. */
struct metric_slot *roster_slot(struct metric_batch *batch, const struct roster_row *row);

/* `prefix`, a dot, and `given` made into the rest of a name. Text that is not ASCII is spelt by
 * metricd_buffer_add_ascii. Otherwise a character that cannot be in a name becomes _. An x goes before a part that does
 * not begin with a letter. */
const char *roster_name(struct metric_arena *arena, const char *prefix, struct metric_span given);

#endif
