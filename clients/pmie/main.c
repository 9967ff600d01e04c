/* pmie: evaluates rules on hosts, or tries them on archives. */
#include "session.h"

#include <errno.h>
#include <unistd.h>

static struct pmie_session session = {.actions = {"/dev/log", 600 * METRIC_SECOND}};
static bool ignored;

static int take_timeout(struct cli *cli, const char *text, struct metric_error *err)
{
    (void)cli;
    if (metric_interval_parse(text, &session.actions.timeout, err) < 0)
        return err->code;
    return session.actions.timeout > 0 ? 0 : metric_fail(err, -ERANGE, "\"%s\" must be more than zero", text);
}

// clang-format off
static const struct cli_option options[] = {
    {'c', "config",         "FILE", "rules from a file or a folder, like an operand", CLI_TEXTS, &session.files},
    {'C', "check",          NULL,   "check syntax, names, units and instance domains, and exit", CLI_FLAG, &session.check},
    {0,   "syntax",         NULL,   "check the syntax alone, asking no host, and exit", CLI_FLAG, &session.syntax},
    {'v', "values",         NULL,   "print the value of every statement", CLI_FLAG, &session.output.values},
    {'V', "verbose",        NULL,   "the same, with hosts and instances", CLI_FLAG, &session.output.annotated},
    {'W', "causes",         NULL,   "print the values that make each condition true", CLI_FLAG, &session.output.causes},
    {'e', "timestamp",      NULL,   "put the time beside those", CLI_FLAG, &session.output.times},
    {'l', "logfile",        "FILE", "append all output to a file, and run in the background", CLI_OUTPUT, &session.log_file},
    {'f', "foreground",     NULL,   "stay in the foreground, even with -l", CLI_FLAG, &session.foreground},
    {0,   "action-timeout", "TIME", "give up on a shell or a webhook after so long (default 10m)", CLI_CALL, .call = take_timeout},
    {0,   "syslog-socket",  "PATH", "where syslog actions go (default /dev/log)", CLI_TEXT, &session.actions.syslog_socket},
    {'F', "systemd",        NULL,   NULL, CLI_FLAG, &session.foreground},
    {'q', "quiet",          NULL,   NULL, CLI_FLAG, &ignored},
    {'b', "buffer",         NULL,   NULL, CLI_FLAG, &ignored},
    {'P', "primary",        NULL,   NULL, CLI_FLAG, &ignored},
    {'j', "stomp",          "FILE", "the stomp action is not supported; use webhook or shell", CLI_REFUSED},
    {'d', "interact",       NULL,   "there is no interactive mode; try -v on an archive", CLI_REFUSED},
    {'U', "username",       "USER", "pmie does not change user; start it as the one that it should be", CLI_REFUSED},
    {0,   "reduce",         "HOW",  "rules see each step's own values; for peaks, use a shorter delta and max_sample", CLI_REFUSED},
    {0,   "records",        NULL,   "rules are evaluated in even steps; set -t to the archive's interval", CLI_REFUSED},
    {0},
};
// clang-format on

static struct cli_program program = {
    "pmie",
    "[FILE|FOLDER...]",
    "Evaluates rules, and acts on those that are true. On an archive, it prints what it would have done.",
    "pmie -C my.pmie                           check the rules\n"
    "pmie -a /var/log/metricd my.pmie          when would they have fired?\n"
    "pmie -H hosts.txt /usr/share/metricd/rules/system.pmie\n"
    "echo 'disk.dev.total > 10;' | pmie -V -t 1\n",
    options,
    CLI_SOURCE | CLI_MANY | CLI_WINDOW | CLI_FORMAT | CLI_WAITS | CLI_NO_ZONE_NOTE,
    10 * METRIC_SECOND,
};

static int list_files(struct cli *cli, struct metric_error *err)
{
    const char **items = metric_arena_alloc(&cli->arena, session.files.count + cli->operands.count + 1, sizeof *items);
    size_t count = 0;

    for (size_t i = 0; i < session.files.count; i++)
        items[count++] = session.files.items[i];
    for (size_t i = 0; i < cli->operands.count; i++)
        items[count++] = cli->operands.items[i];
    if (count == 0 && isatty(STDIN_FILENO))
        return metric_fail(err, -EINVAL, "it needs a file of rules, or - to type them; see --help");
    if (count == 0)
        items[count++] = "-";
    session.files = (struct cli_texts){count, items};
    return 0;
}

/* Sets the options that others imply. */
static void complete_options(const struct cli *cli)
{
    if (session.output.causes)
        session.output.annotated = true;
    if (session.output.annotated)
        session.output.values = true;
    /* A check needs names now, so without a daemon it takes those of the default agents. */
    if (session.check && !session.syntax && cli->origins.count == 0)
        program.features &= ~(unsigned)CLI_WAITS;
    if (session.syntax)
        session.check = true;
}

static int run(struct cli *cli, struct metric_error *err)
{
    int ready_fd = -1;

    complete_options(cli);
    if (list_files(cli, err) < 0)
        return err->code;
    if (session.log_file && !session.foreground && !session.check && background_begin(&ready_fd, err) < 0)
        return err->code;
    if (cli_open(cli, err) < 0)
        return err->code;
    if (cli_has_history(cli)) {
        session.output.dry_run = true;
        session.output.times = true;
    }
    session.default_hosts = cli->contexts.count;
    if (session_load(&session, NULL, &session.rules, err) < 0)
        return err->code;
    if (!session.check)
        return session_run(&session, ready_fd, err);

    const struct metric_rules_status *status = metric_rules_status(session.rules);
    if (status->unknown || status->unreachable)
        cli->failed = true;
    return 0;
}

int main(int argc, char **argv)
{
    struct metric_error err;

    cli_parse(&session.cli, &program, argc, argv);
    int rc = run(&session.cli, &err);
    metric_rules_free(session.rules);
    output_free(&session.output);
    metric_buffer_free(&session.early_notes);
    return cli_finish(&session.cli, rc, &err);
}
