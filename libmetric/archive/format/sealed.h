/* Sealed blocks: a frame, a table of sections, and the sections, each compressed and checksummed by itself. */
#ifndef ARCHIVE_SEALED_H
#define ARCHIVE_SEALED_H

#include "file.h"

#include <zstd.h>

/* A reader passes over kinds that it does not know. */
enum section_kind { SECTION_NAMES = 1, SECTION_HELP, SECTION_LAYOUT, SECTION_PAGE };
enum { SECTION_ENTRY_SIZE = 20, MOST_SECTIONS = 1 << 16 };
enum { TABLE_LEAD_SIZE = 12 }; /* the count of sections, and the checksum of their table */

/* The parts of the layout section, before the streams of column heads. */
enum {
    LAYOUT_ROWS,
    LAYOUT_STRINGS,
    LAYOUT_MEMBERS,
    LAYOUT_PRESENCES,
    LAYOUT_HISTORIES,
    LAYOUT_SHAPES,
    LAYOUT_METRICS,
    LAYOUT_PARTS
};

struct section {
    uint32_t kind, stored, size; /* help that is stored in another block of the volume has `stored` 0 */
    uint64_t check;              /* of the stored bytes */
    uint64_t offset;
    void *bytes; /* once it is read */
    bool tried;
};

/* What the writer remembers of the help in one volume. All zeros for a new volume. */
struct help_memory {
    uint64_t content, check;
    uint32_t uses;
};

/* Appends a block whose metrics are all wanted. The caller sets the frame's offset and first row. */
void block_seal(const struct block *block, struct frame *frame, struct help_memory *help, struct metric_buffer *out);

/* What a reader keeps from block to block. All zeros at first. */
struct unsealer {
    ZSTD_DCtx *zstd;
    struct metric_catalog *names; /* the latest that were read */
    uint64_t names_check;
};

void unsealer_free(struct unsealer *unsealer);

/* A sealed block in a volume. */
struct sealed {
    struct unsealer *unsealer;
    int fd;
    const struct frame *frame;
    const struct frame *siblings; /* all the frames of the volume, which may hold its help or a copy of its names */
    size_t sibling_count;
};

/* Its descriptors, or NULL if they are lost. */
struct metric_catalog *sealed_names(const struct sealed *sealed, bool help);
/* NULL if the block is lost. It borrows nothing. Metrics whose pages are damaged are marked as lost. */
struct block *sealed_read(const struct sealed *sealed, const struct filter *filter);
/* Whether the copies of names and help that it holds are whole, which sealed_read may never need to know. */
bool sealed_spares_verify(const struct sealed *sealed);

/* For layout.c: fills in the block from its layout section, and the columns' heads from the rest of that. */
struct column_input;
bool layout_read(struct block *block, struct reader in, struct column_input *columns);
void layout_write(const struct block *block, struct metric_buffer parts[LAYOUT_PARTS]);

#endif
