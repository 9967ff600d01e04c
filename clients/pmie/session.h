/* One run of pmie: its rules, and their life from loading to reloading to the end. */
#ifndef PMIE_SESSION_H
#define PMIE_SESSION_H

#include "pmie.h"

struct pmie_session {
    struct cli cli;
    struct cli_texts files;
    struct pmie_output output;
    struct action_options actions;
    const char *log_file;
    bool check, syntax, foreground;

    size_t default_hosts; /* the first of the cli's contexts; the rest are named by rules */
    struct metric_rules *rules;
    struct runner *runner;
    struct health_reporter *reporter;
    struct metric_buffer early_notes; /* for the log, which is opened only once all is well */
    uint64_t failed_reloads;
};

/* Reads and checks the files. Fails if a rule is wrong; unknown names and silent hosts are left to the caller.
 * `*out` is to be freed even if it fails. */
int session_load(struct pmie_session *session, const struct metric_rules *previous, struct metric_rules **out,
                 struct metric_error *err);
/* Evaluates the rules to the end of the window, or until a signal. `ready_fd`, unless -1, is for background_ready. */
int session_run(struct pmie_session *session, int ready_fd, struct metric_error *err);

#endif
