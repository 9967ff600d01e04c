/* TLS for a connection to MariaDB or MySQL, with the modes and the default of the mysql client's --ssl-mode. */
#ifndef DB_MARIADB_TLS_H
#define DB_MARIADB_TLS_H

#include <metric/config.h>
#include <mysql.h>

/* Each asks more of the server than the one before. */
enum tls_mode {
    TLS_DISABLED,
    TLS_PREFERRED,       /* encrypts a TCP connection if the server can */
    TLS_REQUIRED,        /* encrypts, or does not log in */
    TLS_VERIFY_CA,       /* and the server's certificate must come from our authority */
    TLS_VERIFY_IDENTITY, /* and must be for the host that we asked for */
};

/* The settings of the same names, each of which may be NULL, and the mode that follows from them. */
struct mariadb_tls {
    const char *ssl_mode, *ssl_ca, *ssl_capath, *ssl_cert, *ssl_key, *ca_file;
    enum tls_mode mode;
};

/* Works out the mode once the settings are bound from `config`. Fails if they contradict each other. */
int mariadb_tls_configure(struct mariadb_tls *tls, const struct metric_node *config, struct metric_error *err);
/* Sets the options of a connection that has yet to be made, which borrows `tls`. Fails if a file cannot be read. */
int mariadb_tls_prepare(const struct mariadb_tls *tls, MYSQL *connection, bool over_tcp, struct metric_error *err);
/* Whether the server has said in its greeting that it can encrypt. It holds after a failed login too. */
bool mariadb_tls_is_offered(const MYSQL *connection);
/* Whether a login was tried under TLS. It holds after a failed login too. */
bool mariadb_tls_was_used(const MYSQL *connection);

#endif
