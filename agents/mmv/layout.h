/* What a file holds, and where: ours, or one of PCP's MMV versions 1 to 3. Nothing here does I/O, or trusts a byte. */
#ifndef MMV_LAYOUT_H
#define MMV_LAYOUT_H

#include "roster.h"
#include <metric-private/mmv_format.h>

enum { STAMP_BYTES = 64, PCP_STRING_BYTES = 256 };

/* What the header says. While it stays the same, so does the layout. */
struct stamp {
    bool pcp;
    uint32_t version, flags;
    uint64_t generation;
    uint64_t length; /* of the part of the file that is in use */
    int32_t pid;     /* PCP's: if above 0, the file is hidden once this process has gone */
    bool locked;     /* ours: the file is hidden once nobody holds its lock */
};

struct extent {
    size_t start, end;
};

struct place {
    uint32_t offset;
    uint32_t number; /* of the instance, in PCP's files */
    const char *instance, *labels;
};

struct published {
    struct roster_row row; /* first, since the layout lists these */
    bool elapsed;
    uint32_t buckets;
    METRIC_VECTOR(struct place) places; /* by rising offset */
};

struct layout {
    struct stamp stamp;
    METRIC_VECTOR(struct roster_row *) rows;
    size_t values;               /* a histogram counts as its buckets */
    struct metric_error skipped; /* why the first metric that had to be left out was */
    struct metric_arena arena;
};

/* From the first STAMP_BYTES of a file of `size` bytes. METRIC_EAGAIN means that the writer has not finished. */
int stamp_parse(struct stamp *stamp, struct metric_span head, uint64_t size, struct metric_error *err);
/* Fills a zeroed layout from the bytes in use. Free it even if that fails. */
int layout_parse(struct layout *layout, const struct stamp *stamp, struct metric_span bytes, const char *file_name,
                 struct metric_error *err);
void layout_free(struct layout *layout);
/* The part of the file that holds the values which the batch wants. */
struct extent layout_extent(const struct layout *layout, struct metric_batch *batch);
/* Gives it those, however the bytes have changed since they were parsed. Only that part of them need be filled in. */
void layout_read(const struct layout *layout, struct metric_span bytes, struct metric_batch *batch);

/* For the two formats. */

int pcp_parse(struct layout *layout, struct metric_span bytes, const char *prefix, struct metric_error *err);
void pcp_put(const struct layout *layout, const struct published *metric, struct metric_span bytes, uint32_t offset,
             struct metric_slot *slot, struct metric_member *member);
int own_parse(struct layout *layout, struct metric_span bytes, const char *prefix, struct metric_error *err);
void own_put(const struct published *metric, const char *cells, struct metric_slot *slot, struct metric_member *member);

struct published *layout_add_metric(struct layout *layout, struct metric_def def);
/* Fails past the limit on values. */
int layout_add_place(struct layout *layout, struct published *metric, struct place place, struct metric_error *err);

static inline bool lies_within(struct metric_span bytes, uint64_t offset, uint64_t size)
{
    return offset <= bytes.length && size <= bytes.length - offset;
}

#endif
