/* Reading a command, and those that concern dbpmda itself. */
#include "commands.h"

#include "print.h"

#include <errno.h>
#include <time.h>

static command_fn command_help;

static int command_close(struct shell *shell, const struct command_words *words, struct metric_error *err)
{
    (void)words;
    return agent_process_close(&shell->process, err);
}

/* PCP's forms name more than the file: `open dso PATH INIT DOMAIN` and `open pipe PYTHON SCRIPT`. */
static int command_open(struct shell *shell, const struct command_words *words, struct metric_error *err)
{
    const char *agent = words->items[0];
    const char *keys = NULL;

    if (words->count > 1 && strcmp(agent, "dso") == 0)
        agent = words->items[1];
    else if (words->count > 1 && strcmp(agent, "pipe") == 0)
        agent = words->items[words->count - 1];
    else if (words->count > 1)
        keys = words->rests[1];
    if (agent_process_close(&shell->process, err) < 0)
        cli_note(shell->cli, "%s", err->text);
    return agent_process_open(&shell->process, shell->cli, shell->config, agent, keys, err);
}

static int command_timer(struct shell *shell, const struct command_words *words, struct metric_error *err)
{
    if (strcmp(words->items[0], "on") != 0 && strcmp(words->items[0], "off") != 0)
        return metric_fail(err, -EINVAL, "\"%s\" is neither on nor off", words->items[0]);
    shell->timer = strcmp(words->items[0], "on") == 0;
    return 0;
}

static int command_wait(struct shell *shell, const struct command_words *words, struct metric_error *err)
{
    int64_t time;

    (void)shell;
    if (metric_interval_parse(words->items[0], &time, err) < 0)
        return err->code;
    nanosleep(&(struct timespec){time / METRIC_SECOND, time % METRIC_SECOND}, NULL);
    return 0;
}

static int command_status(struct shell *shell, const struct command_words *words, struct metric_error *err)
{
    (void)words;
    (void)err;
    fputs("Agent: ", stdout);
    print_visible(shell->process.context ? shell->process.name : "none is open");
    if (shell->process.context)
        printf(", in process %d", shell->process.pid);
    printf("\nTimer: %s\n", shell->timer ? "on" : "off");
    return 0;
}

static int command_profile(struct shell *shell, const struct command_words *words, struct metric_error *err)
{
    (void)shell;
    (void)words;
    return metric_fail(err, -ENOTSUP, "there are no profiles; choose instances with fetch METRIC[INSTANCE,...]");
}

static int command_quit(struct shell *shell, const struct command_words *words, struct metric_error *err)
{
    (void)words;
    (void)err;
    shell->quitting = true;
    return 0;
}

#define ANY SIZE_MAX
#define BLANKS " \t\r\n"

// clang-format off
static const struct shell_command {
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

static int command_help(struct shell *shell, const struct command_words *words, struct metric_error *err)
{
    (void)shell;
    (void)words;
    (void)err;
    for (size_t i = 0; i < METRIC_COUNT(commands); i++)
        if (commands[i].help)
            printf("%-9s%-15s%s\n", commands[i].name, commands[i].operands, commands[i].help);
    return 0;
}

/* Copies the word at `*line` to `word` without its quotes, and moves `*line` past it. Within [ ], spaces do not end it
 * and quotes are kept, for the list of instances to read. Returns false if a quote is not closed. */
static bool take_word(const char **line, char *word)
{
    bool in_brackets = false;
    char open_quote = '\0';
    const char *at = *line;

    for (; *at; at++) {
        bool opens_quote = !open_quote && (*at == '"' || *at == '\'');
        bool closes_quote = *at == open_quote;

        if (!open_quote && !in_brackets && strchr(BLANKS, *at))
            break;
        if (opens_quote)
            open_quote = *at;
        else if (closes_quote)
            open_quote = '\0';
        else if (!open_quote && (*at == '[' || *at == ']'))
            in_brackets = *at == '[';
        if (in_brackets || !(opens_quote || closes_quote))
            *word++ = *at;
    }
    *word = '\0';
    *line = at;
    return !open_quote;
}

static int split(struct command_words *words, const char *line, struct metric_error *err)
{
    size_t most_words = strlen(line) / 2 + 1;
    char *next = metric_arena_alloc(words->arena, strlen(line) + 1, 1);

    words->items = metric_arena_alloc(words->arena, most_words, sizeof *words->items);
    words->rests = metric_arena_alloc(words->arena, most_words, sizeof *words->rests);
    for (;;) {
        line += strspn(line, BLANKS);
        if (*line == '\0' || *line == '#')
            return 0;
        words->rests[words->count] = line;
        words->items[words->count++] = next;
        if (!take_word(&line, next))
            return metric_fail(err, -EINVAL, "a quote is not closed");
        next += strlen(next) + 1;
    }
}

/* Returns NULL, and fails, if there is none. */
static const struct shell_command *find_command(const char *name, struct metric_error *err)
{
    struct metric_suggestion suggestion = {name};

    for (size_t i = 0; i < METRIC_COUNT(commands); i++) {
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
        metric_suggestion_offer(&suggestion, commands[i].name);
    }
    if (suggestion.best)
        metric_fail(err, -EINVAL, "unknown command \"%s\"; did you mean %s?", name, suggestion.best);
    else
        metric_fail(err, -EINVAL, "unknown command \"%s\"; try help", name);
    return NULL;
}

static int dispatch(struct shell *shell, struct command_words words, struct metric_error *err)
{
    const struct shell_command *command = find_command(words.items[0], err);

    if (!command)
        return err->code;
    words = (struct command_words){words.count - 1, words.items + 1, words.rests + 1, words.arena};
    if (words.count < command->least || words.count > command->most)
        return metric_fail(err, -EINVAL, "usage: %s %s", command->name, command->operands);
    if (command->needs_agent && !shell->process.context)
        return metric_fail(err, -EINVAL, "%s: no agent is open; use open AGENT", command->name);

    int64_t began = metric_time_monotonic();
    int rc = command->run(shell, &words, err);
    if (rc < 0 && command->needs_agent && shell->process.context)
        return agent_process_explain(&shell->process, err);
    if (shell->timer && command->needs_agent)
        fprintf(shell->cli->format == CLI_TEXT_FORMAT ? stdout : stderr, "Timer: %.6f seconds\n",
                (double)(metric_time_monotonic() - began) / METRIC_SECOND);
    return rc;
}

int command_run(struct shell *shell, const char *line, struct metric_error *err)
{
    struct metric_arena arena = {0};
    struct command_words words = {.arena = &arena};
    int rc = split(&words, line, err);

    if (rc == 0 && words.count)
        rc = dispatch(shell, words, err);
    metric_arena_free(&arena);
    return rc;
}
