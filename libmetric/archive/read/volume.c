/* A volume: sealed blocks, and once it is closed, an index of them.
 *
 * Opening a closed volume reads only its header and its last frame, which says what times it covers. The index is read
 * when a block is first wanted. Without a whole index, blocks are found by their own frames. Each frame holds its own
 * offset and a checksum, so after damage a search finds the next one with no false matches. */
#include "volume.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum { SEARCH_STEP = 65536 };

struct sealed_volume {
    struct volume public;
    uint64_t size;
    struct frame end; /* of its index, if it has one */
};

bool volume_read_end(int fd, uint64_t size, struct frame *end)
{
    uint8_t bytes[FRAME_SIZE];

    if (size < FILE_HEAD_SIZE + FRAME_SIZE || !read_at(fd, bytes, sizeof bytes, size - FRAME_SIZE))
        return false;
    if (!frame_get(bytes, end) || end->kind != FRAME_INDEX)
        return false;
    return end->offset == size - FRAME_SIZE && end->length <= size && end->length % FRAME_SIZE == 0;
}

/* Whether the frame is that of a block which can come next. */
static bool follows(const struct volume *volume, const struct frame *frame, uint64_t size)
{
    const struct frame *last = volume->frames.count ? &volume->frames.items[volume->frames.count - 1] : NULL;

    return frame->kind == FRAME_BLOCK && frame->rows && frame->offset + frame->length <= size &&
           (!last || frame->first_row >= last->first_row + last->rows);
}

/* The first frame that knows its own place, from `offset` on. */
static bool find_frame(int fd, uint64_t offset, uint64_t size, struct frame *frame)
{
    uint8_t *bytes = metric_alloc(SEARCH_STEP + FRAME_SIZE, 1);
    bool found = false;

    for (; !found && offset + FRAME_SIZE <= size; offset += SEARCH_STEP) {
        size_t length = size - offset < SEARCH_STEP + FRAME_SIZE ? size - offset : SEARCH_STEP + FRAME_SIZE;
        bool readable = read_at(fd, bytes, length, offset);

        for (size_t i = 0; readable && !found && i + FRAME_SIZE <= length; i++)
            found = frame_get(bytes + i, frame) && frame->offset == offset + i;
    }
    free(bytes);
    return found;
}

void volume_scan(int fd, uint64_t size, struct volume *volume)
{
    uint8_t bytes[FRAME_SIZE];
    struct frame frame;

    for (uint64_t offset = FILE_HEAD_SIZE; offset + FRAME_SIZE <= size; offset = frame.offset + frame.length) {
        bool there = read_at(fd, bytes, sizeof bytes, offset) && frame_get(bytes, &frame) && frame.offset == offset;

        if (!there && !find_frame(fd, offset + 1, size, &frame))
            break;
        if (follows(volume, &frame, size))
            METRIC_PUSH(volume->frames, frame);
    }
}

void volume_measure(struct volume *volume)
{
    for (size_t i = 0; i < volume->frames.count; i++) {
        const struct frame *frame = &volume->frames.items[i];

        if (i == 0)
            volume->start = volume->base + frame->first_row;
        volume->end = volume->base + frame->first_row + frame->rows;
        if (i == 0 || frame->first < volume->first)
            volume->first = frame->first;
        if (i == 0 || frame->last > volume->last)
            volume->last = frame->last;
    }
}

static int descriptor_of(struct timeline *timeline, const struct volume *volume)
{
    struct metric_error err;

    if (timeline->open_volume != volume) {
        if (timeline->open_fd >= 0)
            close(timeline->open_fd);
        timeline->open_volume = volume;
        timeline->open_fd = open_regular(AT_FDCWD, volume->path, &(uint64_t){0}, &err);
        if (timeline->open_fd < 0)
            timeline_note_loss(timeline, volume->path, err.text, "all metrics", volume->first, volume->last);
    }
    return timeline->open_fd;
}

static bool read_index(int fd, struct sealed_volume *sealed)
{
    size_t length = sealed->end.length - FRAME_SIZE;
    uint8_t *bytes = metric_alloc(length, 1);
    bool whole = read_at(fd, bytes, length, sealed->end.offset - length);
    struct frame frame;

    for (size_t at = 0; whole && at < length; at += FRAME_SIZE) {
        whole = frame_get(bytes + at, &frame) && follows(&sealed->public, &frame, sealed->size);
        if (whole)
            METRIC_PUSH(sealed->public.frames, frame);
    }
    free(bytes);
    return whole;
}

static void note_holes(struct timeline *timeline, const struct volume *volume)
{
    for (const struct frame *frame = volume->frames.items;
         frame && frame + 1 < volume->frames.items + volume->frames.count; frame++)
        if (frame[1].first_row > frame->first_row + frame->rows)
            timeline_note_loss(timeline, volume->path, "the frame of a block is damaged", "all metrics", frame->last,
                               frame[1].first);
}

static void list(struct timeline *timeline, struct volume *volume)
{
    struct sealed_volume *sealed = (struct sealed_volume *)volume;
    int fd = descriptor_of(timeline, volume);

    if (fd < 0)
        return;
    if (!read_index(fd, sealed)) {
        timeline_note(timeline, true, "%s: its index is damaged; its blocks are found without it", volume->path);
        volume->frames.count = 0;
        volume_scan(fd, sealed->size, volume);
    }
    note_holes(timeline, volume);

    const struct frame *first = volume->frames.items;
    const struct frame *last = volume->frames.count ? first + volume->frames.count - 1 : NULL;
    if (!last || first->first_row > sealed->end.first_row)
        timeline_note_loss(timeline, volume->path, "its start is damaged", "all metrics", volume->first,
                           last ? first->first : volume->last);
    if (last && last->first_row + last->rows < sealed->end.first_row + sealed->end.rows)
        timeline_note_loss(timeline, volume->path, "its end is damaged", "all metrics", last->last, volume->last);
}

static struct sealed locate(struct timeline *timeline, const struct volume *volume, const struct frame *frame)
{
    return (struct sealed){&timeline->unsealer, descriptor_of(timeline, volume), frame, volume->frames.items,
                           volume->frames.count};
}

static void describe(struct timeline *timeline, struct volume *volume, struct desc_search *search)
{
    if (!volume->listed)
        list(timeline, volume);
    volume->listed = true;
    for (size_t i = volume->frames.count; i-- > 0 && !desc_search_is_complete(search);) {
        const struct frame *frame = &volume->frames.items[i];
        if (table_find(&search->seen_lists, &frame->names, sizeof frame->names) != TABLE_MISSING)
            continue;

        struct sealed sealed = locate(timeline, volume, frame);
        struct metric_catalog *names = sealed_names(&sealed, search->filter.help);
        if (names)
            table_add(&search->seen_lists, &frame->names, sizeof frame->names, &(uint32_t){0});
        else
            timeline_note_loss(timeline, volume->path, "a block is damaged", "all metrics", frame->first, frame->last);
        for (size_t j = 0; names && j < names->count; j++)
            desc_search_offer(search, &names->descs[names->count - 1 - j]);
        metric_catalog_unref(names);
    }
}

static struct block *read_block(struct timeline *timeline, struct volume *volume, const struct frame *frame,
                                const struct filter *filter)
{
    struct sealed sealed = locate(timeline, volume, frame);

    if (frame->flags & FLAGS_REQUIRED)
        timeline_note(timeline, false, "%s: some of its blocks need a later release", volume->path);
    return sealed_read(&sealed, filter);
}

static void verify(struct timeline *timeline, struct volume *volume, const struct frame *frame)
{
    struct sealed sealed = locate(timeline, volume, frame);
    uint8_t bytes[FRAME_SIZE];

    if (!read_at(sealed.fd, bytes, sizeof bytes, frame->offset) || !frame_get(bytes, &(struct frame){0}))
        timeline_note(timeline, true, "%s: the frame at byte %" PRIu64 " is damaged; the index has a copy",
                      volume->path, frame->offset);
    if (!sealed_spares_verify(&sealed))
        timeline_note(timeline, true,
                      "%s: the names or help texts of the block at byte %" PRIu64
                      " are damaged; other blocks may have a copy",
                      volume->path, frame->offset);
}

static const struct volume_ops ops = {list, describe, read_block, verify};

int volume_open(struct volume **out, struct timeline *timeline, const char *path, uint64_t limit,
                struct volume_report *report, struct metric_error *err)
{
    uint64_t size;
    int fd = open_regular(AT_FDCWD, path, &size, err);

    *report = (struct volume_report){0};
    if (fd < 0)
        return metric_wrap(err, "%s", path);
    int rc = file_head_read(fd, FILE_VOLUME, &report->head, err);
    if (rc == -ENOTSUP) {
        close(fd);
        return metric_wrap(err, "%s", path);
    }
    if (rc < 0)
        timeline_note(timeline, true, "%s: %s", path, err->text);

    struct sealed_volume *sealed = metric_alloc(1, sizeof *sealed);
    struct volume *volume = &sealed->public;

    *out = volume;
    *volume = (struct volume){&ops, metric_strdup(path), "metricd 1", .expires = report->head.flags & VOLUME_EXPIRES};
    sealed->size = size < limit ? size : limit;
    if (limit == UINT64_MAX && volume_read_end(fd, size, &sealed->end)) {
        volume->start = sealed->end.first_row;
        volume->end = volume->start + sealed->end.rows;
        volume->first = sealed->end.first;
        volume->last = sealed->end.last;
    } else {
        volume_scan(fd, sealed->size, volume);
        volume_measure(volume);
        note_holes(timeline, volume);
        volume->listed = true;
        report->fault = "it is damaged or cut short";
        if (limit == UINT64_MAX && rc == 0)
            timeline_note(timeline, true, "%s: its end is damaged or cut off", path);
    }
    close(fd);
    return 0;
}

int volume_open_alone(struct timeline *timeline, const char *path, struct metric_error *err)
{
    struct volume_report report;
    struct volume *volume;

    if (volume_open(&volume, timeline, path, UINT64_MAX, &report, err) < 0)
        return err->code;
    volume->base = timeline->parts * PART_POSITIONS;
    volume->start += volume->base;
    volume->end += volume->base;
    METRIC_PUSH(timeline->volumes, volume);
    if (!report.head.version && volume->start == volume->end)
        return metric_fail(err, -EINVAL, "%s is not an archive", path);
    return 0;
}
