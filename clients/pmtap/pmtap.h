/* pmtap: what the user asked for, and the steps from that to a recorded run. */
#ifndef PMTAP_H
#define PMTAP_H

#include "taps.h"

#include <sys/types.h>

struct request {
    struct cli cli;
    char **command; /* or NULL, to attach to what is running */
    long pid;       /* 0 if none is known */
    const char *node, *cookie_file, *folder;
    long node_port, repeat, samples;
    int64_t duration;
    bool rbtrace, ruby_thread, quiet;
    struct taps taps;
};

struct signals;

/* Starts the agents that the taps need. `scratch` is the folder of ruby.h, or NULL. */
int agents_open(struct metric_context **out, const struct request *request, pid_t pid, const char *scratch,
                struct metric_error *err);
bool agent_is_installed(const char *name);

/* Looks at a running target: fails if it cannot be read, finds a node's pid, and drops taps that do not fit it. */
int target_inspect(struct request *request, const char *scratch, struct metric_error *err);

/* Records one run. Returns the exit status that pmtap should have, or an error. */
int record_run(struct request *request, struct signals *signals, const char *folder, const char *scratch,
               struct metric_error *err);

int compare_main(int argc, char **argv);

#endif
