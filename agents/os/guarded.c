/* Reads that may never end, on threads that can be left behind. */
#include "guarded.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

struct guarded_job {
    struct metric_buffer path, text;
    size_t limit;
    int code;
};

static void do_read(void *state)
{
    struct guarded_job *job = state;

    job->code = metricd_procfs_read(AT_FDCWD, job->path.bytes, false, job->limit, &job->text);
}

static void release(void *state)
{
    struct guarded_job *job = state;

    metric_buffer_free(&job->path);
    metric_buffer_free(&job->text);
    free(job);
}

static struct guarded_reader *choose(struct os_guarded *guarded, uint32_t owner)
{
    struct guarded_reader *chosen = NULL;

    for (struct guarded_reader *reader = guarded->readers; reader < guarded->readers + GUARDED_MAX_READERS; reader++) {
        if (reader->stuck_on && !os_worker_is_busy(reader->worker))
            reader->stuck_on = 0;
        if (reader->stuck_on == owner)
            return NULL;
        if (!reader->stuck_on && !chosen)
            chosen = reader;
    }
    if (chosen && !chosen->worker) {
        chosen->job = metric_alloc(1, sizeof(*chosen->job));
        chosen->worker = os_worker_new((struct os_worker_def){chosen->job, do_read, .release = release});
    }
    return chosen && chosen->worker ? chosen : NULL;
}

int os_guarded_read(struct os_guarded *guarded, uint32_t owner, const char *path, size_t limit, int64_t patience,
                    struct metric_buffer *text)
{
    struct guarded_reader *reader = choose(guarded, owner);

    if (!reader)
        return -ETIMEDOUT;
    metric_buffer_clear(&reader->job->path);
    metric_buffer_add_text(&reader->job->path, path);
    reader->job->limit = limit;
    if (!os_worker_run(reader->worker, patience)) {
        reader->stuck_on = owner;
        return -ETIMEDOUT;
    }
    struct metric_buffer spare = *text;
    *text = reader->job->text;
    reader->job->text = spare;
    return reader->job->code;
}

void os_guarded_close(struct os_guarded *guarded)
{
    for (size_t i = 0; i < GUARDED_MAX_READERS; i++)
        os_worker_free(guarded->readers[i].worker);
}
