/* Starting and stopping the agent.
 *
 * We fork a child that hosts the one agent and serves a single connection, on a socket in a private folder, which is
 * removed as soon as we are connected. If the agent cannot be loaded, the child writes its `struct metric_error` to a
 * pipe and exits. Closing the connection tells the child to end. */
#include "agent_process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <metric-private/server.h>
#include <metric/install.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long the child may take to end: when it is asked to, and when it has already dropped the connection. */
static const int64_t time_to_close = 10 * METRIC_SECOND;
static const int64_t time_to_die = 2 * METRIC_SECOND;

enum { STILL_RUNNING = 1 };

static const struct cli *logging_cli;

static void log_line(const char *line)
{
    cli_note(logging_cli, "%s", line);
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) > strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* A configuration of just this agent. `keys` may have braces around them, or none. */
static int settings_for(struct metric_settings **out, const char *agent, const char *keys, struct metric_error *err)
{
    struct metric_span map = metric_span_trim(metric_span_of(keys ? keys : ""));
    struct metric_buffer text = {0};
    bool is_script = ends_with(agent, ".py");
    bool is_file = is_script || ends_with(agent, ".so") || strchr(agent, '/');

    if (is_file && access(agent, R_OK) < 0)
        return metric_fail_errno(err, "%s", agent);
    if (map.length >= 2 && map.start[0] == '{' && map.start[map.length - 1] == '}')
        map = (struct metric_span){map.start + 1, map.length - 2};

    metric_buffer_add_text(&text, "agents: {");
    if (is_script)
        metric_buffer_add_text(&text, "python: {scripts: ");
    else if (is_file)
        metric_buffer_add_text(&text, "test: {path: ");
    metric_buffer_add_json(&text, agent); /* YAML quotes text in the same way */
    metric_buffer_add_text(&text, is_file ? ", " : ": {");
    metric_buffer_printf(&text, "%.*s}}", METRIC_SPAN_ARGS(map));

    int rc = metricd_settings_parse(out, "command line", text.bytes, err);
    metric_buffer_free(&text);
    return rc;
}

static _Noreturn void host_agent(struct metric_settings *settings, const char *agent, int listener, int report)
{
    struct metric_solo *solo = NULL;
    struct metric_error err;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_IGN);
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO); /* the commands are not for it */
    dup2(STDERR_FILENO, STDOUT_FILENO);
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    close(listener);
    if (metricd_solo_open(&solo, settings, agent, fd, log_line, &err) < 0)
        _exit(write(report, &err, sizeof err) < 0);
    close(report);
    metricd_settings_unref(settings);
    metricd_solo_run(solo);
    _exit(0);
}

/* Returns 0 if it ended cleanly, STILL_RUNNING, or a failure. */
static int await_end(struct agent_process *process, int64_t patience, struct metric_error *err)
{
    int64_t deadline = metric_time_monotonic() + patience;
    int status = 0;

    while (process->pid && waitpid(process->pid, &status, WNOHANG) == 0) {
        if (metric_time_monotonic() >= deadline)
            return STILL_RUNNING;
        usleep(2000);
    }
    process->pid = 0;
    if (WIFSIGNALED(status))
        return metric_fail(err, METRIC_EAGENT, "the agent crashed, with signal %d (%s)", WTERMSIG(status),
                           strsignal(WTERMSIG(status)));
    return status ? metric_fail(err, METRIC_EAGENT, "the agent exited with status %d", WEXITSTATUS(status)) : 0;
}

/* Returns the socket, or a failure. */
static int listen_at(const char *path, struct metric_error *err)
{
    struct sockaddr_un address = {AF_UNIX};
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    if (listener >= 0 && bind(listener, (struct sockaddr *)&address, sizeof address) == 0 && listen(listener, 1) == 0)
        return listener;

    int rc = metric_fail_errno(err, "cannot start a process for the agent");
    close(listener);
    return rc;
}

/* Returns the pipe on which the child reports a failure to load the agent, or a failure. */
static int fork_host(struct agent_process *process, struct metric_settings *settings, const char *agent, int listener,
                     struct metric_error *err)
{
    int report[2];

    if (pipe2(report, O_CLOEXEC | O_NONBLOCK) < 0)
        return metric_fail_errno(err, "cannot start a process for the agent");
    fflush(stdout);

    pid_t pid = fork();
    if (pid == 0)
        host_agent(settings, agent, listener, report[1]);
    if (pid < 0) {
        int rc = metric_fail_errno(err, "cannot start a process for the agent");

        close(report[0]);
        close(report[1]);
        return rc;
    }
    close(report[1]);
    process->pid = pid;
    return report[0];
}

/* The connection has failed. The best cause is a crash, and the next best is what the child reported. */
static int explain_failure_to_load(struct agent_process *process, int report, struct metric_error *err)
{
    int ending = await_end(process, time_to_die, err);

    if (ending < 0 || read(report, err, sizeof *err) == sizeof *err)
        return err->code;
    return metric_fail(err, METRIC_EAGENT, "the agent %s while it was being loaded",
                       ending == STILL_RUNNING ? "hung" : "exited");
}

static int start_at(struct agent_process *process, struct metric_settings *settings, const char *agent,
                    const char *path, struct metric_error *err)
{
    int listener = listen_at(path, err);
    if (listener < 0)
        return listener;

    int report = fork_host(process, settings, agent, listener, err);
    close(listener);
    if (report < 0)
        return report;

    char *address = metric_format("unix:%s", path);
    int rc = metric_context_open(&process->context, &(struct metric_origin){METRIC_ORIGIN_HOST, address}, 0, err);
    if (rc < 0)
        rc = explain_failure_to_load(process, report, err);
    free(address);
    close(report);
    return rc;
}

static int start(struct agent_process *process, struct metric_settings *settings, const char *agent,
                 struct metric_error *err)
{
    char folder[] = "/tmp/dbpmda-XXXXXX";
    char path[sizeof folder + sizeof "/agent"];

    if (!mkdtemp(folder))
        return metric_fail_errno(err, "cannot make a folder in /tmp");
    snprintf(path, sizeof path, "%s/agent", folder);

    int rc = start_at(process, settings, agent, path, err);
    unlink(path);
    rmdir(folder);
    return rc;
}

static void end_by_force(struct agent_process *process)
{
    if (process->pid && kill(process->pid, SIGKILL) == 0)
        waitpid(process->pid, NULL, 0);
    process->pid = 0;
}

int agent_process_open(struct agent_process *process, const struct cli *cli, const char *config, const char *agent,
                       const char *keys, struct metric_error *err)
{
    struct metric_settings *settings = NULL;

    *process = (struct agent_process){0};
    snprintf(process->name, sizeof process->name, "%s", agent);
    logging_cli = cli;
    if (config && keys)
        return metric_fail(err, -EINVAL, "the agent's keys come from %s, so no others can be given", config);

    int rc = config ? metricd_settings_open(&settings, config, err) : settings_for(&settings, agent, keys, err);
    if (rc < 0)
        return rc;

    const struct metric_agent_settings *listed =
        config ? metricd_settings_agent(settings, agent) : settings->agents.items;
    if (listed && (listed->user || listed->capabilities.count))
        cli_note(cli, "agent %s runs as you, whatever its \"user\" and \"capabilities\" say", listed->name);
    if (listed)
        rc = start(process, settings, listed->name, err);
    else
        rc = metric_fail(err, -ENOENT, "%s has no agent \"%s\"", config, agent);
    metricd_settings_unref(settings);
    if (rc < 0)
        end_by_force(process);
    return rc;
}

int agent_process_close(struct agent_process *process, struct metric_error *err)
{
    metric_context_close(process->context);
    process->context = NULL;

    int rc = await_end(process, time_to_close, err);
    end_by_force(process);
    if (rc == STILL_RUNNING)
        return metric_fail(err, METRIC_ETIMEOUT, "the agent hung while it was being closed");
    return rc;
}

int agent_process_explain(struct agent_process *process, struct metric_error *err)
{
    const struct metric_selector any_name = {"none"};
    const struct metric_query query = {1, &any_name};
    struct metric_catalog *catalog = NULL;
    struct metric_error unused;

    /* Its socket is gone, so only a connection that is still there can answer. */
    if (metric_context_describe(process->context, &query, &catalog, &unused) == 0) {
        metric_catalog_unref(catalog);
        return err->code;
    }
    if (await_end(process, time_to_die, err) == 0)
        metric_fail(err, METRIC_EAGENT, "the agent exited");
    end_by_force(process);
    agent_process_close(process, &unused);
    return err->code;
}

static int is_agent(const struct dirent *entry)
{
    return ends_with(entry->d_name, ".so");
}

static int list_installed(struct cli *cli, struct metric_error *err)
{
    char *folder = metric_install_path("agents");
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_agent, alphasort);
    int rc = count < 0 ? metric_fail_errno(err, "%s", folder) : 0;

    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;

        METRIC_PUSH(cli->operands, metric_arena_copy(&cli->arena, name, strlen(name) - strlen(".so")));
        free(entries[i]);
    }
    free(entries);
    free(folder);
    return rc;
}

int list_agents(struct cli *cli, const char *config, struct metric_error *err)
{
    struct metric_settings *settings;

    if (!config)
        return list_installed(cli, err);
    if (metricd_settings_open(&settings, config, err) < 0)
        return err->code;
    for (size_t i = 0; i < settings->agents.count; i++)
        METRIC_PUSH(cli->operands, metric_arena_strdup(&cli->arena, settings->agents.items[i].name));
    metricd_settings_unref(settings);
    return 0;
}
