/* An archive's folder, as its one writer keeps it.
 *
 * The journal's header is the only record of what is committed: it names the open volume and that volume's sealed
 * length. Replacing the journal is therefore the one step that moves rows from it into a block. */
#ifndef ARCHIVE_STORE_H
#define ARCHIVE_STORE_H

#include "format/journal.h"
#include "format/sealed.h"
#include "reserve.h"

#include <metric/archive.h>

enum { FOLDER_MODE = 0750, FILE_MODE = 0640 };
/* A file is no more than this part of what a limit allows, so that deleting one makes only a small difference. */
enum { FILES_AT_LEAST = 8 };

struct store {
    char *path;
    int folder, lock, journal;
    struct file_head head;  /* of the journal */
    size_t journal_length;  /* of the records that are in it */
    uint64_t volume_number; /* the highest so far */
    uint32_t volume_flags;  /* for new ones */
    struct help_memory help;
    struct reserve reserve; /* every write draws on it when the disk is full */

    /* The journal's rows as a block, from when they are sealed until they are committed. */
    struct metric_buffer sealed;
    struct frame frame;
};

/* Takes the lock, and seals whatever a crash has left. Sets `*warning`, for free(), if some of that was unreadable.
 * It needs store_close even if it fails. */
int store_open(struct store *store, const char *path, bool must_be_new, char **warning, struct metric_error *err);
void store_close(struct store *store);

/* Fails only if the records make no sense. */
int store_seal(struct store *store, const void *records, size_t length, struct metric_error *err);
/* Appends what is sealed to the volume, and starts a journal whose first row will be at `next_time`. With
 * `close_volume` that is due in a new volume, or in none if the time is 0. After a failure, nothing has changed. */
int store_commit(struct store *store, bool close_volume, int64_t next_time, struct metric_error *err);
/* Writes as much as it can of those of the journal's records that are not yet in it. */
int store_append(struct store *store, const struct metric_buffer *records, struct metric_error *err);
/* After a failure, the records must be appended again. */
int store_sync(struct store *store, struct metric_error *err);
/* Deletes a closed volume. */
bool store_delete(struct store *store, const char *name);

/* What someone else has done to the folder. */
enum store_state {
    STORE_WHOLE,
    STORE_MOVED, /* its files are whole, but the path no longer leads to them */
    STORE_LOCK_REMOVED,
    STORE_JOURNAL_REMOVED,
    STORE_VOLUME_REMOVED, /* the open one, with rows in it; or it was cut short */
};

enum store_state store_inspect(const struct store *store);
/* Opens the path anew, and goes on with the same identity and row numbers unless another archive is there now. It says
 * whether it found the same journal as before, whose rows it has then sealed. After a failure, the only
 * calls that may follow are store_inspect, store_reopen and store_close. */
int store_reopen(struct store *store, bool *same_journal, struct metric_error *err);

/* The identity of the archive in a folder, which need not be locked. */
uint64_t store_identity(int folder);
/* Passes a message to the options' on_notice. */
void store_notice(const struct metric_writer_options *options, const char *format, ...) METRIC_PRINTF(2, 3);

/* Between store.c and store_open.c: opens a file of the folder to write, creating it if need be. */
int store_open_file(struct store *store, const char *name, int flags);

#endif
