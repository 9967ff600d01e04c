/* Loading, running and reloading.
 *
 * A reload makes a whole new set of rules beside the old one, and changes over only once that has passed its check and
 * has started. Signals come through a descriptor, so they are handled between two evaluations. */
#include "session.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { MOST_HOSTS = 10000 };

static const int64_t grace_after_signal = 3 * METRIC_SECOND;

/* The name that a live host gives itself need not be one that reaches it, and it is unknown until the host answers. */
static bool is_called(const struct pmie_session *session, const struct metric_context *context, const char *name)
{
    const struct metric_about *about = metric_context_about(context);

    return strcmp(about->origin, name) == 0 || (session->output.dry_run && strcmp(about->hostname, name) == 0);
}

/* The context for a host that a rule names. If only the syntax is being checked, any will do. */
static int find_host(void *state, const char *name, struct metric_context **out, struct metric_error *err)
{
    struct pmie_session *session = state;
    struct cli *cli = &session->cli;

    for (size_t i = 0; i < cli->contexts.count; i++) {
        *out = cli->contexts.items[i];
        if (session->syntax || is_called(session, *out, name))
            return 0;
    }
    if (session->output.dry_run)
        return metric_fail(err, -ENOENT, "no archive is of a host called %.200s; the first is of %.200s", name,
                           metric_context_about(cli->contexts.items[0])->hostname);
    if (cli->contexts.count >= MOST_HOSTS)
        return metric_fail(err, -E2BIG, "more than the limit of %d hosts", MOST_HOSTS);
    if (metric_context_open(out, &(struct metric_origin){METRIC_ORIGIN_HOST, metric_arena_strdup(&cli->arena, name)},
                            METRIC_NO_WAIT, err) < 0)
        return err->code;
    METRIC_PUSH(cli->contexts, *out);
    return cli_derive(cli, *out, err);
}

static void report(void *state, const char *text)
{
    struct pmie_session *session = state;

    cli_note(&session->cli, "%s", text);
    if (session->log_file && !session->runner) {
        metric_buffer_add_text(&session->early_notes, "pmie: ");
        metric_buffer_add_visible(&session->early_notes, text);
        metric_buffer_add_text(&session->early_notes, "\n");
    }
}

static bool fire(void *session, const struct metric_firing *firing)
{
    return runner_fire(((struct pmie_session *)session)->runner, firing);
}

static void show(void *session, const struct metric_outcome *outcome)
{
    output_outcome(&((struct pmie_session *)session)->output, outcome);
}

int session_load(struct pmie_session *session, const struct metric_rules *previous, struct metric_rules **out,
                 struct metric_error *err)
{
    const struct metric_rules_setup setup = {
        .interval = session->cli.window.interval,
        .host_count = session->default_hosts,
        .hosts = session->cli.contexts.items,
        .state = session,
        .find_host = find_host,
        .report = report,
        .fire = fire,
        .show = session->output.values ? show : NULL,
        .show_causes = session->output.causes,
    };
    struct metric_rules *rules = metric_rules_new(&setup);
    const struct metric_rules_status *status = metric_rules_status(rules);

    *out = rules;
    for (size_t i = 0; i < session->files.count; i++) {
        if (previous && strcmp(session->files.items[i], "-") == 0)
            return metric_fail(err, -ESPIPE, "standard input cannot be read again");
        if (metric_rules_add_path(rules, session->files.items[i], err) < 0)
            return err->code;
    }
    if (!session->syntax && metric_rules_check(rules, previous, err) < 0)
        return err->code;
    if (status->faults)
        return metric_fail(err, -EINVAL, "the rules have %zu %s", status->faults,
                           status->faults == 1 ? "fault" : "faults");
    if (status->statements == 0 && !session->check)
        return metric_fail(err, -EINVAL, "there is no rule or expression to evaluate");
    return 0;
}

static void reload(struct pmie_session *session)
{
    struct metric_window window = session->cli.window;
    struct metric_rules *rules = NULL;
    struct metric_error err;

    if (session->log_file && redirect_output(session->log_file, &err) < 0)
        cli_note(&session->cli, "%s", err.text);
    if (session_load(session, session->rules, &rules, &err) < 0 ||
        metric_rules_start(rules, &window, session->rules, &err) < 0) {
        cli_note(&session->cli, "%s; keeping the old rules", err.text);
        session->failed_reloads++;
        metric_rules_free(rules);
        return;
    }
    metric_rules_free(session->rules);
    session->rules = rules;
    cli_note(&session->cli, "reloaded");
}

static unsigned take_signal(int signals)
{
    struct signalfd_siginfo info;

    return read(signals, &info, sizeof info) == sizeof info ? info.ssi_signo : 0;
}

static int evaluate(struct pmie_session *session, int signals, bool *interrupted, struct metric_error *err)
{
    bool waits = cli_waits_for_samples(&session->cli);

    for (;;) {
        int rc = metric_rules_step(session->rules, signals, err);
        unsigned number = rc == METRIC_EAGAIN ? take_signal(signals) : 0;

        if (number == SIGHUP)
            reload(session);
        *interrupted = number == SIGINT || number == SIGTERM;
        if (*interrupted || rc == METRIC_EEND)
            return 0;
        if (rc < 0 && rc != METRIC_EAGAIN)
            return rc;
        cli_archive_notes(&session->cli);
        health_reporter_update(session->reporter, metric_rules_status(session->rules), session->failed_reloads);
        if (waits)
            fflush(stdout);
        if (ferror(stdout))
            return metric_fail(err, -EIO, "cannot write the output");
    }
}

/* Returns how many actions are still not done. */
static uint64_t await_actions(struct pmie_session *session, int signals, bool interrupted)
{
    int64_t deadline = interrupted ? metric_time_monotonic() + grace_after_signal : METRIC_NEVER;

    while (runner_counts(session->runner).pending && metric_time_monotonic() < deadline)
        if (poll(&(struct pollfd){signals, POLLIN}, 1, 10) > 0 && take_signal(signals) != SIGHUP)
            break;
    return runner_counts(session->runner).pending;
}

/* Returns a descriptor for the signals. A dry run has nothing to finish, so there they keep their usual meanings. */
static int catch_signals(const struct pmie_session *session)
{
    sigset_t set;

    if (session->output.dry_run)
        return -1;
    sigemptyset(&set);
    sigaddset(&set, SIGHUP);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGCHLD, SIG_DFL);
    /* A reader of `print` that has gone is one failed action, and no reason to stop the others. */
    if (!session->output.values)
        signal(SIGPIPE, SIG_IGN);
    return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

int session_run(struct pmie_session *session, int ready_fd, struct metric_error *err)
{
    int signals = catch_signals(session);
    bool interrupted = false;

    if (metric_rules_start(session->rules, &session->cli.window, NULL, err) < 0)
        return err->code;
    if (session->log_file && redirect_output(session->log_file, err) < 0)
        return err->code;
    fputs(metric_buffer_text(&session->early_notes), stderr);
    if (ready_fd >= 0 && !session->output.dry_run) /* a dry run ends by itself, and its caller waits for that */
        background_ready(ready_fd);
    output_begin(&session->output, session->cli.format);
    fflush(stdout);
    session->runner = runner_new(&session->cli, &session->output, &session->actions);
    if (!session->output.dry_run)
        session->reporter = health_reporter_start(&session->cli, session->files.items[0], session->runner);

    int rc = evaluate(session, signals, &interrupted, err);
    uint64_t pending = await_actions(session, signals, interrupted);
    const struct metric_rules_status *status = metric_rules_status(session->rules);

    /* A run that ends by itself is a script's, which should learn that not every rule was in force. */
    bool fell_short = status->faults || status->unknown || pending || runner_counts(session->runner).failed;
    if (fell_short && !interrupted)
        session->cli.failed = true;
    if (pending)
        cli_note(&session->cli, "%llu %s not finished", (unsigned long long)pending,
                 pending == 1 ? "action has" : "actions have");
    if (!health_reporter_stop(session->reporter) || pending) {
        /* Threads are still at work, so nothing can be released. */
        if (rc < 0)
            cli_note(&session->cli, "%s", err->text);
        fflush(stdout);
        _exit(rc < 0 || session->cli.failed);
    }
    runner_free(session->runner);
    return rc;
}
