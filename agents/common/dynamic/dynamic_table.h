/* A table of metrics that keeps changing, such as those of one file or one exporter.
 *
 * The agent passes the whole list each time. The table remembers a hash of each row's description, and so tells the
 * host only of what is new, changed or gone. Clients therefore see no break in the metrics that stay the same. */
#ifndef DYNAMIC_TABLE_H
#define DYNAMIC_TABLE_H

#include <metric-private/slots.h>

/* Fill in the name, type, semantics, units, help, flags and labels; and `indom`, unless it has a single value. */
struct dynamic_row {
    struct metric_def def;
    struct metric_indom indom;
    bool served; /* set by dynamic_table_set */
};

/* For one thread. Set the first two fields, and zero the rest. */
struct dynamic_table {
    struct metric_agent *agent;
    const struct metric_source *source;
    struct dynamic_entry *entries;
};

/* Removes the metrics that are no longer listed, adds new ones, and leaves alone those that are unchanged. If the host
 * refuses some, the rest are served, and it fails with the first cause. */
int dynamic_table_set(struct dynamic_table *table, struct dynamic_row *const *rows, size_t count,
                      struct metric_error *err);
/* Removes all its metrics from the agent. */
void dynamic_table_clear(struct dynamic_table *table);
/* Releases the table without telling the host, for an agent that is closing. */
void dynamic_table_free(struct dynamic_table *table);

/* The row's slot, or NULL if it is not wanted. Its members are of slot->def->indom. */
struct metric_slot *dynamic_row_slot(struct metric_batch *batch, const struct dynamic_row *row);

/* `prefix`, a dot, and `given` made into the rest of a name. Text that is not ASCII is spelt by
 * metricd_buffer_add_ascii. Otherwise a character that cannot be in a name becomes _. An x goes before a part that does
 * not begin with a letter. */
const char *dynamic_row_name(struct metric_arena *arena, const char *prefix, struct metric_span given);

#endif
