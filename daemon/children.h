/* The launcher's children, one for each isolated agent. A child ends by itself when the daemon closes its socket; one
 * that is dismissed and lingers, being frozen, is killed. */
#ifndef DAEMON_CHILDREN_H
#define DAEMON_CHILDREN_H

#include <metric-private/settings.h>
#include <sys/types.h>

struct agent_process {
    pid_t pid;
    char agent[64];
    int64_t kill_at; /* 0 unless dismissed */
};

struct children {
    METRIC_VECTOR(struct agent_process) running;
};

/* Dismisses any earlier child of that agent. */
void children_start(struct children *children, const struct metric_settings *settings, const char *agent, int fd);
/* NULL settings dismiss them all. */
void children_dismiss_unlisted(struct children *children, const struct metric_settings *settings);
/* Reaps and kills. Returns the milliseconds until one is to be killed, or -1 if none is. */
int children_tend(struct children *children);

#endif
