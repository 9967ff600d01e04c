/* The queue, and the thread that writes it out. */
#include "spool.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

enum { LONGEST_QUEUE = 1024, MOST_QUEUED_VALUES = 1 << 20 };

static const struct metric_error too_slow = {-ENOBUFS, "the disk was too slow"};

struct queued_sample {
    struct metric_sample *sample;
    const struct metric_about *about;
    size_t values;
};

struct spool {
    const struct cli *cli;
    const char *folder;
    struct metric_writer *writer;
    int64_t sync_period;
    uint64_t rows_a_file, rows_in_file;
    struct keep keep;
    pthread_t thread;

    pthread_mutex_t lock; /* for all that follows */
    pthread_cond_t changed;
    struct queued_sample queue[LONGEST_QUEUE];
    size_t head, count, values;
    bool rotate, finishing, overflowed;
    uint64_t overflows;
    struct spool_status status;
    struct metric_about *about;
    struct metric_arena abouts;
};

static void take_outcome(struct spool *spool, int rc, const struct metric_error *err)
{
    const struct metric_writer_status *now = metric_writer_status(spool->writer);
    struct spool_status *status = &spool->status;

    if (now->files > status->files && rc == 0)
        keep_restore(spool->folder, &spool->keep);
    pthread_mutex_lock(&spool->lock);
    bool begins = rc < 0 && rc != status->problem.code;
    bool ends = rc == 0 && now->written > status->rows && status->problem.code;
    status->rows = now->written;
    status->drops = now->dropped;
    status->files = now->files;
    status->bytes = now->bytes;
    if (rc < 0)
        status->problem = *err;
    else if (ends)
        status->problem = (struct metric_error){0};
    pthread_mutex_unlock(&spool->lock);
    if (begins)
        cli_note(spool->cli, "%s; carrying on until it can write again", err->text);
    if (ends)
        cli_note(spool->cli, "%s: writing again", spool->folder);
}

static void write_item(struct spool *spool, struct queued_sample item, bool rotate)
{
    struct metric_error err;

    if (rotate || (spool->rows_a_file && spool->rows_in_file >= spool->rows_a_file)) {
        metric_writer_rotate(spool->writer);
        spool->rows_in_file = 0;
    }
    spool->rows_in_file++;

    int rc = metric_writer_add(spool->writer, item.about, item.sample, &err);
    if (rc == 0 && !item.sample->error) {
        pthread_mutex_lock(&spool->lock);
        spool->status.last_success = metric_time_now();
        pthread_mutex_unlock(&spool->lock);
    }
    take_outcome(spool, rc, &err);
    metric_sample_unref(item.sample);
}

/* Returns no sample when the deadline has come, or when it is to finish. */
static struct queued_sample await_item(struct spool *spool, int64_t deadline, bool *rotate, bool *finished)
{
    struct timespec until = {deadline / METRIC_SECOND, deadline % METRIC_SECOND};
    struct queued_sample item = {0};

    pthread_mutex_lock(&spool->lock);
    while (!spool->count && !spool->finishing &&
           pthread_cond_clockwait(&spool->changed, &spool->lock, CLOCK_MONOTONIC, &until) != ETIMEDOUT)
        continue;
    *finished = !spool->count && spool->finishing;
    if (spool->count) {
        item = spool->queue[spool->head];
        spool->head = (spool->head + 1) % LONGEST_QUEUE;
        spool->count--;
        spool->values -= item.values;
        *rotate = spool->rotate;
        spool->rotate = false;
    }
    pthread_mutex_unlock(&spool->lock);
    return item;
}

static void *run(void *argument)
{
    struct spool *spool = argument;
    int64_t sync_due = METRIC_NEVER;
    struct metric_error err;

    /* Rows that keep coming sync themselves in time; this is for the last before a pause. */
    for (bool rotate = false, finished = false; !finished;) {
        struct queued_sample item = await_item(spool, sync_due, &rotate, &finished);

        if (item.sample)
            write_item(spool, item, rotate);
        if (sync_due == METRIC_NEVER && item.sample) {
            sync_due = metric_time_monotonic() + spool->sync_period;
        } else if (sync_due <= metric_time_monotonic()) {
            take_outcome(spool, metric_writer_sync(spool->writer, &err), &err);
            sync_due = METRIC_NEVER;
        }
    }
    return NULL;
}

int spool_open(struct spool **out, const struct cli *cli, const char *folder,
               const struct metric_writer_options *options, const struct keep *keep, uint64_t rows_a_file,
               struct metric_error *err)
{
    struct metric_writer *writer;
    struct metric_error unused;

    if (metric_writer_open(&writer, folder, options, err) < 0)
        return err->code;
    if (metric_writer_status(writer)->warning)
        cli_note(cli, "%s", metric_writer_status(writer)->warning);
    keep_remember(cli, folder, keep);

    struct spool *spool = metric_alloc(1, sizeof *spool);
    *spool = (struct spool){cli,
                            folder,
                            writer,
                            options->sync_period ? options->sync_period : 10 * METRIC_SECOND,
                            rows_a_file,
                            .keep = *keep,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER};
    errno = pthread_create(&spool->thread, NULL, run, spool);
    if (errno == 0) {
        *out = spool;
        return 0;
    }
    metric_fail_errno(err, "cannot start a thread");
    metric_writer_close(writer, &unused);
    free(spool);
    return err->code;
}

static bool same(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static const struct metric_about *keep_about(struct spool *spool, const struct metric_about *about)
{
    struct metric_about *kept = spool->about;
    struct metric_arena *arena = &spool->abouts;

    if (kept && same(kept->hostname, about->hostname) && same(kept->zone, about->zone) &&
        same(kept->labels, about->labels) && same(kept->version, about->version))
        return kept;
    kept = metric_arena_alloc(arena, 1, sizeof *kept);
    spool->about = kept;
    *kept = (struct metric_about){NULL, metric_arena_strdup(arena, about->hostname),
                                  metric_arena_strdup(arena, about->zone), metric_arena_strdup(arena, about->labels),
                                  metric_arena_strdup(arena, about->version)};
    return kept;
}

static void enqueue(struct spool *spool, struct queued_sample item)
{
    spool->queue[(spool->head + spool->count++) % LONGEST_QUEUE] = item;
    spool->values += item.values;
}

void spool_push(struct spool *spool, const struct metric_about *about, struct metric_sample *sample)
{
    size_t values = 4 * sample->count; /* a result takes as much memory as four values */

    for (size_t i = 0; i < sample->count; i++)
        values += sample->results[i].count;
    pthread_mutex_lock(&spool->lock);
    /* It waits until half is free. A sample for each free place would lie between two gaps, and give no rate. */
    size_t part = spool->overflowed ? 2 : 1;
    bool full = spool->count >= LONGEST_QUEUE / part - 1 || spool->values > MOST_QUEUED_VALUES / part;
    bool begins = full && !spool->overflowed && !spool->finishing;
    if (begins)
        enqueue(spool, (struct queued_sample){metric_sample_gap(NULL, sample->time, &too_slow)});
    if (!full && !spool->finishing)
        enqueue(spool, (struct queued_sample){metric_sample_ref(sample), keep_about(spool, about), values});
    spool->overflows += full;
    spool->overflowed = full;
    pthread_mutex_unlock(&spool->lock);
    pthread_cond_signal(&spool->changed);
    metric_sample_unref(sample);
    if (begins)
        cli_note(spool->cli, "%s: the disk is too slow; dropping samples until it catches up", spool->folder);
}

void spool_rotate(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    spool->rotate = true;
    pthread_mutex_unlock(&spool->lock);
}

struct spool_status spool_status(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    struct spool_status status = spool->status;
    status.drops += spool->overflows;
    if (spool->overflowed && !status.problem.code)
        status.problem = too_slow;
    pthread_mutex_unlock(&spool->lock);
    return status;
}

int spool_finish(struct spool *spool, struct metric_error *err)
{
    pthread_mutex_lock(&spool->lock);
    spool->finishing = true;
    pthread_mutex_unlock(&spool->lock);
    pthread_cond_signal(&spool->changed);
    pthread_join(spool->thread, NULL);
    if (metric_writer_close(spool->writer, err) < 0)
        return err->code;
    keep_restore(spool->folder, &spool->keep);
    *err = spool->status.problem;
    return err->code;
}

void spool_free(struct spool *spool)
{
    if (spool)
        metric_arena_free(&spool->abouts);
    free(spool);
}
