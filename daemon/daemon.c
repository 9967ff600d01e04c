/* Starting, reloading and stopping.
 *
 * A configuration is put in force in steps, so that a bad one changes nothing. The launcher checks it, loading each
 * agent in a throwaway child, and sends back a verdict. We then bind any new addresses, have the host start and stop
 * agents, and only then commit: old addresses are closed, and the launcher uses the new file. The old one is served all
 * the while. */
#include "daemon.h"

#include "log.h"
#include "notify.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

/* Longer than the launcher waits for an agent that hangs while it is checked. */
enum { SECONDS_FOR_VERDICT = 15 };

/* Says that a configuration is in force, once its agents have started too. */
static void announce(struct daemon *daemon)
{
    struct metric_buffer addresses = {0};
    bool first = !daemon->listeners.accepting;

    if (daemon->applying || !daemon->settled)
        return;
    malloc_trim(0); /* of what reading the configuration and building the namespace took */
    listeners_start(&daemon->listeners);
    listeners_describe(&daemon->listeners, &addresses);
    log_printf("%s; listening on %s", first ? "ready" : "reloaded", metric_buffer_text(&addresses));
    metric_buffer_free(&addresses);
    if (first)
        notify_ready();
}

static void on_settled(void *data)
{
    struct daemon *daemon = data;

    daemon->settled = true;
    announce(daemon);
}

static int launch(void *data, const char *agent, int fd, struct metric_error *err)
{
    return launcher_launch(&((struct daemon *)data)->launcher, agent, fd, err);
}

/* The addresses have been proposed, and are committed or abandoned here. */
static int apply(struct daemon *daemon, const struct metric_settings *settings, const struct config_verdict *verdict,
                 struct metric_error *err)
{
    daemon->applying = true;
    daemon->settled = false;
    int rc = metricd_host_configure(daemon->host, settings, verdict->placements, err);
    daemon->applying = false;
    if (rc < 0) {
        listeners_abandon(&daemon->listeners);
        return rc;
    }
    launcher_commit(&daemon->launcher);
    listeners_commit(&daemon->listeners, settings);
    announce(daemon);
    return 0;
}

static void end_reload(struct daemon *daemon)
{
    uv_timer_stop(&daemon->verdict_timer);
    metricd_settings_unref(daemon->proposed);
    daemon->proposed = NULL;
}

static void fail_reload(struct daemon *daemon, const struct metric_error *cause)
{
    daemon->failed_reloads++;
    log_printf("%s; keeping the old configuration", cause->text);
    end_reload(daemon);
}

static int check_same_user(const struct metric_settings *settings, struct metric_error *err)
{
    struct privilege privilege;

    if (privilege_find(&privilege, settings, NULL, err) < 0)
        return err->code;
    return privilege.user ? metric_node_fail(settings->user, err, "a change of user needs a restart") : 0;
}

static void begin_reload(struct daemon *daemon);

static void on_verdict_late(uv_timer_t *timer)
{
    struct daemon *daemon = timer->data;
    struct metric_error err;

    launcher_wake(&daemon->launcher);
    daemon->seconds_waited++;
    if (daemon->seconds_waited < SECONDS_FOR_VERDICT)
        return;
    metric_fail(&err, METRIC_ETIMEOUT, "the launcher did not check the file within %d s", SECONDS_FOR_VERDICT);
    fail_reload(daemon, &err);
    if (daemon->reload_again)
        begin_reload(daemon);
}

static void begin_reload(struct daemon *daemon)
{
    struct metric_error err;

    daemon->reload_again = daemon->proposed != NULL;
    if (daemon->reload_again)
        return;
    if (metricd_settings_open(&daemon->proposed, daemon->path, &err) < 0 ||
        check_same_user(daemon->proposed, &err) < 0 || launcher_check(&daemon->launcher, &err) < 0) {
        fail_reload(daemon, &err);
        return;
    }
    daemon->seconds_waited = 0;
    uv_timer_start(&daemon->verdict_timer, on_verdict_late, 1000, 1000);
}

static int finish_reload(struct daemon *daemon, const struct config_verdict *verdict, struct metric_error *err)
{
    if (verdict->error.code)
        return metric_fail(err, verdict->error.code, "%s", verdict->error.text);
    for (size_t i = 0; i < daemon->proposed->agents.count; i++)
        if (verdict->placements[i] == METRIC_LEFT_OUT)
            return metric_fail(err, -EAGAIN, "the file changed while it was being read");
    if (listeners_propose(&daemon->listeners, daemon->proposed, err) < 0 ||
        apply(daemon, daemon->proposed, verdict, err) < 0)
        return err->code;
    daemon->reloads++;
    end_reload(daemon);
    return 0;
}

static void on_verdict(uv_poll_t *poll, int status, int events)
{
    struct daemon *daemon = poll->data;
    struct config_verdict verdict;
    struct metric_error err;

    (void)status;
    (void)events;
    if (launcher_verdict(&daemon->launcher, &verdict, &err) < 0) {
        uv_poll_stop(poll);
        log_line(err.text);
        verdict.error = err;
    }
    if (daemon->launcher.verdicts_owed > 0) /* this one is for a reload that was given up */
        return;
    if (daemon->proposed && finish_reload(daemon, &verdict, &err) < 0)
        fail_reload(daemon, &err);
    if (daemon->reload_again)
        begin_reload(daemon);
}

static void on_signal(uv_signal_t *handle, int number)
{
    if (number == SIGHUP)
        begin_reload(handle->data);
    else
        uv_stop(handle->loop);
}

static void watch_signals_and_launcher(struct daemon *daemon)
{
    static const int numbers[METRIC_COUNT(daemon->signals)] = {SIGHUP, SIGINT, SIGTERM};

    for (size_t i = 0; i < METRIC_COUNT(numbers); i++) {
        uv_signal_init(&daemon->loop, &daemon->signals[i]);
        daemon->signals[i].data = daemon;
        uv_signal_start(&daemon->signals[i], on_signal, numbers[i]);
    }
    uv_timer_init(&daemon->loop, &daemon->verdict_timer);
    daemon->verdict_timer.data = daemon;
    uv_poll_init(&daemon->loop, &daemon->verdicts, daemon->launcher.socket);
    daemon->verdicts.data = daemon;
    uv_poll_start(&daemon->verdicts, UV_READABLE, on_verdict);
}

/* Binding comes before giving up root, and agents after. */
static int start_serving(struct daemon *daemon, const struct metric_settings *settings,
                         const struct config_verdict *verdict, struct metric_error *err)
{
    struct privilege privilege;

    daemon->listeners.loop = &daemon->loop;
    if (privilege_find(&privilege, settings, NULL, err) < 0 ||
        listeners_propose(&daemon->listeners, settings, err) < 0 || privilege_assume(&privilege, err) < 0)
        return err->code;
    daemon->host = metricd_host_new(&daemon->loop, &(struct metric_host_hooks){log_line, launch, on_settled, daemon});
    if (metricd_server_new(&daemon->server, &daemon->loop, daemon->host, NULL, NULL, err) < 0 ||
        metricd_host_build_in(daemon->host, &own_metrics, daemon, err) < 0)
        return err->code;
    daemon->listeners.server = daemon->server;
    return apply(daemon, settings, verdict, err);
}

static int serve(struct daemon *daemon, const struct metric_settings *settings, const struct config_verdict *verdict,
                 struct metric_error *err)
{
    int rc = uv_loop_init(&daemon->loop);

    if (rc < 0)
        return metric_fail(err, rc, "cannot start an event loop: %s", uv_strerror(rc));
    watch_signals_and_launcher(daemon);
    rc = start_serving(daemon, settings, verdict, err);
    if (rc == 0)
        uv_run(&daemon->loop, UV_RUN_DEFAULT);

    listeners_close(&daemon->listeners);
    metricd_server_close(daemon->server);
    metricd_host_close(daemon->host);
    metricd_settings_unref(daemon->proposed);
    uv_close((uv_handle_t *)&daemon->verdicts, NULL);
    uv_close((uv_handle_t *)&daemon->verdict_timer, NULL);
    for (size_t i = 0; i < METRIC_COUNT(daemon->signals); i++)
        uv_close((uv_handle_t *)&daemon->signals[i], NULL);
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    uv_loop_close(&daemon->loop);
    return rc;
}

int daemon_run(const char *path, struct metric_settings *settings, struct metric_error *err)
{
    struct daemon daemon = {.path = path, .started = metric_time_monotonic()};
    struct config_verdict verdict;
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    signal(SIGPIPE, SIG_IGN);
    signal(SIGHUP, SIG_IGN); /* until there is something to reload */

    int rc = launcher_start(&daemon.launcher, path, settings, err);
    if (rc == 0)
        rc = launcher_verdict(&daemon.launcher, &verdict, err);
    if (rc == 0 && verdict.error.code)
        rc = metric_fail(err, verdict.error.code, "%s", verdict.error.text);
    if (rc == 0)
        rc = serve(&daemon, settings, &verdict, err);
    launcher_stop(&daemon.launcher);
    return rc;
}
