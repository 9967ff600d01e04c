/* Running the queries that a fetch needs, and turning their cells into values. */
#include "sql.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

void sql_table_add(struct sql_table *table, const char *cell)
{
    if (table->cells.count < SQL_MAX_CELLS)
        METRIC_PUSH(table->cells, metric_arena_strdup(&table->arena, cell));
}

void sql_table_clear(struct sql_table *table)
{
    free(table->cells.items);
    metric_arena_free(&table->arena);
    *table = (struct sql_table){.query = table->query};
}

/* The first line of cells has the names of the columns, and does not count. */
static size_t lines_of(const struct sql_table *table)
{
    if (table->columns == 0 || table->cells.count < table->columns)
        return 0;
    return table->cells.count / table->columns - 1;
}

static const char *cell_of(const struct sql_table *table, size_t line, const char *column)
{
    const char *const *cells = table->cells.items;

    if (line >= lines_of(table))
        return NULL;
    for (size_t i = 2; table->query->pairs && i + 1 < table->cells.count; i += 2)
        if (cells[i] && strcasecmp(cells[i], column) == 0)
            return cells[i + 1];
    for (size_t i = 0; i < table->columns; i++)
        if (cells[i] && strcasecmp(cells[i], column) == 0)
            return cells[(line + 1) * table->columns + i];
    return NULL;
}

static struct sql_table *table_of(struct sql_server *server, const struct sql_query *query)
{
    for (size_t i = 0; i < server->tables.count; i++)
        if (server->tables.items[i].query == query)
            return &server->tables.items[i];
    METRIC_PUSH(server->tables, (struct sql_table){.query = query});
    return &server->tables.items[server->tables.count - 1];
}

void sql_init(struct sql_server *server, const struct sql_dialect *dialect)
{
    server->dialect = dialect;
    table_of(server, dialect->status);
}

int64_t sql_statement_limit(const struct sql_server *server)
{
    return metric_agent_timeout(server->remote.agent) / 4 / METRIC_MILLISECOND + 1;
}

bool sql_failed_statement_only(int code)
{
    return code == -EREMOTEIO || code == -ECANCELED || code == METRIC_EDENIED;
}

const char *sql_status(struct sql_server *server, const char *column)
{
    return cell_of(&server->tables.items[0], 0, column);
}

void sql_forget(struct sql_server *server)
{
    for (size_t i = 0; i < server->tables.count; i++)
        sql_table_clear(&server->tables.items[i]);
    server->missing_grant = (struct metric_error){0};
}

void sql_free(struct remote *database)
{
    struct sql_server *server = (struct sql_server *)database;

    remote_close(database);
    sql_forget(server);
    free(server->tables.items);
}

void sql_want(struct remote *database, const struct metric_def *row)
{
    table_of((struct sql_server *)database, row->from.data)->wanted = true;
}

static bool suits(struct sql_server *server, const struct sql_variant *variant)
{
    if (!variant->text || server->version < variant->since)
        return false;
    if (!variant->only_if)
        return true;
    const char *condition = sql_status(server, variant->only_if);
    return condition && strcmp(condition, "1") == 0;
}

static const struct sql_variant *variant_for(struct sql_server *server, const struct sql_query *query)
{
    for (size_t i = 0; i < METRIC_COUNT(query->variants); i++)
        if (suits(server, &query->variants[i]))
            return &query->variants[i];
    return NULL;
}

static bool is_fresh(const struct sql_server *server, const struct sql_table *table)
{
    return table->round == server->remote.round || metric_time_monotonic() < table->good_until;
}

/* Fails only if the connection must end. */
static int refresh(struct sql_server *server, struct sql_table *table, bool *short_of_time, struct metric_error *err)
{
    const struct sql_variant *variant = variant_for(server, table->query);

    table->wanted = false;
    if (!variant || is_fresh(server, table))
        return 0;
    sql_table_clear(table);
    table->round = server->remote.round;
    if (variant->privileged && server->missing_grant.code) {
        table->failure = server->missing_grant;
        return 0;
    }
    if (*short_of_time) {
        metric_fail(&table->failure, METRIC_ETIMEOUT, "an earlier query left no time for this one");
        return 0;
    }

    int rc = server->dialect->run(server, variant->text, server->remote.deadline, table, err);
    if (rc == METRIC_ETIMEOUT)
        return remote_fail_silent(&server->remote, err);
    if (rc < 0 && !sql_failed_statement_only(rc))
        return rc;
    if (rc < 0)
        table->failure = *err;
    *short_of_time = rc == -ECANCELED;
    table->good_until = metric_time_monotonic() + table->query->keep;
    return 0;
}

static int refresh_all(struct sql_server *server, struct metric_error *err)
{
    bool short_of_time = false, first_of_round = !is_fresh(server, &server->tables.items[0]);

    if (refresh(server, &server->tables.items[0], &short_of_time, err) < 0)
        return err->code;
    if (server->tables.items[0].failure.code)
        return 0;
    if (first_of_round && server->dialect->check_grant(server, err) < 0)
        return err->code == METRIC_ETIMEOUT ? remote_fail_silent(&server->remote, err) : err->code;
    /* Those whose results are kept are the slow ones, so they go last. */
    for (int slow = 0; slow <= 1; slow++)
        for (size_t i = 0; i < server->tables.count; i++) {
            struct sql_table *table = &server->tables.items[i];

            bool is_slow = table->query->keep > 0;

            if (table->wanted && is_slow == slow && refresh(server, table, &short_of_time, err) < 0)
                return err->code;
        }
    return 0;
}

bool sql_sample(struct remote *database, struct metric_error *problem)
{
    struct sql_server *server = (struct sql_server *)database;

    if (refresh_all(server, problem) < 0) {
        remote_drop(database, problem);
        return false;
    }
    const struct metric_error *failure = &server->tables.items[0].failure;
    *problem = failure->code ? *failure : server->missing_grant;
    return failure->code == 0;
}

static uint32_t incarnation_of(const struct sql_table *table, size_t line)
{
    const char *text = cell_of(table, line, "incarnation");
    int64_t number;

    return text && metric_span_i64(metric_span_of(text), &number) ? (uint32_t)number : 0;
}

void sql_fill(struct remote *database, struct metric_batch *batch, struct metric_slot *slot,
              const struct metric_def *row)
{
    struct sql_server *server = (struct sql_server *)database;
    const struct sql_table *table = table_of(server, row->from.data);
    bool of_server = row->indom == &database_indom;

    if (table->failure.code) {
        remote_slot_fail(database, slot, &table->failure);
        return;
    }
    size_t lines = of_server ? 1 : lines_of(table);
    for (size_t line = 0; line < lines; line++) {
        const char *name = of_server ? "" : cell_of(table, line, "name");
        const char *value = cell_of(table, line, row->from.key);
        uint32_t incarnation = of_server ? incarnation_of(&server->tables.items[0], 0) : incarnation_of(table, line);

        if (!name)
            continue;
        struct metric_member *member = remote_member(database, batch, row->indom, metric_span_of(name), incarnation);
        if (value && !metric_slot_parse(slot, member, metric_span_of(value)))
            metric_slot_warn(slot, "%s: its %s is not a number that fits", database->name, row->from.key);
    }
}
