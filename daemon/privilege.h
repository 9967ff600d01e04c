/* Who the daemon and its isolated agents run as. */
#ifndef DAEMON_PRIVILEGE_H
#define DAEMON_PRIVILEGE_H

#include <metric-private/settings.h>
#include <sys/types.h>

struct privilege {
    const char *user; /* NULL to stay as we are */
    uid_t uid;
    gid_t gid;
    bool limited; /* to the capabilities below */
    uint64_t capabilities;
};

/* That of an agent; or of the daemon, if `agent` is NULL. */
int privilege_find(struct privilege *privilege, const struct metric_settings *settings,
                   const struct metric_agent_settings *agent, struct metric_error *err);
/* For good. Call it before starting any thread. */
int privilege_assume(const struct privilege *privilege, struct metric_error *err);

#endif
