/* The metrics of PostgreSQL 13 to 18, and the queries that give them. */
#include "postgresql.h"

static const struct metric_source source = {.read = database_read, .flags = METRIC_PER_TARGET};
static const struct metric_indom databases = {"postgresql.database", "Databases, as SERVER/DATABASE"};
/* Apart, since a result that is kept cannot follow the resets of the others. */
static const struct metric_indom sized = {"postgresql.sized", "Databases when last measured, as SERVER/DATABASE"};
static const struct metric_indom standbys = {"postgresql.replica", "Replicas, as SERVER/NAME PID"};

/* Each sample is a few transactions in the database that we connect to. So that one is left out of the sums, unless
 * it has tables and so is someone's. When a database comes, goes or has its counters reset, the sums start anew. */
static const struct sql_query status = {
    {{0, "select current_setting('server_version') as version, current_setting('max_connections') as max_connections,"
         " quote_ident(current_user) as role, pg_has_role('pg_read_all_stats', 'usage') as granted,"
         " pg_is_in_recovery()::int as standby, extract(epoch from now() - pg_postmaster_start_time()) as uptime,"
         " coalesce(sum(xact_commit), 0) as commits, coalesce(sum(xact_rollback), 0) as rollbacks,"
         " coalesce(sum(deadlocks), 0) as deadlocks, sum(hashtext(concat(datid, stats_reset))) as incarnation"
         " from pg_stat_database where datid <> 0 and (datname <> current_database() or"
         "  exists (select from pg_class where oid >= 16384 and relkind = 'r' and relpersistence <> 't'))"}}};

static const struct sql_query by_database = {
    {{0, "select datname as name, hashtext(concat(datid, stats_reset)) as incarnation, s.*"
         " from pg_stat_database s join pg_database d using (datname) where not d.datistemplate limit 10000"}}};

/* Without the grant, the server gives nulls for other users' sessions and no error. */
static const struct sql_query activity = {
    {{0,
      "select count(*) as connections, count(xact_start) as active,"
      " count(*) filter (where state like 'idle in transaction%') as idle,"
      " (select count(*) from pg_prepared_xacts) as prepared,"
      " greatest(0, extract(epoch from now() - least(min(xact_start), (select min(prepared) from pg_prepared_xacts))))"
      "  as oldest"
      " from pg_stat_activity where backend_type = 'client backend' and pid <> pg_backend_pid()",
      .privileged = true}}};

static const struct sql_query locks = {
    {{0, "select count(*) filter (where granted) as held, count(*) filter (where not granted) as waiting"
         " from pg_locks where pid is distinct from pg_backend_pid()"}}};

static const struct sql_query checkpoints = {{
    {170000, "select * from pg_stat_checkpointer"},
    {0, "select checkpoints_timed as num_timed, checkpoints_req as num_requested, checkpoint_write_time as write_time,"
        " checkpoint_sync_time as sync_time, buffers_checkpoint as buffers_written from pg_stat_bgwriter"},
}};

#define POSITION "(case when pg_is_in_recovery() then pg_last_wal_replay_lsn() else pg_current_wal_lsn() end)"

static const struct sql_query wal = {{
    {180000, "select " POSITION " - '0/0' as bytes, (select wal_records from pg_stat_wal),"
             " sum(writes) as wal_write, sum(fsyncs) as wal_sync from pg_stat_io where object = 'wal'"},
    {140000, "select " POSITION " - '0/0' as bytes, wal_records, wal_write, wal_sync from pg_stat_wal"},
    {0, "select " POSITION " - '0/0' as bytes"},
}};

static const struct sql_query replicas = {{{0, "select count(*) as replicas from pg_stat_replication"}}};

static const struct sql_query lag = {
    {{0,
      "select concat(application_name, ' ', pid) as name, greatest(0, " POSITION " - replay_lsn) as bytes"
      " from pg_stat_replication where replay_lsn is not null limit 10000",
      .privileged = true}}};

/* This visits every file of the cluster. */
static const struct sql_query sizes = {
    {{0,
      "with s as materialized (select datname, datistemplate, pg_database_size(oid) as size from pg_database)"
      " select case when not datistemplate then datname end as name, size, sum(size) over () as total"
      " from s limit 10000",
      .privileged = true}},
    .keep = 60 * METRIC_SECOND};

#define SERVER(...) SQL_FROM(source, __VA_ARGS__), &database_indom
#define DATABASE(column) SQL_FROM(source, by_database, column), &databases

// clang-format off
static const struct metric_def rows[] = {
    {"postgresql.version",                METRIC_STRING, METRIC_DISCRETE, "none",     "The server's version", SERVER(status, "version")},
    {"postgresql.uptime",                 METRIC_DOUBLE, METRIC_INSTANT,  "sec",      "Time since the server started", SERVER(status, "uptime")},
    {"postgresql.standby",                METRIC_U32,    METRIC_INSTANT,  "none",     "1 if the server is in recovery, as a replica is", SERVER(status, "standby")},
    {"postgresql.connections.count",      METRIC_U64,    METRIC_INSTANT,  "count",    "Clients' connections, ours aside", SERVER(activity, "connections")},
    {"postgresql.connections.limit",      METRIC_U64,    METRIC_DISCRETE, "count",    "The setting max_connections", SERVER(status, "max_connections")},
    {"postgresql.txn.commits",            METRIC_U64,    METRIC_COUNTER,  "count",    "Transactions committed, in all databases\nThe one that we connect to is left out for as long as it has no tables. A session that goes idle reports its counts up to 10 seconds late.", SERVER(status, "commits")},
    {"postgresql.txn.rollbacks",          METRIC_U64,    METRIC_COUNTER,  "count",    "Transactions rolled back or failed, in the same databases", SERVER(status, "rollbacks")},
    {"postgresql.txn.deadlocks",          METRIC_U64,    METRIC_COUNTER,  "count",    "Deadlocks found, in the same databases", SERVER(status, "deadlocks")},
    {"postgresql.txn.active",             METRIC_U64,    METRIC_INSTANT,  "count",    "Clients that have a transaction open", SERVER(activity, "active")},
    {"postgresql.txn.idle",               METRIC_U64,    METRIC_INSTANT,  "count",    "Those of them that are running no statement", SERVER(activity, "idle")},
    {"postgresql.txn.prepared",           METRIC_U64,    METRIC_INSTANT,  "count",    "Transactions that wait for the second phase of their commit", SERVER(activity, "prepared")},
    {"postgresql.txn.oldest",             METRIC_DOUBLE, METRIC_INSTANT,  "sec",      "Age of the oldest open or prepared transaction; 0 if there is none\nVacuum cannot remove rows that it might still see.", SERVER(activity, "oldest")},
    {"postgresql.locks.held",             METRIC_U64,    METRIC_INSTANT,  "count",    "Locks granted, on tables, transactions and the like", SERVER(locks, "held")},
    {"postgresql.locks.waiting",          METRIC_U64,    METRIC_INSTANT,  "count",    "Requests that wait for a lock", SERVER(locks, "waiting")},
    {"postgresql.checkpoints.timed",      METRIC_U64,    METRIC_COUNTER,  "count",    "Checkpoints that fell due by the clock", SERVER(checkpoints, "num_timed")},
    {"postgresql.checkpoints.requested",  METRIC_U64,    METRIC_COUNTER,  "count",    "Checkpoints forced by a command or a full log\nIf there are many, max_wal_size is too small.", SERVER(checkpoints, "num_requested")},
    {"postgresql.checkpoints.write_time", METRIC_DOUBLE, METRIC_COUNTER,  "millisec", "Time that checkpoints spent writing", SERVER(checkpoints, "write_time")},
    {"postgresql.checkpoints.sync_time",  METRIC_DOUBLE, METRIC_COUNTER,  "millisec", "Time that checkpoints waited for the disk", SERVER(checkpoints, "sync_time")},
    {"postgresql.checkpoints.buffers",    METRIC_U64,    METRIC_COUNTER,  "count",    "Pages that checkpoints wrote", SERVER(checkpoints, "buffers_written")},
    {"postgresql.log.bytes",              METRIC_U64,    METRIC_COUNTER,  "byte",     "Position in the write-ahead log: written, or on a replica replayed", SERVER(wal, "bytes")},
    {"postgresql.log.records",            METRIC_U64,    METRIC_COUNTER,  "count",    "Records added to the log (from version 14)", SERVER(wal, "wal_records")},
    {"postgresql.log.writes",             METRIC_U64,    METRIC_COUNTER,  "count",    "Writes to the log (from version 14)", SERVER(wal, "wal_write")},
    {"postgresql.log.syncs",              METRIC_U64,    METRIC_COUNTER,  "count",    "Times that the log was forced to disk (from version 14)", SERVER(wal, "wal_sync")},
    {"postgresql.size",                   METRIC_U64,    METRIC_INSTANT,  "byte",     "Files of all databases, measured once a minute at most", SERVER(sizes, "total")},
    {"postgresql.replicas",               METRIC_U64,    METRIC_INSTANT,  "count",    "Replicas and other receivers of the log", SERVER(replicas, "replicas")},
    {"postgresql.replica.lag",            METRIC_U64,    METRIC_INSTANT,  "byte",     "Log that a replica has yet to replay", SQL_FROM(source, lag, "bytes"), &standbys},
    {"postgresql.database.commits",       METRIC_U64,    METRIC_COUNTER,  "count",    "Transactions committed in a database", DATABASE("xact_commit")},
    {"postgresql.database.rollbacks",     METRIC_U64,    METRIC_COUNTER,  "count",    "Transactions rolled back or failed in a database", DATABASE("xact_rollback")},
    {"postgresql.database.deadlocks",     METRIC_U64,    METRIC_COUNTER,  "count",    "Deadlocks found in a database", DATABASE("deadlocks")},
    {"postgresql.database.connections",   METRIC_U64,    METRIC_INSTANT,  "count",    "Connections to a database", DATABASE("numbackends")},
    {"postgresql.database.blocks_hit",    METRIC_U64,    METRIC_COUNTER,  "count",    "Pages found in the server's cache", DATABASE("blks_hit")},
    {"postgresql.database.blocks_read",   METRIC_U64,    METRIC_COUNTER,  "count",    "Pages read from the operating system", DATABASE("blks_read")},
    {"postgresql.database.rows.scanned",  METRIC_U64,    METRIC_COUNTER,  "count",    "Rows and index entries that scans went through", DATABASE("tup_returned")},
    {"postgresql.database.rows.inserted", METRIC_U64,    METRIC_COUNTER,  "count",    "Rows inserted", DATABASE("tup_inserted")},
    {"postgresql.database.rows.updated",  METRIC_U64,    METRIC_COUNTER,  "count",    "Rows updated", DATABASE("tup_updated")},
    {"postgresql.database.rows.deleted",  METRIC_U64,    METRIC_COUNTER,  "count",    "Rows deleted", DATABASE("tup_deleted")},
    {"postgresql.database.temp_bytes",    METRIC_U64,    METRIC_COUNTER,  "byte",     "Temporary files written by queries that outgrew work_mem", DATABASE("temp_bytes")},
    {"postgresql.database.size",          METRIC_U64,    METRIC_INSTANT,  "byte",     "Files of a database, measured once a minute at most", SQL_FROM(source, sizes, "size"), &sized},
};
// clang-format on

static const struct engine_alias aliases[] = {{"db.txn.aborts", "postgresql.txn.rollbacks"}, {0}};

static int check_grant(struct sql_server *server, struct metric_error *err)
{
    const char *granted = sql_status(server, "granted"), *role = sql_status(server, "role");

    (void)err;
    server->missing_grant = (struct metric_error){0};
    if (role && granted && strcmp(granted, "t") != 0)
        metric_fail(&server->missing_grant, METRIC_EDENIED, "missing grant: GRANT pg_monitor TO %s", role);
    return 0;
}

static int configure(struct remote *database, const struct metric_node *config, struct metric_error *err)
{
    static const struct sql_dialect dialect = {&status, postgresql_run, check_grant};
    static const struct metric_setting keys[] = {
        {"name", METRIC_SET_TEXT, offsetof(struct remote, name)},
        {"dsn", METRIC_SET_TEXT, offsetof(struct postgresql, dsn), .required = true},
        {"password_file", METRIC_SET_PATH, offsetof(struct remote, secret_file)},
        {0},
    };

    sql_init((struct sql_server *)database, &dialect);
    if (metric_node_bind(config, keys, database, err) < 0)
        return err->code;
    return postgresql_check_dsn(metric_node_get(config, "dsn"), err);
}

const struct engine postgresql_engine = {
    .driver = {postgresql_connect, postgresql_receive, postgresql_disconnect},
    .name = "postgresql",
    .source = &source,
    .rows = rows,
    .row_count = METRIC_COUNT(rows),
    .aliases = aliases,
    .size = sizeof(struct postgresql),
    .configure = configure,
    .free = sql_free,
    .want = sql_want,
    .sample = sql_sample,
    .fill = sql_fill,
};
