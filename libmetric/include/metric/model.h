/* The model: descriptors, instances, values and samples, the same for every source.
 *
 * Catalogs, instance lists and samples never change once they are shared, and count their references atomically.
 * A _new or _ref pairs with an _unref; _ref and _unref accept NULL. */
#ifndef METRIC_MODEL_H
#define METRIC_MODEL_H

#include <metric/memory.h>
#include <metric/text.h>
#include <metric/units.h>

enum {
    METRIC_MAX_NAME = 255,           /* bytes in a metric's name */
    METRIC_MAX_INSTANCE_NAME = 4096, /* bytes in an instance's name */
    METRIC_MAX_INSTANCES = 1000000,  /* instances of one metric */
    METRIC_MAX_STRING = 1 << 20,     /* bytes in a string value */
    METRIC_MAX_BUCKETS = 1024,       /* buckets in a histogram */
};

enum metric_type {
    METRIC_NO_TYPE, /* stands in for a name that the source does not know */
    METRIC_I32,
    METRIC_U32,
    METRIC_I64,
    METRIC_U64,
    METRIC_FLOAT,
    METRIC_DOUBLE,
    METRIC_STRING,
    METRIC_HISTOGRAM,
};

enum metric_semantics {
    METRIC_NO_SEMANTICS,
    METRIC_COUNTER,  /* only grows, and is shown as a rate */
    METRIC_INSTANT,  /* true at the moment of sampling */
    METRIC_DISCRETE, /* seldom changes, and stays true until replaced */
};

enum metric_flags {
    METRIC_COSTLY = 1 << 0,     /* left out of subtrees and globs, unless the query asks for all */
    METRIC_OWNER_ONLY = 1 << 1, /* a value is for its instance's owner, and for admins */
    METRIC_ADMIN_ONLY = 1 << 2, /* for root and the daemon's user */
    METRIC_WRITABLE = 1 << 3,   /* admins can store into it */
    METRIC_SENSITIVE = 1 << 4,  /* may hold secrets: recorded only when named in full */
    /* A command line or an environment, with spaces between its parts. Local users and those with the right to
     * read all get the whole, and other clients only the program at its front. */
    METRIC_ARGUMENTS = 1 << 5,
};

struct metric_desc {
    const char *name;
    enum metric_type type;
    enum metric_semantics semantics;
    struct metric_units units; /* of a histogram: those of its bounds and sum */
    uint32_t flags;
    const char *indom; /* the name of its instance domain, or NULL for a single value */
    /* Each of these four may be NULL. */
    const char *help; /* one line */
    const char *long_help;
    const char *indom_help;
    const char *labels; /* a JSON object: those of its agent, its instance domain and its own */
    uint32_t selector;  /* which selector of the query chose it */
    uint32_t source;    /* metrics of one daemon that have the same number are read together */
    void *reserved[2];
};

/* "u64" and "counter", as in JSON. */
const char *metric_type_name(enum metric_type type);
const char *metric_semantics_name(enum metric_semantics semantics);
bool metric_type_is_numeric(enum metric_type type);
/* Whether values of the two can be compared: the same name, type, semantics, units and instance domain. */
bool metric_desc_same_series(const struct metric_desc *a, const struct metric_desc *b);
/* Checks the name, type, semantics and units of a descriptor that came from outside. */
int metric_desc_check(const struct metric_desc *desc, struct metric_error *err);
/* A copy whose strings are in `arena`. */
struct metric_desc metric_desc_copy(const struct metric_desc *desc, struct metric_arena *arena);

/* The descriptors that a query chose, in the order of its selectors and then of their names. */
struct metric_catalog {
    size_t count;
    struct metric_desc *descs;
    struct metric_arena arena; /* for its maker: the strings go here */
};

struct metric_catalog *metric_catalog_new(size_t count) METRIC_NEVER_NULL;
struct metric_catalog *metric_catalog_ref(const struct metric_catalog *catalog);
void metric_catalog_unref(const struct metric_catalog *catalog);

#define METRIC_NO_OWNER UINT32_MAX

struct metric_instance {
    /* Never stands for another thing within an epoch. The low half is the number that people see, such as a pid. */
    uint64_t id;
    const char *name;   /* any bytes but NUL; may change */
    const char *labels; /* a JSON object, or NULL */
    uint32_t owner;     /* a uid, or METRIC_NO_OWNER */
    bool hidden;        /* only its owner and admins learn that it exists */
};

static inline uint32_t metric_instance_number(const struct metric_instance *instance)
{
    return (uint32_t)instance->id;
}

/* The members of an instance domain at one moment, by rising id. Samples share a list until it changes. */
struct metric_instances {
    size_t count;
    struct metric_instance *items;
    struct metric_arena arena; /* for its maker */
};

/* An empty list, with room for `capacity` calls of metric_instances_add, which copies the strings. */
struct metric_instances *metric_instances_new(size_t capacity) METRIC_NEVER_NULL;
void metric_instances_add(struct metric_instances *list, const struct metric_instance *instance);
struct metric_instances *metric_instances_ref(const struct metric_instances *list);
void metric_instances_unref(const struct metric_instances *list);
/* NULL if the list, which may itself be NULL, has no such id. */
const struct metric_instance *metric_instances_find(const struct metric_instances *list, uint64_t id);

/* What turns one list into another. Both arrays rise by id. */
struct metric_instances_change {
    size_t removed_count, added_count;
    uint64_t *removed;
    struct metric_instance *added; /* new, or with a new name, labels or owner */
};

/* Either list may be NULL. The change lives in `arena`, and borrows strings from `after`. */
struct metric_instances_change metric_instances_diff(const struct metric_instances *before,
                                                     const struct metric_instances *after, struct metric_arena *arena);
/* A new list; or NULL if the change is out of order, removes a stranger, or passes METRIC_MAX_INSTANCES. */
struct metric_instances *metric_instances_apply(const struct metric_instances *before,
                                                const struct metric_instances_change *change);

/* counts[i] is how many observations were above bounds[i - 1] and at most bounds[i]. */
struct metric_histogram {
    size_t buckets;
    const double *bounds; /* rising; the last may be infinity */
    const uint64_t *counts;
    double sum;
};

bool metric_histogram_valid(const struct metric_histogram *histogram);
const struct metric_histogram *metric_histogram_copy(const struct metric_histogram *histogram,
                                                     struct metric_arena *arena);
uint64_t metric_histogram_count(const struct metric_histogram *histogram);
/* The value below which `share` (0 to 1) of the observations lie, interpolated within its bucket. It is NaN if there
 * are none, or if that bucket is open: its bound is infinity, or it is the first and its bound is negative. */
double metric_histogram_quantile(const struct metric_histogram *histogram, double share);

/* The descriptor's type says which member is set. */
union metric_datum {
    int64_t i;  /* i32, i64 */
    uint64_t u; /* u32, u64 */
    double d;   /* float, double */
    const char *s;
    const struct metric_histogram *h;
};

/* NaN for a string or a histogram. */
double metric_datum_double(enum metric_type type, union metric_datum datum);
/* Reads text as a value that must fit the type. A string value borrows `text`. */
int metric_datum_parse(enum metric_type type, const char *text, union metric_datum *datum, struct metric_error *err);
/* A number with the fewest digits that read back exactly; a string as it is; a histogram's count, mean and
 * percentiles. */
void metric_buffer_add_datum(struct metric_buffer *buffer, enum metric_type type, union metric_datum datum);

struct metric_value {
    const struct metric_instance *instance; /* points into its result's list; NULL for a single value */
    union metric_datum datum;
};

/* What one metric gave: values, none, or an error. An instance whose value is unknown has no entry. */
struct metric_result {
    const struct metric_desc *desc;
    size_t count;
    struct metric_value *values;              /* by rising id */
    const struct metric_instances *instances; /* NULL if it has none; its sample holds a reference */
    uint64_t epoch;                           /* changes when its source restarts; no rate crosses that */
    int error;                                /* 0, or a negative code and then no values */
    const char *message;                      /* the cause of the error; without one, NULL or a warning */
    void *reserved;                           /* the library's own */
};

/* The value of the instance with this id, or the single value; NULL if there is none. */
const struct metric_value *metric_result_find(const struct metric_result *result, uint64_t id);

/* One moment of one host. */
struct metric_sample {
    int64_t time;      /* by the host's wall clock */
    int64_t monotonic; /* by a clock that never steps; comparable within an epoch */
    /* A gap: the host was down or silent, or nothing was recorded. No result has values, and no rate crosses it. */
    int error;
    const char *message; /* the cause of the gap */
    const struct metric_catalog *catalog;
    size_t count;
    struct metric_result *results; /* one for each descriptor of the catalog */
    struct metric_arena arena;     /* for its maker: values, strings and messages go here */
};

/* A sample of empty results. It takes a reference to the catalog, and drops one to each result's `instances`
 * when it goes: set those with metric_instances_ref. */
struct metric_sample *metric_sample_new(const struct metric_catalog *catalog) METRIC_NEVER_NULL;
/* The same, with the times of `base`, which it keeps alive so that results can borrow from it. */
struct metric_sample *metric_sample_derive(const struct metric_sample *base,
                                           const struct metric_catalog *catalog) METRIC_NEVER_NULL;
struct metric_sample *metric_sample_gap(const struct metric_catalog *catalog, int64_t time,
                                        const struct metric_error *cause) METRIC_NEVER_NULL;
struct metric_sample *metric_sample_ref(const struct metric_sample *sample);
void metric_sample_unref(const struct metric_sample *sample);
/* The first result with this name, or NULL. */
const struct metric_result *metric_sample_find(const struct metric_sample *sample, const char *name);

/* Whether the text is a JSON object of at most 4096 bytes, in which no object has a key twice. */
bool metric_labels_valid(const char *labels);
/* Appends one JSON object with sorted keys, in which later sets override earlier. Any set may be NULL. */
void metric_labels_merge(struct metric_buffer *merged, const char *const *sets, size_t count);

#endif
