/* PostgreSQL, through libpq. */
#ifndef DB_POSTGRESQL_H
#define DB_POSTGRESQL_H

#include "sql.h"

#include <libpq-fe.h>

struct postgresql {
    struct sql_server server;
    const char *dsn;
    PGconn *connection;
};

/* Fails if libpq cannot parse it, or would later quote a password from it. No message here quotes it. */
int postgresql_check_dsn(const struct metric_node *dsn, struct metric_error *err);

/* The `connect`, `receive` and `disconnect` of struct remote_driver. */
int postgresql_connect(struct remote *database, int64_t deadline, struct metric_error *err);
int postgresql_receive(struct remote *database, struct metric_error *err);
void postgresql_disconnect(struct remote *database);

/* The `run` of struct sql_dialect. */
int postgresql_run(struct sql_server *server, const char *text, int64_t deadline, struct sql_table *table,
                   struct metric_error *err);

#endif
