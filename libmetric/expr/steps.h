/* Inside a plan. */
#ifndef EXPR_STEPS_H
#define EXPR_STEPS_H

#include "plan.h"

/* One definition within a plan. */
struct step {
    const struct definition *definition;
    struct expr_node *tree;
    size_t slot;
    METRIC_VECTOR(size_t) operands; /* slots */
    struct derived_plan *plan;
    const char *flaw; /* what rules it out, whatever the source */
    bool own;         /* it is the user's, and not a ready one */
    bool finished;    /* the steps that it uses have been added */
    bool usable;      /* it fits the source */
    struct metric_desc desc;
    struct metric_result result;
};

/* Where a result of the answer comes from. */
struct outlet {
    const struct step *step;
    size_t index; /* in the source's sample, if there is no step */
    const struct metric_desc *desc;
    uint32_t selector;
};

struct derived_plan {
    struct plan_setup setup;
    struct expr_pool pool;
    struct expr_names names;
    struct metric_query wanted;           /* by the caller */
    struct metric_query asked;            /* of the source */
    METRIC_VECTOR(struct step *) steps;   /* each after those that it uses */
    METRIC_VECTOR(struct step *) by_slot; /* NULL for a name that has no definition */

    const struct metric_catalog *source;
    struct metric_catalog *catalog;
    METRIC_VECTOR(struct outlet) outlets;
    size_t *indexes; /* by slot: where the source's samples have it, or SIZE_MAX */
    struct expr_host host;
    const struct metric_sample **held; /* by records, by slot: the sample that has its last discrete value */
};

#endif
