/* db-txn: transactions, locks and logs of mnesia, PostgreSQL and MariaDB or MySQL, and what they have in common. */
#include "engine.h"

#include <stdlib.h>

enum { MOST_DATABASES = 1000 };

static const struct engine *const engines[] = {&mnesia_engine, &postgresql_engine, &mysql_engine};

const struct metric_indom database_indom = {"db.server", "Database servers that are up", .label = "server"};
static const struct metric_indom targets = {"db.target", "Database servers in the configuration", .label = "server"};
static const struct metric_source shared = {.read = database_read, .flags = METRIC_PER_TARGET};

#define SAME {&shared}, &database_indom

// clang-format off
static const struct metric_def rows[] = {
    {"db.up",            METRIC_U32,    METRIC_INSTANT,  "none",  "1 if the server answered in time, else 0", {&shared, "health"}, &targets},
    {"db.error",         METRIC_STRING, METRIC_INSTANT,  "none",  "Why the server is down, or which grant we lack; else empty", {&shared, "health"}, &targets},
    {"db.engine",        METRIC_STRING, METRIC_DISCRETE, "none",  "mnesia, postgresql or mysql", {&shared, "engine"}, &targets},
    {"db.version",       METRIC_STRING, METRIC_DISCRETE, "none",  "The server's version", SAME},
    {"db.txn.commits",   METRIC_U64,    METRIC_COUNTER,  "count", "Transactions committed\n"
        "The engines count different things.\n"
        "mnesia: transactions begun on this node, whether they read or write, but no dirty operations.\n"
        "PostgreSQL: every transaction of every database, also a single statement, a new connection's set-up and autovacuum's. The database that we connect to is left out for as long as it has no tables.\n"
        "MariaDB and MySQL: COMMIT statements only. What autocommit does shows in mysql.handler.commits.", SAME},
    {"db.txn.aborts",    METRIC_U64,    METRIC_COUNTER,  "count", "Transactions rolled back\n"
        "mnesia: transactions that failed or were aborted, but not those restarted.\n"
        "PostgreSQL: those rolled back or failed, a deadlock's victim among them.\n"
        "MariaDB and MySQL: ROLLBACK statements only.", SAME},
    {"db.txn.deadlocks", METRIC_U64,    METRIC_COUNTER,  "count", "Transactions given up to resolve a conflict over locks\n"
        "PostgreSQL, MariaDB and MySQL count deadlocks that they found. mnesia counts restarts, by which it prevents them.", SAME},
    {"db.txn.active",    METRIC_U64,    METRIC_INSTANT,  "count", "Transactions that are open now", SAME},
    {"db.txn.oldest",    METRIC_DOUBLE, METRIC_INSTANT,  "sec",   "Age of the oldest open transaction; 0 if there is none\nmnesia does not keep this.", SAME},
    {"db.locks.held",    METRIC_U64,    METRIC_INSTANT,  "count", "Locks that are held\n"
        "mnesia counts locked records and tables. PostgreSQL counts locks on tables, transactions and the like, but not on rows. MariaDB and MySQL count InnoDB's locked rows.", SAME},
    {"db.locks.waiting", METRIC_U64,    METRIC_INSTANT,  "count", "Requests that wait for a lock", SAME},
    {"db.log.writes",    METRIC_U64,    METRIC_COUNTER,  "count", "Writes to the transaction log", SAME},
    {"db.size",          METRIC_U64,    METRIC_INSTANT,  "byte",  "Size of the data\n"
        "For mnesia, this node's tables in memory or on disk. For the others, their files, measured once a minute at most.", SAME},
    {"db.replicas",      METRIC_U64,    METRIC_INSTANT,  "count", "Other servers that receive this one's changes", SAME},
};
// clang-format on

/* The engine's row that fills a slot, or NULL. */
static const struct metric_def *engine_row(const struct engine *engine, const struct metric_slot *slot)
{
    const char *name = slot->def->name;

    if (slot->def->from.source != &shared)
        return slot->def;
    if (slot->def->from.key) /* the agent fills it itself */
        return NULL;
    for (const struct engine_alias *alias = engine->aliases; alias->shared; alias++)
        if (strcmp(alias->shared, name) == 0)
            name = alias->own;
    /* Names are compared without their first part. */
    for (size_t i = 0; i < engine->row_count; i++)
        if (strcmp(strchr(engine->rows[i].name, '.'), strchr(name, '.')) == 0)
            return &engine->rows[i];
    return NULL;
}

static bool sample_wanted(struct remote *database, struct metric_batch *batch, struct metric_error *problem)
{
    const struct engine *engine = engine_of(database);
    bool connected = remote_begin(database, batch);

    *problem = database->problem;
    if (!connected)
        return false;
    METRICD_EACH_SLOT (slot, batch) {
        const struct metric_def *row = engine_row(engine, slot);

        if (row)
            engine->want(database, row);
    }
    return engine->sample(database, problem);
}

void database_read(struct metric_batch *batch)
{
    struct remote *database = metric_target_state(metric_batch_target(batch));
    const struct engine *engine = engine_of(database);
    struct metric_error problem;
    bool up = sample_wanted(database, batch, &problem);

    METRICD_EACH_SLOT (slot, batch) {
        const struct metric_def *row = engine_row(engine, slot);

        if (slot->def->indom == &targets) {
            bool is_engine = strcmp(slot->def->from.key, "engine") == 0;

            remote_slot_health(database, batch, slot, up, is_engine ? engine->name : problem.text);
        } else if (row && up) {
            engine->fill(database, batch, slot, row);
        } else if (row) {
            remote_slot_fail(database, slot, &problem);
        }
    }
}

struct databases {
    METRIC_VECTOR(struct remote *) all;
};

static int add_database(struct databases *databases, const struct engine *engine, const struct metric_node *config,
                        struct metric_error *err)
{
    if (databases->all.count == MOST_DATABASES)
        return metric_node_fail(config, err, "an agent watches at most %d servers", MOST_DATABASES);

    struct remote *database = metric_alloc(1, engine->size);
    database->driver = &engine->driver;
    METRIC_PUSH(databases->all, database);
    if (engine->configure(database, config, err) < 0)
        return err->code;
    if (!database->name)
        database->name = engine->name;
    for (size_t i = 0; i + 1 < databases->all.count; i++)
        if (strcmp(databases->all.items[i]->name, database->name) == 0)
            return metric_node_fail(config, err, "two servers are called %s: give one another \"name\"",
                                    database->name);
    return 0;
}

static int configure(struct metric_agent *agent, const struct metric_node *config, struct metric_error *err)
{
    struct metric_node_list lists[METRIC_COUNT(engines)] = {0};
    struct metric_setting keys[METRIC_COUNT(engines) + 1] = {0};

    for (size_t i = 0; i < METRIC_COUNT(engines); i++)
        keys[i] = (struct metric_setting){engines[i]->name, METRIC_SET_LIST, i * sizeof lists[0]};
    if (metric_node_bind(config, keys, lists, err) < 0)
        return err->code;
    for (size_t i = 0; i < METRIC_COUNT(engines); i++) {
        for (size_t j = 0; j < lists[i].count; j++)
            if (add_database(metric_agent_state(agent), engines[i], &lists[i].items[j], err) < 0)
                return err->code;
        if (metric_agent_add_table(agent, engines[i]->rows, engines[i]->row_count, err) < 0)
            return err->code;
    }
    return 0;
}

static int open_databases(struct metric_agent *agent, struct metric_error *err)
{
    struct databases *databases = metric_agent_state(agent);

    for (size_t i = 0; i < databases->all.count; i++) {
        struct remote *database = databases->all.items[i];

        remote_open(database, agent);
        remote_serve(database, (const struct metric_source *[]){&shared, engine_of(database)->source, NULL});
    }
    (void)err;
    return 0;
}

static void close_databases(struct metric_agent *agent)
{
    struct databases *databases = metric_agent_state(agent);

    for (size_t i = 0; i < databases->all.count; i++) {
        engine_of(databases->all.items[i])->free(databases->all.items[i]);
        free(databases->all.items[i]);
    }
    free(databases->all.items);
}

METRIC_AGENT("db-txn", rows, .isolate = true, .state_size = sizeof(struct databases), .configure = configure,
             .open = open_databases, .close = close_databases);
