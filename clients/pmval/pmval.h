/* What pmval watches, and its ways of showing that. */
#ifndef PMVAL_PMVAL_H
#define PMVAL_PMVAL_H

#include "cli.h"

/* One metric on one source. */
struct watched {
    uint32_t selector;
    size_t source;
    struct metric_desc desc; /* only its name, if the host did not answer at the start */
};

/* A column of the text table. It stays when its instance goes, until a new instance redraws the heading. */
struct column {
    size_t watched;
    uint64_t id;
    char *title;
    int width;
};

struct pmval {
    struct cli *cli;
    struct metric_query query;
    unsigned flags; /* for the sampler */
    long precision, width;
    bool full_dates, show_times;
    METRIC_VECTOR(struct watched) watched;
    METRIC_VECTOR(struct column) columns;
};

/* The result of one of the query's selectors, or NULL if the sample, which may be NULL, has none. */
const struct metric_result *result_of(const struct metric_sample *sample, uint32_t selector);

/* Fills in the descriptors of what is watched. */
int check_metrics(struct pmval *pmval, struct metric_error *err);

void records_header(const struct pmval *pmval);
int records_round(void *state, const struct metric_round *round, struct metric_error *err);

void text_header(const struct pmval *pmval);
int text_round(void *state, const struct metric_round *round, struct metric_error *err);
void text_free(struct pmval *pmval);

#endif
