/* The writer: when to seal, rotate and sync, and what to do when the disk will not take a row.
 *
 * Rows are first encoded in memory, in batches, each of which will be one block. Then the disk is brought up to date:
 * finished batches are sealed and committed, the oldest first, and the open batch is appended to the journal. Usually
 * that leaves just the open batch. If the disk refuses, batches pile up, and each later row tries again. */
#include "writer.h"

#include "read/cursor.h"
#include "retention.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_SYNC_PERIOD (10 * METRIC_SECOND)
#define SMALLEST_STEP (250 * METRIC_MILLISECOND)
/* A slow group's sample may come after a later one of a quick group. */
#define LONGEST_OVERTAKING (600 * METRIC_SECOND)
/* A longer one must lie between two files, where retention can see it and doubt it. */
#define LONGEST_PAUSE_IN_FILE (600 * METRIC_SECOND)

enum { DEFAULT_FILE_SIZE = 256 << 20, FEWEST_ROWS = 8, MOST_WAITING_ROWS = 900, MOST_WAITING_BYTES = 64 << 20 };

struct batch {
    struct metric_buffer records; /* once it is finished; until then the encoder has them */
    uint32_t rows, rows_written;
    int64_t first_time, last_time;
    bool begins_file;
};

struct metric_writer {
    struct store store;
    struct retention retention;
    struct metric_writer_options options;
    struct metric_writer_status status;
    char *warning;

    METRIC_VECTOR(struct batch) batches; /* those that are not committed, the oldest first */
    struct journal_encoder *encoder;     /* fills the last of them; NULL if that is finished too */
    bool journal_begun;                  /* the journal on disk is that of the first batch */
    bool stalled;                        /* the last attempt to write failed */
    bool unsynced, rotate, step_due;
    int64_t synced_at; /* monotonic */
    int64_t file_start;
    uint64_t rows_in_file; /* that are committed */
    uint64_t sealed_bytes;

    /* Of the rows so far. */
    bool has_rows, in_gap;
    int64_t last_time, clock_offset;
    struct metric_error gap; /* if it has a code, a gap is due before the next row */
};

static void choose_options(struct metric_writer_options *options)
{
    if (options->sync_period <= 0)
        options->sync_period = DEFAULT_SYNC_PERIOD;
    if (!options->file_size)
        options->file_size = DEFAULT_FILE_SIZE;
    if (options->file_span <= 0 || options->file_span > LONGEST_FILE_SPAN)
        options->file_span = LONGEST_FILE_SPAN;
    if (options->keep_age > 0 && options->keep_age / FILES_AT_LEAST < options->file_span)
        options->file_span = options->keep_age / FILES_AT_LEAST;
}

static void release(struct metric_writer *writer)
{
    for (size_t i = 0; i < writer->batches.count; i++)
        metric_buffer_free(&writer->batches.items[i].records);
    free(writer->batches.items);
    journal_encoder_free(writer->encoder);
    store_close(&writer->store);
    free(writer->warning);
    free(writer);
}

int writer_open(struct metric_writer **out, const char *folder, const struct metric_writer_options *options,
                struct metric_error *err)
{
    struct metric_writer *writer = metric_alloc(1, sizeof *writer);
    struct store *store = &writer->store;

    if (options)
        writer->options = *options;
    choose_options(&writer->options);
    writer->retention.options = &writer->options;

    int rc = store_open(store, folder, writer->options.flags & METRIC_WRITER_NEW, &writer->warning, err);
    store->volume_flags = retention_is_on(&writer->options) ? VOLUME_EXPIRES : 0;
    writer->has_rows = store->head.first_row || store->sealed.length;
    writer->last_time = store->sealed.length ? store->frame.last : store->head.time;
    if (rc == 0) {
        rc = store_commit(store, true, 0, err);
        if (disk_is_full(-rc))
            rc = 0; /* the first row tries again */
    }
    if (rc < 0) {
        release(writer);
        return rc;
    }
    writer->status.warning = writer->warning;
    metric_fail(&writer->gap, GAP_CODE, "%s", writer->warning ? writer->warning : GAP_TEXT);
    *out = writer;
    return 0;
}

static struct batch *open_batch(const struct metric_writer *writer)
{
    assert(writer->encoder && writer->batches.count);
    return &writer->batches.items[writer->batches.count - 1];
}

static void finish_batch(struct metric_writer *writer)
{
    if (!writer->encoder)
        return;
    open_batch(writer)->records = writer->encoder->records;
    writer->encoder->records = (struct metric_buffer){0};
    journal_encoder_free(writer->encoder);
    writer->encoder = NULL;
}

static void count_written(struct metric_writer *writer, struct batch *batch)
{
    uint32_t rows = batch->rows - batch->rows_written;

    batch->rows_written = batch->rows;
    writer->status.written += rows;
    writer->status.waiting -= rows;
    writer->status.bytes = writer->sealed_bytes + writer->store.journal_length;
    if (rows)
        writer->status.last_time = batch->last_time;
}

static void forget_first_batch(struct metric_writer *writer)
{
    struct batch *first = writer->batches.items;

    metric_buffer_free(&first->records);
    writer->batches.count--;
    memmove(first, first + 1, writer->batches.count * sizeof *first);
}

/* Commits what is sealed, and begins the journal of `next`. Without one, that closes the archive. */
static int begin_journal(struct metric_writer *writer, const struct batch *next, struct metric_error *err)
{
    bool close_volume = !next || next->begins_file || !writer->journal_begun;
    int64_t next_time = 0;

    if (next)
        next_time = next->first_time ? next->first_time : 1;
    if (store_commit(&writer->store, close_volume, next_time, err) < 0)
        return err->code;
    writer->journal_begun = next != NULL;
    writer->unsynced = false;
    if (close_volume)
        writer->rows_in_file = 0;
    if (next) {
        writer->status.files += close_volume;
        writer->retention.now = next->first_time;
        retention_apply(&writer->retention, &writer->store);
    }
    return 0;
}

static int commit_first_batch(struct metric_writer *writer, struct metric_error *err)
{
    struct batch *batch = writer->batches.items;
    struct store *store = &writer->store;

    if (!store->sealed.length && batch->rows &&
        store_seal(store, batch->records.bytes, batch->records.length, err) < 0) {
        writer->status.dropped += batch->rows;
        writer->status.waiting -= batch->rows - batch->rows_written;
        batch->rows = batch->rows_written = 0;
        finish_batch(writer); /* its records are checksummed for a row number that it will not have now */
        return err->code;
    }

    size_t sealed = store->sealed.length;
    if (begin_journal(writer, writer->batches.count > 1 ? batch + 1 : NULL, err) < 0)
        return err->code;
    writer->sealed_bytes += sealed;
    writer->rows_in_file += store->head.volume_length ? batch->rows : 0;
    count_written(writer, batch);
    forget_first_batch(writer);
    return 0;
}

static bool has_finished_batch(const struct metric_writer *writer)
{
    return writer->batches.count > (writer->encoder ? 1 : 0);
}

static int write_batches(struct metric_writer *writer, struct metric_error *err)
{
    if (!writer->journal_begun && writer->batches.count && begin_journal(writer, writer->batches.items, err) < 0)
        return err->code;
    while (has_finished_batch(writer))
        if (commit_first_batch(writer, err) < 0)
            return err->code;
    if (!writer->encoder || (writer->options.flags & METRIC_WRITER_BULK))
        return 0;
    writer->unsynced |= writer->store.journal_length < writer->encoder->records.length;
    if (store_append(&writer->store, &writer->encoder->records, err) < 0)
        return err->code;
    count_written(writer, open_batch(writer));
    retention_follow(&writer->retention, &writer->store);
    return 0;
}

static const char *describe(enum store_state state)
{
    switch (state) {
    case STORE_MOVED:
        return "the folder was moved";
    case STORE_LOCK_REMOVED:
        return "its lock was removed";
    default:
        return "its files were removed or replaced";
    }
}

/* If someone has removed or moved the files, begins again. The rows that are not committed are still in memory, and so
 * they are not lost. */
static int check_folder(struct metric_writer *writer, struct metric_error *err)
{
    struct store *store = &writer->store;
    enum store_state state = store_inspect(store);
    bool same_journal;

    if (state == STORE_WHOLE)
        return 0;
    finish_batch(writer);
    if (state == STORE_MOVED)
        write_batches(writer, err); /* leaves a closed archive there, if the disk allows */
    if (state == STORE_VOLUME_REMOVED) {
        writer->status.dropped += writer->rows_in_file;
        writer->rows_in_file = 0;
    }
    if (store->folder >= 0) {
        unlinkat(store->folder, RESERVE_NAME, 0);
        store_notice(&writer->options, "%s: %s while it was being written; beginning again", store->path,
                     describe(state));
    }
    writer->unsynced = false;
    if (store_reopen(store, &same_journal, err) < 0)
        return err->code;

    writer->journal_begun = writer->journal_begun && same_journal;
    if (writer->journal_begun) { /* the first batch has all the journal's rows, and perhaps more */
        metric_buffer_free(&store->sealed);
        store->help = (struct help_memory){0};
    }
    writer->retention = (struct retention){&writer->options, writer->retention.now};
    return 0;
}

/* To get on: the block that waits to be committed; or else the rows that wait for the journal, and their block. */
static uint64_t bytes_needed(const struct metric_writer *writer)
{
    if (writer->store.sealed.length || !writer->batches.count)
        return writer->store.sealed.length;
    if (has_finished_batch(writer))
        return writer->batches.items[0].records.length;

    uint64_t records = writer->encoder->records.length;
    uint64_t written = writer->journal_begun ? writer->store.journal_length : 0;
    return records - written + records / 4;
}

/* Brings the disk up to date. With `check`, or before any file is changed by its name, it looks at the folder first. */
static int flush(struct metric_writer *writer, bool check, struct metric_error *err)
{
    int rc = 0;

    if (check || writer->stalled || !writer->journal_begun || has_finished_batch(writer))
        rc = check_folder(writer, err);
    if (rc == 0) {
        rc = write_batches(writer, err);
        while (disk_is_full(-rc) && retention_make_room(&writer->retention, &writer->store, bytes_needed(writer)))
            rc = write_batches(writer, err);
    }
    writer->stalled = rc < 0;
    return rc;
}

int writer_sync(struct metric_writer *writer, struct metric_error *err)
{
    int rc = flush(writer, true, err);

    writer->synced_at = metric_time_monotonic();
    if (writer->unsynced && store_sync(&writer->store, err) < 0)
        return err->code;
    writer->unsynced = false;
    return rc;
}

static bool has_room_to_wait(const struct metric_writer *writer)
{
    size_t bytes = writer->encoder ? writer->encoder->records.length : 0;

    for (size_t i = 0; i < writer->batches.count; i++)
        bytes += writer->batches.items[i].records.length;
    return !writer->stalled || (writer->status.waiting < MOST_WAITING_ROWS && bytes < MOST_WAITING_BYTES);
}

/* A block is about a quarter of the size of its journal. */
static uint64_t block_estimate(const struct journal_encoder *encoder)
{
    return encoder->records.length / 4;
}

static bool is_batch_full(const struct metric_writer *writer)
{
    const struct journal_encoder *encoder = writer->encoder;
    uint64_t limit = writer->retention.journal_limit;

    if (journal_encoder_is_full(encoder))
        return true;
    if (encoder->rows < FEWEST_ROWS || has_finished_batch(writer))
        return false;
    return block_estimate(encoder) >= writer->options.file_size || (limit && encoder->records.length >= limit);
}

static bool is_file_full(const struct metric_writer *writer)
{
    uint64_t size = writer->store.head.volume_length + block_estimate(writer->encoder);
    uint64_t limit = writer->retention.file_limit;

    return size >= writer->options.file_size || (limit && size >= limit);
}

static uint64_t next_row_number(const struct metric_writer *writer)
{
    const struct store *store = &writer->store;
    uint64_t row = store->head.first_row;

    if (!writer->journal_begun && store->sealed.length)
        row += store->frame.rows; /* what a crash has left */
    for (size_t i = 0; i < writer->batches.count; i++)
        row += writer->batches.items[i].rows;
    return row;
}

/* Makes sure that there is an open batch with room for a row at this time. */
static void prepare_batch(struct metric_writer *writer, int64_t time)
{
    if (!writer->encoder || (writer->encoder->rows && llabs(time - writer->file_start) >= writer->options.file_span))
        writer->rotate = true;
    if (!writer->rotate && !writer->step_due && !is_batch_full(writer))
        return;

    bool begins_file = writer->rotate || is_file_full(writer);
    finish_batch(writer);
    writer->encoder = journal_encoder_new(next_row_number(writer), writer->step_due);
    METRIC_PUSH(writer->batches, (struct batch){.first_time = time, .begins_file = begins_file});
    if (begins_file)
        writer->file_start = time;
    writer->rotate = writer->step_due = false;
}

/* Notices that the wall clock was set before this sample. */
static void watch_clock(struct metric_writer *writer, const struct metric_sample *sample)
{
    int64_t offset = sample->monotonic ? sample->time - sample->monotonic : 0;
    int64_t step = (int64_t)((uint64_t)offset - (uint64_t)writer->clock_offset);
    int64_t back = writer->last_time - sample->time;
    bool after_gap = writer->in_gap || writer->gap.code;
    bool stepped;

    if (after_gap) /* the host may have booted, so its monotonic clock tells nothing */
        stepped = writer->has_rows && back > 0;
    else
        stepped = step > SMALLEST_STEP || step < -SMALLEST_STEP || back > (offset ? LONGEST_OVERTAKING : 0);
    writer->step_due |= stepped;
    if ((after_gap || stepped) && -back > LONGEST_PAUSE_IN_FILE && writer->options.keep_age)
        writer->rotate = true;
    writer->clock_offset = offset;
}

static int add_row(struct metric_writer *writer, const struct metric_about *about, const struct metric_sample *sample,
                   struct metric_error *err)
{
    struct batch *batch = open_batch(writer);

    if (journal_encoder_add(writer->encoder, about, sample, err) < 0)
        return err->code;
    if (!batch->rows || sample->time > writer->last_time)
        writer->last_time = sample->time;
    batch->rows++;
    batch->last_time = writer->last_time;
    writer->has_rows = true;
    writer->in_gap = sample->error;
    writer->status.waiting++;
    return 0;
}

static void add_gap(struct metric_writer *writer, const struct metric_about *about, int64_t time, int error,
                    const char *message)
{
    struct metric_sample gap = {time, time - writer->clock_offset, error, message};
    struct metric_error unused;

    gap.monotonic = time_is_sane(gap.monotonic) ? gap.monotonic : 0;
    if (writer->has_rows && !writer->in_gap)
        add_row(writer, about, &gap, &unused);
    writer->gap.code = 0;
}

/* Just after the last row; or, if the clock was set back, just before the next. A store keeps one value a millisecond.
 */
static int64_t gap_time_before(const struct metric_writer *writer, int64_t next)
{
    int64_t after_last = writer->last_time + METRIC_MILLISECOND;

    if (next < writer->last_time && time_is_sane(next - METRIC_MILLISECOND))
        return next - METRIC_MILLISECOND;
    return next < after_last ? next : after_last;
}

static int add_to_batch(struct metric_writer *writer, const struct metric_about *about,
                        const struct metric_sample *sample, struct metric_error *err)
{
    int64_t time = sample->time;

    if (journal_check_sample(sample, err) < 0)
        return err->code;
    if (!has_room_to_wait(writer)) {
        finish_batch(writer); /* a block may fit where its journal does not */
        if (flush(writer, true, err) < 0 && !has_room_to_wait(writer))
            return err->code;
    }
    if (!sample->error)
        watch_clock(writer, sample);
    else if (time < writer->last_time)
        time = writer->last_time;
    prepare_batch(writer, time);

    if (writer->gap.code)
        add_gap(writer, about, gap_time_before(writer, time), writer->gap.code, writer->gap.text);
    if (!sample->error)
        return add_row(writer, about, sample, err);
    add_gap(writer, about, time, sample->error, sample->message);
    return 0;
}

int writer_add(struct metric_writer *writer, const struct metric_about *about, const struct metric_sample *sample,
               struct metric_error *err)
{
    if (sample->error && (writer->in_gap || writer->gap.code))
        return 0;
    if (add_to_batch(writer, about, sample, err) < 0) {
        writer->status.dropped += !sample->error;
        writer->gap = *err;
        return err->code;
    }
    if (metric_time_monotonic() - writer->synced_at >= writer->options.sync_period)
        return writer_sync(writer, err);
    return flush(writer, false, err);
}

void writer_rotate(struct metric_writer *writer)
{
    writer->rotate = true;
}

const struct metric_writer_status *writer_status(const struct metric_writer *writer)
{
    return &writer->status;
}

int writer_close(struct metric_writer *writer, struct metric_error *err)
{
    struct store *store = &writer->store;
    struct metric_error unused;

    finish_batch(writer);
    int rc = writer->batches.count ? flush(writer, true, err) : 0;
    if (rc == 0 && store->folder >= 0 && (store->sealed.length || store->head.volume[0]))
        rc = store_commit(store, true, 0, err);

    /* The journal then keeps what rows it can, for the next writer to seal. */
    if (rc < 0 && writer->journal_begun && store->journal >= 0) {
        store_append(store, &writer->batches.items[0].records, &unused);
        store_sync(store, &unused);
    }

    /* On a short disk the next writer will need the reserve, and could not get it back. */
    if (!writer->retention.short_of_space && store->folder >= 0)
        unlinkat(store->folder, RESERVE_NAME, 0);
    release(writer);
    return rc;
}
