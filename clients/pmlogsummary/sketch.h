/* Percentiles in bounded memory. They are exact up to 2048 different values; beyond that, values are rounded to as
 * many significant bits as keep them within that number. All zeros is an empty sketch. */
#ifndef PMLOGSUMMARY_SKETCH_H
#define PMLOGSUMMARY_SKETCH_H

#include <metric/memory.h>
#include <stdint.h>

struct sketch {
    METRIC_VECTOR(struct bucket {
        double value;
        uint64_t count;
    })
    buckets;
    unsigned dropped_bits;
};

void sketch_add(struct sketch *sketch, double value, uint64_t count);
/* The least value that `percent` of them are not above. The sketch must not be empty. */
double sketch_percentile(struct sketch *sketch, double percent);

#endif
