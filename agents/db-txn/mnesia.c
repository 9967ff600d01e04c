/* mnesia, through the Erlang link. */
#include "engine.h"
#include "node.h"

static const struct metric_source source = {.read = database_read, .flags = METRIC_PER_TARGET};
static const struct metric_indom tables = {"mnesia.table", "Tables that a node has a copy of, as NODE/TABLE"};

/* Looking for the process first keeps a node without mnesia from loading it. */
#define IF_MNESIA(text) "case whereis(mnesia_tm) of undefined -> {}; _ -> " text " end"

enum { INCARNATION, RUNNING, VERSION, COMMITS, FAILURES, RESTARTS, LOG_WRITES };

/* Part of every sample. mnesia can restart while its node stays up, and its counters then start again. */
static const struct erlang_query state = {
    IF_MNESIA("[erlang:phash2(whereis(mnesia_tm)) | lists:map(fun mnesia:system_info/1, [is_running, version,"
              " transaction_commits, transaction_failures, transaction_restarts, transaction_log_writes])]")};

/* The public calls copy every lock, so they are only for a mnesia that has renamed its tables. */
static const struct erlang_query locks = {
    IF_MNESIA("case {ets:info(mnesia_held_locks, size), ets:info(mnesia_lock_queue, size)} of"
              " {Held, Queued} when is_integer(Held + Queued) -> {Held, Queued};"
              " _ -> {length(mnesia:system_info(held_locks)), length(mnesia:system_info(lock_queue))} end")};

static const struct erlang_query replicas = {IF_MNESIA("{length(mnesia:table_info(schema, where_to_write)) - 1}")};

static const struct erlang_query activity = {
    IF_MNESIA("{length(mnesia:system_info(transactions)), length(mnesia:system_info(subscribers))}"), .guarded = true};

#define OF_EACH_TABLE(item) "lists:zipwith(fun mnesia:table_info/2, get(tables), lists:duplicate(get(count), " item "))"

/* A table on disc alone tells its memory in bytes, and others in words. */
// clang-format off
static const struct erlang_query contents = {
    IF_MNESIA("put(tables, mnesia:system_info(local_tables)), put(count, length(get(tables))),"
              " put(bytes, lists:zipwith(fun erlang:'*'/2, " OF_EACH_TABLE("memory") ","
              "   lists:zipwith3(fun maps:get/3, " OF_EACH_TABLE("storage_type") ","
              "                  lists:duplicate(get(count), #{disc_only_copies => 1}),"
              "                  lists:duplicate(get(count), erlang:system_info(wordsize))))),"
              " {get(tables), " OF_EACH_TABLE("size") ", get(bytes),"
              "  lists:map(fun erlang:length/1, " OF_EACH_TABLE("checkpoints") "),"
              "  lists:map(fun erlang:length/1, " OF_EACH_TABLE("subscribers") "),"
              "  get(count), lists:sum(get(bytes))}"),
    .guarded = true, .indom = &tables};
// clang-format on

#define NODE(query, field) ERLANG_FROM(source, query, field), &database_indom
#define TABLE(field) ERLANG_FROM(source, contents, field), &tables

// clang-format off
static const struct metric_def rows[] = {
    {"mnesia.version",           METRIC_STRING, METRIC_DISCRETE, "none",  "The version of mnesia", NODE(state, VERSION)},
    {"mnesia.txn.commits",       METRIC_U64,    METRIC_COUNTER,  "count", "Transactions begun on this node that committed\nDirty operations are no transactions.", NODE(state, COMMITS)},
    {"mnesia.txn.failures",      METRIC_U64,    METRIC_COUNTER,  "count", "Transactions that failed or were aborted", NODE(state, FAILURES)},
    {"mnesia.txn.restarts",      METRIC_U64,    METRIC_COUNTER,  "count", "Times that a transaction was run again, since waiting for a lock might have deadlocked", NODE(state, RESTARTS)},
    {"mnesia.txn.active",        METRIC_U64,    METRIC_INSTANT,  "count", "Transactions begun on this node that have not ended", NODE(activity, 0)},
    {"mnesia.log.writes",        METRIC_U64,    METRIC_COUNTER,  "count", "Writes to the transaction log", NODE(state, LOG_WRITES)},
    {"mnesia.locks.held",        METRIC_U64,    METRIC_INSTANT,  "count", "Records and tables that are locked", NODE(locks, 0)},
    {"mnesia.locks.waiting",     METRIC_U64,    METRIC_INSTANT,  "count", "Requests that are queued for a lock", NODE(locks, 1)},
    {"mnesia.subscribers",       METRIC_U64,    METRIC_INSTANT,  "count", "Processes that subscribe to system events, mnesia's own among them", NODE(activity, 1)},
    {"mnesia.replicas",          METRIC_U64,    METRIC_INSTANT,  "count", "Other running nodes that share the schema", NODE(replicas, 0)},
    {"mnesia.tables",            METRIC_U64,    METRIC_INSTANT,  "count", "Tables that this node has a copy of, with the schema", NODE(contents, 5)},
    {"mnesia.size",              METRIC_U64,    METRIC_INSTANT,  "byte",  "The sum of mnesia.table.memory", NODE(contents, 6)},
    {"mnesia.table.size",        METRIC_U64,    METRIC_INSTANT,  "count", "Records in a table", TABLE(1)},
    {"mnesia.table.memory",      METRIC_U64,    METRIC_INSTANT,  "byte",  "A table's memory, or its file if it is on disc alone", TABLE(2)},
    {"mnesia.table.checkpoints", METRIC_U64,    METRIC_INSTANT,  "count", "Active checkpoints that take in a table", TABLE(3)},
    {"mnesia.table.subscribers", METRIC_U64,    METRIC_INSTANT,  "count", "Processes that subscribe to a table's changes", TABLE(4)},
};
// clang-format on

static const struct engine_alias aliases[] = {
    {"db.txn.aborts", "mnesia.txn.failures"}, {"db.txn.deadlocks", "mnesia.txn.restarts"}, {0}};

static int configure(struct remote *database, const struct metric_node *config, struct metric_error *err)
{
    static const struct metric_setting keys[] = {ERLANG_NODE_SETTINGS, {0}};
    struct erlang_node *node = (struct erlang_node *)database;

    if (metric_node_bind(config, keys, node, err) < 0)
        return err->code;
    erlang_node_add_rows(node, rows, METRIC_COUNT(rows));
    return erlang_node_configure(node, config, "db", err);
}

static void free_node(struct remote *database)
{
    erlang_node_free((struct erlang_node *)database);
}

static int connect_node(struct remote *database, int64_t deadline, struct metric_error *err)
{
    struct erlang_node *node = (struct erlang_node *)database;

    if (erlang_node_join(node, deadline, err) < 0)
        return err->code;
    return erlang_node_prepare(node, deadline, err);
}

static void want(struct remote *database, const struct metric_def *row)
{
    erlang_node_want((struct erlang_node *)database, row->from.data);
}

static bool sample(struct remote *database, struct metric_error *problem)
{
    struct erlang_node *node = (struct erlang_node *)database;

    erlang_node_want(node, &state);
    bool answered = erlang_node_sample(node);
    *problem = database->problem;
    const struct erlang_term *running = term_item(erlang_node_answer(node, &state)->value, RUNNING);
    if (answered && !term_is_atom(running, "yes"))
        metric_fail(problem, METRIC_EABSENT, "the node is up, but mnesia is not running");
    return problem->code == 0;
}

static void fill(struct remote *database, struct metric_batch *batch, struct metric_slot *slot,
                 const struct metric_def *row)
{
    struct erlang_node *node = (struct erlang_node *)database;
    const struct erlang_term *incarnation = term_item(erlang_node_answer(node, &state)->value, INCARNATION);

    erlang_node_fill(node, batch, slot, row, term_natural(incarnation));
}

const struct engine mnesia_engine = {
    .driver = {connect_node, erlang_node_receive, erlang_node_disconnect},
    .name = "mnesia",
    .source = &source,
    .rows = rows,
    .row_count = METRIC_COUNT(rows),
    .aliases = aliases,
    .size = sizeof(struct erlang_node),
    .configure = configure,
    .free = free_node,
    .want = want,
    .sample = sample,
    .fill = fill,
};
