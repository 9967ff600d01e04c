/* Units: powers of space, time and count, each with a scale. */
#ifndef METRIC_UNITS_H
#define METRIC_UNITS_H

#include <metric/error.h>
#include <stdbool.h>
#include <stdint.h>

enum metric_space_scale { METRIC_BYTE, METRIC_KIB, METRIC_MIB, METRIC_GIB, METRIC_TIB, METRIC_YIB = 8 };
enum metric_time_scale { METRIC_NSEC, METRIC_USEC, METRIC_MSEC, METRIC_SEC, METRIC_MIN, METRIC_HOUR };

/* All zeros is "none". The scale of a dimension whose power is 0 is ignored. */
struct metric_units {
    int8_t space, time, count; /* powers, -8 to 7 */
    int8_t space_scale;        /* a power of 1024, 0 to 8 */
    int8_t time_scale;         /* enum metric_time_scale */
    int8_t count_scale;        /* a power of ten, -8 to 7 */
};

struct metric_units_text {
    char text[64];
};

/* Reads "Kbyte / sec", "MiB/s", "count x 10^3", "none" and the like. With `factor`, numbers and mixed scales are
 * allowed too ("10 KB / s"), and the text stands for `*factor` times `*units`. */
int metric_units_parse(const char *text, struct metric_units *units, double *factor, struct metric_error *err);
/* PCP's spelling, such as "Mbyte / sec". */
struct metric_units_text metric_units_format(struct metric_units units);

/* Whether powers and scales are in range. Check units from a file or a socket before any other use. */
bool metric_units_valid(struct metric_units units);
bool metric_units_same_dimension(struct metric_units a, struct metric_units b);
bool metric_units_equal(struct metric_units a, struct metric_units b);
/* The same dimension in bytes, seconds and single counts. */
struct metric_units metric_units_base(struct metric_units units);
/* What to multiply a value in `from` by to have it in `to`; NaN if the dimensions differ. */
double metric_units_factor(struct metric_units from, struct metric_units to);

/* Reads an amount of storage, such as "4096", "100MB" or "1.5 GiB". Every prefix is a power of 1024. */
int metric_size_parse(const char *text, uint64_t *bytes, struct metric_error *err);

#endif
