/* A connection to PostgreSQL that keeps to deadlines. */
#include "postgresql.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

/* Values of SQLSTATE. */
#define INSUFFICIENT_PRIVILEGE "42501"
#define QUERY_CANCELED "57014"

enum { LEAST_VERSION = 130000, MOST_OPTIONS = 100 };

/* In a URI, a password with a bare @ or / ends early, and libpq takes the rest of it for a host, a port or a database.
 * Its complaint about those would then show that part. Such a URI has an @ left over, with a : before it. */
static bool has_torn_password(const char *dsn)
{
    struct metric_span rest = metric_span_of(dsn);

    if (!metric_span_skip(&rest, "postgresql://") && !metric_span_skip(&rest, "postgres://"))
        return false;
    const char *host = rest.start + strcspn(rest.start, "@/");
    host = *host == '@' ? host + 1 : rest.start;
    const char *stray = memchr(host, '@', strcspn(host, "?"));
    return stray && memchr(rest.start, ':', stray - rest.start);
}

/* libpq would take it for a plain name, and quote it when there is no such host or database. */
static bool has_uri_for_name(const PQconninfoOption *options)
{
    for (const PQconninfoOption *option = options; option->keyword; option++) {
        bool is_name = strcmp(option->keyword, "host") == 0 || strcmp(option->keyword, "dbname") == 0;

        if (is_name && option->val && strstr(option->val, "://"))
            return true;
    }
    return false;
}

int postgresql_check_dsn(const struct metric_node *dsn, struct metric_error *err)
{
    PQconninfoOption *options = PQconninfoParse(dsn->text, NULL);

    /* libpq's own message would quote it, and it may hold a password. */
    if (!options)
        return metric_node_fail(dsn, err,
                                "dsn is neither a postgresql:// URI nor pairs of libpq's keys, such as "
                                "\"host=/run/postgresql dbname=postgres user=monitor\"");
    bool nested = has_uri_for_name(options);
    PQconninfoFree(options);
    if (nested)
        return metric_node_fail(dsn, err, "dsn has a URI as its host or dbname: give the URI as the whole dsn");
    if (has_torn_password(dsn->text))
        return metric_node_fail(dsn, err,
                                "dsn has an @ or / within a password or a name: write them as %%40 and %%2F, or "
                                "give a password_file");
    return 0;
}

static int fail_with(struct metric_error *err, int code, const char *lead, const char *message)
{
    return metric_fail(err, code, "%s%.*s", lead, (int)strcspn(message, "\n"), message);
}

static int fail_lost(const struct postgresql *postgresql, struct metric_error *err)
{
    return fail_with(err, -ECONNRESET, "lost the connection: ", PQerrorMessage(postgresql->connection));
}

/* Verbose messages have the server's reason as "FATAL:  SQLSTATE: text", in whatever language. */
static int fail_to_connect(const struct postgresql *postgresql, struct metric_error *err)
{
    static const struct {
        const char *state, *lead;
    } refusals[] = {{" 28P01: ", "wrong password: "},
                    {" 28000: ", "refused: "},
                    {" 3D000: ", "refused: "},
                    {" 42501: ", "missing grant: "}};
    const char *message = PQerrorMessage(postgresql->connection);

    for (size_t i = 0; i < METRIC_COUNT(refusals); i++) {
        const char *reason = strstr(message, refusals[i].state);

        if (reason)
            return fail_with(err, METRIC_EDENIED, refusals[i].lead, reason + strlen(refusals[i].state));
    }
    if (PQconnectionNeedsPassword(postgresql->connection))
        return metric_fail(err, METRIC_EDENIED, "the server wants a password: give a password_file");
    return fail_with(err, -ECONNREFUSED, "", message);
}

static void ignore_notice(void *argument, const char *message)
{
    (void)argument, (void)message;
}

static PGconn *start(const char *dsn, const char *password)
{
    const char *keys[MOST_OPTIONS + 4] = {"fallback_application_name"};
    const char *values[MOST_OPTIONS + 4] = {"metricd"};
    PQconninfoOption *options = PQconninfoParse(dsn, NULL);
    size_t count = 1;
    bool names_database = false;

    for (const PQconninfoOption *option = options; option && option->keyword && count < MOST_OPTIONS; option++)
        if (option->val) {
            if (strcmp(option->keyword, "dbname") == 0 || strcmp(option->keyword, "service") == 0)
                names_database = true;
            keys[count] = option->keyword;
            values[count++] = option->val;
        }
    /* libpq passes over a value that is empty or NULL. */
    keys[count] = "dbname";
    values[count++] = names_database ? NULL : "postgres";
    keys[count] = "password";
    values[count] = password;

    PGconn *connection = PQconnectStartParams(keys, values, 0);
    PQconninfoFree(options);
    return connection;
}

static int set_up(struct postgresql *postgresql, int64_t deadline, struct metric_error *err)
{
    struct sql_server *server = &postgresql->server;
    struct sql_table unused = {0};
    char text[256];

    server->remote.fd = PQsocket(postgresql->connection);
    server->version = PQserverVersion(postgresql->connection);
    if (server->version < LEAST_VERSION)
        return metric_fail(err, METRIC_EDENIED, "PostgreSQL %ld is too old: 13 is the least", server->version / 10000);
    snprintf(text, sizeof text,
             "set search_path = pg_catalog; set statement_timeout = %" PRId64 "; set jit = off;"
             " set default_transaction_isolation = 'read committed'; set default_transaction_read_only = on%s",
             sql_statement_limit(server), server->version >= 140000 ? "; set idle_session_timeout = 0" : "");
    int rc = postgresql_run(server, text, deadline, &unused, err);
    sql_table_clear(&unused);
    return rc;
}

int postgresql_connect(struct remote *database, int64_t deadline, struct metric_error *err)
{
    struct postgresql *postgresql = (struct postgresql *)database;
    char password[REMOTE_MAX_SECRET + 1] = "";

    if (database->secret_file && remote_read_secret(database, password, err) < 0)
        return err->code;
    PGconn *connection = start(postgresql->dsn, password);
    postgresql->connection = connection;
    explicit_bzero(password, sizeof password);
    if (PQstatus(connection) == CONNECTION_BAD)
        return fail_to_connect(postgresql, err);
    PQsetErrorVerbosity(connection, PQERRORS_VERBOSE);
    PQsetNoticeProcessor(connection, ignore_notice, NULL);
    for (PostgresPollingStatusType step = PGRES_POLLING_WRITING; step != PGRES_POLLING_OK;) {
        if (step == PGRES_POLLING_FAILED)
            return fail_to_connect(postgresql, err);
        if (remote_wait(PQsocket(connection), step == PGRES_POLLING_READING ? POLLIN : POLLOUT, deadline) < 0)
            return metric_fail(err, METRIC_ETIMEOUT, "no answer to our greeting");
        step = PQconnectPoll(connection);
    }
    PQsetErrorVerbosity(connection, PQERRORS_TERSE);
    return set_up(postgresql, deadline, err);
}

/* A server speaks unasked to tell of a changed setting, or that it is ending the connection. */
int postgresql_receive(struct remote *database, struct metric_error *err)
{
    struct postgresql *postgresql = (struct postgresql *)database;

    if (remote_wait(database->fd, POLLRDHUP, 0) == 0)
        return metric_fail(err, -ECONNRESET, "the server closed the connection");
    if (!PQconsumeInput(postgresql->connection))
        return fail_lost(postgresql, err);
    PQisBusy(postgresql->connection); /* parses what came */
    return 0;
}

void postgresql_disconnect(struct remote *database)
{
    struct postgresql *postgresql = (struct postgresql *)database;

    PQfinish(postgresql->connection);
    postgresql->connection = NULL;
    sql_forget(&postgresql->server);
}

static int take_result(const PGresult *result, struct sql_table *table, struct metric_error *err)
{
    if (PQresultStatus(result) != PGRES_TUPLES_OK && PQresultStatus(result) != PGRES_COMMAND_OK) {
        const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
        const char *message = state ? PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY) : NULL;

        if (!message)
            return fail_with(err, -ECONNRESET, "lost the connection: ", PQresultErrorMessage(result));
        if (strcmp(state, INSUFFICIENT_PRIVILEGE) == 0)
            return fail_with(err, METRIC_EDENIED, "missing grant: ", message);
        return fail_with(err, strcmp(state, QUERY_CANCELED) == 0 ? -ECANCELED : -EREMOTEIO, "", message);
    }
    table->columns = PQnfields(result);
    for (int column = 0; column < PQnfields(result); column++)
        sql_table_add(table, PQfname(result, column));
    for (int line = 0; line < PQntuples(result); line++)
        for (int column = 0; column < PQnfields(result); column++)
            sql_table_add(table, PQgetisnull(result, line, column) ? NULL : PQgetvalue(result, line, column));
    return 0;
}

int postgresql_run(struct sql_server *server, const char *text, int64_t deadline, struct sql_table *table,
                   struct metric_error *err)
{
    struct postgresql *postgresql = (struct postgresql *)server;
    PGconn *connection = postgresql->connection;
    int rc = 0;

    if (!PQsendQuery(connection, text))
        return fail_lost(postgresql, err);
    for (;;) {
        while (PQisBusy(connection)) {
            if (remote_wait(PQsocket(connection), POLLIN, deadline) < 0)
                return metric_fail(err, METRIC_ETIMEOUT, "no answer");
            if (!PQconsumeInput(connection))
                return fail_lost(postgresql, err);
        }
        PGresult *result = PQgetResult(connection);
        if (!result)
            return PQstatus(connection) == CONNECTION_OK ? rc : fail_lost(postgresql, err);
        if (rc == 0)
            rc = take_result(result, table, err);
        PQclear(result);
    }
}
