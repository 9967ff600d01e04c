/* metric: the summary, or a command, which gets the options that came before its name as well as after. */
#include "views.h"

#include "cli.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

/* The clients that are run by their own names. Any other command NAME is the program metric-NAME. */
static const char *const programs[] = {PROGRAMS};

static bool needs_argument(const struct cli_option *option)
{
    return option->argument && option->argument[0] != '[';
}

static bool long_option_needs_argument(const struct cli_shared_option *options, const char *name)
{
    for (const struct cli_shared_option *shared = options; shared->option.name; shared++)
        if (strcmp(name, shared->option.name) == 0)
            return needs_argument(&shared->option);
    return false;
}

static bool letter_needs_argument(const struct cli_shared_option *options, char letter)
{
    for (const struct cli_shared_option *shared = options; shared->option.name; shared++)
        if (letter == shared->option.letter)
            return needs_argument(&shared->option);
    return false;
}

/* Whether this word is a shared option whose argument is the next word. */
static bool takes_next(const struct cli_shared_option *options, const char *word)
{
    if (word[1] == '-')
        return long_option_needs_argument(options, word + 2);
    for (const char *letter = word + 1; *letter; letter++)
        if (letter_needs_argument(options, *letter))
            return letter[1] == '\0'; /* or else the rest of the word is the argument */
    return false;
}

/* The position of the first word that is neither an option nor its argument, or 0. */
static int find_command(struct cli *cli, int argc, char **argv)
{
    const struct cli_shared_option *options = cli_shared_options(cli);
    int at = 1;

    while (at < argc && argv[at][0] == '-')
        at += takes_next(options, argv[at]) ? 2 : 1;
    return at < argc ? at : 0;
}

static bool is_program(const char *command)
{
    for (size_t i = 0; i < METRIC_COUNT(programs); i++)
        if (strcmp(command, programs[i]) == 0)
            return true;
    return false;
}

static int fail_not_found(const char *command, const char *program, struct metric_error *err)
{
    struct metric_suggestion suggestion = {command};

    metric_suggestion_offer(&suggestion, "top");
    metric_suggestion_offer(&suggestion, "dmcache");
    for (size_t i = 0; i < METRIC_COUNT(programs); i++)
        metric_suggestion_offer(&suggestion, programs[i]);
    if (!suggestion.best)
        return metric_fail(err, -ENOENT, "unknown command \"%s\"; see --help", command);
    if (suggestion.distance > 0)
        return metric_fail(err, -ENOENT, "unknown command \"%s\"; did you mean %s?", command, suggestion.best);
    return metric_fail(err, -ENOENT, "%s is not installed: it is in another package, or was left out of the build",
                       program);
}

/* Returns errno, if it returns. */
static int execute_beside_us(char **argv)
{
    char *self = realpath("/proc/self/exe", NULL);
    char *path = metric_format("%s/%s", self ? dirname(self) : "/usr/bin", argv[0]);

    execv(path, argv);

    int cause = errno;
    free(self);
    free(path);
    return cause;
}

/* Ours are beside this program, and never PCP's of the same name on PATH. Returns only if it fails. */
static int run_program(const char *command, char **argv, struct metric_error *err)
{
    bool is_ours = is_program(command);
    char *name = metric_format("%s%s", is_ours ? "" : "metric-", command);
    int cause = ENOENT;

    argv[0] = name;
    if (!strchr(command, '/')) {
        cause = execute_beside_us(argv);
        if (cause == ENOENT && !is_ours) {
            execvp(name, argv);
            cause = errno;
        }
    }
    errno = cause;

    int rc = cause == ENOENT ? fail_not_found(command, name, err) : metric_fail_errno(err, "cannot run %s", name);
    free(name);
    return rc;
}

int main(int argc, char **argv)
{
    struct cli cli = {.program = &(struct cli_program){"metric"}};
    struct metric_error err;
    int at = find_command(&cli, argc, argv);
    const char *command = argv[at];

    metric_arena_free(&cli.arena);
    if (at == 0)
        return summary_main(argc, argv);
    memmove(&argv[at], &argv[at + 1], (size_t)(argc - at) * sizeof *argv);
    if (strcmp(command, "dmcache") == 0)
        return dmcache_main(argc - 1, argv);
    return cli_finish(&cli, run_program(command, argv, &err), &err);
}
