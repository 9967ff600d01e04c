/* A kind of database. Each has a table of rows; db.X is served by the row ENGINE.X, unless an alias says otherwise. */
#ifndef DB_ENGINE_H
#define DB_ENGINE_H

#include "remote.h"

/* Where the engine has a word of its own. A table of these ends with {0}. */
struct engine_alias {
    const char *shared, *own;
};

/* A database is a struct that starts with a struct remote, whose driver is the engine's. */
struct engine {
    struct remote_driver driver; /* first, so that it leads back to the engine */
    const char *name;            /* its key in the configuration, and its subtree */
    const struct metric_source *source;
    const struct metric_def *rows;
    size_t row_count;
    const struct engine_alias *aliases;
    size_t size; /* of a database */

    /* Reads one entry of the configuration into a zeroed database. `free` is called even if this fails. */
    int (*configure)(struct remote *database, const struct metric_node *config, struct metric_error *err);
    void (*free)(struct remote *database);

    /* A read calls `want` for each of the engine's rows that it needs, then `sample`, and then `fill` for each. */
    void (*want)(struct remote *database, const struct metric_def *row);
    /* Gets what is wanted, unless this round has it already. False if the database is down. `problem` says why, or
     * what it lacks though it is up. */
    bool (*sample)(struct remote *database, struct metric_error *problem);
    void (*fill)(struct remote *database, struct metric_batch *batch, struct metric_slot *slot,
                 const struct metric_def *row);
};

static inline const struct engine *engine_of(const struct remote *database)
{
    return (const struct engine *)database->driver;
}

extern const struct engine mnesia_engine, postgresql_engine, mysql_engine;
extern const struct metric_indom database_indom;

/* The `read` of every source. */
void database_read(struct metric_batch *batch);

#endif
