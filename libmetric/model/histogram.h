/* What the library itself may ask of a histogram, beyond <metric/model.h>. */
#ifndef MODEL_HISTOGRAM_H
#define MODEL_HISTOGRAM_H

#include <metric/model.h>

/* A quantile that lies in a last bucket without an upper bound has no value, but is above that bucket's lower bound.
 * This returns that bound, which is -infinity if there is no other bucket. For any other quantile it returns NaN. */
double histogram_quantile_floor(const struct metric_histogram *histogram, double share);

#endif
