/* metric: the summary, or a command, which gets the options that came before its name as well as after. */
#include "views.h"

#include "cli.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const programs[] = {"pminfo",   "pmprobe",      "pmval",     "pmstat",       "pmrep",      "pmstore",
                                       "pmlogger", "pmlogsummary", "pmdumplog", "pmlogextract", "pmlogcheck", "pmie",
                                       "pmchart",  "pmproxy",      "pmtap",     "pmstap",       "pmpush",     "dbpmda"};

/* Whether this word is a shared option whose argument is the next word. */
static bool takes_next(const struct cli_shared_option *options, const char *word)
{
    for (const char *letter = word + 1; *letter; letter++)
        for (const struct cli_shared_option *shared = options; shared->option.name; shared++) {
            const struct cli_option *option = &shared->option;

            if (option->argument && option->argument[0] != '[' &&
                (word[1] == '-' ? strcmp(word + 2, option->name) == 0 : *letter == option->letter))
                return word[1] == '-' || !letter[1];
        }
    return false;
}

static int find_command(struct cli *cli, int argc, char **argv)
{
    const struct cli_shared_option *options = cli_shared_options(cli);
    int at = 1;

    while (at < argc && argv[at][0] == '-')
        at += 1 + takes_next(options, argv[at]);
    return at < argc ? at : 0;
}

/* Ours are beside this program, and never PCP's of the same name on PATH. Returns only if it fails. */
static int run_program(const char *command, char **argv, struct metric_error *err)
{
    struct metric_suggestion suggestion = {command};
    bool listed = false;

    metric_suggestion_offer(&suggestion, "top");
    metric_suggestion_offer(&suggestion, "dmcache");
    for (size_t i = 0; i < METRIC_COUNT(programs); i++) {
        listed = listed || strcmp(command, programs[i]) == 0;
        metric_suggestion_offer(&suggestion, programs[i]);
    }
    char *self = realpath("/proc/self/exe", NULL), *name = metric_format("%s%s", listed ? "" : "metric-", command);
    char *beside = metric_format("%s/%s", self ? dirname(self) : "/usr/bin", name);

    argv[0] = name;
    errno = ENOENT;
    if (!strchr(command, '/') && execv(beside, argv) < 0 && !listed && errno == ENOENT)
        execvp(name, argv);
    if (errno != ENOENT)
        metric_fail_errno(err, "cannot run %s", name);
    else if (suggestion.best && suggestion.distance == 0)
        metric_fail(err, -ENOENT, "%s is not installed: it is in another package, or was left out of the build", name);
    else if (suggestion.best)
        metric_fail(err, -ENOENT, "unknown command \"%s\"; did you mean %s?", command, suggestion.best);
    else
        metric_fail(err, -ENOENT, "unknown command \"%s\"; see --help", command);
    free(self);
    free(name);
    free(beside);
    return err->code;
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
