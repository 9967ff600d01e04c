/* The parts of pmie. */
#ifndef PMIE_PMIE_H
#define PMIE_PMIE_H

#include "cli.h"

#include <metric/rules.h>

/* output.c: what goes to standard output. */
struct output {
    enum cli_format format;
    bool values, annotated, causes, times; /* -v, -V, -W and -e */
    bool rehearsal;                        /* on an archive, where no action is run */
};

void output_header(const struct output *output);
void output_outcome(const struct output *output, const struct metric_outcome *outcome);
/* The line for a print or an alarm, or for any action in a rehearsal. */
void output_action_line(const struct output *output, const struct metric_action *action,
                        const struct metric_firing *firing, struct metric_buffer *line);
void add_json_value(struct metric_buffer *json, const struct metric_figure *figure);

/* payload.c: a webhook's body. */
void webhook_payload(const struct metric_action *action, const struct metric_firing *firing,
                     struct metric_buffer *json);

/* perform.c: one action, with all that it needs, so that it can outlive its rules. */
struct job {
    enum metric_action_kind kind;
    struct metric_buffer text, variables;
    char *url;
};

struct action_options {
    const char *syslog_socket;
    int64_t timeout;
};

void job_prepare(struct job *job, const struct output *output, const struct metric_action *action,
                 const struct metric_firing *firing);
/* Takes as long as the action does. */
int job_perform(const struct job *job, const struct action_options *options, struct metric_error *err);
void job_free(struct job *job);

/* runner.c: hold-offs, `&` and `|`, and the threads that keep actions from holding up evaluation. */
struct runner;

struct action_counts {
    uint64_t succeeded, failed, pending;
    char last_failure[512];
};

struct runner *runner_new(const struct cli *cli, const struct output *output, const struct action_options *options);
/* Never waits for an action. Returns false if all were held off. */
bool runner_fire(struct runner *runner, const struct metric_firing *firing);
struct action_counts runner_counts(struct runner *runner);
/* Only once no action is pending. */
void runner_free(struct runner *runner);

/* publish.c: metricd.pmie.*, stored by a thread of its own. */
struct publisher;

struct publisher *publisher_start(const struct cli *cli, const char *rule_file, struct runner *runner);
/* These accept NULL. */
void publisher_update(struct publisher *publisher, const struct metric_rules_status *status, uint64_t failed_reloads);
/* False if its thread is stuck on a silent daemon, and has been left so. */
bool publisher_stop(struct publisher *publisher);

/* background.c: -l. */
/* Returns in a child. The parent exits with 0 after background_ready, or else with 1. */
int background_begin(int *ready_fd, struct metric_error *err);
void background_ready(int ready_fd);
/* Appends standard output and standard error to the file. */
int redirect_output(const char *path, struct metric_error *err);

#endif
