/* A timeline: the blocks of one or more archives, ours or PCP's, in the order in which they were written.
 *
 * Every row has a position. Positions rise, and where they jump, rows are missing. */
#ifndef ARCHIVE_TIMELINE_H
#define ARCHIVE_TIMELINE_H

#include "format/sealed.h"
#include "format/table.h"

#include <metric/archive.h>

#define PART_POSITIONS (UINT64_C(1) << 48) /* set aside for each archive of a list */

struct timeline;
struct desc_search;

/* A volume or a journal of ours, or a whole archive of PCP's. */
struct volume {
    const struct volume_ops *ops;
    char *path;
    const char *format;
    uint64_t base;       /* added to a frame's row numbers to give positions */
    uint64_t start, end; /* positions */
    int64_t first, last;
    bool listed, expires;
    METRIC_VECTOR(struct frame) frames;
};

struct volume_ops {
    /* Fills in the frames. */
    void (*list)(struct timeline *timeline, struct volume *volume);
    /* Offers its descriptors, the newest first. */
    void (*describe)(struct timeline *timeline, struct volume *volume, struct desc_search *search);
    /* NULL if the block is lost. */
    struct block *(*read)(struct timeline *timeline, struct volume *volume, const struct frame *frame,
                          const struct filter *filter);
    /* Leaves notes of damage that reading the block does not come upon. May be NULL. */
    void (*verify)(struct timeline *timeline, struct volume *volume, const struct frame *frame);
    void (*close)(struct volume *volume); /* may be NULL */
    /* Says which host it is of, and moves the end back from a final gap. NULL if its blocks say so quickly enough. */
    void (*tell)(struct timeline *timeline, struct volume *volume, struct metric_about *about);
    /* For a volume of one block that grows: its rows from `row` on, after one that is not to be shown. May be NULL, or
     * give NULL; `read` then serves. */
    struct block *(*resume)(struct volume *volume, uint32_t row, const struct filter *filter);
};

/* Sets the volume's positions and times from its frames, if it has any. */
void volume_measure(struct volume *volume);

struct timeline {
    METRIC_VECTOR(struct volume *) volumes;
    size_t parts;
    int64_t first, last;
    struct folder *followed; /* the last part, if it is a folder of ours */

    struct unsealer unsealer;
    const struct volume *open_volume; /* only one is kept open */
    int open_fd;

    struct metric_arena arena;
    METRIC_VECTOR(struct metric_note *) notes;
    struct table note_texts;
    size_t notes_given;
};

/* `path` is a folder, a volume, any name of a PCP archive, a folder of those, or a list of these with commas. */
int timeline_open(struct timeline *timeline, const char *path, struct metric_error *err);
/* Takes in rows that have been written since; false if there are none. Extents are then void, but not positions. */
bool timeline_refresh(struct timeline *timeline);
/* Finds the times of the first and last rows. */
void timeline_measure(struct timeline *timeline);
void timeline_close(struct timeline *timeline);
/* Closes all but the first `keep`. */
void timeline_drop_volumes(struct timeline *timeline, size_t keep);

/* The same text is noted once. */
void timeline_note(struct timeline *timeline, bool damage, const char *format, ...) METRIC_PRINTF(3, 4);
/* "PATH: CAUSE: lost WHAT from FIRST to LAST". Either time may be FARTHEST_TIME, for unknown. Returns the text. */
const char *timeline_note_loss(struct timeline *timeline, const char *path, const char *cause, const char *what,
                               int64_t first, int64_t last);

struct extent {
    struct volume *volume;
    const struct frame *frame;
    uint64_t start, end; /* positions */
};

/* The first block that ends after `position` and reaches into the times from `from` to `to`. */
bool timeline_find(struct timeline *timeline, uint64_t position, int64_t from, int64_t to, struct extent *extent);
/* The last block that starts before `position`. */
bool timeline_find_before(struct timeline *timeline, uint64_t position, struct extent *extent);
/* Notes whatever is lost. Returns NULL, and the note's text, if all of it is. */
struct block *timeline_read(struct timeline *timeline, const struct extent *extent, const struct filter *filter,
                            const char **loss);

/* The newest descriptor of each metric that a query takes. */
struct desc_search {
    struct filter filter;
    int64_t from, to; /* a volume that is costly to open may be left out if it lies outside these */
    struct table names, seen_lists;
    METRIC_VECTOR(struct metric_desc) descs;
    struct metric_arena arena;
};

/* Goes from the newest volume to the oldest, and stops early once it is complete. */
void desc_search_run(struct desc_search *search, struct timeline *timeline);
/* Keeps a copy, if it is wanted and is the first of its name. */
void desc_search_offer(struct desc_search *search, const struct metric_desc *desc);
/* Whether every selector names a metric that has been found. */
bool desc_search_is_complete(const struct desc_search *search);
void desc_search_free(struct desc_search *search);

/* Each of these adds one part to the timeline. */
int folder_open(struct timeline *timeline, const char *path, struct metric_error *err);
int volume_open_alone(struct timeline *timeline, const char *path, struct metric_error *err);
int pcp_open(struct timeline *timeline, const char *base, struct metric_error *err);

/* Whether anything has changed. */
bool folder_refresh(struct timeline *timeline, struct folder *folder);
void folder_close(struct folder *folder);
/* The contract is that of metric_archive_has_file. */
bool is_archive_file(const char *path);
/* If the path is a file of a PCP archive, or its base name, the base name, for free(). */
char *pcp_base_name(const char *path);

#endif
