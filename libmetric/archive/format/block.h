/* A block in memory: some rows of one host, by column. Sealed blocks, journals and PCP's archives all become this, so
 * everything that reads an archive is written once.
 *
 * A row is one sample of a group of metrics, or a gap. A member is an instance. A series is one part of one metric's
 * value for one member, and holds a 64-bit word for each row in which it is present. A block knows all of that
 * structure as soon as it is opened, but decodes a series' words only when `read` is called. docs/archive-format.md has
 * the other terms. */
#ifndef ARCHIVE_BLOCK_H
#define ARCHIVE_BLOCK_H

#include "bytes.h"
#include "query_index.h"

#include <metric/query.h>

/* What a reader accepts. Writers stay well below. */
enum {
    MOST_ROWS = 1 << 16,
    MOST_THINGS = 1 << 22, /* of each: metrics, members, series and strings */
    MOST_WORDS = 1 << 26,
    LARGEST_PART = 1 << 28, /* bytes in a section, or in a journal */
};

/* Times lie strictly within this of 1970, about 146 years, so that their differences cannot overflow. */
#define FARTHEST_TIME (INT64_C(1) << 62)

enum { ABOUT_HOSTNAME, ABOUT_ZONE, ABOUT_LABELS, ABOUT_VERSION, ABOUT_FIELDS };
enum { GAP_GROUP = 0 };
/* The series that make up a histogram. Other types have only part 0. */
enum { PART_BOUNDS, PART_SUM, PART_COUNTS };

/* Names, labels and messages are numbers of strings, where 0 is none. Each of the next two holds from its row on. */
struct naming {
    uint32_t row, name, labels, owner;
    bool hidden;
};

/* Also a gap, which holds for its own row alone. */
struct status {
    uint32_t row, message;
    uint64_t epoch;
    int error;
};

struct member {
    uint64_t id;
    uint32_t domain, naming_count;
    struct naming *namings;
};

struct block_series {
    const struct member *member; /* NULL for a single value */
    uint32_t part, column;
    uint32_t flip_count;
    uint32_t *flips; /* the rows at which it comes, goes, comes again and so on */
    uint32_t count;  /* of its words; set for wanted metrics */
};

/* The rows in which a metric was sampled. */
struct schedule {
    uint32_t count;
    uint32_t *rank; /* for each row, and one past the last: how many of them come before it */
    uint32_t *rows;
    int64_t *time, *monotonic;
};

struct block_metric {
    struct metric_desc desc;
    uint32_t status_count, series_count;
    struct status *statuses;
    struct block_series *series; /* by the member's id, then by part */
    bool wanted;
    bool lost; /* its values are damaged */
    const struct schedule *schedule;
};

struct group {
    uint32_t count;
    uint32_t *metrics; /* rising */
};

struct block {
    struct metric_arena arena;
    uint32_t rows, gap_count, group_count, string_count, member_count, metric_count;
    bool stepped; /* the wall clock was set just before its first row */
    int64_t *time, *monotonic;
    uint32_t *group_of;
    struct status *gaps;
    struct group *groups;
    struct metric_span *strings; /* each has a NUL after it */
    uint32_t about[ABOUT_FIELDS];
    struct member *members;       /* by domain, then by id */
    struct block_metric *metrics; /* by name; one name is there twice if its descriptor changed */

    /* Reads a series of a wanted metric into room for series->count words. Returns as column_read does. */
    size_t (*read)(const struct block *block, const struct block_metric *metric, const struct block_series *series,
                   uint64_t *words);
    void (*release)(void *source);
    void *source;
};

/* Which metrics a reader wants. With no index, and no `also`, it wants all. */
struct filter {
    const struct query_index *index;
    bool (*also)(const void *argument, const char *name); /* must agree too */
    const void *argument;
    bool help;
};

/* For reading only the times of a block's rows, and its host. */
extern const struct filter filter_of_nothing;

/* Whether it takes any instance of this metric. */
bool filter_takes(const struct filter *filter, const char *name);
/* With NULL, whether it takes all the metric's instances. */
bool filter_takes_instance(const struct filter *filter, const char *name, const struct metric_instance *instance);

/* Finds the schedules of the wanted metrics and the lengths of their series. False if the block makes no sense. */
bool block_finish(struct block *block);
void block_free(struct block *block);

static inline bool time_is_sane(int64_t time)
{
    return time > -FARTHEST_TIME && time < FARTHEST_TIME;
}

/* NULL for 0, and for a number that the block does not have. */
static inline const char *block_string(const struct block *block, uint64_t number)
{
    return number && number < block->string_count ? block->strings[number].start : NULL;
}

/* The member under the name that it has in this row. The texts are the block's. */
struct metric_instance block_instance(const struct block *block, const struct member *member, uint32_t row);
/* The naming that holds in this row; before the first, the first. The member must have one. */
const struct naming *member_naming(const struct member *member, uint32_t row);
/* The status that holds in this row; before the first, all zeros. */
const struct status *status_at(const struct status *statuses, uint32_t count, uint32_t row);
/* The row at which a series goes, after it came at flip number `flip`, which is even. */
static inline uint32_t series_goes_at(const struct block *block, const struct block_series *series, uint32_t flip)
{
    return flip + 1 < series->flip_count ? series->flips[flip + 1] : block->rows;
}

/* Whether the series holds the bits of doubles. */
bool series_is_real(const struct block_metric *metric, const struct block_series *series);

/* A descriptor's two halves, as journals and blocks store them. The getters borrow their texts. */
void desc_put(struct metric_buffer *out, const struct metric_desc *desc);
void desc_get(struct reader *in, struct metric_desc *desc);
void desc_put_help(struct metric_buffer *out, const struct metric_desc *desc);
void desc_get_help(struct reader *in, struct metric_desc *desc);
/* Reads the code of an error, or 0. */
int get_error(struct reader *in);

#endif
