/* The open stat files of processes, and the threads that hold them. */
#include "kept.h"

#include "worker.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    CHUNK = 1024,    /* files read at one handing over */
    MAX_STAT = 2048, /* bytes; 52 numbers and a name fit well */
    FIRST_FD = 3,    /* the standard streams stay */
};

struct kept_file {
    uint32_t pid;
    int fd;                /* in its keeper's table, or -1 */
    struct keeper *keeper; /* or NULL */
    uint32_t offset, length;
};

struct keeper {
    struct os_worker *worker;
    const char *root;
    size_t room; /* for so many more files */
    bool has_table, rested;
    /* The job. */
    METRIC_VECTOR(int) closing;
    struct os_kept *kept;
    struct kept_file *first, *end;
};

/* Bare system calls, since ThreadSanitizer would take these descriptors for those of the same numbers in the table
 * that all other threads share. */
static ssize_t read_kept(int fd, char *text)
{
    return fd < 0 ? -1 : syscall(SYS_pread64, fd, text, (size_t)MAX_STAT, 0L, 0L, 0L);
}

static void read_file(struct keeper *keeper, struct kept_file *file)
{
    struct metric_buffer *texts = &keeper->kept->texts;
    char *text = metric_buffer_reserve(texts, MAX_STAT), path[PATH_MAX];
    ssize_t got = read_kept(file->fd, text);

    if (got < 0) { /* it is new, or its pid has passed to another */
        if (file->fd >= 0)
            syscall(SYS_close, file->fd);
        snprintf(path, sizeof(path), "%s/proc/%u/stat", keeper->root, file->pid);
        file->fd = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
        got = read_kept(file->fd, text);
    }
    file->offset = texts->length;
    file->length = got > 0 ? got : 0;
    texts->length += file->length;
}

static void do_job(void *state)
{
    struct keeper *keeper = state;

    if (!keeper->has_table && !(keeper->has_table = close_range(FIRST_FD, ~0U, CLOSE_RANGE_UNSHARE) == 0))
        return;
    for (size_t i = 0; keeper->rested && i < keeper->kept->files.count; i++)
        if (keeper->kept->files.items[i].keeper == keeper)
            keeper->kept->files.items[i].fd = -1;
    for (size_t i = 0; !keeper->rested && i < keeper->closing.count; i++)
        syscall(SYS_close, keeper->closing.items[i]);
    keeper->rested = false;
    keeper->closing.count = 0;
    for (struct kept_file *file = keeper->first; file < keeper->end; file++)
        if (file->keeper == keeper)
            read_file(keeper, file);
}

/* Nobody is watching processes now, so the kernel gets its memory back. */
static void rest(void *state)
{
    struct keeper *keeper = state;

    keeper->rested = keeper->has_table && close_range(FIRST_FD, ~0U, 0) == 0;
}

static void release(void *state)
{
    free(((struct keeper *)state)->closing.items);
    free(state);
}

static struct keeper *hire(struct os_kept *kept, const struct os *os)
{
    struct keeper *keeper = metric_alloc(1, sizeof(*keeper));
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    *keeper = (struct keeper){.root = os->root, .room = os_less(limit.rlim_cur, FIRST_FD), .kept = kept};
    struct os_worker *worker = os_worker_new((struct os_worker_def){keeper, do_job, rest, release});
    if (worker && os_worker_run(worker, METRIC_NEVER) && keeper->has_table && keeper->room) {
        keeper->worker = worker;
        return keeper;
    }
    os_worker_free(worker);
    kept->unavailable = true;
    return NULL;
}

static void assign(struct os_kept *kept, const struct os *os, struct kept_file *file)
{
    for (size_t i = 0; i < KEPT_MAX_KEEPERS && kept->held < os->kept_files; i++) {
        if (!kept->keepers[i] && (kept->unavailable || !(kept->keepers[i] = hire(kept, os))))
            return;
        if (kept->keepers[i]->room) {
            file->keeper = kept->keepers[i];
            file->keeper->room--;
            kept->held++;
            return;
        }
    }
}

static void dismiss(struct os_kept *kept, const struct kept_file *file)
{
    if (!file->keeper)
        return;
    if (file->fd >= 0)
        METRIC_PUSH(file->keeper->closing, file->fd);
    file->keeper->room++;
    kept->held--;
}

/* A file is kept from the second time that its process is seen, so a single fetch leaves nothing open. */
static void follow(struct os_kept *kept, const struct os *os, const uint32_t *pids, size_t count)
{
    __typeof__(kept->files) old = kept->files;
    size_t next = 0;

    kept->files = kept->spare;
    kept->files.count = 0;
    kept->spare = old;
    for (size_t i = 0; i < count; i++) {
        struct kept_file file = {pids[i], .fd = -1};

        while (next < old.count && old.items[next].pid < pids[i])
            dismiss(kept, &old.items[next++]);
        if (next < old.count && old.items[next].pid == pids[i]) {
            file = old.items[next++];
            if (!file.keeper)
                assign(kept, os, &file);
        }
        METRIC_PUSH(kept->files, file);
    }
    while (next < old.count)
        dismiss(kept, &old.items[next++]);
}

static void read_chunk(struct os_kept *kept, struct kept_file *first, struct kept_file *end)
{
    kept->texts.length = 0;
    for (size_t i = 0; i < KEPT_MAX_KEEPERS && kept->keepers[i]; i++) {
        struct keeper *keeper = kept->keepers[i];

        keeper->first = first;
        keeper->end = end;
        while (keeper->first < end && keeper->first->keeper != keeper)
            keeper->first++;
        if (keeper->first < end || keeper->closing.count)
            os_worker_run(keeper->worker, METRIC_NEVER);
    }
}

void os_kept_read(struct os_kept *kept, const struct os *os, const uint32_t *pids, size_t count, os_kept_fn *fn,
                  void *argument)
{
    follow(kept, os, pids, count);
    for (size_t done = 0; done < count; done += CHUNK) {
        struct kept_file *file = kept->files.items + done, *end = file + (count - done < CHUNK ? count - done : CHUNK);

        for (read_chunk(kept, file, end); file < end; file++) {
            struct metric_span text = {0};

            if (file->keeper && file->length)
                text = (struct metric_span){kept->texts.bytes + file->offset, file->length};
            fn(file->pid, text, argument);
        }
    }
}

void os_kept_close(struct os_kept *kept)
{
    for (size_t i = 0; i < KEPT_MAX_KEEPERS && kept->keepers[i]; i++)
        os_worker_free(kept->keepers[i]->worker); /* its table goes with it */
    free(kept->files.items);
    free(kept->spare.items);
    metric_buffer_free(&kept->texts);
}
