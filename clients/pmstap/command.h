/* The command of -c. It is forked first, and execs only once the probes are in place. */
#ifndef PMSTAP_COMMAND_H
#define PMSTAP_COMMAND_H

#include <metric/error.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <wordexp.h>

struct command {
    char *program;
    char **words; /* within one of the next two */
    char *shell_words[4];
    wordexp_t expansion;
    bool expanded;

    pid_t pid;
    int gate;                /* -1 once it has been let go */
    volatile int64_t *start; /* shared with it: when it execs */
};

/* Finds the program and its words. `line` must outlive the command. */
int command_find(struct command *command, const char *line, struct metric_error *err);
int command_fork(struct command *command, struct metric_error *err);
void command_release(struct command *command);
/* Collects a command that has ended, and fails unless it succeeded. */
int command_outcome(struct command *command, struct metric_error *err);
/* One that was never let go ends without running. */
void command_free(struct command *command);

#endif
