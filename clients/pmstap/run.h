/* Running a script to its end. */
#ifndef PMSTAP_RUN_H
#define PMSTAP_RUN_H

#include "cli.h"
#include "command.h"
#include <metric-private/probe.h>

struct script_run {
    struct cli *cli;
    struct probed_command *command;
    int64_t duration; /* or 0 */
    bool verbose, check_only;
};

/* Compiles the script and, unless `check_only`, attaches it, lets the command go, and runs it until it ends. */
int run_script(const struct script_run *run, const struct probe_options *options, struct metric_error *err);

#endif
