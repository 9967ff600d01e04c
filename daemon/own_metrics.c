/* The `metricd.*` metrics: an agent like any other, but built in. Its sources run on the loop, so they can look at
 * the daemon without locks. */
#include "daemon.h"
#include "reports.h"

#include <errno.h>
#include <metric/metric.h>
#include <time.h>
#include <unistd.h>

enum {
    PID,
    UPTIME,
    CPU,
    RELOADS,
    FAILED_RELOADS,
    CLIENTS,
    CLIENT_LIMIT,
    CONNECTIONS,
    REFUSED,
    DROPPED,
    QUEUED,
    REQUESTS,
    SAMPLES,
    SUBSCRIPTIONS,
    MISSED_TICKS,
    BYTES_SENT,
    DAEMON_FIELDS
};
enum { ISOLATED, AGENT_PID, METRICS, READS, READ_TIME, TIMEOUTS, RESTARTS, AGENT_FIELDS };

static const struct metric_indom agents = {"agent", "The agents of the configuration", .label = "agent_name"};

struct controls {
    char note[1024];
};

static struct daemon *daemon_of(const struct metric_batch *batch)
{
    return metric_agent_state(metric_batch_agent(batch));
}

static void put_text(struct metric_batch *batch, struct metric_member *member, const char *key, const char *text)
{
    metric_slot_string(metric_batch_find(batch, metric_span_of(key)), member, metric_span_of(text));
}

static void read_identity(struct metric_batch *batch)
{
    put_text(batch, NULL, "version", metric_version());
    put_text(batch, NULL, "hostname", metricd_server_hostname(daemon_of(batch)->server));
    put_text(batch, NULL, "zone", metric_zone_name().text);
}

static void read_counts(struct metric_batch *batch)
{
    const struct daemon *daemon = daemon_of(batch);
    const struct metric_server_counts *counts = metricd_server_counts(daemon->server);
    struct timespec cpu = {0};

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    const uint64_t fields[DAEMON_FIELDS] = {
        [PID] = (uint64_t)getpid(),
        [UPTIME] = (uint64_t)(metric_time_monotonic() - daemon->started),
        [CPU] = (uint64_t)(cpu.tv_sec * METRIC_SECOND + cpu.tv_nsec),
        [RELOADS] = daemon->reloads,
        [FAILED_RELOADS] = daemon->failed_reloads,
        [CLIENTS] = counts->clients,
        [CLIENT_LIMIT] = daemon->listeners.max_clients,
        [CONNECTIONS] = counts->connections,
        [REFUSED] = counts->refused,
        [DROPPED] = counts->dropped,
        [QUEUED] = counts->queued_bytes,
        [REQUESTS] = counts->requests,
        [SAMPLES] = counts->samples,
        [SUBSCRIPTIONS] = counts->subscriptions,
        [MISSED_TICKS] = counts->missed_ticks,
        [BYTES_SENT] = counts->bytes_sent,
    };
    metric_batch_fields(batch, NULL, fields, DAEMON_FIELDS);
}

static void read_agents(struct metric_batch *batch)
{
    struct metric_agent_status status;

    for (size_t i = 0; metricd_host_status(daemon_of(batch)->host, i, &status); i++) {
        struct metric_member *member = metric_batch_member(batch, &agents, metric_span_of(status.name));
        const uint64_t fields[AGENT_FIELDS] = {
            [ISOLATED] = status.isolated,   [AGENT_PID] = status.pid ? status.pid : METRIC_UNKNOWN,
            [METRICS] = status.metrics,     [READS] = status.reads,
            [READ_TIME] = status.read_time, [TIMEOUTS] = status.timeouts,
            [RESTARTS] = status.restarts,
        };

        metric_batch_fields(batch, member, fields, AGENT_FIELDS);
        metric_slot_u64(metric_batch_find(batch, metric_span_of("up")), member, strcmp(status.state, "running") == 0);
        put_text(batch, member, "state", status.state);
        put_text(batch, member, "problem", status.problem);
    }
}

static void read_controls(struct metric_batch *batch)
{
    put_text(batch, NULL, "note", ((struct controls *)metric_batch_state(batch))->note);
    metric_batch_fields(batch, NULL, &(uint64_t){daemon_of(batch)->listeners.log_clients}, 1);
}

static int store_control(struct metric_batch *batch, const struct metric_def *row, const char *instance,
                         union metric_datum value, struct metric_error *err)
{
    struct controls *controls = metric_batch_state(batch);

    (void)instance;
    if (row->type != METRIC_STRING && value.u > 1)
        return metric_fail(err, -ERANGE, "it takes 0 or 1");
    if (row->type == METRIC_STRING && strlen(value.s) >= sizeof controls->note)
        return metric_fail(err, -ERANGE, "a note has at most %zu bytes", sizeof controls->note - 1);
    if (row->type == METRIC_STRING)
        memcpy(controls->note, value.s, strlen(value.s) + 1);
    else
        daemon_of(batch)->listeners.log_clients = value.u;
    return 0;
}

static const struct metric_source identity = {.read = read_identity, .flags = METRIC_QUICK};
static const struct metric_source counts = {.read = read_counts, .flags = METRIC_QUICK};
static const struct metric_source agent = {.read = read_agents, .flags = METRIC_QUICK};
static const struct metric_source controls = {
    .read = read_controls, .flags = METRIC_QUICK, .state_size = sizeof(struct controls), .store = store_control};

// clang-format off
static const struct metric_def rows[] = {
    {"metricd.version",               METRIC_STRING, METRIC_DISCRETE, "",         "The daemon's release", {&identity, "version"}},
    {"metricd.hostname",              METRIC_STRING, METRIC_DISCRETE, "",         "The name that the daemon gives its host", {&identity, "hostname"}},
    {"metricd.timezone",              METRIC_STRING, METRIC_DISCRETE, "",         "The host's time zone, which clients use with -z", {&identity, "zone"}},
    {"metricd.pid",                   METRIC_U32,    METRIC_DISCRETE, "",         "The daemon's process id", {&counts, .field = PID}},
    {"metricd.uptime",                METRIC_DOUBLE, METRIC_INSTANT,  "sec",      "Time since the daemon started", {&counts, .field = UPTIME, .units = "ns"}},
    {"metricd.cpu",                   METRIC_U64,    METRIC_COUNTER,  "microsec", "Processor time used by the daemon and the agents inside it", {&counts, .field = CPU, .units = "ns"}},
    {"metricd.config.reloads",        METRIC_U64,    METRIC_COUNTER,  "count",    "Reloads that took effect", {&counts, .field = RELOADS}},
    {"metricd.config.failures",       METRIC_U64,    METRIC_COUNTER,  "count",    "Reloads that were refused; the log says why", {&counts, .field = FAILED_RELOADS}},
    {"metricd.clients.count",         METRIC_U32,    METRIC_INSTANT,  "count",    "Clients connected", {&counts, .field = CLIENTS}},
    {"metricd.clients.limit",         METRIC_U32,    METRIC_DISCRETE, "count",    "Clients allowed at once\nThe lesser of max_clients and what the limit on open files leaves room for.", {&counts, .field = CLIENT_LIMIT}},
    {"metricd.clients.connections",   METRIC_U64,    METRIC_COUNTER,  "count",    "Clients accepted", {&counts, .field = CONNECTIONS}},
    {"metricd.clients.refused",       METRIC_U64,    METRIC_COUNTER,  "count",    "Clients turned away by the allow list, the access rules or a limit", {&counts, .field = REFUSED}},
    {"metricd.clients.dropped",       METRIC_U64,    METRIC_COUNTER,  "count",    "Clients cut off for a bad frame, silence, their buffers or changed rules", {&counts, .field = DROPPED}},
    {"metricd.clients.queued",        METRIC_U64,    METRIC_INSTANT,  "byte",     "Requests not yet handled and replies not yet read", {&counts, .field = QUEUED}},
    {"metricd.clients.requests",      METRIC_U64,    METRIC_COUNTER,  "count",    "Requests received", {&counts, .field = REQUESTS}},
    {"metricd.clients.samples",       METRIC_U64,    METRIC_COUNTER,  "count",    "Samples sent, for fetches and subscriptions", {&counts, .field = SAMPLES}},
    {"metricd.clients.sent",          METRIC_U64,    METRIC_COUNTER,  "byte",     "Bytes sent to clients", {&counts, .field = BYTES_SENT}},
    {"metricd.clients.subscriptions", METRIC_U32,    METRIC_INSTANT,  "count",    "Sets that are sampled at an interval", {&counts, .field = SUBSCRIPTIONS}},
    {"metricd.clients.missed_ticks",  METRIC_U64,    METRIC_COUNTER,  "count",    "Samples not sent because their client was not reading", {&counts, .field = MISSED_TICKS}},
    {"metricd.agent.state",           METRIC_STRING, METRIC_INSTANT,  "",         "starting, running, stalled or failed\nAn agent is stalled while a call to it is past its timeout, and failed while it cannot be opened or its process is gone.", {&agent, "state"}, &agents},
    {"metricd.agent.up",              METRIC_U32,    METRIC_INSTANT,  "",         "1 if the agent's state is running, else 0", {&agent, "up"}, &agents},
    {"metricd.agent.problem",         METRIC_STRING, METRIC_INSTANT,  "",         "Why the agent is stalled or has failed; else empty", {&agent, "problem"}, &agents},
    {"metricd.agent.isolated",        METRIC_U32,    METRIC_DISCRETE, "",         "1 if the agent runs in a process of its own", {&agent, .field = ISOLATED}, &agents},
    {"metricd.agent.pid",             METRIC_U32,    METRIC_DISCRETE, "",         "The process that the agent runs in", {&agent, .field = AGENT_PID}, &agents},
    {"metricd.agent.metrics",         METRIC_U32,    METRIC_INSTANT,  "count",    "Metrics that the agent has", {&agent, .field = METRICS}, &agents},
    {"metricd.agent.reads",           METRIC_U64,    METRIC_COUNTER,  "count",    "Reads of the agent's sources; clients that ask together share one", {&agent, .field = READS}, &agents},
    {"metricd.agent.read_time",       METRIC_U64,    METRIC_COUNTER,  "microsec", "Time that those reads took, waiting included", {&agent, .field = READ_TIME, .units = "ns"}, &agents},
    {"metricd.agent.timeouts",        METRIC_U64,    METRIC_COUNTER,  "count",    "Calls to the agent that passed its timeout", {&agent, .field = TIMEOUTS}, &agents},
    {"metricd.agent.restarts",        METRIC_U64,    METRIC_COUNTER,  "count",    "Times that the isolated agent's process was started again", {&agent, .field = RESTARTS}, &agents},
    {"metricd.logger.pid",            METRIC_U32,    METRIC_DISCRETE, "",         "The process that writes the archive\nA logger that ends cleanly is no longer listed. Storing 0 forgets one that died.", {&logger_reports, .field = REPORT_PID}, &logger_indom, METRIC_WRITABLE},
    {"metricd.logger.interval",       METRIC_DOUBLE, METRIC_DISCRETE, "sec",      "The logger's shortest interval between samples", {&logger_reports, .field = LOGGER_INTERVAL}, &logger_indom, METRIC_WRITABLE},
    {"metricd.logger.last_success",   METRIC_DOUBLE, METRIC_INSTANT,  "sec",      "When the logger last wrote a sample, since 1970", {&logger_reports, .field = REPORT_SUCCESS}, &logger_indom, METRIC_WRITABLE},
    {"metricd.logger.age",            METRIC_DOUBLE, METRIC_INSTANT,  "sec",      "Time since the logger last wrote a sample\nLoggers report every 10 s, so a healthy one's age stays below its interval plus that.", {&logger_reports}, &logger_indom},
    {"metricd.logger.rows",           METRIC_U64,    METRIC_COUNTER,  "count",    "Samples and gaps that the logger has written", {&logger_reports, .field = LOGGER_ROWS}, &logger_indom, METRIC_WRITABLE},
    {"metricd.logger.drops",          METRIC_U64,    METRIC_COUNTER,  "count",    "Samples that the logger has lost, because the disk was full or too slow", {&logger_reports, .field = LOGGER_DROPS}, &logger_indom, METRIC_WRITABLE},
    {"metricd.logger.problem",        METRIC_STRING, METRIC_INSTANT,  "",         "Why the logger cannot write; else empty", {&logger_reports}, &logger_indom, METRIC_WRITABLE},
    {"metricd.push.pid",              METRIC_U32,    METRIC_DISCRETE, "",         "The process that sends the archive\nOne that ends cleanly is no longer listed. Storing 0 forgets one that died.", {&push_reports, .field = REPORT_PID}, &push_indom, METRIC_WRITABLE},
    {"metricd.push.last_success",     METRIC_DOUBLE, METRIC_INSTANT,  "sec",      "When the store last took samples from pmpush, since 1970", {&push_reports, .field = REPORT_SUCCESS}, &push_indom, METRIC_WRITABLE},
    {"metricd.push.age",              METRIC_DOUBLE, METRIC_INSTANT,  "sec",      "Time since the store last took samples from pmpush\nIt reports every 10 s, so a healthy one's age stays below the logger's interval plus that.", {&push_reports}, &push_indom},
    {"metricd.push.behind",           METRIC_DOUBLE, METRIC_INSTANT,  "sec",      "How much of the archive pmpush has seen and not yet sent", {&push_reports, .field = PUSH_BEHIND}, &push_indom, METRIC_WRITABLE},
    {"metricd.push.sent",             METRIC_U64,    METRIC_COUNTER,  "count",    "Samples that the store has taken, stale markers among them", {&push_reports, .field = PUSH_SENT}, &push_indom, METRIC_WRITABLE},
    {"metricd.push.refused",          METRIC_U64,    METRIC_COUNTER,  "count",    "Samples in the requests that the store has refused for good", {&push_reports, .field = PUSH_REFUSED}, &push_indom, METRIC_WRITABLE},
    {"metricd.push.left_out",         METRIC_U64,    METRIC_COUNTER,  "count",    "Values not sent, because they were no newer than the last of their series", {&push_reports, .field = PUSH_LEFT_OUT}, &push_indom, METRIC_WRITABLE},
    {"metricd.push.problem",          METRIC_STRING, METRIC_INSTANT,  "",         "Why the store cannot be reached; else empty", {&push_reports}, &push_indom, METRIC_WRITABLE},
    {"metricd.pmie.pid",              METRIC_U32,    METRIC_DISCRETE, "",         "The process that evaluates the rules\nOne that ends cleanly is no longer listed, nor one that has been silent for 10 minutes.", {&pmie_reports, .field = REPORT_PID}, &pmie_indom, METRIC_WRITABLE},
    {"metricd.pmie.rules",            METRIC_U32,    METRIC_DISCRETE, "count",    "Rules and expressions in force", {&pmie_reports, .field = PMIE_RULES}, &pmie_indom, METRIC_WRITABLE},
    {"metricd.pmie.last_evaluation",  METRIC_DOUBLE, METRIC_INSTANT,  "sec",      "When pmie last evaluated any of them, since 1970", {&pmie_reports, .field = REPORT_SUCCESS}, &pmie_indom, METRIC_WRITABLE},
    {"metricd.pmie.age",              METRIC_DOUBLE, METRIC_INSTANT,  "sec",      "Time since pmie last evaluated any of them\nIt reports every 10 s, so a healthy one's age stays below its shortest delta plus that.", {&pmie_reports}, &pmie_indom},
    {"metricd.pmie.failed_reloads",   METRIC_U64,    METRIC_COUNTER,  "count",    "Reloads that pmie refused, keeping its old rules", {&pmie_reports, .field = PMIE_FAILED_RELOADS}, &pmie_indom, METRIC_WRITABLE},
    {"metricd.pmie.evaluations.true", METRIC_U64,    METRIC_COUNTER,  "count",    "Evaluations of a rule that came out true", {&pmie_reports, .field = PMIE_TRUE}, &pmie_indom, METRIC_WRITABLE},
    {"metricd.pmie.evaluations.false", METRIC_U64,    METRIC_COUNTER,  "count",    "Evaluations of a rule that came out false", {&pmie_reports, .field = PMIE_FALSE}, &pmie_indom, METRIC_WRITABLE},
    {"metricd.pmie.evaluations.unknown", METRIC_U64,    METRIC_COUNTER,  "count",    "Evaluations of a rule that lacked a value", {&pmie_reports, .field = PMIE_UNKNOWN}, &pmie_indom, METRIC_WRITABLE},
    {"metricd.pmie.actions.succeeded", METRIC_U64,    METRIC_COUNTER,  "count",    "Actions that were carried out", {&pmie_reports, .field = PMIE_SUCCEEDED}, &pmie_indom, METRIC_WRITABLE},
    {"metricd.pmie.actions.failed",   METRIC_U64,    METRIC_COUNTER,  "count",    "Actions that failed, timed out, or were dropped from a full queue", {&pmie_reports, .field = PMIE_FAILED}, &pmie_indom, METRIC_WRITABLE},
    {"metricd.pmie.actions.pending",  METRIC_U32,    METRIC_INSTANT,  "count",    "Actions that are running or waiting to run", {&pmie_reports, .field = PMIE_PENDING}, &pmie_indom, METRIC_WRITABLE},
    {"metricd.pmie.actions.last_failure", METRIC_STRING, METRIC_INSTANT,  "",         "The rule, the action and the cause of the latest failure; else empty", {&pmie_reports}, &pmie_indom, METRIC_WRITABLE},
    {"metricd.control.note",          METRIC_STRING, METRIC_DISCRETE, "",         "Free text, set with pmstore, to mark a deploy or a test in recordings", {&controls, "note"}, .flags = METRIC_WRITABLE},
    {"metricd.control.log_clients",   METRIC_U32,    METRIC_DISCRETE, "",         "Set to 1 with pmstore to log each client that connects", {&controls}, .flags = METRIC_WRITABLE},
};
// clang-format on

const struct metric_agent_def own_metrics = {
    METRIC_ABI_MAJOR, METRIC_ABI_MINOR, sizeof own_metrics, sizeof rows[0], "metricd", rows, METRIC_COUNT(rows)};
