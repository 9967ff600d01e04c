/* pmtap: what the user asked for, and the two things that it can do.
 *
 * taps.c says which metrics to record, and target.c starts the agents that give them. run.c takes the samples while
 * the command of command.c runs. lines.c turns each sample into flat lines, which output.c writes. summary.c adds
 * the samples up, and compare.c sets two summaries side by side. */
#ifndef PMTAP_H
#define PMTAP_H

#include "taps.h"

#include <sys/types.h>

struct tap_request {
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

/* Records one run. Returns the exit status that pmtap should have, or an error. */
int record_run(struct tap_request *request, struct signals *signals, const char *folder, const char *scratch,
               struct metric_error *err);

/* The main function of `pmtap compare`. */
int compare_main(int argc, char **argv);

#endif
