/* Archives: writing them, and what can be asked of them besides the calls of <metric/context.h>.
 *
 * The code behind these is loaded when an archive is first opened. docs/archive-format.md specifies the files. */
#ifndef METRIC_ARCHIVE_H
#define METRIC_ARCHIVE_H

#include <metric/context.h>

/* Writing. A writer is for one thread at a time, and its calls wait for the disk. */
struct metric_writer;

enum metric_writer_flags {
    METRIC_WRITER_NEW = 1 << 0, /* refuse a folder that already holds an archive */
    /* For converting: rows reach the disk only as whole blocks, so a crash loses the last few minutes of them. */
    METRIC_WRITER_BULK = 1 << 1,
};

/* All zeros keeps everything, and syncs every 10 s. */
struct metric_writer_options {
    unsigned flags;
    unsigned keep_free;  /* stop growing while less than this percentage of the file system is free */
    int64_t keep_age;    /* delete files whose last sample is older than this; a jump of the clock ages none */
    uint64_t keep_size;  /* delete the oldest files to stay within so many bytes */
    int64_t sync_period; /* how long a row may wait to be safe from a power cut; 1 syncs every row */
    int64_t file_span;   /* begin a new file after so long; a day at most */
    uint64_t file_size;  /* or after so many bytes */
    /* If not NULL, it is told of each file that is deleted, and why, by the thread that adds rows. */
    void (*on_delete)(const char *message, void *argument);
    void *argument;
    /* Likewise of what else its user should know: that the disk is short of space, or that files were removed. */
    void (*on_notice)(const char *message, void *argument);
    uint64_t reserved[3];
};

struct metric_writer_status {
    uint64_t written;    /* rows that have reached the file system */
    uint64_t waiting;    /* rows that it has refused so far, and that are held in memory */
    uint64_t dropped;    /* rows that are lost */
    int64_t last_time;   /* of the last row that was written, or 0 */
    uint64_t files;      /* how many it has begun */
    uint64_t bytes;      /* how much it has added to the archive; sealing a block makes that less */
    const char *warning; /* what opening had to discard after a crash, or NULL */
};

/* Creates the folder, or carries on in it after a gap. Fails with -EBUSY if it has another writer.
 * `options` may be NULL. Only a writer with a `keep_` option deletes files, and only those that such a writer made.
 * It also holds a reserve of disk space while it is open, with which it goes on when the disk is full. */
int metric_writer_open(struct metric_writer **out, const char *folder, const struct metric_writer_options *options,
                       struct metric_error *err);
/* Records a raw sample or a gap. Samples of different catalogs may be mixed freely; descriptors should come with
 * their help. `about`, which may be NULL, gives the host's name, zone, labels and version. If `sample->monotonic` is
 * 0, the wall clock stands in for it.
 *
 * The writer stays usable after a failure. While it cannot write, it holds 900 rows in memory; beyond that it drops
 * them, and records a gap. If its folder is removed or moved, it begins again there at the next sync. */
int metric_writer_add(struct metric_writer *writer, const struct metric_about *about,
                      const struct metric_sample *sample, struct metric_error *err);
/* Makes all rows safe from a power cut. Adding a row does so too, once the sync period has passed. */
int metric_writer_sync(struct metric_writer *writer, struct metric_error *err);
/* Makes the next row begin a new file. */
void metric_writer_rotate(struct metric_writer *writer);
/* It lasts as long as the writer. */
const struct metric_writer_status *metric_writer_status(const struct metric_writer *writer);
/* Seals the last rows, and releases the writer even if that fails. Accepts NULL. */
int metric_writer_close(struct metric_writer *writer, struct metric_error *err);
/* Changes nothing, but tells `on_delete` of each file that a writer with these options would delete if it started now.
 * Returns how many those are. */
int metric_writer_preview(const char *folder, const struct metric_writer_options *options, struct metric_error *err);

/* Whether the path leads to one of the files of an archive, ours or PCP's, so that writing to it would do damage. */
bool metric_archive_has_file(const char *path);

/* Reading. These fail with -ENOTSUP, or give nothing, for a context that is not an archive. */

/* Something that a reader should be told: damage, or data that had to be left out. */
struct metric_note {
    const char *text; /* names the file, the metrics and the time; may hold bytes from outside */
    bool damage;
    int64_t first, last; /* the time that is lost: 0 and METRIC_NEVER for unknown ends, and both 0 if none is */
};

/* The next note that has not been given yet, or NULL. It lasts as long as the context, which keeps the first 10000. */
const struct metric_note *metric_archive_note(struct metric_context *context);

/* Consecutive values of one numeric metric and instance; or, with no descriptor, a gap at time[0]. */
struct metric_run {
    const struct metric_desc *desc;
    const struct metric_instance *instance; /* NULL for a single value */
    uint64_t epoch;
    size_t count;
    const int64_t *time, *monotonic;
    const union metric_datum *values;
    bool constant; /* then values[0] stands for all of them */
};

/* Returns 0 to go on. The run lasts until then. */
typedef int metric_run_fn(const struct metric_run *run, void *argument);

/* Gives every number in the window, column by column, which is many times faster than a stream. The runs of one series
 * come in order, and gaps in order with all of them. Returns 0, or the first other result of `fn`. */
int metric_archive_scan(struct metric_context *context, const struct metric_query *query,
                        const struct metric_window *window, metric_run_fn *fn, void *argument,
                        struct metric_error *err);

/* One block of an archive. */
struct metric_block {
    const char *file;
    const char *format; /* such as "metricd 1" or "PCP 3" */
    uint64_t offset, size, rows;
    int64_t first, last;
    bool expires; /* a writer with a `keep_` option made it, so such a writer may delete it */
};

typedef int metric_block_fn(const struct metric_block *block, void *argument);

/* Lists the blocks that reach into the window, which may be NULL, as metric_archive_scan does runs. With `verify` it
 * first reads every byte of each, and leaves notes of what is wrong. */
int metric_archive_blocks(struct metric_context *context, const struct metric_window *window, bool verify,
                          metric_block_fn *fn, void *argument, struct metric_error *err);

#endif
