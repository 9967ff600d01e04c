/* The command: starting it as a shell would have, passing signals on to it, and learning how it ended. */
#ifndef PMTAP_COMMAND_H
#define PMTAP_COMMAND_H

#include "gate.h"

#include <signal.h>

/* A process that tells which signals were sent to our whole group; see command.c. All zeros is none. */
struct group_listener {
    pid_t pid; /* 0 once it has been reaped */
    int socket;
    bool started;
};

/* All zeros is no command. */
struct tapped_command {
    struct gate gate;
    struct group_listener listener;
};

struct signals {
    int fd;              /* readable when some have come */
    sigset_t first_mask; /* these two are as we found them, for the command to inherit */
    struct sigaction first_on_child;
    int stop;           /* the latest of those that ask a program to end, or 0 */
    bool from_terminal; /* that one */
};

/* Blocks nearly all signals, so that they come through `fd`. Call it before any thread starts. */
int signals_open(struct signals *signals, struct metric_error *err);
/* Takes those that have come. Unless `command` is NULL, passes on those that did not reach it anyway. */
void signals_take(struct signals *signals, struct tapped_command *command);
/* A shell stops its script at Ctrl-C only if that has killed its child. So if it killed the command, it kills us. */
void signals_end_like(const struct signals *signals, int status);

/* Fails with -ENOENT or -EACCES if exec would. */
int command_check(const char *name, struct metric_error *err);
/* Forks, but holds the child back. So it is small when it is replaced, and does not run unless it can be recorded.
 * `words` are the last of our own arguments. Call command_free even if this fails. */
int command_prepare(struct tapped_command *command, char **words, const struct signals *signals,
                    struct metric_error *err);
/* Lets it go, and returns once it runs. */
int command_release(struct tapped_command *command, const char *name, struct metric_error *err);
/* Reaps the orphans that have come to us, but leaves the command itself as a zombie, to be sampled. */
bool command_has_ended(struct tapped_command *command);
/* Waits for it, and gives its status as a shell would. One that was never released ends without having run. */
int command_finish(struct tapped_command *command, int *signal_number);
/* Ends the group listener. */
void command_free(struct tapped_command *command);

#endif
