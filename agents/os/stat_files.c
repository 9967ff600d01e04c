/* The open stat files of processes, and the threads that hold them.
 *
 * A holder is a thread that has left the process's table of descriptors for an empty one of its own. Each may open as
 * many files as RLIMIT_NOFILE allows, and another is started when that is not enough. Only a holder can use its
 * descriptors, so the scan hands it a range of files, waits while it reads them into one buffer, and then parses them.
 * The two never run at once, so the data needs no lock. */
#include "stat_files.h"

#include "worker.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    CHUNK = 1024,    /* files read at one handing over */
    MAX_STAT = 2048, /* bytes; 52 numbers and a name fit well */
    FIRST_FD = 3,    /* the standard streams stay */
};

struct stat_file {
    uint32_t pid;
    int fd;                     /* in its holder's table, or -1 */
    struct file_holder *holder; /* or NULL */
    uint32_t offset, length;
};

struct file_holder {
    struct os_worker *worker;
    const char *root;
    size_t room; /* for so many more files */
    bool has_table, closed_all;
    /* The job. */
    METRIC_VECTOR(int) closing;
    struct os_stat_files *kept;
    struct stat_file *first, *end;
};

/* Bare system calls, since ThreadSanitizer would take these descriptors for those of the same numbers in the table
 * that all other threads share. */
static ssize_t read_kept(int fd, char *text)
{
    return fd < 0 ? -1 : syscall(SYS_pread64, fd, text, (size_t)MAX_STAT, 0L, 0L, 0L);
}

static void read_file(struct file_holder *holder, struct stat_file *file)
{
    struct metric_buffer *texts = &holder->kept->texts;
    char *text = metric_buffer_reserve(texts, MAX_STAT);
    char path[PATH_MAX];
    ssize_t got = read_kept(file->fd, text);

    if (got < 0) { /* it is new, or its pid has passed to another */
        if (file->fd >= 0)
            syscall(SYS_close, file->fd);
        snprintf(path, sizeof(path), "%s/proc/%u/stat", holder->root, file->pid);
        file->fd = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
        got = read_kept(file->fd, text);
    }
    file->offset = texts->length;
    file->length = got > 0 ? got : 0;
    texts->length += file->length;
}

static void do_job(void *state)
{
    struct file_holder *holder = state;

    if (!holder->has_table)
        holder->has_table = close_range(FIRST_FD, ~0U, CLOSE_RANGE_UNSHARE) == 0;
    if (!holder->has_table)
        return;
    if (holder->closed_all) {
        for (size_t i = 0; i < holder->kept->files.count; i++)
            if (holder->kept->files.items[i].holder == holder)
                holder->kept->files.items[i].fd = -1;
    } else {
        for (size_t i = 0; i < holder->closing.count; i++)
            syscall(SYS_close, holder->closing.items[i]);
    }
    holder->closed_all = false;
    holder->closing.count = 0;
    for (struct stat_file *file = holder->first; file < holder->end; file++)
        if (file->holder == holder)
            read_file(holder, file);
}

/* Nobody is watching processes now, so the kernel gets its memory back. */
static void rest(void *state)
{
    struct file_holder *holder = state;

    holder->closed_all = holder->has_table && close_range(FIRST_FD, ~0U, 0) == 0;
}

static void release(void *state)
{
    free(((struct file_holder *)state)->closing.items);
    free(state);
}

static struct file_holder *start_holder(struct os_stat_files *kept, const struct os *os)
{
    struct file_holder *holder = metric_alloc(1, sizeof(*holder));
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    *holder = (struct file_holder){.root = os->root, .room = os_difference(limit.rlim_cur, FIRST_FD), .kept = kept};
    struct os_worker *worker = os_worker_new((struct os_worker_def){holder, do_job, rest, release});
    if (worker && os_worker_run(worker, METRIC_NEVER) && holder->has_table && holder->room) {
        holder->worker = worker;
        return holder;
    }
    os_worker_free(worker);
    kept->unavailable = true;
    return NULL;
}

static void assign_holder(struct os_stat_files *kept, const struct os *os, struct stat_file *file)
{
    for (size_t i = 0; i < MAX_FILE_HOLDERS && kept->held < os->kept_files; i++) {
        if (!kept->holders[i] && !kept->unavailable)
            kept->holders[i] = start_holder(kept, os);
        if (!kept->holders[i])
            return;
        if (kept->holders[i]->room) {
            file->holder = kept->holders[i];
            file->holder->room--;
            kept->held++;
            return;
        }
    }
}

static void drop_file(struct os_stat_files *kept, const struct stat_file *file)
{
    if (!file->holder)
        return;
    if (file->fd >= 0)
        METRIC_PUSH(file->holder->closing, file->fd);
    file->holder->room++;
    kept->held--;
}

/* A file is kept from the second time that its process is seen, so a single fetch leaves nothing open. */
static void update_files(struct os_stat_files *kept, const struct os *os, const uint32_t *pids, size_t count)
{
    __typeof__(kept->files) old = kept->files;
    size_t next = 0;

    kept->files = kept->spare;
    kept->files.count = 0;
    kept->spare = old;
    for (size_t i = 0; i < count; i++) {
        struct stat_file file = {pids[i], .fd = -1};

        while (next < old.count && old.items[next].pid < pids[i])
            drop_file(kept, &old.items[next++]);
        if (next < old.count && old.items[next].pid == pids[i]) {
            file = old.items[next++];
            if (!file.holder)
                assign_holder(kept, os, &file);
        }
        METRIC_PUSH(kept->files, file);
    }
    while (next < old.count)
        drop_file(kept, &old.items[next++]);
}

static void read_chunk(struct os_stat_files *kept, struct stat_file *first, struct stat_file *end)
{
    kept->texts.length = 0;
    for (size_t i = 0; i < MAX_FILE_HOLDERS && kept->holders[i]; i++) {
        struct file_holder *holder = kept->holders[i];

        holder->first = first;
        holder->end = end;
        while (holder->first < end && holder->first->holder != holder)
            holder->first++;
        if (holder->first < end || holder->closing.count)
            os_worker_run(holder->worker, METRIC_NEVER);
    }
}

void os_stat_files_read(struct os_stat_files *kept, const struct os *os, const uint32_t *pids, size_t count,
                        os_stat_file_fn *fn, void *argument)
{
    update_files(kept, os, pids, count);
    for (size_t done = 0; done < count; done += CHUNK) {
        struct stat_file *file = kept->files.items + done;
        struct stat_file *end = file + MIN(count - done, CHUNK);

        read_chunk(kept, file, end);
        for (; file < end; file++) {
            struct metric_span text = {0};

            if (file->holder && file->length)
                text = (struct metric_span){kept->texts.bytes + file->offset, file->length};
            fn(file->pid, text, argument);
        }
    }
}

void os_stat_files_close(struct os_stat_files *kept)
{
    for (size_t i = 0; i < MAX_FILE_HOLDERS && kept->holders[i]; i++)
        os_worker_free(kept->holders[i]->worker); /* its table goes with it */
    free(kept->files.items);
    free(kept->spare.items);
    metric_buffer_free(&kept->texts);
}
