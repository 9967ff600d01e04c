/* The agent under test. It runs in a child, so that a crash is reported, and opening it again loads a new build. */
#ifndef DBPMDA_AGENT_PROCESS_H
#define DBPMDA_AGENT_PROCESS_H

#include "cli.h"

#include <sys/types.h>

struct agent_process {
    char name[256];                 /* as the user gave it */
    pid_t pid;                      /* 0 once it has ended */
    struct metric_context *context; /* NULL while none is open */
};

/* `agent` is one of the configuration file's, if there is a file; else an installed agent, a shared object or a Python
 * script. `keys` are its configuration, as a YAML map on one line, or NULL. */
int agent_process_open(struct agent_process *process, const struct cli *cli, const char *config, const char *agent,
                       const char *keys, struct metric_error *err);
/* Fails if it does not end cleanly. */
int agent_process_close(struct agent_process *process, struct metric_error *err);
/* For a call on its context that has failed: if the agent has crashed, says that instead, and closes it. */
int agent_process_explain(struct agent_process *process, struct metric_error *err);

/* Appends the agents of the file, or else all the installed ones, to the operands. */
int list_agents(struct cli *cli, const char *config, struct metric_error *err);

#endif
