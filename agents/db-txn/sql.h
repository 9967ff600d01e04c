/* What the SQL engines share: queries chosen by version, their results as tables, and rows filled by column name. */
#ifndef DB_SQL_H
#define DB_SQL_H

#include "engine.h"

enum { SQL_MAX_CELLS = 1000000 };

struct sql_variant {
    long since; /* the least version */
    const char *text;
    bool privileged;     /* wrong or refused without the grant */
    const char *only_if; /* NULL, or a column of the dialect's status that must be 1 */
};

/* A row for the whole server takes its column from the first line. A row of another instance domain takes it from
 * each line, whose instance is in the column "name". A column "incarnation" changes when a line's counters restart. */
struct sql_query {
    struct sql_variant variants[4]; /* newest first; on a server older than all, its metrics have no values */
    int64_t keep;                   /* a result serves for so long */
    bool pairs;                     /* lines of name and value, which stand for one line with those columns */
};

#define SQL_FROM(source, query, column, ...)                                                                           \
    {                                                                                                                  \
        &(source), column, .data = &(query), __VA_ARGS__                                                               \
    }

/* The latest result of one query. */
struct sql_table {
    const struct sql_query *query;
    bool wanted;
    uint64_t round;
    int64_t good_until;
    struct metric_error failure;
    size_t columns;
    METRIC_VECTOR(const char *) cells; /* the names of the columns, and then line by line; NULL for null */
    struct metric_arena arena;
};

struct sql_server;

struct sql_dialect {
    /* Part of every sample; its column "incarnation", if there is one, is the whole server's. */
    const struct sql_query *status;
    /* Fills the table. It fails with -EREMOTEIO if the server refused the statement, METRIC_EDENIED if that was for
     * want of a grant, and -ECANCELED if it took too long. Any other failure ends the connection. */
    int (*run)(struct sql_server *server, const char *text, int64_t deadline, struct sql_table *table,
               struct metric_error *err);
    /* After `status`, sets or clears `missing_grant`. A failure ends the connection. */
    int (*check_grant)(struct sql_server *server, struct metric_error *err);
};

struct sql_server {
    struct remote remote;
    const struct sql_dialect *dialect;
    long version;
    struct metric_error missing_grant; /* the grant that is missing; its code is 0 if none is */
    METRIC_VECTOR(struct sql_table) tables;
};

/* Prepares a zeroed server. Its first table is always that of the dialect's status. */
void sql_init(struct sql_server *server, const struct sql_dialect *dialect);
/* How many milliseconds the server should allow a statement: it gives up before we do, and so keeps our connection. */
int64_t sql_statement_limit(const struct sql_server *server);
/* Whether this failure of the dialect's `run` leaves the connection fit for use. */
bool sql_failed_statement_only(int code);
/* Forgets all results, when a connection ends. */
void sql_forget(struct sql_server *server);
/* A cell of the latest status. NULL if it is null or missing. */
const char *sql_status(struct sql_server *server, const char *column);

/* The parts of a struct engine. */
void sql_want(struct remote *database, const struct metric_def *row);
bool sql_sample(struct remote *database, struct metric_error *problem);
void sql_fill(struct remote *database, struct metric_batch *batch, struct metric_slot *slot,
              const struct metric_def *row);
void sql_free(struct remote *database);

/* Appends a copy, unless the table is full. */
void sql_table_add(struct sql_table *table, const char *cell);
/* Drops its cells and its failure, and keeps its query. */
void sql_table_clear(struct sql_table *table);

#endif
