/* Getting at the program that is to be recorded: the agents that read it, and what Ruby needs besides. */
#ifndef PMTAP_TARGET_H
#define PMTAP_TARGET_H

#include "pmtap.h"

/* A temporary folder for Ruby's expressions and for the files of its probe. */
struct scratch_folder {
    char *path; /* NULL if the taps need none */
    int lock;   /* tells other runs of pmtap that it is in use */
};

/* Makes the folder if the taps need one. Call scratch_close even if this fails. */
int scratch_open(struct scratch_folder *scratch, const struct tap_request *request, struct metric_error *err);
/* Removes it with all that it holds. */
void scratch_close(struct scratch_folder *scratch);
/* Has every Ruby that this process goes on to start load the probe. */
void ruby_set_environment(const struct tap_request *request, const char *scratch);

/* Whether the package with this agent is there. */
bool agent_is_installed(const char *name);
/* Starts the agents that the taps need, for the process `pid` unless that is 0. `scratch` is that folder, or NULL. */
int agents_open(struct metric_context **out, const struct tap_request *request, pid_t pid, const char *scratch,
                struct metric_error *err);

/* Looks at a running target: fails if it cannot be read, finds a node's pid, and drops taps that do not fit it. */
int target_inspect(struct tap_request *request, const char *scratch, struct metric_error *err);

#endif
