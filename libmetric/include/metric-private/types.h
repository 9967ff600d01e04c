/* What is known of each type of value. Code that treats types differently asks here, and does not list them. */
#ifndef METRIC_PRIVATE_TYPES_H
#define METRIC_PRIVATE_TYPES_H

#include <metric/model.h>

/* Which member of a union metric_datum holds a value. */
enum metricd_storage {
    METRICD_STORED_NOWHERE,
    METRICD_STORED_SIGNED,
    METRICD_STORED_UNSIGNED,
    METRICD_STORED_REAL,
    METRICD_STORED_STRING,
    METRICD_STORED_HISTOGRAM, /* stays last, since arrays are sized by it */
};

struct metricd_type {
    const char *name;
    enum metricd_storage storage;
    unsigned bits; /* of a number; else 0 */
    int64_t least; /* these two are the range of an integer */
    uint64_t most;
};

/* The type's row, which lasts for good. A number that is no type gives the row of METRIC_NO_TYPE. */
const struct metricd_type *metricd_type_of(enum metric_type type);

static inline bool metricd_type_is_integer(const struct metricd_type *type)
{
    return type->storage == METRICD_STORED_SIGNED || type->storage == METRICD_STORED_UNSIGNED;
}

/* Whether two values of the type say the same. NaN equals NaN. */
bool metricd_datum_equal(enum metric_type type, union metric_datum a, union metric_datum b);

#endif
