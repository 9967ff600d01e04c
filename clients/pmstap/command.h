/* The command of -c. It is forked first, and execs only once the probes are in place. */
#ifndef PMSTAP_COMMAND_H
#define PMSTAP_COMMAND_H

#include <metric/error.h>
#include <stdint.h>
#include <sys/types.h>

struct command {
    char *program;
    pid_t pid;
    int gate;                /* -1 once it has been let go */
    volatile int64_t *start; /* shared with it: when it execs */
};

/* Finds the program alone. */
int command_find(struct command *command, const char *line, struct metric_error *err);
int command_fork(struct command *command, const char *line, struct metric_error *err);
void command_release(struct command *command);
/* Collects a command that has ended, and fails unless it succeeded. */
int command_outcome(struct command *command, struct metric_error *err);
/* One that was never let go ends without running. */
void command_free(struct command *command);

#endif
