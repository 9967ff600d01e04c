/* Finding and reading the blocks of a timeline, and keeping notes of what is wrong with them. */
#include "timeline.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_NOTES = 10000, MOST_NAMES_LISTED = 2000 };

static void list(struct timeline *timeline, struct volume *volume)
{
    if (!volume->listed)
        volume->ops->list(timeline, volume);
    volume->listed = true;
}

void timeline_measure(struct timeline *timeline)
{
    int64_t next = FARTHEST_TIME;
    bool empty = true;

    timeline->first = timeline->last = 0;
    for (size_t i = timeline->volumes.count; i-- > 0;) {
        struct volume *volume = timeline->volumes.items[i];

        /* Only reading all of a PCP archive tells when it ends, so it is taken to end before the next begins. */
        if (volume->last == FARTHEST_TIME && empty)
            list(timeline, volume);
        else if (volume->last == FARTHEST_TIME)
            volume->last = next;
        if (volume->start == volume->end)
            continue;
        if (empty || volume->first < timeline->first)
            timeline->first = volume->first;
        if (empty || volume->last > timeline->last)
            timeline->last = volume->last;
        empty = false;
        next = volume->first;
    }
}

bool timeline_refresh(struct timeline *timeline)
{
    if (!timeline->followed || !folder_refresh(timeline, timeline->followed))
        return false;
    timeline_measure(timeline);
    return true;
}

void timeline_drop_volumes(struct timeline *timeline, size_t keep)
{
    timeline->open_volume = NULL;
    while (timeline->volumes.count > keep) {
        struct volume *volume = timeline->volumes.items[--timeline->volumes.count];

        if (volume->ops->close)
            volume->ops->close(volume);
        free(volume->frames.items);
        free(volume->path);
        free(volume);
    }
}

void timeline_close(struct timeline *timeline)
{
    timeline_drop_volumes(timeline, 0);
    folder_close(timeline->followed);
    unsealer_free(&timeline->unsealer);
    if (timeline->open_fd >= 0)
        close(timeline->open_fd);
    free(timeline->volumes.items);
    free(timeline->notes.items);
    table_free(&timeline->note_texts);
    metric_arena_free(&timeline->arena);
}

/* Takes `text`, and returns a lasting copy. */
static const char *keep_note(struct timeline *timeline, char *text, struct metric_note note)
{
    const char *kept = "the archive is damaged";
    uint32_t number;

    if (timeline->notes.count < MOST_NOTES && table_add(&timeline->note_texts, text, strlen(text), &number)) {
        struct metric_note *copy = metric_arena_alloc(&timeline->arena, 1, sizeof *copy);

        *copy = note;
        copy->text = metric_arena_strdup(&timeline->arena, text);
        METRIC_PUSH(timeline->notes, copy);
    }
    for (size_t i = timeline->notes.count; i-- > 0;)
        if (strcmp(timeline->notes.items[i]->text, text) == 0) {
            kept = timeline->notes.items[i]->text;
            break;
        }
    free(text);
    return kept;
}

void timeline_note(struct timeline *timeline, bool damage, const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) >= 0)
        keep_note(timeline, text, (struct metric_note){.damage = damage});
    va_end(arguments);
}

const char *timeline_note_loss(struct timeline *timeline, const char *path, const char *cause, const char *what,
                               int64_t first, int64_t last)
{
    struct metric_buffer text = {0};

    metric_buffer_printf(&text, "%s: %s: lost %s", path, cause, what);
    if (first != FARTHEST_TIME)
        metric_buffer_printf(&text, " %s %s", last == FARTHEST_TIME ? "after" : "from",
                             metric_time_format_iso(first).text);
    if (last != FARTHEST_TIME)
        metric_buffer_printf(&text, " %s %s", first == FARTHEST_TIME ? "before" : "to",
                             metric_time_format_iso(last).text);
    return keep_note(timeline, text.bytes,
                     (struct metric_note){NULL, true, first == FARTHEST_TIME ? 0 : first,
                                          last == FARTHEST_TIME ? METRIC_NEVER : last});
}

static struct extent extent_of(struct volume *volume, const struct frame *frame)
{
    uint64_t start = volume->base + frame->first_row;

    return (struct extent){volume, frame, start, start + frame->rows};
}

bool timeline_find(struct timeline *timeline, uint64_t position, int64_t from, int64_t to, struct extent *extent)
{
    for (size_t i = 0; i < timeline->volumes.count; i++) {
        struct volume *volume = timeline->volumes.items[i];

        if (volume->end <= position || volume->last < from || volume->first > to)
            continue;
        list(timeline, volume);
        for (size_t j = 0; j < volume->frames.count; j++) {
            *extent = extent_of(volume, &volume->frames.items[j]);
            if (extent->end > position && extent->frame->last >= from && extent->frame->first <= to)
                return true;
        }
    }
    return false;
}

bool timeline_find_before(struct timeline *timeline, uint64_t position, struct extent *extent)
{
    for (size_t i = timeline->volumes.count; i-- > 0;) {
        struct volume *volume = timeline->volumes.items[i];

        if (volume->start >= position)
            continue;
        list(timeline, volume);
        for (size_t j = volume->frames.count; j-- > 0;) {
            *extent = extent_of(volume, &volume->frames.items[j]);
            if (extent->start < position)
                return true;
        }
    }
    return false;
}

static void note_lost_metrics(struct timeline *timeline, const struct extent *extent, const struct block *block)
{
    struct metric_buffer names = {0};
    size_t count = 0;

    for (size_t i = 0; i < block->metric_count; i++)
        if (block->metrics[i].lost && count++ < MOST_NAMES_LISTED)
            metric_buffer_printf(&names, "%s%s", names.length ? ", " : "", block->metrics[i].desc.name);
    if (count > MOST_NAMES_LISTED)
        metric_buffer_printf(&names, " and %zu more", count - MOST_NAMES_LISTED);
    if (count)
        timeline_note_loss(timeline, extent->volume->path, "a page of values is damaged", names.bytes,
                           extent->frame->first, extent->frame->last);
    metric_buffer_free(&names);
}

struct block *timeline_read(struct timeline *timeline, const struct extent *extent, const struct filter *filter,
                            const char **loss)
{
    struct block *block = extent->volume->ops->read(timeline, extent->volume, extent->frame, filter);

    if (block && block->rows == extent->frame->rows) {
        note_lost_metrics(timeline, extent, block);
        return block;
    }
    block_free(block);
    *loss = timeline_note_loss(timeline, extent->volume->path, "a block is damaged", "all metrics",
                               extent->frame->first, extent->frame->last);
    return NULL;
}

void desc_search_offer(struct desc_search *search, const struct metric_desc *desc)
{
    if (filter_takes(&search->filter, desc->name) &&
        table_add(&search->names, desc->name, strlen(desc->name), &(uint32_t){0}))
        METRIC_PUSH(search->descs, metric_desc_copy(desc, &search->arena));
}

bool desc_search_is_complete(const struct desc_search *search)
{
    const struct metric_query *query = &search->filter.index->query;

    for (size_t i = 0; i < query->count; i++)
        if (table_find(&search->names, query->selectors[i].name, strlen(query->selectors[i].name)) == TABLE_MISSING)
            return false;
    return true;
}

void desc_search_run(struct desc_search *search, struct timeline *timeline)
{
    for (size_t i = timeline->volumes.count; i-- > 0 && !desc_search_is_complete(search);)
        timeline->volumes.items[i]->ops->describe(timeline, timeline->volumes.items[i], search);
}

void desc_search_free(struct desc_search *search)
{
    table_free(&search->names);
    table_free(&search->seen_lists);
    free(search->descs.items);
    metric_arena_free(&search->arena);
}
