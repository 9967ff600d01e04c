/* dbpmda: drives one agent by hand, with no daemon. */
#include "check.h"
#include "commands.h"
#include "print.h"

#include <errno.h>
#include <metric-private/text.h>
#include <unistd.h>

enum { LONGEST_LINE = 65536 };

static const char *config, *keys;
static bool echo, ignored;
static long samples = 5;

static int take_interval(struct cli *cli, const char *text, struct metric_error *err)
{
    return metric_interval_parse(text, &cli->window.interval, err);
}

// clang-format off
static const struct cli_option options[] = {
    {'c', "config",   "FILE", "take the agents from a daemon's configuration", CLI_TEXT, &config},
    {'k', "keys",     "YAML", "the agent's configuration, such as '{root: /mnt}'", CLI_TEXT, &keys},
    {'e', "echo",     NULL,   "print each command, after the prompt", CLI_FLAG, &echo},
    {'t', "interval", "TIME", "time between the samples of a check (default 200ms)", CLI_CALL, .call = take_interval},
    {'s', "samples",  "N",    "how many samples a check takes (default 5)", CLI_NUMBER, &samples, LEAST_SAMPLES, MOST_SAMPLES},
    {'i', "ignore-rc", NULL,  NULL, CLI_FLAG, &ignored},
    {'n', "namespace", "FILE", "metricd has no namespace files: an agent's table has its names", CLI_REFUSED},
    {0},
};
// clang-format on

static const struct cli_program program = {
    "dbpmda",
    "[AGENT [COMMAND...] | check [AGENT...]]",
    "Loads one agent with no daemon, and runs commands on it: those given, or those on standard input.\n"
    "An agent is the name of an installed one, FILE.so or FILE.py. The command help lists the commands.",
    "dbpmda ./mine.so                       at a prompt: list, desc, fetch, store, time, check ...\n"
    "dbpmda mine.py fetch 'time 1000'       run two commands\n"
    "dbpmda check mine.py                   look for mistakes\n"
    "dbpmda check                           in every installed agent\n"
    "dbpmda -c metricd.yaml check           in the agents of a configuration\n",
    options,
    CLI_FORMAT,
    200 * METRIC_MILLISECOND,
};

/* The first operand is the word "check", and the others are agents. */
static int check_all(struct cli *cli, struct metric_error *err)
{
    const struct metric_query everything = {1, &(struct metric_selector){""}};

    if (cli->operands.count == 1 && list_agents(cli, config, err) < 0)
        return err->code;
    if (cli->operands.count == 1)
        return metric_fail(err, -ENOENT, "there are no agents to check");
    check_begin(cli);
    for (size_t i = 1; i < cli->operands.count; i++) {
        struct agent_check check = {cli, cli->operands.items[i]};
        struct agent_process process;
        int rc = agent_process_open(&process, cli, config, check.agent, keys, err);

        if (rc == 0)
            check.errors = check_agent(&process, cli, &everything);
        if (rc < 0 || agent_process_close(&process, err) < 0)
            check_report(&check, ERROR, NULL, "%s", err->text);
        if (check.errors > 0)
            cli->failed = true;
    }
    return 0;
}

/* At a prompt, a command that fails is forgiven, and does not change the exit status. */
static void run_line(struct shell *shell, const char *line, bool forgiving)
{
    struct metric_error err;

    if (echo) {
        fputs("dbpmda> ", stdout);
        print_visible(line);
        putchar('\n');
    }
    fflush(stdout);
    if (command_run(shell, line, &err) < 0) {
        cli_note(shell->cli, "%s", err.text);
        if (!forgiving)
            shell->cli->failed = true;
    }
    fflush(stdout);
}

static int read_commands(struct shell *shell, struct metric_error *err)
{
    static char line[LONGEST_LINE + 2];
    bool prompting = isatty(STDIN_FILENO);

    for (size_t number = 1; !shell->quitting; number++) {
        if (prompting)
            fputs("dbpmda> ", stdout);
        fflush(stdout);
        if (!fgets(line, sizeof line, stdin)) {
            if (prompting)
                putchar('\n');
            break;
        }
        if (strcspn(line, "\n") > LONGEST_LINE)
            return metric_fail(err, -E2BIG, "line %zu is longer than the limit of %d bytes", number, LONGEST_LINE);
        struct metric_span text = {line, strcspn(line, "\n")};
        if (text.length > 0 && line[text.length - 1] == '\r')
            text.length--;
        line[text.length] = '\0';
        if (metricd_text_decode(&text, NULL, err) < 0)
            return metric_wrap(err, "standard input:%zu", number);
        run_line(shell, text.start, prompting);
    }
    return 0;
}

/* The first operand is the agent, and the others are commands. With none, commands come from standard input. */
static int run_commands(struct cli *cli, struct metric_error *err)
{
    struct shell shell = {cli, config};
    struct metric_error closing;

    if (keys && !cli->operands.count)
        return metric_fail(err, -EINVAL, "--keys needs an agent; see --help");
    if (cli->operands.count && agent_process_open(&shell.process, cli, config, cli->operands.items[0], keys, err) < 0)
        return err->code;
    for (size_t i = 1; i < cli->operands.count && !shell.quitting; i++)
        run_line(&shell, cli->operands.items[i], false);
    int rc = cli->operands.count > 1 ? 0 : read_commands(&shell, err);
    if (agent_process_close(&shell.process, &closing) < 0 && rc == 0)
        return metric_fail(err, closing.code, "%s", closing.text);
    return rc;
}

int main(int argc, char **argv)
{
    struct metric_error err;
    struct cli cli;

    cli_parse(&cli, &program, argc, argv);
    cli.window.samples = (uint64_t)samples;
    bool checking = cli.operands.count && strcmp(cli.operands.items[0], "check") == 0;
    int rc = checking ? check_all(&cli, &err) : run_commands(&cli, &err);
    return cli_finish(&cli, rc, &err);
}
