/* Reading a timeline in order. A walk gives its blocks, with a gap wherever rows are missing or a block is lost. A
 * cursor is a walk that gives the rows of those blocks as samples. */
#include "cursor.h"

/* Rows are missing between the block that has just ended and this one. */
static void give_hole(struct walk *walk, const struct extent *next, struct stretch *stretch)
{
    walk->joined = false;
    stretch->gap_time = walk->last + METRIC_MILLISECOND;
    if (next->frame->first >= walk->last && next->frame->first < stretch->gap_time)
        stretch->gap_time = next->frame->first;
    metric_fail(&stretch->gap, GAP_CODE, GAP_TEXT);
}

/* Reads only the rest of a block that has grown, if its volume can do that. */
static bool resume_block(const struct walk *walk, const struct extent *extent, struct stretch *stretch)
{
    if (!stretch->next_row || !extent->volume->ops->resume)
        return false;
    stretch->block = extent->volume->ops->resume(extent->volume, stretch->next_row, &walk->filter);
    if (!stretch->block)
        return false;
    stretch->start = walk->position - 1;
    stretch->next_row = 1;
    return true;
}

static void read_block(const struct walk *walk, const struct extent *extent, struct stretch *stretch)
{
    const char *loss;

    stretch->block = timeline_read(walk->timeline, extent, &walk->filter, &loss);
    if (!stretch->block) {
        stretch->gap_time = extent->frame->first;
        metric_fail(&stretch->gap, -EBADMSG, "%s", loss);
        return;
    }

    /* Archives of a list may overlap, which is as if the clock had been set back between them. */
    bool next_archive = walk->position && walk->position / PART_POSITIONS < extent->start / PART_POSITIONS;
    if (next_archive && extent->frame->first < walk->last)
        stretch->block->stepped = true;
}

bool walk_next(struct walk *walk, struct stretch *stretch)
{
    struct extent extent;

    stretch->block = NULL;
    if (!timeline_find(walk->timeline, walk->position, walk->from, walk->to, &extent))
        return false;
    if (walk->joined && extent.start > walk->position) {
        give_hole(walk, &extent, stretch);
        return true;
    }

    stretch->start = extent.start;
    stretch->next_row = walk->position > extent.start ? (uint32_t)(walk->position - extent.start) : 0;
    if (!resume_block(walk, &extent, stretch))
        read_block(walk, &extent, stretch);
    walk->position = extent.end;
    walk->joined = stretch->block != NULL;
    walk->last = extent.frame->last;
    return true;
}

void cursor_close(struct cursor *cursor)
{
    rows_close(cursor->rows);
    cursor->rows = NULL;
}

bool cursor_next(struct cursor *cursor, struct record *record)
{
    struct stretch *stretch = &cursor->stretch;

    for (;;) {
        while (cursor->rows && stretch->next_row < stretch->block->rows) {
            record->sample = rows_sample(cursor->rows, stretch->next_row++);
            if (!record->sample)
                continue;
            record->stepped = cursor->stepped;
            cursor->stepped = false;
            return true;
        }
        cursor_close(cursor);
        if (!walk_next(&cursor->walk, stretch))
            return false;
        if (!stretch->block) {
            *record = (struct record){metric_sample_gap(NULL, stretch->gap_time, &stretch->gap)};
            return true;
        }
        if (stretch->block->stepped && stretch->next_row == 0)
            cursor->stepped = true;
        cursor->rows = rows_open(stretch->block, &cursor->walk.filter);
    }
}

bool cursor_previous(struct cursor *cursor, struct record *record)
{
    struct stretch *stretch = &cursor->stretch;
    struct walk *walk = &cursor->walk;
    struct extent extent;
    const char *loss;

    *record = (struct record){0};
    for (;;) {
        while (cursor->rows && stretch->next_row > 0) {
            record->sample = rows_sample(cursor->rows, --stretch->next_row);
            if (record->sample)
                return true;
        }
        cursor_close(cursor);
        if (!timeline_find_before(walk->timeline, walk->position, &extent) || extent.start < cursor->floor)
            return false;

        bool hole = walk->joined && extent.end < walk->position;
        walk->joined = false;
        if (hole) {
            metric_fail(&stretch->gap, GAP_CODE, GAP_TEXT);
            record->sample = metric_sample_gap(NULL, extent.frame->last + METRIC_MILLISECOND, &stretch->gap);
            return true;
        }
        walk->position = extent.start;
        if (extent.frame->last < walk->from || extent.frame->first > walk->to)
            continue;
        stretch->block = timeline_read(walk->timeline, &extent, &walk->filter, &loss);
        if (!stretch->block) {
            metric_fail(&stretch->gap, -EBADMSG, "%s", loss);
            record->sample = metric_sample_gap(NULL, extent.frame->first, &stretch->gap);
            return true;
        }
        walk->joined = true;
        stretch->next_row = stretch->block->rows;
        cursor->rows = rows_open(stretch->block, &walk->filter);
    }
}

uint64_t cursor_position(const struct cursor *cursor)
{
    return cursor->rows ? cursor->stretch.start + cursor->stretch.next_row : cursor->walk.position;
}
