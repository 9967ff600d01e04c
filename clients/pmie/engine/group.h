/* A group is the statements that share an interval, with the one query that serves them. */
#ifndef PMIE_ENGINE_GROUP_H
#define PMIE_ENGINE_GROUP_H

#include "engine.h"

#include <metric/sampler.h>

struct group_source {
    uint32_t host;
    struct metric_catalog *catalog; /* NULL until it has answered */
    size_t *indexes;                /* by slot: where its samples have the metric */
};

struct group {
    struct metric_rules *rules;
    int64_t interval;
    METRIC_VECTOR(struct statement *) statements;
    METRIC_VECTOR(const struct expr_node *) metrics; /* every use of one */
    struct expr_names names;
    struct metric_query query;
    size_t source_count;
    struct group_source *sources;
    struct metric_context **contexts; /* of the sources */
    struct expr_host *hosts;          /* by the rules' numbers */
    struct troubles of_names, of_values;
    struct metric_arena arena;

    /* While it runs. A group that names no metric has no sampler, and goes by the clock. */
    struct metric_sampler *sampler;
    const struct metric_round *round;
    int64_t time, due;
    uint64_t rounds;
    bool ready, ended;
};

/* With an interval of 0, it has every statement. Its statements' slots are its own until another group is made. */
struct group *group_new(struct metric_rules *rules, int64_t interval);
void group_free(struct group *group);
/* Takes a source's new descriptors. Returns false if it has those already. */
bool group_describe(struct group *group, size_t source, const struct metric_catalog *catalog);

/* Checks the statements against the descriptors, and reports what is newly wrong. While `thorough` it may wait for a
 * host to suggest a name. */
void group_check(struct group *group, bool thorough, const struct metric_rules *previous);
/* Follows every check of a group that is to be evaluated. */
void group_share_numbers(struct group *group);
/* Reports the metrics that have begun to fail, and named instances that are not there. */
void group_watch_values(struct group *group);
/* Reports the statements that can have no effect. */
void group_warn_of_idle(const struct group *group);
/* After an archive's last round, reports the rules that it could never decide. */
void group_warn_of_undecided(const struct group *group);
/* Reports the patterns that match none of the present instances. */
void group_warn_of_patterns(const struct group *group);

void troubles_free(struct troubles *troubles);

#endif
