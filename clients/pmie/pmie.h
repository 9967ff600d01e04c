/* The parts of pmie.
 *
 * The engine, in the folder of that name, evaluates the rules and says which actions are due. The program reaches it
 * through <metric/rules.h>, as any other would. session.c drives it, and hands each firing to the runner, which turns
 * the actions into jobs and has threads perform them. */
#ifndef PMIE_PMIE_H
#define PMIE_PMIE_H

#include "cli.h"
#include "record.h"

#include <metric/rules.h>

static inline const char *firing_status(const struct metric_firing *firing)
{
    return firing->recovered ? "resolved" : "firing";
}

/* output.c: what goes to standard output. Only the evaluating thread uses it. */
struct pmie_output {
    bool values, annotated, causes, times; /* -v, -V, -W and -e */
    bool dry_run;                          /* the samples are of the past, so actions are printed and not run */
    struct record_writer records;
    struct metric_buffer pending; /* what `records` writes into */
};

/* Chooses the format, and prints its heading if it has one. */
void output_begin(struct pmie_output *output, enum cli_format format);
/* Prints the values of a statement. */
void output_outcome(struct pmie_output *output, const struct metric_outcome *outcome);
/* Appends the line for a print or an alarm, or for any action in a dry run. */
void output_action_line(struct pmie_output *output, const struct metric_action *action,
                        const struct metric_firing *firing, struct metric_buffer *line);
void output_free(struct pmie_output *output);

/* payload.c: a webhook's body. */
void webhook_payload(const struct metric_action *action, const struct metric_firing *firing,
                     struct metric_buffer *json);

/* perform.c: one action, with all that it needs, so that it can outlive its rules. */
struct action_job {
    enum metric_action_kind kind;
    struct metric_buffer text;
    struct metric_buffer variables; /* for a shell, as metric_action_text gives them */
    char *url;
};

struct action_options {
    const char *syslog_socket;
    int64_t timeout;
};

/* Writes out the action's text. In a dry run, every job is one that prints. */
void job_prepare(struct action_job *job, struct pmie_output *output, const struct metric_action *action,
                 const struct metric_firing *firing);
/* Takes as long as the action does. */
int job_perform(const struct action_job *job, const struct action_options *options, struct metric_error *err);
void job_free(struct action_job *job);

/* runner.c: hold-offs, `&` and `|`, and the threads that keep actions from holding up evaluation. */
struct runner;

struct action_counts {
    uint64_t succeeded, failed, pending;
    char last_failure[512];
};

/* It borrows the cli and the output. */
struct runner *runner_new(const struct cli *cli, struct pmie_output *output, const struct action_options *options);
/* Never waits for an action. Returns false if all were held off. */
bool runner_fire(struct runner *runner, const struct metric_firing *firing);
/* Any thread may ask. */
struct action_counts runner_counts(struct runner *runner);
/* Only once no action is pending. */
void runner_free(struct runner *runner);

/* health_reporter.c: metricd.pmie.*, stored by a thread of its own. */
struct health_reporter;

/* NULL, after a note, if it cannot start. The cli and the runner must outlive it. */
struct health_reporter *health_reporter_start(const struct cli *cli, const char *rule_file, struct runner *runner);
/* These accept NULL. */
void health_reporter_update(struct health_reporter *reporter, const struct metric_rules_status *status,
                            uint64_t failed_reloads);
/* False if its thread is stuck on a silent daemon, and has been left so. */
bool health_reporter_stop(struct health_reporter *reporter);

/* background.c: -l. */
/* Returns in a child. The parent exits with 0 after background_ready, or else waits, and ends as the child does. */
int background_begin(int *ready_fd, struct metric_error *err);
void background_ready(int ready_fd);
/* Appends standard output and standard error to the file. */
int redirect_output(const char *path, struct metric_error *err);

#endif
