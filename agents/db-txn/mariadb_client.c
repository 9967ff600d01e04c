/* A connection to MariaDB or MySQL that keeps to deadlines. */
#include "mariadb.h"

#include <errmsg.h>
#include <errno.h>
#include <inttypes.h>
#include <mysqld_error.h>
#include <poll.h>
#include <stdio.h>

#define CHECK_GRANT_EVERY (2 * METRIC_SECOND)

enum { MYSQL_QUERY_TIMEOUT = 3024 };

static void start_library(void)
{
    mysql_library_init(0, NULL, NULL);
}

/* A server gives one and the same answer to a wrong password, an unknown user, and a connection that falls short of the
 * account's REQUIRE clause. This names those causes that are possible. */
static const char *causes_of_denial(const struct mariadb *mariadb)
{
    if (mariadb_tls_was_used(mariadb->connection))
        return mariadb->tls.ssl_cert ? "wrong password, unknown user, or not the certificate that the account requires"
                                     : "wrong password, unknown user, or an account that requires ssl_cert";
    if (mariadb_tls_is_offered(mariadb->connection))
        return "wrong password, unknown user, or an account that requires TLS (set ssl_mode: REQUIRED)";
    return "wrong password, unknown user, or an account that requires TLS, which the server does not offer";
}

static bool is_from_server(unsigned code)
{
    bool from_library =
        (code >= CR_MIN_ERROR && code <= CR_MAX_ERROR) || (code >= CER_MIN_ERROR && code <= CER_MAX_ERROR);

    return code != 0 && !from_library;
}

/* METRIC_EDENIED is for failures that will last until someone acts. They are tried again only seldom, since a server
 * blocks the whole host after too many. */
static int fail_to_connect(const struct mariadb *mariadb, int64_t deadline, struct metric_error *err)
{
    unsigned code = mysql_errno(mariadb->connection);
    const char *message = mysql_error(mariadb->connection);
    bool will_pass = code == ER_CON_COUNT_ERROR || code == ER_SERVER_SHUTDOWN;

    if (code == ER_ACCESS_DENIED_ERROR)
        return metric_fail(err, METRIC_EDENIED, "%s: %s", causes_of_denial(mariadb), message);
    if (is_from_server(code))
        return metric_fail(err, will_pass ? -ECONNREFUSED : METRIC_EDENIED, "refused: %s", message);
    if (metric_time_monotonic() > deadline - METRIC_SECOND)
        return metric_fail(err, METRIC_ETIMEOUT, "no answer to our greeting");
    if (code == CR_SSL_CONNECTION_ERROR && !mariadb_tls_is_offered(mariadb->connection))
        return metric_fail(err, METRIC_EDENIED, "the server does not offer TLS, which ssl_mode demands");
    return metric_fail(err, code == CR_SSL_CONNECTION_ERROR ? METRIC_EDENIED : -ECONNREFUSED, "%s", message);
}

static void set_options(const struct mariadb *mariadb, int64_t deadline)
{
    MYSQL *connection = mariadb->connection;
    unsigned seconds = (deadline - metric_time_monotonic() + METRIC_SECOND / 2) / METRIC_SECOND;

    /* These count whole seconds, so they only back up the deadline, for an answer that stops halfway. */
    mysql_options(connection, MYSQL_OPT_CONNECT_TIMEOUT, &seconds);
    mysql_options(connection, MYSQL_OPT_READ_TIMEOUT, &seconds);
    mysql_options(connection, MYSQL_OPT_WRITE_TIMEOUT, &seconds);
    /* Or else a server could ask for any file of ours. */
    mysql_options(connection, MYSQL_OPT_LOCAL_INFILE, &(unsigned){0});
    mysql_options(connection, MYSQL_OPT_PROTOCOL,
                  &(unsigned){mariadb->host ? MYSQL_PROTOCOL_TCP : MYSQL_PROTOCOL_SOCKET});
    mysql_options(connection, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    mysql_options4(connection, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "metricd");
}

static int set_up(struct mariadb *mariadb, int64_t deadline, struct metric_error *err)
{
    struct sql_server *server = &mariadb->server;
    bool is_mariadb = mariadb_connection(mariadb->connection);
    int64_t limit = sql_statement_limit(server);
    struct sql_table unused = {0};
    char text[256];

    server->remote.fd = mysql_get_socket(mariadb->connection);
    server->version = (long)mysql_get_server_version(mariadb->connection) + (is_mariadb ? MARIADB : 0);
    mariadb->check_grant_at = 0;
    /* InnoDB gives a transaction's start in the system's zone. */
    const char *common = "SET autocommit = 1, lock_wait_timeout = 1, time_zone = 'SYSTEM'";
    if (is_mariadb)
        snprintf(text, sizeof text, "%s, max_statement_time = %" PRId64 " / 1000", common, limit);
    else
        snprintf(text, sizeof text, "%s, max_execution_time = %" PRId64, common, limit);
    int rc = mariadb_run(server, text, deadline, &unused, err);
    /* MariaDB lets in an account whose password has expired, and then refuses every statement but SET. */
    if (rc == 0)
        rc = mariadb_run(server, "DO 0", deadline, &unused, err);
    sql_table_clear(&unused);
    if (rc < 0 && mysql_errno(mariadb->connection) == ER_MUST_CHANGE_PASSWORD)
        return metric_fail(err, METRIC_EDENIED, "refused: the password has expired: %s",
                           mysql_error(mariadb->connection));
    return rc;
}

int mariadb_open(struct remote *database, int64_t deadline, struct metric_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct mariadb *mariadb = (struct mariadb *)database;
    char password[REMOTE_MAX_SECRET + 1] = "";

    pthread_once(&once, start_library);
    mariadb->connection = mysql_init(NULL);
    if (!mariadb->connection)
        return metric_fail(err, -ENOMEM, "Connector/C did not start");
    set_options(mariadb, deadline);
    if (mariadb_tls_prepare(&mariadb->tls, mariadb->connection, mariadb->host != NULL, err) < 0)
        return err->code;
    if (database->secret_file && remote_read_secret(database, password, err) < 0)
        return err->code;
    bool connected = mysql_real_connect(mariadb->connection, mariadb->host, mariadb->user, password, NULL,
                                        mariadb->port, mariadb->socket, 0);
    explicit_bzero(password, sizeof password);
    return connected ? set_up(mariadb, deadline, err) : fail_to_connect(mariadb, deadline, err);
}

/* A server speaks unasked only as it ends the connection. */
int mariadb_receive(struct remote *database, struct metric_error *err)
{
    if (remote_wait(database->fd, POLLIN, 0) < 0)
        return 0;
    return metric_fail(err, -ECONNRESET, "the server closed the connection");
}

void mariadb_disconnect(struct remote *database)
{
    struct mariadb *mariadb = (struct mariadb *)database;

    mysql_close(mariadb->connection);
    mariadb->connection = NULL;
    sql_forget(&mariadb->server);
}

static int fail_query(MYSQL *connection, struct metric_error *err)
{
    unsigned code = mysql_errno(connection);

    if (code >= CR_MIN_ERROR && code <= CR_MAX_ERROR)
        return metric_fail(err, -ECONNRESET, "lost the connection: %s", mysql_error(connection));
    if (code == ER_SPECIFIC_ACCESS_DENIED_ERROR || code == ER_TABLEACCESS_DENIED_ERROR)
        return metric_fail(err, METRIC_EDENIED, "missing grant: %s", mysql_error(connection));
    bool took_too_long = code == ER_STATEMENT_TIMEOUT || code == MYSQL_QUERY_TIMEOUT;
    return metric_fail(err, took_too_long ? -ECANCELED : -EREMOTEIO, "%s", mysql_error(connection));
}

int mariadb_run(struct sql_server *server, const char *text, int64_t deadline, struct sql_table *table,
                struct metric_error *err)
{
    MYSQL *connection = ((struct mariadb *)server)->connection;

    if (mysql_send_query(connection, text, strlen(text)) != 0)
        return fail_query(connection, err);
    if (remote_wait(server->remote.fd, POLLIN, deadline) < 0)
        return metric_fail(err, METRIC_ETIMEOUT, "no answer");
    if (mysql_read_query_result(connection) != 0)
        return fail_query(connection, err);

    MYSQL_RES *result = mysql_use_result(connection);
    if (result) {
        table->columns = mysql_num_fields(result);
        for (size_t i = 0; i < table->columns; i++)
            sql_table_add(table, mysql_fetch_field_direct(result, i)->name);
        for (MYSQL_ROW line = mysql_fetch_row(result); line; line = mysql_fetch_row(result))
            for (size_t i = 0; i < table->columns; i++)
                sql_table_add(table, line[i]);
    }
    int rc = mysql_errno(connection) ? fail_query(connection, err) : 0;
    mysql_free_result(result);
    return rc;
}

/* A global privilege takes effect only in a new connection. */
static int notice_new_grant(struct sql_server *server, struct metric_error *err)
{
    struct sql_table grants = {0};
    int rc = mariadb_run(server, "SHOW GRANTS", server->remote.deadline, &grants, err);

    for (size_t i = 1; rc == 0 && i < grants.cells.count; i++) {
        const char *grant = grants.cells.items[i];
        const char *scope = grant ? strstr(grant, " ON *.* ") : NULL;

        if (scope && (memmem(grant, scope - grant, " PROCESS", 8) || memmem(grant, scope - grant, " ALL PRIV", 9)))
            rc = metric_fail(err, METRIC_EAGAIN, "connecting again, to take up a new grant");
    }
    sql_table_clear(&grants);
    return rc;
}

int mariadb_check_grant(struct sql_server *server, struct metric_error *err)
{
    struct mariadb *mariadb = (struct mariadb *)server;
    const char *account = sql_status(server, "account");
    const char *at = account ? strrchr(account, '@') : NULL;
    struct sql_table unused = {0};
    int rc = 0;

    if (!mariadb->check_grant_at)
        rc = mariadb_run(server, "SELECT 1 FROM information_schema.innodb_cmp", server->remote.deadline, &unused, err);
    else if (server->missing_grant.code && metric_time_monotonic() >= mariadb->check_grant_at)
        rc = notice_new_grant(server, err);
    else
        return 0;
    sql_table_clear(&unused);
    mariadb->check_grant_at = metric_time_monotonic() + CHECK_GRANT_EVERY;
    if (rc == METRIC_EDENIED && at)
        metric_fail(&server->missing_grant, rc, "missing grant: GRANT PROCESS ON *.* TO '%.*s'@'%s'",
                    (int)(at - account), account, at + 1);
    return sql_failed_statement_only(rc) ? 0 : rc;
}
