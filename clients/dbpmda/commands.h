/* The commands, one to a line. */
#ifndef DBPMDA_COMMANDS_H
#define DBPMDA_COMMANDS_H

#include "agent_process.h"

struct shell {
    struct cli *cli;
    const char *config; /* or NULL */
    struct agent_process process;
    bool timer, quitting;
};

/* A line's words after the command. Quotes keep spaces in a word. */
struct command_words {
    size_t count;
    const char **items;
    const char **rests; /* the line from each word on, as it was typed */
    struct metric_arena *arena;
};

/* Runs one line. An empty line or a comment does nothing. */
int command_run(struct shell *shell, const char *line, struct metric_error *err);

/* The commands that look at the open agent. The table in commands.c says what each takes and does. */

typedef int command_fn(struct shell *shell, const struct command_words *words, struct metric_error *err);

command_fn command_list, command_children, command_desc, command_text, command_label, command_fetch, command_instance,
    command_store, command_time, command_check;

#endif
