/* Running a script to its end. */
#ifndef PMSTAP_RUN_H
#define PMSTAP_RUN_H

#include "cli.h"
#include "command.h"
#include <metric-private/probe.h>

struct run {
    struct cli *cli;
    struct command *command;
    int64_t duration; /* or 0 */
    bool verbose, check_only;
};

int run_script(const struct run *run, const struct probe_options *options, struct metric_error *err);

#endif
