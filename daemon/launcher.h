/* The launcher: a small process that keeps the daemon's first privileges, to start isolated agents with theirs.
 *
 * The daemon tells it only an agent's name. What to run, and as whom, it reads from the configuration file itself,
 * so a daemon that has been subverted can start nothing that the file does not ask for.
 *
 * The daemon never depends on its being awake. Whenever it is needed it is sent SIGCONT, in case it has been stopped,
 * and since that does not thaw a frozen cgroup, no wait for it is without an end. */
#ifndef DAEMON_LAUNCHER_H
#define DAEMON_LAUNCHER_H

#include "check.h"

struct launcher {
    pid_t pid;
    int socket;
    unsigned verdicts_owed; /* they come in the order in which they were asked for */
};

/* Forks it; call this before starting any thread. It checks `settings` at once, and sends a verdict. */
int launcher_start(struct launcher *launcher, const char *path, struct metric_settings *settings,
                   struct metric_error *err);
/* Waits a few seconds for it to end its children, and then kills it, which kills them. */
void launcher_stop(struct launcher *launcher);
/* Continues it, if it has been stopped. */
void launcher_wake(const struct launcher *launcher);

/* Has it read and check the file again, and send a verdict. */
int launcher_check(struct launcher *launcher, struct metric_error *err);
/* Blocks, unless its socket is readable. Fails if the launcher has gone. */
int launcher_verdict(struct launcher *launcher, struct config_verdict *verdict, struct metric_error *err);
/* Has it use the configuration that it last found good. */
void launcher_commit(struct launcher *launcher);
/* Has it start the agent, serving on `fd`. */
int launcher_launch(struct launcher *launcher, const char *agent, int fd, struct metric_error *err);

#endif
