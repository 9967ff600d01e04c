/* The commands, one to a line. */
#ifndef DBPMDA_COMMANDS_H
#define DBPMDA_COMMANDS_H

#include "subject.h"

struct shell {
    struct cli *cli;
    const char *config; /* or NULL */
    struct subject subject;
    bool timer, quitting;
};

/* A line's words after the command. Quotes keep spaces in a word. */
struct words {
    size_t count;
    const char **items;
    const char **rests; /* the line from each word on, as it was typed */
    struct metric_arena *arena;
};

int command_run(struct shell *shell, const char *line, struct metric_error *err);

/* Those that look at the open agent. */

typedef int command_fn(struct shell *shell, const struct words *words, struct metric_error *err);

command_fn command_list, command_children, command_desc, command_text, command_label, command_fetch, command_instance,
    command_store, command_time, command_check;

#endif
