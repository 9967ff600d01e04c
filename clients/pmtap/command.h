/* The command: starting it as a shell would have, passing signals on, and learning how it ended. */
#ifndef PMTAP_COMMAND_H
#define PMTAP_COMMAND_H

#include <metric/error.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct signals {
    int fd; /* readable when some have come */
    sigset_t first_mask;
    struct sigaction first_on_child;
    int stop;           /* the latest of those that ask a program to end, or 0 */
    bool from_terminal; /* that one */
};

/* Call it before any thread starts. */
int signals_open(struct signals *signals, struct metric_error *err);
/* Takes those that have come, and passes on to `command`, unless that is 0, those that did not reach it anyway. */
void signals_take(struct signals *signals, pid_t command);
/* A shell stops its script at Ctrl-C only if that has killed its child. So if it killed the command, it kills us. */
void signals_end_like(const struct signals *signals, int status);

struct command {
    pid_t pid;
    int gate; /* -1 once it has been released */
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
bool command_has_ended(const struct command *command);
/* Waits for it, and gives its status as a shell would. One that was never released ends without having run. */
int command_finish(struct command *command, int *signal_number);

#endif
