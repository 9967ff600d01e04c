/* The command: starting it as a shell would have, and learning how it ended. */
#ifndef PMTAP_COMMAND_H
#define PMTAP_COMMAND_H

#include "signals.h"

struct command {
    pid_t pid;
    int gate; /* -1 once it has been released */
    struct witness witness;
};

/* Fails with -ENOENT or -EACCES if exec would. */
int command_check(const char *name, struct metric_error *err);
/* The exit status that a shell gives for such a failure. */
int command_failure_status(int code);

/* Forks, but holds the child back. So it is small when it is replaced, and does not run unless it can be recorded. */
int command_prepare(struct command *command, char **words, const struct signals *signals, struct metric_error *err);
/* Returns once it runs. */
int command_release(struct command *command, const char *name, struct metric_error *err);
/* Reaps the orphans that have come to us, but leaves the command itself as a zombie, to be sampled. */
bool command_has_ended(struct command *command);
/* Waits for it, and gives its status as a shell would. One that was never released ends without having run. */
int command_finish(struct command *command, int *signal_number);

#endif
