/* The command of -c. It is forked first, and execs only once the probes are in place. */
#ifndef PMSTAP_COMMAND_H
#define PMSTAP_COMMAND_H

#include "gate.h"

#include <stdint.h>
#include <wordexp.h>

/* All zeros is no command. */
struct probed_command {
    char *program;
    char **words; /* within one of the next two */
    char *shell_words[4];
    wordexp_t expansion;
    bool expanded;

    struct gate gate;
    volatile int64_t *start; /* shared with it: when it execs */
};

/* Finds the program and its words. `line` must outlive the command. */
int command_find(struct probed_command *command, const char *line, struct metric_error *err);
/* Forks the child, which runs the program once its gate is opened. */
int command_fork(struct probed_command *command, struct metric_error *err);
/* Collects a command that has ended, and fails unless it succeeded. */
int command_outcome(struct probed_command *command, struct metric_error *err);
/* One whose gate was never opened ends without running. Any other is left running. */
void command_free(struct probed_command *command);

#endif
