/* Scores. docs/charts.md gives the same formulas in words. */
#include "score.h"

#include <math.h>

/* A difference of so many standard errors is half believed. Among thousands of series, chance alone gives 4. */
#define DOUBTFUL 6.0
/* Smaller differences than this, beside the values, are rounding. */
#define ROUNDING 1e-9

struct moments moments_of(const double *values, size_t count)
{
    struct moments moments = {0, 0, 0, INFINITY, -INFINITY};
    double squares = 0, products = 0;

    for (size_t i = 0; i < count; i++)
        if (!isnan(values[i])) {
            moments.mean += (values[i] - moments.mean) / (double)++moments.count;
            moments.min = fmin(moments.min, values[i]);
            moments.max = fmax(moments.max, values[i]);
        }
    if (moments.count == 0)
        return (struct moments){0, NAN, NAN, NAN, NAN};
    for (size_t i = 0; i < count; i++)
        if (!isnan(values[i])) {
            squares += (values[i] - moments.mean) * (values[i] - moments.mean);
            products += i && !isnan(values[i - 1]) ? (values[i] - moments.mean) * (values[i - 1] - moments.mean) : 0;
        }
    moments.deviation = moments.count > 1 ? sqrt(squares / (double)(moments.count - 1)) : 0;
    moments.memory = squares > 0 && products > 0 && isfinite(squares) ? products / squares : 0;
    return moments;
}

double interest_score(const struct moments *series)
{
    double swing = 2 * series->deviation / fmax(fabs(series->min), fabs(series->max));

    return isfinite(swing) ? fmin(swing, 1) * (0.25 + 0.75 * series->memory) : 0;
}

/* Of the mean. A series that wanders has fewer independent values than it has columns. */
static double squared_error(const struct moments *series)
{
    double independent = (double)series->count * (1 - series->memory) / (1 + series->memory);

    return series->deviation * series->deviation / fmax(independent, 1);
}

double change_score(const struct moments *before, const struct moments *after)
{
    double difference = fabs(after->mean - before->mean);
    double relative = fmin(difference / fmax(fabs(before->mean), fabs(after->mean)), 1);

    if (!(difference > 0 && relative > ROUNDING))
        return 0;
    double doubt = pow(DOUBTFUL * sqrt(squared_error(before) + squared_error(after)) / difference, 4);
    return isnan(doubt) ? 0 : sqrt(relative) / (1 + doubt);
}

struct fit fit_of(const double *x, const double *y, size_t count)
{
    struct fit fit = {0, NAN, NAN, NAN};
    double mean_x = 0, mean_y = 0, xx = 0, yy = 0, xy = 0;

    for (size_t i = 0; i < count; i++) {
        if (isnan(x[i]) || isnan(y[i]))
            continue;
        double dx = x[i] - mean_x, dy = y[i] - mean_y, n = (double)++fit.count;

        mean_x += dx / n;
        mean_y += dy / n;
        xx += dx * (x[i] - mean_x);
        yy += dy * (y[i] - mean_y);
        xy += dx * (y[i] - mean_y);
    }
    if (sqrt(xx) > ROUNDING * fabs(mean_x) && sqrt(yy) > ROUNDING * fabs(mean_y) && isfinite(xx) && isfinite(yy)) {
        fit.correlation = fmax(-1, fmin(1, xy / sqrt(xx) / sqrt(yy)));
        fit.slope = xy / xx;
        fit.intercept = mean_y - fit.slope * mean_x;
    }
    return fit;
}
