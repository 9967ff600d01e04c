/* A group is the statements that share an interval, with the one query that serves them. */
#ifndef PMIE_ENGINE_GROUP_H
#define PMIE_ENGINE_GROUP_H

#include "engine.h"

#include <metric/sampler.h>

/* An instance that a rule names with #, on one host. */
struct named_instance {
    struct expr_node *node;
    uint32_t row, member;
    bool was_sought; /* the metric has answered, at some round */
    bool was_found, was_reported;
};

/* A host that the group's statements use. */
struct group_source {
    uint32_t host;
    struct metric_catalog *catalog; /* NULL until it has answered */
    size_t *indexes;                /* by slot: where its samples have the metric */
};

struct rule_group {
    struct metric_rules *rules;
    int64_t interval;
    METRIC_VECTOR(struct statement *) statements;
    METRIC_VECTOR(struct clause *) clauses;          /* of all those */
    METRIC_VECTOR(const struct expr_node *) metrics; /* every use of one */
    METRIC_VECTOR(struct named_instance) named;
    struct expr_names names; /* of the metrics, by slot */
    struct metric_query query;
    size_t source_count;
    struct group_source *sources;
    struct metric_context **contexts; /* of the sources */
    struct expr_host *hosts;          /* by the rules' numbers */
    struct problems of_names, of_values;
    struct metric_arena arena;

    /* While it runs. A group that names no metric has no sampler, and goes by the clock. */
    struct metric_sampler *sampler;
    const struct metric_round *round;
    int64_t time;    /* of the round that is ready, or is next */
    int64_t due;     /* with no sampler, the monotonic time of the next round */
    uint64_t rounds; /* how many have been evaluated */
    bool ready, ended;
};

/* A group is made empty, is given its statements, and is then prepared. From then on its statements' slots are its
 * own, until they are put into another group. */
struct rule_group *group_new(struct metric_rules *rules, int64_t interval);
void group_add(struct rule_group *group, struct statement *statement);
void group_prepare(struct rule_group *group);
void group_free(struct rule_group *group);
/* Takes a source's new descriptors. Returns false if it has those already. */
bool group_describe(struct rule_group *group, size_t source, const struct metric_catalog *catalog);

/* Sets the results of a source from a sample, which must outlast their use. Returns as group_describe does. */
bool group_take_sample(struct rule_group *group, size_t source, const struct metric_sample *sample);

/* Checks the statements against the descriptors, and reports what is newly wrong. While `thorough` it may wait for a
 * host to suggest a name. */
void group_check(struct rule_group *group, bool thorough, const struct metric_rules *previous);
/* Follows every check of a group that is to be evaluated. */
void group_share_numbers(struct rule_group *group);
/* Reports the metrics that have begun to fail, and named instances that are not there. */
void group_watch_values(struct rule_group *group);
/* For a check against live hosts, whose samples the group has: reports and counts named instances that are not there.
 */
void group_check_instances(struct rule_group *group);
/* After the last round, reports and counts the named instances that were never there. */
void group_conclude_instances(struct rule_group *group);
/* Reports the statements that can have no effect. */
void group_warn_of_idle(const struct rule_group *group);
/* After an archive's last round, reports the rules that it could never decide. */
void group_warn_of_undecided(const struct rule_group *group);
/* Reports the patterns that match none of the present instances, and the names after # that match several. */
void group_warn_of_patterns(const struct rule_group *group);

void problems_free(struct problems *problems);

#endif
