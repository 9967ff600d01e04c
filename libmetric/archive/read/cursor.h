/* Reading a timeline in order: block by block, or row by row. */
#ifndef ARCHIVE_CURSOR_H
#define ARCHIVE_CURSOR_H

#include "timeline.h"

#include <errno.h>

#define GAP_CODE (-ENODATA)
#define GAP_TEXT "nothing was recorded"

/* Set the first five; the rest begins as zeros. */
struct walk {
    struct timeline *timeline;
    struct filter filter;
    uint64_t position;
    int64_t from, to; /* blocks that lie outside these are passed over */
    bool joined;      /* a block has just ended at `position`, at this time: */
    int64_t last;
};

/* A block, which the caller frees; or if there is none, a gap. */
struct stretch {
    struct block *block;
    uint64_t start;    /* the block's position */
    uint32_t next_row; /* those before it lie behind the walk */
    int64_t gap_time;
    struct metric_error gap;
};

/* False at the end, for now: a timeline that is followed may grow. */
bool walk_next(struct walk *walk, struct stretch *stretch);

/* Makes samples of a block's rows. It takes the block, and borrows the filter. */
struct rows *rows_open(struct block *block, const struct filter *filter) METRIC_NEVER_NULL;
/* NULL if the row holds nothing that is wanted. The catalog has only the metrics of that row. */
struct metric_sample *rows_sample(struct rows *rows, uint32_t row);
void rows_close(struct rows *rows);
/* Whether the filter takes the series' instance, under any of its names. */
bool series_is_wanted(const struct block *block, const struct block_metric *metric, const struct block_series *series,
                      const struct filter *filter);

struct record {
    struct metric_sample *sample;
    bool stepped; /* the wall clock was set since the record before */
};

/* Set `walk`; the rest begins as zeros. It must not move while it is in use. */
struct cursor {
    struct walk walk;
    struct stretch stretch;
    struct rows *rows;
    bool stepped;
    uint64_t floor; /* cursor_previous reads no block that starts before this position */
};

/* The caller releases the sample. False at the end, for now. */
bool cursor_next(struct cursor *cursor, struct record *record);
/* The same from the last row to the first. The walk's position is then that after the next row. */
bool cursor_previous(struct cursor *cursor, struct record *record);
/* Of the row that cursor_next will look at first. */
uint64_t cursor_position(const struct cursor *cursor);
void cursor_close(struct cursor *cursor);

#endif
