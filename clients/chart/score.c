/* Means, deviations, straight lines, and the scores that are made of them. */
#include "score.h"

#include <math.h>
#include <stdbool.h>

/* A difference of so many standard errors is half believed. Among thousands of series, chance alone gives 4. */
#define DOUBTFUL 6.0
/* Smaller differences than this, beside the values, are rounding. */
#define ROUNDING 1e-9

void moments_add(struct running_moments *running, size_t column, double value)
{
    if (isnan(value))
        return;
    if (running->count == 0) {
        running->first = value;
        running->min = value;
        running->max = value;
    } else if (column == running->last_column + 1) {
        running->pairs++;
        running->pair_sum += (value - running->first) + (running->last - running->first);
        running->pair_products += (value - running->first) * (running->last - running->first);
    }

    double distance = value - running->mean;
    running->count++;
    running->mean += distance / (double)running->count;
    running->squares += distance * (value - running->mean);
    running->min = fmin(running->min, value);
    running->max = fmax(running->max, value);
    running->last = value;
    running->last_column = column;
}

struct moments moments_of(const struct running_moments *running)
{
    if (running->count == 0)
        return (struct moments){0, NAN, NAN, NAN, NAN, NAN};

    struct moments moments = {running->count, running->mean, 0, running->min, running->max};
    double shift = running->mean - running->first;
    /* The sum of (a - mean) * (b - mean) over the pairs. */
    double products = running->pair_products - shift * running->pair_sum + (double)running->pairs * shift * shift;

    if (running->count > 1)
        moments.deviation = sqrt(running->squares / (double)(running->count - 1));
    if (running->squares > 0 && isfinite(running->squares) && products > 0)
        moments.memory = fmin(products / running->squares, 1);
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

void fit_add(struct running_fit *running, double x, double y)
{
    if (isnan(x) || isnan(y))
        return;

    double dx = x - running->mean_x;
    double dy = y - running->mean_y;
    running->count++;
    running->mean_x += dx / (double)running->count;
    running->mean_y += dy / (double)running->count;
    running->xx += dx * (x - running->mean_x);
    running->yy += dy * (y - running->mean_y);
    running->xy += dx * (y - running->mean_y);
}

static bool varies(double squares, double mean)
{
    return isfinite(squares) && sqrt(squares) > ROUNDING * fabs(mean);
}

struct line_fit fit_of(const struct running_fit *running)
{
    if (!varies(running->xx, running->mean_x) || !varies(running->yy, running->mean_y))
        return (struct line_fit){NAN, NAN, NAN};

    double correlation = running->xy / sqrt(running->xx) / sqrt(running->yy);
    double slope = running->xy / running->xx;
    return (struct line_fit){fmax(-1, fmin(1, correlation)), slope, running->mean_y - slope * running->mean_x};
}
