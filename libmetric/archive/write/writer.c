/* The writer: when to seal, rotate and sync, and what to do when the disk will not take a row. */
#include "writer.h"

#include "read/cursor.h"
#include "store.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define DAY (86400 * METRIC_SECOND)
#define DEFAULT_SYNC_PERIOD (10 * METRIC_SECOND)
#define SMALLEST_STEP (250 * METRIC_MILLISECOND)
/* A slow group's sample may come after a later one of a quick group. */
#define LONGEST_OVERTAKING (600 * METRIC_SECOND)
/* How long a sample may plausibly have waited on its way here. */
#define LONGEST_DELAY (600 * METRIC_SECOND)

enum { DEFAULT_FILE_SIZE = 256 << 20, SMALLEST_SHARE = 16 << 10, FILES_AT_LEAST = 8, FEWEST_ROWS = 8 };

struct metric_writer {
    struct store store;
    struct metric_writer_options options;
    struct metric_writer_status status;
    char *warning;

    struct scribe *scribe; /* NULL from sealing until that is committed */
    size_t appended;       /* how much of its records is in the journal */
    bool unsynced, rotate, step_due;
    int64_t synced_at, retained_at; /* monotonic */
    int64_t volume_start;
    uint64_t sealed_bytes;
    struct room room;

    /* Of the rows so far. */
    bool has_rows, in_gap;
    int64_t last_time, clock_offset;
    int64_t skipped; /* how far the wall clock has been set forward, which ages no file */
    int64_t stepped_at;
    int64_t seen_time, seen_at; /* the latest sample's time, and our own monotonic clock when it came */
    struct metric_error gap;    /* if it has a code, a gap is due before the next row */
};

static bool retains(const struct metric_writer *writer)
{
    return writer->options.keep_age || writer->options.keep_size || writer->options.keep_free;
}

static void retain(struct metric_writer *writer, int64_t now)
{
    /* By then, all that came before the step is too old by any clock. */
    if (now - writer->stepped_at > writer->options.keep_age)
        writer->skipped = 0;

    /* A file must be old by the host's clock and by ours, so that one wrong clock deletes nothing. */
    int64_t theirs = now - writer->skipped, ours = metric_time_now();
    if (retains(writer))
        writer->room = retention_apply(&writer->store, &writer->options, theirs < ours ? theirs : ours);
    writer->retained_at = metric_time_monotonic();
}

int writer_open(struct metric_writer **out, const char *folder, const struct metric_writer_options *options,
                struct metric_error *err)
{
    struct metric_writer *writer = metric_alloc(1, sizeof *writer);
    struct metric_writer_options *chosen = &writer->options;
    struct store *store = &writer->store;

    *chosen = options ? *options : *chosen;
    chosen->sync_period = chosen->sync_period > 0 ? chosen->sync_period : DEFAULT_SYNC_PERIOD;
    chosen->file_size = chosen->file_size ? chosen->file_size : DEFAULT_FILE_SIZE;
    chosen->file_span = chosen->file_span > 0 && chosen->file_span < DAY ? chosen->file_span : DAY;
    if (chosen->keep_age > 0 && chosen->keep_age / FILES_AT_LEAST < chosen->file_span)
        chosen->file_span = chosen->keep_age / FILES_AT_LEAST;

    int rc = store_open(store, folder, chosen->flags & METRIC_WRITER_NEW, &writer->warning, err);
    store->volume_flags = retains(writer) ? VOLUME_EXPIRES : 0;
    writer->has_rows = store->head.first_row || store->sealed.length;
    writer->last_time = store->sealed.length ? store->frame.last : store->head.time;
    /* On a full disk, the first row tries again. */
    if (rc == 0 && (rc = store_commit(store, true, 0, err)) < 0 && (rc == -ENOSPC || rc == -EDQUOT))
        rc = 0;
    if (rc < 0) {
        store_close(store);
        free(writer->warning);
        free(writer);
        return rc;
    }
    writer->rotate = true;
    writer->room = (struct room){true, UINT64_MAX};
    writer->status.warning = writer->warning;
    metric_fail(&writer->gap, GAP_CODE, "%s", writer->warning ? writer->warning : GAP_TEXT);
    *out = writer;
    return 0;
}

static void count_written(struct metric_writer *writer)
{
    writer->status.written += writer->status.waiting;
    writer->status.last_time = writer->status.waiting ? writer->last_time : writer->status.last_time;
    writer->status.waiting = 0;
    writer->status.bytes = writer->sealed_bytes + writer->appended;
}

static int append(struct metric_writer *writer, struct metric_error *err)
{
    if (!writer->scribe || (writer->options.flags & METRIC_WRITER_BULK))
        return 0;
    writer->unsynced |= writer->appended < writer->scribe->records.length;
    if (store_append(&writer->store, &writer->scribe->records, &writer->appended, err) < 0)
        return err->code;
    count_written(writer);
    return 0;
}

int writer_sync(struct metric_writer *writer, struct metric_error *err)
{
    int rc = append(writer, err);

    writer->synced_at = metric_time_monotonic();
    if (writer->unsynced && fdatasync(writer->store.journal) < 0) {
        writer->appended = 0; /* the kernel may have forgotten what it could not write */
        return metric_fail_errno(err, "cannot sync %s/" JOURNAL_NAME, writer->store.path);
    }
    writer->unsynced = false;
    return rc;
}

static int commit(struct metric_writer *writer, int64_t next_time, struct metric_error *err)
{
    struct scribe *scribe = writer->scribe;
    int rc =
        scribe && scribe->rows ? store_seal(&writer->store, scribe->records.bytes, scribe->records.length, err) : 0;

    if (rc < 0) {
        writer->status.dropped += scribe->rows;
        writer->status.waiting = 0;
    }
    scribe_free(scribe);
    writer->scribe = NULL;

    size_t sealed = writer->store.sealed.length;
    if (rc < 0 || store_commit(&writer->store, writer->rotate, next_time, err) < 0)
        return err->code;
    writer->sealed_bytes += sealed;
    writer->appended = 0;
    writer->unsynced = false;
    count_written(writer);
    return 0;
}

/* An eighth of what the archive may hold, so that deleting one file makes only a small difference. */
static uint64_t share(const struct metric_writer *writer)
{
    uint64_t eighth = writer->room.allowance / FILES_AT_LEAST;

    return eighth < SMALLEST_SHARE ? SMALLEST_SHARE : eighth;
}

/* Makes sure that there is a journal with room for a row at this time. */
static int prepare(struct metric_writer *writer, int64_t time, struct metric_error *err)
{
    const struct scribe *scribe = writer->scribe;
    uint64_t sealed = writer->store.head.volume_length;

    if (scribe && scribe->rows && llabs(time - writer->volume_start) >= writer->options.file_span)
        writer->rotate = true;
    if (scribe && !writer->rotate && !writer->step_due && !scribe_is_full(scribe) &&
        (scribe->rows < FEWEST_ROWS ||
         (scribe->records.length < share(writer) && scribe->records.length / 4 < writer->options.file_size)))
        return 0;

    /* A block is about a quarter of the size of its journal. */
    sealed += scribe ? scribe->records.length / 4 : 0;
    writer->rotate |= sealed >= writer->options.file_size || sealed >= share(writer);
    if (commit(writer, time ? time : 1, err) < 0)
        return err->code;
    if (writer->rotate) {
        writer->volume_start = time;
        writer->status.files++;
    }
    writer->scribe = scribe_new(writer->store.head.first_row, writer->step_due);
    writer->rotate = writer->step_due = false;
    retain(writer, time);
    return 0;
}

static int check_room(struct metric_writer *writer, int64_t time, struct metric_error *err)
{
    if (!retention_disk_is_low(&writer->store, &writer->options)) {
        writer->room.enough = true;
        return 0;
    }
    if (writer->room.enough || metric_time_monotonic() - writer->retained_at > DEFAULT_SYNC_PERIOD)
        retain(writer, time);
    return writer->room.enough ? 0
                               : metric_fail(err, -ENOSPC, "%s: less than %u%% of the disk is free", writer->store.path,
                                             writer->options.keep_free);
}

static void note_step(struct metric_writer *writer, int64_t step, int64_t time)
{
    writer->skipped = llabs(step / 2) < FARTHEST_TIME / 2 - writer->skipped / 2 && writer->skipped + step > 0
                          ? writer->skipped + step
                          : 0;
    writer->stepped_at = time;
}

static void watch_clock(struct metric_writer *writer, const struct metric_sample *sample)
{
    int64_t offset = sample->monotonic ? sample->time - sample->monotonic : 0;
    int64_t step = (int64_t)((uint64_t)offset - (uint64_t)writer->clock_offset),
            back = writer->last_time - sample->time;
    int64_t now = metric_time_monotonic(),
            unexplained =
                (int64_t)((uint64_t)sample->time - (uint64_t)writer->seen_time - (uint64_t)(now - writer->seen_at));

    /* After a gap the host may have booted, so only its wall clock tells, beside our own monotonic one. */
    if (writer->in_gap || writer->gap.code) {
        writer->step_due |= writer->has_rows && back > 0;
        if (writer->seen_at && (unexplained > LONGEST_DELAY || unexplained < -LONGEST_DELAY))
            note_step(writer, unexplained, sample->time);
    } else if (step > SMALLEST_STEP || step < -SMALLEST_STEP || back > (offset ? LONGEST_OVERTAKING : 0)) {
        writer->step_due = true;
        note_step(writer, step, sample->time);
    }
    writer->seen_time = sample->time;
    writer->seen_at = now;
    writer->clock_offset = offset;
}

static int add_row(struct metric_writer *writer, const struct metric_about *about, const struct metric_sample *sample,
                   struct metric_error *err)
{
    bool first = !writer->scribe->rows;

    if (scribe_add(writer->scribe, about, sample, err) < 0)
        return err->code;
    writer->last_time = first || sample->time > writer->last_time ? sample->time : writer->last_time;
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

int writer_add(struct metric_writer *writer, const struct metric_about *about, const struct metric_sample *sample,
               struct metric_error *err)
{
    int64_t time = sample->time;

    if (sample->error && (writer->in_gap || writer->gap.code))
        return 0;
    int rc = scribe_check(sample, err);
    if (rc == 0 && !sample->error)
        watch_clock(writer, sample);
    else if (rc == 0 && time < writer->last_time)
        time = writer->last_time;
    if (rc == 0 && (rc = check_room(writer, time, err)) == 0)
        rc = prepare(writer, time, err);

    if (rc == 0 && writer->gap.code)
        add_gap(writer, about, gap_time_before(writer, time), writer->gap.code, writer->gap.text);
    if (rc == 0 && sample->error)
        add_gap(writer, about, time, sample->error, sample->message);
    else if (rc == 0)
        rc = add_row(writer, about, sample, err);
    if (rc < 0) {
        writer->status.dropped += !sample->error;
        writer->gap = *err;
        return rc;
    }
    return metric_time_monotonic() - writer->synced_at >= writer->options.sync_period ? writer_sync(writer, err)
                                                                                      : append(writer, err);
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
    struct metric_error unused;

    writer->rotate = true;
    int rc = commit(writer, 0, err);
    if (rc < 0)
        writer_sync(writer, &unused); /* the journal then keeps the rows, for the next writer to seal */
    store_close(&writer->store);
    free(writer->warning);
    free(writer);
    return rc;
}
