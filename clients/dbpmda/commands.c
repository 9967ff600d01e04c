/* Reading a command, and those that concern dbpmda itself. */
#include "commands.h"

#include "print.h"

#include <errno.h>
#include <time.h>

static command_fn command_help;

static int command_close(struct shell *shell, const struct words *words, struct metric_error *err)
{
    (void)words;
    return subject_close(&shell->subject, err);
}

/* PCP's forms name more than the file: `open dso PATH INIT DOMAIN` and `open pipe PYTHON SCRIPT`. */
static int command_open(struct shell *shell, const struct words *words, struct metric_error *err)
{
    const char *agent = words->items[0], *keys = words->count > 1 ? words->rests[1] : NULL;

    if (keys && (strcmp(agent, "dso") == 0 || strcmp(agent, "pipe") == 0)) {
        agent = words->items[agent[0] == 'd' ? 1 : words->count - 1];
        keys = NULL;
    }
    if (subject_close(&shell->subject, err) < 0)
        cli_note(shell->cli, "%s", err->text);
    return subject_open(&shell->subject, shell->cli, shell->config, agent, keys, err);
}

static int command_timer(struct shell *shell, const struct words *words, struct metric_error *err)
{
    if (strcmp(words->items[0], "on") != 0 && strcmp(words->items[0], "off") != 0)
        return metric_fail(err, -EINVAL, "\"%s\" is neither on nor off", words->items[0]);
    shell->timer = strcmp(words->items[0], "on") == 0;
    return 0;
}

static int command_wait(struct shell *shell, const struct words *words, struct metric_error *err)
{
    int64_t time;

    (void)shell;
    if (metric_interval_parse(words->items[0], &time, err) < 0)
        return err->code;
    nanosleep(&(struct timespec){time / METRIC_SECOND, time % METRIC_SECOND}, NULL);
    return 0;
}

static int command_status(struct shell *shell, const struct words *words, struct metric_error *err)
{
    (void)words;
    (void)err;
    fputs("Agent: ", stdout);
    print_visible(shell->subject.context ? shell->subject.name : "none is open");
    if (shell->subject.context)
        printf(", in process %d", shell->subject.pid);
    printf("\nTimer: %s\n", shell->timer ? "on" : "off");
    return 0;
}

static int command_profile(struct shell *shell, const struct words *words, struct metric_error *err)
{
    (void)shell;
    (void)words;
    return metric_fail(err, -ENOTSUP, "there are no profiles; choose instances with fetch METRIC[INSTANCE,...]");
}

static int command_quit(struct shell *shell, const struct words *words, struct metric_error *err)
{
    (void)words;
    (void)err;
    shell->quitting = true;
    return 0;
}

#define ANY SIZE_MAX

// clang-format off
static const struct command {
    const char *name, *operands;
    size_t least, most;
    bool needs_agent;
    command_fn *run;
    const char *help; /* NULL for PCP's other name for something */
} commands[] = {
    {"open",     "AGENT [KEYS]",   1, ANY, false, command_open,     "load an installed agent, FILE.so or FILE.py; KEYS are like {root: /mnt}"},
    {"close",    "",               0, 0,   false, command_close,    "unload it"},
    {"list",     "[NAME...]",      0, ANY, true,  command_list,     "the metrics, each with one line of help"},
    {"traverse", "[NAME...]",      0, ANY, true,  command_list},
    {"children", "[SUBTREE]",      0, 1,   true,  command_children, "the next level of names"},
    {"desc",     "[NAME...]",      0, ANY, true,  command_desc,     "type, instance domain, semantics and units"},
    {"text",     "[NAME...]",      0, ANY, true,  command_text,     "all the help"},
    {"label",    "[NAME...]",      0, ANY, true,  command_label,    "labels"},
    {"instance", "INDOM|METRIC",   1, 1,   true,  command_instance, "the members of an instance domain"},
    {"fetch",    "[NAME...]",      0, ANY, true,  command_fetch,    "values; a name may end in [INSTANCE,...]"},
    {"store",    "METRIC VALUE",   2, 2,   true,  command_store,    "set a writable metric, or METRIC[INSTANCE]"},
    {"time",     "[N] [NAME...]",  0, ANY, true,  command_time,     "fetch N times (100), and show how long that takes"},
    {"check",    "[NAME...]",      0, ANY, true,  command_check,    "look for mistakes"},
    {"timer",    "on|off",         1, 1,   false, command_timer,    "show how long each command takes"},
    {"wait",     "TIME",           1, 1,   false, command_wait,     "pause"},
    {"status",   "",               0, 0,   false, command_status,   "what is open"},
    {"profile",  "",               0, ANY, false, command_profile},
    {"help",     "",               0, ANY, false, command_help,     "this list"},
    {"quit",     "",               0, 0,   false, command_quit,     "leave"},
    {"exit",     "",               0, 0,   false, command_quit},
};
// clang-format on

static int command_help(struct shell *shell, const struct words *words, struct metric_error *err)
{
    (void)shell;
    (void)words;
    (void)err;
    for (size_t i = 0; i < METRIC_COUNT(commands); i++)
        if (commands[i].help)
            printf("%-9s%-15s%s\n", commands[i].name, commands[i].operands, commands[i].help);
    return 0;
}

/* Within [ ], quotes are kept, for the list of instances to read. */
static int split(struct words *words, const char *line, struct metric_error *err)
{
    char *next = metric_arena_alloc(words->arena, strlen(line) + 1, 1);

    words->items = metric_arena_alloc(words->arena, strlen(line) / 2 + 1, sizeof *words->items);
    words->rests = metric_arena_alloc(words->arena, strlen(line) / 2 + 1, sizeof *words->rests);
    while (*(line += strspn(line, " \t\r\n")) && *line != '#') {
        bool listing = false;
        char quote = 0;

        words->rests[words->count] = line;
        words->items[words->count++] = next;
        for (; *line && (quote || listing || !strchr(" \t\r\n", *line)); line++) {
            bool toggles = quote ? *line == quote : *line == '"' || *line == '\'';

            if (toggles)
                quote = quote ? 0 : *line;
            else if (!quote && (*line == '[' || *line == ']'))
                listing = *line == '[';
            if (!toggles || listing)
                *next++ = *line;
        }
        next++;
        if (quote)
            return metric_fail(err, -EINVAL, "a quote is not closed");
    }
    return 0;
}

static int dispatch(struct shell *shell, struct words words, struct metric_error *err)
{
    struct metric_suggestion suggestion = {words.items[0]};
    const struct command *command = NULL;

    for (size_t i = 0; i < METRIC_COUNT(commands); i++) {
        command = strcmp(commands[i].name, words.items[0]) == 0 ? &commands[i] : command;
        metric_suggestion_offer(&suggestion, commands[i].name);
    }
    if (!command)
        return suggestion.best ? metric_fail(err, -EINVAL, "unknown command \"%s\"; did you mean %s?", words.items[0],
                                             suggestion.best)
                               : metric_fail(err, -EINVAL, "unknown command \"%s\"; try help", words.items[0]);
    words = (struct words){words.count - 1, words.items + 1, words.rests + 1, words.arena};
    if (words.count < command->least || words.count > command->most)
        return metric_fail(err, -EINVAL, "usage: %s %s", command->name, command->operands);
    if (command->needs_agent && !shell->subject.context)
        return metric_fail(err, -EINVAL, "%s: no agent is open; use open AGENT", command->name);

    int64_t began = metric_time_monotonic();
    int rc = command->run(shell, &words, err);
    if (rc < 0 && command->needs_agent && shell->subject.context)
        return subject_explain(&shell->subject, err);
    if (shell->timer && command->needs_agent)
        fprintf(shell->cli->format == CLI_TEXT_FORMAT ? stdout : stderr, "Timer: %.6f seconds\n",
                (double)(metric_time_monotonic() - began) / METRIC_SECOND);
    return rc;
}

int command_run(struct shell *shell, const char *line, struct metric_error *err)
{
    struct metric_arena arena = {0};
    struct words words = {.arena = &arena};
    int rc = split(&words, line, err);

    if (rc == 0 && words.count)
        rc = dispatch(shell, words, err);
    metric_arena_free(&arena);
    return rc;
}
