/* Walks and cursors. */
#include "cursor.h"

bool walk_next(struct walk *walk, struct stretch *stretch)
{
    struct extent extent;
    const char *loss;

    stretch->block = NULL;
    if (!timeline_find(walk->timeline, walk->position, walk->from, walk->to, &extent))
        return false;
    if (walk->joined && extent.start > walk->position) {
        walk->joined = false;
        stretch->gap_time = walk->last + METRIC_MILLISECOND;
        if (extent.frame->first >= walk->last && extent.frame->first < stretch->gap_time)
            stretch->gap_time = extent.frame->first;
        metric_fail(&stretch->gap, GAP_CODE, GAP_TEXT);
        return true;
    }

    stretch->start = extent.start;
    stretch->next_row = walk->position > extent.start ? (uint32_t)(walk->position - extent.start) : 0;
    if (stretch->next_row && extent.volume->ops->resume &&
        (stretch->block = extent.volume->ops->resume(extent.volume, stretch->next_row, &walk->filter))) {
        stretch->start = walk->position - 1;
        stretch->next_row = 1;
    } else if ((stretch->block = timeline_read(walk->timeline, &extent, &walk->filter, &loss))) {
        /* Archives of a list may overlap. */
        stretch->block->stepped |= walk->position / PART_POSITIONS < extent.start / PART_POSITIONS && walk->position &&
                                   extent.frame->first < walk->last;
    } else {
        stretch->gap_time = extent.frame->first;
        metric_fail(&stretch->gap, -EBADMSG, "%s", loss);
    }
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
        while (cursor->rows && stretch->next_row < stretch->block->rows)
            if ((record->sample = rows_sample(cursor->rows, stretch->next_row++))) {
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
        cursor->stepped |= stretch->block->stepped && stretch->next_row == 0;
        cursor->rows = rows_open(stretch->block, &cursor->walk.filter);
    }
}

bool cursor_previous(struct cursor *cursor, struct record *record)
{
    struct stretch *stretch = &cursor->stretch;
    struct walk *walk = &cursor->walk;
    struct extent extent;
    const char *loss = GAP_TEXT;

    for (*record = (struct record){0};;) {
        while (cursor->rows && stretch->next_row > 0)
            if ((record->sample = rows_sample(cursor->rows, --stretch->next_row)))
                return true;
        cursor_close(cursor);
        if (!timeline_find_before(walk->timeline, walk->position, &extent) || extent.start < cursor->floor)
            return false;

        bool hole = walk->joined && extent.end < walk->position;
        walk->joined = false;
        if (!hole) {
            walk->position = extent.start;
            if (extent.frame->last < walk->from || extent.frame->first > walk->to)
                continue;
        }
        if (hole || !(stretch->block = timeline_read(walk->timeline, &extent, &walk->filter, &loss))) {
            metric_fail(&stretch->gap, hole ? GAP_CODE : -EBADMSG, "%s", loss);
            record->sample = metric_sample_gap(
                NULL, hole ? extent.frame->last + METRIC_MILLISECOND : extent.frame->first, &stretch->gap);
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
