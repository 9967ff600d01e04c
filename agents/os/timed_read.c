/* Reads that may never end, on threads that can be left behind. */
#include "timed_read.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

struct timed_job {
    struct metric_buffer path, text;
    size_t limit;
    int code;
};

static void do_read(void *state)
{
    struct timed_job *job = state;

    job->code = metricd_procfs_read(AT_FDCWD, job->path.bytes, false, job->limit, &job->text);
}

static void release(void *state)
{
    struct timed_job *job = state;

    metric_buffer_free(&job->path);
    metric_buffer_free(&job->text);
    free(job);
}

/* NULL if one is still stuck on this owner, or if all are stuck. */
static struct timed_reader *free_reader(struct os_timed_readers *readers, uint32_t owner)
{
    struct timed_reader *chosen = NULL;

    for (struct timed_reader *reader = readers->all; reader < readers->all + MAX_TIMED_READERS; reader++) {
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

int os_timed_read(struct os_timed_readers *readers, uint32_t owner, const char *path, size_t limit, int64_t time_limit,
                  struct metric_buffer *text)
{
    assert(owner != 0);
    struct timed_reader *reader = free_reader(readers, owner);

    if (!reader)
        return -ETIMEDOUT;
    metric_buffer_clear(&reader->job->path);
    metric_buffer_add_text(&reader->job->path, path);
    reader->job->limit = limit;
    if (!os_worker_run(reader->worker, time_limit)) {
        reader->stuck_on = owner;
        return -ETIMEDOUT;
    }
    struct metric_buffer spare = *text;
    *text = reader->job->text;
    reader->job->text = spare;
    return reader->job->code;
}

void os_timed_readers_close(struct os_timed_readers *readers)
{
    for (size_t i = 0; i < MAX_TIMED_READERS; i++)
        os_worker_free(readers->all[i].worker);
}
