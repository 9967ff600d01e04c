/* What scripts compute with: numbers, strings, aggregates, and arrays of them. */
#ifndef PROBE_VALUE_H
#define PROBE_VALUE_H

#include <errno.h>
#include <metric-private/uthash.h>
#include <metric/model.h>

enum type { TYPE_UNKNOWN, TYPE_LONG, TYPE_STRING, TYPE_STATS, TYPE_NONE };

/* A string that never changes, with a NUL after it. NULL is the empty one. */
struct text {
    uint32_t references, length;
    char bytes[];
};

/* A copy with one reference; NULL if `length` is 0. */
struct text *text_new(const char *bytes, size_t length);
/* Gives up a reference. Accepts NULL. */
void text_drop(struct text *text);

static inline struct text *text_hold(struct text *text)
{
    if (text)
        text->references++;
    return text;
}

static inline struct metric_span text_span(const struct text *text)
{
    return text ? (struct metric_span){text->bytes, text->length} : (struct metric_span){"", 0};
}

static inline const char *text_chars(const struct text *text)
{
    return text ? text->bytes : "";
}

/* Orders bytes as strcmp does. */
int span_compare(struct metric_span a, struct metric_span b);
/* Appends bytes as the inside of a C string. */
void add_escaped(struct metric_buffer *out, struct metric_span bytes);
/* The same, with the quotes. */
void add_quoted(struct metric_buffer *out, struct metric_span bytes);

/* Which histograms the aggregates of one global keep. */
struct shape {
    bool logarithmic;
    int64_t low, high, step; /* linear, unless `step` is 0 */
};

enum { LOG_BUCKETS = 128, LOG_ZERO = 64, MAX_LINEAR_BUCKETS = 1000 };

/* An aggregate. NULL is one that has seen nothing. */
struct stats {
    int64_t count, sum, min, max;
    double mean, squares; /* Welford's running sums */
    uint64_t buckets[];   /* the logarithmic ones, then the linear ones, with one more at either end */
};

/* Adds a value to the aggregate at `place`, which is made if it is NULL. */
void stats_add(struct stats **place, const struct shape *shape, int64_t value);
/* Appends the histogram as SystemTap's rows of @ signs. */
void stats_draw(const struct stats *stats, const struct shape *shape, bool linear, struct metric_buffer *out);
/* Fills arrays of METRIC_MAX_BUCKETS. The bounds depend on the shape alone. */
struct metric_histogram stats_histogram(const struct stats *stats, const struct shape *shape, double *bounds,
                                        uint64_t *counts);

/* All zeros is 0, "" or an empty aggregate. */
union value {
    int64_t number;
    struct text *text;
    struct stats *stats;
};

/* Releases what the value holds, and makes it all zeros. */
void value_drop(union value *value, enum type type);

struct array_row {
    UT_hash_handle hh;
    union value value;
    uint32_t serial;
    char key[]; /* each number as 8 bytes, each string as 4 bytes of length and then its own */
};

/* Its rows are in the order in which they came. */
struct array {
    struct array_row *rows;
    size_t limit;
    bool wraps;       /* when it is full, the oldest row goes */
    unsigned readers; /* loops that are going through it */
    uint32_t serial;
};

/* Appends one number or string to the key of a row. */
void key_add(struct metric_buffer *key, enum type type, union value value);
/* The bytes of one number or string in a row's key. */
struct metric_span key_part(const struct array_row *row, const enum type *types, size_t position);
/* The number in a part that key_part gave. */
int64_t key_number(struct metric_span part);

size_t array_count(const struct array *array);
/* NULL if there is no such row. */
struct array_row *array_find(const struct array *array, struct metric_span key);
/* Adds a row of all zeros. The caller has checked the limit, and that the key is new. */
struct array_row *array_add(struct array *array, struct metric_span key);
/* `type` is that of the values. */
void array_remove(struct array *array, struct array_row *row, enum type type);
void array_clear(struct array *array, enum type type);

#endif
