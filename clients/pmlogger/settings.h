/* What to record, from where, and how much of it to keep. */
#ifndef PMLOGGER_SETTINGS_H
#define PMLOGGER_SETTINGS_H

#include "keep.h"

#include <metric/archive.h>
#include <metric/config.h>

#define ONCE METRIC_NEVER /* the interval of metrics that are recorded once in each file, and after each gap */
#define USUAL_INTERVAL 0  /* stands for the default interval */

enum rule_state { RULE_ON, RULE_OFF, RULE_MAYBE };

struct rule {
    struct metric_selector selector;
    enum rule_state state;
    bool mandatory;
    bool by_number; /* its instances may be ids, which only the logger can match */
    int64_t interval;
    struct metric_node_list except; /* subtrees and globs that it passes over */
    const char *place;              /* FILE:LINE, or NULL if the user did not write it */
};

/* All zeros at first. */
struct settings {
    struct metric_arena arena;
    struct metric_config *config;
    METRIC_VECTOR(struct rule) rules;
    struct metric_node_list hosts;
    bool hosts_apart; /* even a single one has a subfolder, so that adding another later moves nothing */
    int64_t interval; /* the default one */
    bool all;         /* subtrees take in costly metrics */
    struct keep keep; /* the limits that were given */
    struct metric_writer_options writer; /* but for those limits */
};

/* Reads YAML or PCP's syntax, whichever the file is in. */
int settings_read(struct settings *settings, const char *path, struct metric_error *err);
int settings_parse_pcp(struct settings *settings, const char *path, const char *text, struct metric_error *err);
/* Adds a rule that records `metric` or `metric[instances]`. */
int settings_add_metric(struct settings *settings, const char *text, struct rule rule, struct metric_error *err);
/* Unless there are rules for what to record, adds those for everything, with processes once a minute. */
void settings_finish(struct settings *settings);
void settings_free(struct settings *settings);

int check_interval(int64_t interval, struct metric_error *err);

#endif
