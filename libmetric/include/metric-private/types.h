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

/* The type's row, which lasts for good. A number that is no type gives the row of METRIC_NO_TYPE. It is inline so that
 * a loop over values of a known type pays nothing for asking. */
static inline const struct metricd_type *metricd_type_of(enum metric_type type)
{
    static const struct metricd_type types[] = {
        [METRIC_NO_TYPE] = {"none", METRICD_STORED_NOWHERE},
        [METRIC_I32] = {"i32", METRICD_STORED_SIGNED, 32, INT32_MIN, INT32_MAX},
        [METRIC_U32] = {"u32", METRICD_STORED_UNSIGNED, 32, 0, UINT32_MAX},
        [METRIC_I64] = {"i64", METRICD_STORED_SIGNED, 64, INT64_MIN, INT64_MAX},
        [METRIC_U64] = {"u64", METRICD_STORED_UNSIGNED, 64, 0, UINT64_MAX},
        [METRIC_FLOAT] = {"float", METRICD_STORED_REAL, 32},
        [METRIC_DOUBLE] = {"double", METRICD_STORED_REAL, 64},
        [METRIC_STRING] = {"string", METRICD_STORED_STRING},
        [METRIC_HISTOGRAM] = {"histogram", METRICD_STORED_HISTOGRAM},
    };

    return &types[(size_t)type < METRIC_COUNT(types) ? type : METRIC_NO_TYPE];
}

static inline bool metricd_is_signed(enum metric_type type)
{
    return metricd_type_of(type)->storage == METRICD_STORED_SIGNED;
}

static inline bool metricd_is_unsigned(enum metric_type type)
{
    return metricd_type_of(type)->storage == METRICD_STORED_UNSIGNED;
}

static inline bool metricd_is_real(enum metric_type type)
{
    return metricd_type_of(type)->storage == METRICD_STORED_REAL;
}

static inline bool metricd_type_is_integer(const struct metricd_type *type)
{
    return type->storage == METRICD_STORED_SIGNED || type->storage == METRICD_STORED_UNSIGNED;
}

/* Whether two values of the type say the same. NaN equals NaN. */
bool metricd_datum_equal(enum metric_type type, union metric_datum a, union metric_datum b);

#endif
