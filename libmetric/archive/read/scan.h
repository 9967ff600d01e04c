/* Going through a timeline block by block. */
#ifndef ARCHIVE_SCAN_H
#define ARCHIVE_SCAN_H

#include "cursor.h"
#include "source/slab.h"

/* Gives the numbers of one block that its filter took, and its gaps. Returns 0, or the first other result of `fn`. */
int scan_block(const struct stretch *stretch, const struct filter *filter, slab_fn *fn, void *argument);
/* The contract is that of metric_archive_blocks. */
int scan_blocks(struct timeline *timeline, int64_t from, int64_t to, bool verify, metric_block_fn *fn, void *argument);

#endif
