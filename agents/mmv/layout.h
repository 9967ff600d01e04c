/* What a file holds, and where: ours, or one of PCP's MMV versions 1 to 3. Nothing here does I/O, or trusts a byte. */
#ifndef MMV_LAYOUT_H
#define MMV_LAYOUT_H

#include "dynamic_table.h"
#include <metric-private/mmv_format.h>

enum { HEADER_BYTES = 64, PCP_STRING_BYTES = 256 };

/* What the header says. While it stays the same, so does the layout. */
struct file_header {
    bool pcp;
    uint32_t version, flags;
    uint64_t generation;
    uint64_t length; /* of the part of the file that is in use */
    int32_t pid;     /* PCP's: if above 0, the file is hidden once this process has gone */
    bool locked;     /* ours: the file is hidden once nobody holds its lock */
};

/* A range of bytes in a file. */
struct byte_range {
    size_t start, end;
};

/* Where one value lies in the file, and which instance it belongs to. */
struct value_place {
    uint32_t offset;
    uint32_t number; /* of the instance, in PCP's files */
    const char *instance, *labels;
};

/* A metric of the file. */
struct file_metric {
    struct dynamic_row row; /* first, since the layout lists these */
    bool elapsed;           /* PCP's type for time that is spent in timed sections */
    uint32_t buckets;
    METRIC_VECTOR(struct value_place) places; /* by rising offset */
};

struct file_layout {
    struct file_header header;
    METRIC_VECTOR(struct dynamic_row *) rows;
    size_t values;               /* a histogram counts as its buckets */
    struct metric_error skipped; /* why the first metric that had to be left out was */
    struct metric_arena arena;
};

/* From the first HEADER_BYTES of a file of `size` bytes. METRIC_EAGAIN means that the writer has not finished. */
int file_header_parse(struct file_header *header, struct metric_span head, uint64_t size, struct metric_error *err);
/* Fills a zeroed layout from the bytes in use. Free it even if that fails. */
int layout_parse(struct file_layout *layout, const struct file_header *header, struct metric_span bytes,
                 const char *file_name, struct metric_error *err);
/* Releases what it holds, and leaves it zeroed. */
void layout_free(struct file_layout *layout);
/* The part of the file that holds the values which the batch wants. */
struct byte_range layout_extent(const struct file_layout *layout, struct metric_batch *batch);
/* Gives the batch those values, whatever has become of the bytes since they were parsed. Only the part that
 * layout_extent named need be filled in. */
void layout_read(const struct file_layout *layout, struct metric_span bytes, struct metric_batch *batch);

/* For the two formats. */

/* Adds the metrics of one of PCP's files to the layout, with names that begin with `prefix`. */
int pcp_parse(struct file_layout *layout, struct metric_span bytes, const char *prefix, struct metric_error *err);
/* Gives the slot the value whose record is at `offset`. */
void pcp_put(const struct file_layout *layout, const struct file_metric *metric, struct metric_span bytes,
             uint32_t offset, struct metric_slot *slot, struct metric_member *member);
/* The same two for a file of ours. `cells` points at the value. */
int own_parse(struct file_layout *layout, struct metric_span bytes, const char *prefix, struct metric_error *err);
void own_put(const struct file_metric *metric, const char *cells, struct metric_slot *slot,
             struct metric_member *member);

/* Adds a metric that has no values yet. It belongs to the layout. */
struct file_metric *layout_add_metric(struct file_layout *layout, struct metric_def def);
/* Adds a value to a metric. Fails past the limit on values. */
int layout_add_place(struct file_layout *layout, struct file_metric *metric, struct value_place place,
                     struct metric_error *err);

/* Whether `size` bytes at `offset` are all within `bytes`. */
static inline bool lies_within(struct metric_span bytes, uint64_t offset, uint64_t size)
{
    return offset <= bytes.length && size <= bytes.length - offset;
}

#endif
