/* An archive's folder, as its one writer keeps it.
 *
 * The journal's header is the only record of what is committed: it names the open volume and that volume's sealed
 * length. Replacing the journal is therefore the one step that moves rows from it into a block. */
#ifndef ARCHIVE_STORE_H
#define ARCHIVE_STORE_H

#include "format/journal.h"
#include "format/sealed.h"

#include <metric/archive.h>

enum { FOLDER_MODE = 0750, FILE_MODE = 0640 };

struct store {
    char *path;
    int folder, lock, journal;
    struct file_head head;  /* of the journal */
    uint64_t volume_number; /* the highest so far */
    uint32_t volume_flags;  /* for new ones */
    struct help_memory help;

    /* The journal's rows as a block, from when they are sealed until they are committed. */
    struct metric_buffer sealed;
    struct frame frame;
};

/* Takes the lock, and seals whatever a crash has left. Sets `*warning`, for free(), if some of that was unreadable. */
int store_open(struct store *store, const char *path, bool must_be_new, char **warning, struct metric_error *err);
/* Fails only if the records make no sense. */
int store_seal(struct store *store, const void *records, size_t length, struct metric_error *err);
/* Appends what is sealed to the volume, and starts a journal whose first row will be at `next_time`. With
 * `close_volume` that is due in a new volume, or in none if the time is 0. After a failure, nothing has changed. */
int store_commit(struct store *store, bool close_volume, int64_t next_time, struct metric_error *err);
/* Writes as much as it can at this offset within the journal's records, and advances it. */
int store_append(struct store *store, const struct metric_buffer *records, size_t *done, struct metric_error *err);
void store_close(struct store *store);

/* What retention found. */
struct room {
    bool enough;        /* the file system has its share free */
    uint64_t allowance; /* how large the archive may grow */
};

bool retention_disk_is_low(const struct store *store, const struct metric_writer_options *options);
/* Deletes the oldest closed volumes that the options do not keep at the time `now`. */
struct room retention_apply(const struct store *store, const struct metric_writer_options *options, int64_t now);

#endif
