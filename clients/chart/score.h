/* The statistics behind rankings. Each takes the means of a series' columns, with NaN in gaps. */
#ifndef CHART_SCORE_H
#define CHART_SCORE_H

#include <stddef.h>

struct moments {
    size_t count;
    double mean, deviation, min, max;
    double memory; /* the correlation of each value with the one before it, from 0 to 1 */
};

struct moments moments_of(const double *values, size_t count);

/* From 0 to 1: how far it swings beside its size, and how much the swings last rather than flicker. */
double interest_score(const struct moments *series);
/* From 0 to about 1: how far the mean moved beside its size, and how unlikely that is from the noise alone. */
double change_score(const struct moments *before, const struct moments *after);

struct fit {
    size_t count;                         /* of columns that have both */
    double correlation, slope, intercept; /* NaN if either keeps still */
};

struct fit fit_of(const double *x, const double *y, size_t count);

#endif
