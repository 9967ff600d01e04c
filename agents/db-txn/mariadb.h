/* MariaDB and MySQL, through MariaDB's Connector/C. */
#ifndef DB_MARIADB_H
#define DB_MARIADB_H

#include "mariadb_tls.h"
#include "sql.h"

#include <mysql.h>

/* Added to a MariaDB server's version, so that the variants of a query can tell it from MySQL. */
#define MARIADB 10000000

struct mariadb {
    struct sql_server server;
    const char *socket, *host, *user;
    uint64_t port;
    struct mariadb_tls tls;
    MYSQL *connection;
    int64_t check_grant_at;
};

/* The `connect`, `receive` and `disconnect` of struct remote_driver. */
int mariadb_open(struct remote *database, int64_t deadline, struct metric_error *err);
int mariadb_receive(struct remote *database, struct metric_error *err);
void mariadb_disconnect(struct remote *database);

/* The `run` and `check_grant` of struct sql_dialect. */
int mariadb_run(struct sql_server *server, const char *text, int64_t deadline, struct sql_table *table,
                struct metric_error *err);
int mariadb_check_grant(struct sql_server *server, struct metric_error *err);

#endif
