/* How much an archive keeps: its limits on age and size, and what it does when the disk runs short.
 *
 * A short disk is usually some other program's doing, and the history is what will explain it. So the archive does not
 * make room for others. It notes how much history it has, and from then on deletes its oldest file only when it has
 * written as much anew. What it writes in between comes out of its reserve, so the folder as a whole keeps its size. */
#ifndef ARCHIVE_RETENTION_H
#define ARCHIVE_RETENTION_H

#include "store.h"

/* Sizes are bytes. All zeros but the options is a new one. */
struct retention {
    const struct metric_writer_options *options;
    int64_t now; /* the time of the journal's first row; the writer sets it */

    /* For the writer: when to seal a block, and when to begin a file. 0 is no limit. */
    uint64_t journal_limit, file_limit;

    uint64_t deletions;
    uint64_t largest_journal;
    uint64_t working_space; /* the most that the journal and the reserve may take together */

    bool short_of_space; /* the next three hold only then */
    uint64_t held;       /* how much history it keeps */
    uint64_t least_held; /* how low that may go, if recording would else stop */
    uint64_t budget;     /* what the whole folder may take */
};

/* Whether the options have any limit. Without one, the other calls do nothing. */
bool retention_is_on(const struct metric_writer_options *options);
/* Deletes what is not to be kept, and renews the reserve and the writer's limits. Call it after each commit. */
void retention_apply(struct retention *retention, struct store *store);
/* The same, but only as far as the journal's growth or the state of the disk calls for it. Call it after each row. */
void retention_follow(struct retention *retention, struct store *store);
/* For a disk that is full when the reserve is spent: deletes a file, if need be before its time. False if none may go,
 * or if all that may go would still not make room for the `needed` bytes. */
bool retention_make_room(struct retention *retention, struct store *store, uint64_t needed);
/* The contract is that of metric_writer_preview. */
int retention_preview(const char *folder, const struct metric_writer_options *options, struct metric_error *err);

#endif
