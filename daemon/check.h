/* Checking a configuration in full, without letting any agent into this process. */
#ifndef DAEMON_CHECK_H
#define DAEMON_CHECK_H

#include <metric-private/host.h>

struct config_verdict {
    struct metric_error error; /* its code is 0 if all is well */
    enum metric_placement placements[METRIC_MOST_AGENTS];
};

/* Loads and configures each agent in a child, as the user that it would run as; but if `dry` and we are not root, as
 * ourselves. The caller must have no threads. */
struct config_verdict check_settings(const struct metric_settings *settings, bool dry);
/* Closes all but the standard descriptors and `kept`, in a new child. */
void close_all_but(int kept);

#endif
