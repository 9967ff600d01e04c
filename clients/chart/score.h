/* The statistics behind rankings. They are taken from the means of a series' columns as those go by, so that no series
 * has to be held. docs/charts.md gives the same formulas in words. */
#ifndef CHART_SCORE_H
#define CHART_SCORE_H

#include <stddef.h>

/* All zeros is a series with no values. Sums are of differences from the first value, which keeps their digits. */
struct running_moments {
    size_t count, pairs; /* of values, and of those whose column follows another's */
    size_t last_column;
    double first, last, min, max;
    double mean, squares;           /* by Welford's method */
    double pair_sum, pair_products; /* over those pairs */
};

void moments_add(struct running_moments *running, size_t column, double value);

/* The numbers are NaN if the count is 0. */
struct moments {
    size_t count;
    double mean, deviation, min, max;
    double memory; /* the correlation of each value with the one before it, from 0 to 1 */
};

struct moments moments_of(const struct running_moments *running);

/* From 0 to 1: how far it swings beside its size, and how much the swings last rather than flicker. */
double interest_score(const struct moments *series);
/* From 0 to about 1: how far the mean moved beside its size, and how unlikely that is from the noise alone. */
double change_score(const struct moments *before, const struct moments *after);

/* All zeros has no points. */
struct running_fit {
    size_t count;
    double mean_x, mean_y, xx, yy, xy;
};

/* A point with a NaN is left out. */
void fit_add(struct running_fit *running, double x, double y);

/* All are NaN if either coordinate keeps still. */
struct line_fit {
    double correlation, slope, intercept;
};

struct line_fit fit_of(const struct running_fit *running);

#endif
