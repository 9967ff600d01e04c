/* A plan answers one query that takes in derived metrics: it asks the source for their operands too, and turns each
 * of the source's samples into the one that was wanted. */
#ifndef EXPR_PLAN_H
#define EXPR_PLAN_H

#include "definitions.h"

struct plan_setup {
    const struct metric_derived *own, *ready; /* a name is sought in that order; `own` may be NULL */
    /* `unknown`, unless NULL, is the name that the source lacks. */
    void (*report)(void *state, const struct definition *definition, const char *problem, const char *unknown);
    void *state;
};

struct derived_plan;

/* It copies the query. The sets of definitions must outlive the plan. */
struct derived_plan *derived_plan_new(const struct plan_setup *setup, const struct metric_query *query);
/* What to ask the source. It begins with the selectors of the original. */
const struct metric_query *derived_plan_query(const struct derived_plan *plan);
/* For an archive's records, in which a discrete operand keeps its value until its next record or a gap. */
void derived_plan_by_records(struct derived_plan *plan);
/* Whether the plan was made for this query. */
bool derived_plan_answers(const struct derived_plan *plan, const struct metric_query *query);
/* These turn what the source gave into what was wanted, and give a new reference. */
struct metric_catalog *derived_plan_describe(struct derived_plan *plan, const struct metric_catalog *source);
struct metric_sample *derived_plan_sample(struct derived_plan *plan, const struct metric_sample *source);
void derived_plan_free(struct derived_plan *plan);

#endif
