/* The agent under test. It runs in a child, so that a crash is reported, and opening it again loads a new build. */
#ifndef DBPMDA_SUBJECT_H
#define DBPMDA_SUBJECT_H

#include "cli.h"

#include <sys/types.h>

struct subject {
    char name[256];                 /* as the user gave it */
    pid_t pid;                      /* 0 once it has ended */
    struct metric_context *context; /* NULL while none is open */
};

/* `agent` is one of the configuration file's, if there is a file; else an installed agent, a shared object or a Python
 * script. `keys` are its configuration, as a YAML map on one line, or NULL. */
int subject_open(struct subject *subject, const struct cli *cli, const char *config, const char *agent,
                 const char *keys, struct metric_error *err);
/* Fails if it does not end cleanly. */
int subject_close(struct subject *subject, struct metric_error *err);
/* For a call on its context that has failed: if the agent has crashed, says that instead, and closes it. */
int subject_explain(struct subject *subject, struct metric_error *err);

/* Appends the agents of the file, or else all the installed ones, to the operands. */
int subjects_list(struct cli *cli, const char *config, struct metric_error *err);

#endif
