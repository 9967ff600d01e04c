/* Starting and stopping the agent. */
#include "subject.h"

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

static const int64_t time_to_close = 10 * METRIC_SECOND, time_to_die = 2 * METRIC_SECOND;

static const struct cli *logging_cli;

static void log_line(const char *line)
{
    cli_note(logging_cli, "%s", line);
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) > strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static int settings_for(struct metric_settings **out, const char *agent, const char *keys, struct metric_error *err)
{
    struct metric_span rest = metric_span_trim(metric_span_of(keys ? keys : ""));
    struct metric_buffer text = {0};
    bool script = ends_with(agent, ".py"), file = script || ends_with(agent, ".so") || strchr(agent, '/');

    if (file && access(agent, R_OK) < 0)
        return metric_fail_errno(err, "%s", agent);
    if (rest.length >= 2 && rest.start[0] == '{' && rest.start[rest.length - 1] == '}')
        rest = (struct metric_span){rest.start + 1, rest.length - 2};
    metric_buffer_printf(&text, "agents: {%s", script ? "python: {scripts: " : file ? "test: {path: " : "");
    metric_buffer_add_json(&text, agent);
    metric_buffer_printf(&text, "%s%.*s}}", file ? ", " : ": {", METRIC_SPAN_ARGS(rest));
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

/* Returns 0 if it ended cleanly, 1 if it is still running, or a failure. */
static int await_end(struct subject *subject, int64_t patience, struct metric_error *err)
{
    int64_t deadline = metric_time_monotonic() + patience;
    int status = 0;

    while (subject->pid && waitpid(subject->pid, &status, WNOHANG) == 0) {
        if (metric_time_monotonic() >= deadline)
            return 1;
        usleep(2000);
    }
    subject->pid = 0;
    if (WIFSIGNALED(status))
        return metric_fail(err, METRIC_EAGENT, "the agent crashed, with signal %d (%s)", WTERMSIG(status),
                           strsignal(WTERMSIG(status)));
    return status ? metric_fail(err, METRIC_EAGENT, "the agent exited with status %d", WEXITSTATUS(status)) : 0;
}

static int start(struct subject *subject, struct metric_settings *settings, const char *agent, const char *folder,
                 struct metric_error *err)
{
    struct sockaddr_un address = {AF_UNIX};
    char origin[sizeof address.sun_path + 8];
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), report[2] = {-1, -1};

    snprintf(address.sun_path, sizeof address.sun_path, "%s/agent", folder);
    snprintf(origin, sizeof origin, "unix:%s", address.sun_path);
    fflush(stdout);
    bool ready = listener >= 0 && bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
                 listen(listener, 1) == 0 && pipe2(report, O_CLOEXEC | O_NONBLOCK) == 0;
    pid_t pid = ready ? fork() : -1;
    if (pid == 0)
        host_agent(settings, agent, listener, report[1]);
    int rc = pid < 0 ? metric_fail_errno(err, "cannot start a process for the agent") : 0;
    close(listener);
    close(report[1]);

    subject->pid = pid < 0 ? 0 : pid;
    if (rc == 0)
        rc = metric_context_open(&subject->context, &(struct metric_origin){METRIC_ORIGIN_HOST, origin}, 0, err);
    if (rc < 0 && pid > 0) {
        if (await_end(subject, time_to_die, err) >= 0 && read(report[0], err, sizeof *err) != sizeof *err)
            metric_fail(err, METRIC_EAGENT, "the agent %s while it was being loaded", subject->pid ? "hung" : "exited");
        rc = err->code;
    }
    close(report[0]);
    unlink(address.sun_path);
    return rc;
}

static void end_by_force(struct subject *subject)
{
    if (subject->pid && kill(subject->pid, SIGKILL) == 0)
        waitpid(subject->pid, NULL, 0);
    subject->pid = 0;
}

int subject_open(struct subject *subject, const struct cli *cli, const char *config, const char *agent,
                 const char *keys, struct metric_error *err)
{
    char folder[] = "/tmp/dbpmda-XXXXXX";
    struct metric_settings *settings = NULL;

    *subject = (struct subject){0};
    snprintf(subject->name, sizeof subject->name, "%s", agent);
    logging_cli = cli;
    if (config && keys)
        return metric_fail(err, -EINVAL, "the agent's keys come from %s, so no others can be given", config);
    if ((config ? metricd_settings_open(&settings, config, err) : settings_for(&settings, agent, keys, err)) < 0)
        return err->code;

    const struct metric_agent_settings *listed =
        config ? metricd_settings_agent(settings, agent) : settings->agents.items;
    if (listed && (listed->user || listed->capabilities.count))
        cli_note(cli, "agent %s runs as you, whatever its \"user\" and \"capabilities\" say", listed->name);
    int rc = !listed            ? metric_fail(err, -ENOENT, "%s has no agent \"%s\"", config, agent)
             : !mkdtemp(folder) ? metric_fail_errno(err, "cannot make a folder in /tmp")
                                : start(subject, settings, listed->name, folder, err);
    rmdir(folder);
    metricd_settings_unref(settings);
    if (rc < 0)
        end_by_force(subject);
    return rc;
}

int subject_close(struct subject *subject, struct metric_error *err)
{
    metric_context_close(subject->context);
    subject->context = NULL;

    int rc = await_end(subject, time_to_close, err);
    end_by_force(subject);
    return rc > 0 ? metric_fail(err, METRIC_ETIMEOUT, "the agent hung while it was being closed") : rc;
}

int subject_explain(struct subject *subject, struct metric_error *err)
{
    struct metric_catalog *catalog = NULL;
    struct metric_error unused;

    /* Its socket is gone, so only a connection that is still there can answer. */
    if (metric_context_describe(subject->context, &(struct metric_query){1, &(struct metric_selector){"none"}},
                                &catalog, &unused) == 0) {
        metric_catalog_unref(catalog);
        return err->code;
    }
    if (await_end(subject, time_to_die, err) == 0)
        metric_fail(err, METRIC_EAGENT, "the agent exited");
    end_by_force(subject);
    subject_close(subject, &unused);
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

int subjects_list(struct cli *cli, const char *config, struct metric_error *err)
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
