/* What pmval watches, and its ways of showing that. */
#ifndef PMVAL_PMVAL_H
#define PMVAL_PMVAL_H

#include "cli.h"

/* One metric on one source. */
struct watched {
    uint32_t selector;       /* its position in the query */
    size_t source;           /* and in the cli's contexts */
    struct metric_desc desc; /* only its name, if the host did not answer at the start */
};

/* A column of the text table. It stays when its instance goes, until a new instance redraws the heading. */
struct value_column {
    size_t watched; /* its position among those watched */
    uint64_t id;    /* of the instance, or 0 */
    char *title;
    int width;
};

struct pmval {
    struct cli *cli;
    struct metric_query query;
    unsigned flags; /* for the sampler */
    long precision, width;
    bool full_dates;
    const char *time_format; /* of the time that begins a row of text; "" for none */
    METRIC_VECTOR(struct watched) watched;
    METRIC_VECTOR(struct value_column) columns;
};

/* The result of one of the query's selectors, or NULL if the sample, which may be NULL, has none. */
const struct metric_result *result_of(const struct metric_sample *sample, uint32_t selector);

/* Fails if a metric or an instance is unknown, or if no host answers. Fills in the descriptors of what is watched. */
int check_metrics(struct pmval *pmval, struct metric_error *err);

/* The text table: what comes before its rows, a row as cli_watch wants it, and the release of its columns. */
void text_header(const struct pmval *pmval);
int text_round(void *state, const struct metric_round *round, struct metric_error *err);
void text_free(struct pmval *pmval);

#endif
