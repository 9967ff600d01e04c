/* A ranking that is being made, and its panels. */
#ifndef CHART_FINDINGS_H
#define CHART_FINDINGS_H

#include "rank.h"

#include <math.h>

enum { BEFORE = 1 };

struct candidate {
    const struct series *series[2]; /* the second is from the baseline; one of them may then be NULL */
    struct finding finding;
    double factor;
    bool folded;
};

/* The second of each pair is the baseline's. */
struct job {
    struct figure *figure;
    const struct rank_request *request;
    size_t sides;
    struct reader readers[2];
    struct table tables[2];
    int64_t from[2], to[2], deadline;
    const struct series *pivot;
    double *means[2];
    METRIC_VECTOR(struct candidate) candidates;
};

static inline const double *means_of(struct job *job, size_t buffer, const struct series *series, size_t columns)
{
    for (size_t i = 0; i < columns; i++)
        job->means[buffer][i] = series ? series_at(series, i).mean : NAN;
    return job->means[buffer];
}

static inline const struct identity *identity_of_candidate(const struct candidate *candidate)
{
    return &candidate->series[candidate->series[0] ? 0 : BEFORE]->is;
}

/* Gives the figure its grid, and panels for the first `top` candidates. */
void present_findings(struct job *job, size_t top);

#endif
