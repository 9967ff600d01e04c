/* The metrics of MariaDB and MySQL, and the queries that give them. */
#include "mariadb.h"

static const struct metric_source source = {.read = database_read, .flags = METRIC_PER_TARGET};

static const struct sql_query about = {
    {{0, "SELECT VERSION() AS version, CURRENT_USER() AS account, @@max_connections AS max_connections,"
         " @@performance_schema AS performance_schema"}}};

static const struct sql_query status = {{{0, "SHOW GLOBAL STATUS"}}, .pairs = true};

static const struct sql_query deadlocks = {{
    {MARIADB, "SELECT variable_value AS deadlocks FROM information_schema.global_status"
              " WHERE variable_name = 'INNODB_DEADLOCKS'"},
    {0,
     "SELECT count AS deadlocks FROM information_schema.innodb_metrics"
     " WHERE name = 'lock_deadlocks' AND status = 'enabled'",
     .privileged = true},
}};

/* MySQL has deprecated the list in information_schema, but leaves the newer one empty if performance_schema is off. */
static const struct sql_query replicas = {{
    {MARIADB, "SELECT variable_value AS replicas FROM information_schema.global_status"
              " WHERE variable_name = 'SLAVES_CONNECTED'"},
    {80022, "SELECT COUNT(*) AS replicas FROM performance_schema.processlist WHERE command LIKE 'Binlog Dump%'",
     .privileged = true, .only_if = "performance_schema"},
    {0, "SELECT COUNT(*) AS replicas FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'",
     .privileged = true},
}};

/* InnoDB renews this view only after nobody has read it for 100 ms. */
static const struct sql_query transactions = {
    {{0,
      "SELECT COUNT(*) AS active, GREATEST(0, COALESCE(MAX(TIMESTAMPDIFF(SECOND, trx_started, NOW())), 0)) AS oldest,"
      " COALESCE(SUM(trx_rows_locked), 0) AS held, COALESCE(SUM(trx_state = 'LOCK WAIT'), 0) AS waiting"
      " FROM information_schema.innodb_trx",
      .privileged = true}},
    .keep = 150 * METRIC_MILLISECOND};

/* This visits every file of InnoDB. */
static const struct sql_query sizes = {
    {{MARIADB, "SELECT COALESCE(SUM(file_size), 0) AS size FROM information_schema.innodb_sys_tablespaces", true},
     {0, "SELECT COALESCE(SUM(file_size), 0) AS size FROM information_schema.innodb_tablespaces", true}},
    .keep = 60 * METRIC_SECOND};

#define SERVER(query, column) SQL_FROM(source, query, column), &database_indom
#define STATUS(variable) SERVER(status, variable)

// clang-format off
static const struct metric_def rows[] = {
    {"mysql.version",              METRIC_STRING, METRIC_DISCRETE, "none",     "The server's version", SERVER(about, "version")},
    {"mysql.uptime",               METRIC_U64,    METRIC_INSTANT,  "sec",      "Time since the server started", STATUS("Uptime")},
    {"mysql.connections.count",    METRIC_U64,    METRIC_INSTANT,  "count",    "Open connections, ours among them", STATUS("Threads_connected")},
    {"mysql.connections.running",  METRIC_U64,    METRIC_INSTANT,  "count",    "Connections that are running a statement, ours among them", STATUS("Threads_running")},
    {"mysql.connections.limit",    METRIC_U64,    METRIC_DISCRETE, "count",    "The setting max_connections", SERVER(about, "max_connections")},
    {"mysql.connections.failed",   METRIC_U64,    METRIC_COUNTER,  "count",    "Attempts to connect that failed", STATUS("Aborted_connects")},
    {"mysql.queries.count",        METRIC_U64,    METRIC_COUNTER,  "count",    "Statements that clients sent, ours among them", STATUS("Questions")},
    {"mysql.queries.slow",         METRIC_U64,    METRIC_COUNTER,  "count",    "Statements that took longer than long_query_time", STATUS("Slow_queries")},
    {"mysql.txn.commits",          METRIC_U64,    METRIC_COUNTER,  "count",    "COMMIT statements\nWhat autocommit does shows in mysql.handler.commits.", STATUS("Com_commit")},
    {"mysql.txn.rollbacks",        METRIC_U64,    METRIC_COUNTER,  "count",    "ROLLBACK statements", STATUS("Com_rollback")},
    {"mysql.txn.deadlocks",        METRIC_U64,    METRIC_COUNTER,  "count",    "Deadlocks that InnoDB found", SERVER(deadlocks, "deadlocks")},
    {"mysql.txn.active",           METRIC_U64,    METRIC_INSTANT,  "count",    "Open transactions of InnoDB", SERVER(transactions, "active")},
    {"mysql.txn.oldest",           METRIC_DOUBLE, METRIC_INSTANT,  "sec",      "Age of the oldest of them, in whole seconds; 0 if there is none", SERVER(transactions, "oldest")},
    {"mysql.handler.commits",      METRIC_U64,    METRIC_COUNTER,  "count",    "Commits within storage engines: one for each statement, and one for each COMMIT", STATUS("Handler_commit")},
    {"mysql.handler.rollbacks",    METRIC_U64,    METRIC_COUNTER,  "count",    "Statements and transactions that storage engines rolled back", STATUS("Handler_rollback")},
    {"mysql.locks.held",           METRIC_U64,    METRIC_INSTANT,  "count",    "Rows that InnoDB's transactions have locked or asked to, roughly", SERVER(transactions, "held")},
    {"mysql.locks.waiting",        METRIC_U64,    METRIC_INSTANT,  "count",    "Transactions of InnoDB that wait for a lock", SERVER(transactions, "waiting")},
    {"mysql.locks.waits",          METRIC_U64,    METRIC_COUNTER,  "count",    "Times that a transaction had to wait for a row", STATUS("Innodb_row_lock_waits")},
    {"mysql.locks.wait_time",      METRIC_U64,    METRIC_COUNTER,  "millisec", "Time spent waiting for rows", STATUS("Innodb_row_lock_time")},
    {"mysql.checkpoints.age",      METRIC_U64,    METRIC_INSTANT,  "byte",     "Log written since the latest checkpoint (MariaDB only)", STATUS("Innodb_checkpoint_age")},
    {"mysql.checkpoints.max_age",  METRIC_U64,    METRIC_DISCRETE, "byte",     "The age at which writers must wait for a checkpoint (MariaDB only)", STATUS("Innodb_checkpoint_max_age")},
    {"mysql.log.writes",           METRIC_U64,    METRIC_COUNTER,  "count",    "Writes to InnoDB's redo log", STATUS("Innodb_log_writes")},
    {"mysql.log.bytes",            METRIC_U64,    METRIC_COUNTER,  "byte",     "Data written to that log", STATUS("Innodb_os_log_written")},
    {"mysql.log.waits",            METRIC_U64,    METRIC_COUNTER,  "count",    "Times that the log's buffer was full", STATUS("Innodb_log_waits")},
    {"mysql.buffer_pool.requests", METRIC_U64,    METRIC_COUNTER,  "count",    "Pages that InnoDB looked for in its cache", STATUS("Innodb_buffer_pool_read_requests")},
    {"mysql.buffer_pool.misses",   METRIC_U64,    METRIC_COUNTER,  "count",    "Those that it had to read from disk", STATUS("Innodb_buffer_pool_reads")},
    {"mysql.size",                 METRIC_U64,    METRIC_INSTANT,  "byte",     "Files of InnoDB's tablespaces, measured once a minute at most", SERVER(sizes, "size")},
    {"mysql.replicas",             METRIC_U64,    METRIC_INSTANT,  "count",    "Replicas that are connected", SERVER(replicas, "replicas")},
};
// clang-format on

static const struct engine_alias aliases[] = {{"db.txn.aborts", "mysql.txn.rollbacks"}, {0}};

static int configure(struct remote *database, const struct metric_node *config, struct metric_error *err)
{
    static const struct sql_dialect dialect = {&about, mariadb_run, mariadb_check_grant};
    static const struct metric_setting keys[] = {
        {"name", METRIC_SET_TEXT, offsetof(struct remote, name)},
        {"socket", METRIC_SET_PATH, offsetof(struct mariadb, socket)},
        {"host", METRIC_SET_TEXT, offsetof(struct mariadb, host)},
        {"port", METRIC_SET_NUMBER, offsetof(struct mariadb, port), .least = 1, .most = 65535},
        {"ssl_mode", METRIC_SET_TEXT, offsetof(struct mariadb, tls.ssl_mode)},
        {"ssl_ca", METRIC_SET_PATH, offsetof(struct mariadb, tls.ssl_ca)},
        {"ssl_capath", METRIC_SET_PATH, offsetof(struct mariadb, tls.ssl_capath)},
        {"ssl_cert", METRIC_SET_PATH, offsetof(struct mariadb, tls.ssl_cert)},
        {"ssl_key", METRIC_SET_PATH, offsetof(struct mariadb, tls.ssl_key)},
        {"ca_file", METRIC_SET_PATH, offsetof(struct mariadb, tls.ca_file)},
        {"user", METRIC_SET_TEXT, offsetof(struct mariadb, user), .required = true},
        {"password_file", METRIC_SET_PATH, offsetof(struct remote, secret_file)},
        {0},
    };
    struct mariadb *mariadb = (struct mariadb *)database;

    sql_init(&mariadb->server, &dialect);
    if (metric_node_bind(config, keys, mariadb, err) < 0)
        return err->code;
    if ((mariadb->socket && mariadb->host) || (!mariadb->socket && !mariadb->host))
        return metric_node_fail(config, err, "a mysql server needs either \"socket\" or \"host\"");
    if (mariadb->socket && mariadb->port)
        return metric_node_fail(config, err, "\"port\" goes with \"host\", not with \"socket\"");
    /* db.error would quote it. */
    if (mariadb->host && strchr(mariadb->host, '@'))
        return metric_node_fail(config, err,
                                "\"host\" is a name or an address alone: give \"user\" and \"password_file\"");
    return mariadb_tls_configure(&mariadb->tls, config, err);
}

const struct engine mysql_engine = {
    .driver = {mariadb_open, mariadb_receive, mariadb_disconnect},
    .name = "mysql",
    .source = &source,
    .rows = rows,
    .row_count = METRIC_COUNT(rows),
    .aliases = aliases,
    .size = sizeof(struct mariadb),
    .configure = configure,
    .free = sql_free,
    .want = sql_want,
    .sample = sql_sample,
    .fill = sql_fill,
};
