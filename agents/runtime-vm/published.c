/* Finding and reading the files that processes publish. */
#include "published.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEARCH_EVERY (10 * METRIC_SECOND)

enum { MOST_ENTRIES = 100000, MOST_FILES = 4096 }; /* in the directory, and in one user's folder */
enum { MOST_HELD = 64, LAST_READS = 2 };           /* twice, since a client may miss one sample */

struct file_search {
    struct published_files *published;
    struct metric_batch *batch;
    published_fn *fn;
    uint32_t pid; /* of the contained process that is looked for; 0 takes every file */
    size_t found;
};

static DIR *open_folder(int parent, const char *path, int flags)
{
    int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);

    if (fd >= 0 && !folder)
        close(fd);
    return folder;
}

static uint32_t pid_of(const char *name)
{
    uint64_t pid;

    if (name[0] == '0' || !metric_span_u64(metric_span_of(name), &pid) || pid > INT_MAX)
        return 0;
    return pid;
}

static bool is_its_own(const struct stat *status, const struct runtime_process *process)
{
    return S_ISREG(status->st_mode) && status->st_uid == process->uid;
}

static bool read_contents(const struct published_files *published, int fd, const struct runtime_process *process,
                          struct metric_buffer *contents)
{
    struct stat status;

    if (fstat(fd, &status) < 0 || !is_its_own(&status, process) || (size_t)status.st_size > published->most_bytes)
        return false;
    ssize_t length = pread(fd, metric_buffer_reserve(contents, status.st_size), status.st_size, 0);
    contents->length = length > 0 ? length : 0;
    return length > 0;
}

/* Takes over `fd`. */
static void hold_or_close(struct published_files *published, int fd, const struct runtime_process *process)
{
    bool hold = published->ended && !published->left_behind && published->last_figures.count < MOST_HELD;

    for (size_t i = 0; hold && i < published->last_figures.count; i++)
        hold = published->last_figures.items[i].process.pid != process->pid;
    if (hold)
        METRIC_PUSH(published->last_figures, (struct last_figures){*process, fd});
    else
        close(fd);
}

/* With the process gone, nothing shows whose the file should be, so only those of our own user are taken. */
static void take_left_file(struct published_files *published, int folder, const char *name, uint32_t pid)
{
    struct last_figures last = {{pid, pid, geteuid(), .ended = true}, -1};
    int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    if (fd < 0)
        return;
    if (read_contents(published, fd, &last.process, &last.contents) && unlinkat(folder, name, 0) == 0)
        METRIC_PUSH(published->last_figures, last);
    else
        metric_buffer_free(&last.contents);
    close(fd);
}

static bool still_lives(const struct runtime_process *process)
{
    struct runtime_process now;

    return process_read(process->pid, &now) && now.start == process->start;
}

static void serve_last_figures(struct file_search *search)
{
    struct published_files *published = search->published;
    size_t kept = 0;

    for (size_t i = 0; i < published->last_figures.count; i++) {
        struct last_figures *last = &published->last_figures.items[i];

        if (last->fd >= 0 && !still_lives(&last->process)) {
            read_contents(published, last->fd, &last->process, &last->contents);
            close(last->fd);
            last->fd = -1;
            last->process.ended = true;
        }
        if (last->process.ended && last->contents.length)
            search->fn(search->batch, &last->process,
                       (struct metric_span){last->contents.bytes, last->contents.length});
        if (last->process.ended)
            last->reads++;
        if (last->reads == LAST_READS)
            metric_buffer_free(&last->contents);
        else
            published->last_figures.items[kept++] = *last;
    }
    published->last_figures.count = kept;
}

static void read_file(struct file_search *search, int folder, const struct runtime_process *process)
{
    struct published_files *published = search->published;
    struct stat status;
    char name[16];

    snprintf(name, sizeof name, "%u", process->inner_pid);
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !is_its_own(&status, process))
        return;
    if (published->under && !process_is_under(process, published->under))
        return;
    search->found++;
    if (!search->fn)
        return;

    int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 && errno == EACCES)
        metric_batch_warn(search->batch,
                          "process %u of user %u: no permission to read its file under %s; run the "
                          "agent as that user, or with the capability dac_read_search",
                          process->pid, process->uid, published->directory);
    if (fd < 0)
        return;
    metric_buffer_clear(&published->contents);
    if (read_contents(published, fd, process, &published->contents))
        search->fn(search->batch, process, (struct metric_span){published->contents.bytes, published->contents.length});
    hold_or_close(published, fd, process);
}

/* The next entry of a folder, after `count` have been read; or NULL at its end, or after `most`. */
static const struct dirent *next_entry(const struct file_search *search, DIR *folder, int count, int most)
{
    const struct dirent *entry = readdir(folder);

    if (!entry || count < most)
        return entry;
    if (search->batch)
        metric_batch_warn(search->batch, "processes may be missing: only %d entries are read of a folder at or in %s",
                          most, search->published->directory);
    return NULL;
}

static void read_user(struct file_search *search, DIR *folder)
{
    struct published_files *published = search->published;
    bool takes_left_files = published->ended && published->left_behind && !published->under;
    struct runtime_process process;

    if (search->pid) {
        if (process_read(search->pid, &process))
            read_file(search, dirfd(folder), &process);
        return;
    }
    for (int count = 0;; count++) {
        const struct dirent *entry = next_entry(search, folder, count, MOST_FILES);

        if (!entry)
            break;
        uint32_t pid = pid_of(entry->d_name);
        bool lives = pid && process_read(pid, &process);

        if (lives && process.inner_pid == pid)
            read_file(search, dirfd(folder), &process);
        else if (pid && !lives && takes_left_files)
            take_left_file(published, dirfd(folder), entry->d_name, pid);
    }
}

/* Returns 0 or a negative errno. */
static int read_directory(struct file_search *search, const char *path)
{
    const char *prefix = search->published->prefix;
    DIR *directory = open_folder(AT_FDCWD, path, search->pid ? O_NOFOLLOW : 0);

    if (!directory)
        return -errno;
    for (int count = 0;; count++) {
        const struct dirent *entry = next_entry(search, directory, count, MOST_ENTRIES);

        if (!entry)
            break;
        bool ours = strncmp(entry->d_name, prefix, strlen(prefix)) == 0;
        DIR *folder = ours ? open_folder(dirfd(directory), entry->d_name, O_NOFOLLOW) : NULL;

        if (folder) {
            read_user(search, folder);
            closedir(folder);
        }
    }
    closedir(directory);
    return 0;
}

static void path_within(char path[PATH_MAX], uint32_t pid, const struct published_files *published)
{
    snprintf(path, PATH_MAX, "/proc/%u/root%s", metricd_procfs_living_id(pid), published->directory);
}

/* Finds the processes for which the directory is another one than for us, and that have a file in it. */
static void search_containers(struct published_files *published)
{
    struct stat ours = {0};
    struct stat theirs;
    procfs_ids pids = {0};
    char path[PATH_MAX];

    published->contained.count = 0;
    stat(published->directory, &ours);
    metricd_procfs_list_processes(&pids);
    for (size_t i = 0; i < pids.count; i++) {
        struct file_search search = {published, .pid = pids.items[i]};

        path_within(path, search.pid, published);
        if (lstat(path, &theirs) < 0 || (theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino))
            continue;
        read_directory(&search, path);
        if (search.found)
            METRIC_PUSH(published->contained, search.pid);
    }
    free(pids.items);
}

void published_each(struct published_files *published, struct metric_batch *batch, published_fn *fn)
{
    struct file_search search = {published, batch, fn};
    char path[PATH_MAX];

    int rc = read_directory(&search, published->directory);
    if (rc < 0)
        metric_batch_warn(batch, "open %s: %s", published->directory, metric_strerror(rc));
    if (published->containers && metric_time_monotonic() >= published->search_at) {
        search_containers(published);
        published->search_at = metric_time_monotonic() + SEARCH_EVERY;
    }
    for (size_t i = 0; i < published->contained.count; i++) {
        search.pid = published->contained.items[i];
        path_within(path, search.pid, published);
        read_directory(&search, path);
    }
    serve_last_figures(&search);
}

void published_free(struct published_files *published)
{
    for (size_t i = 0; i < published->last_figures.count; i++) {
        if (published->last_figures.items[i].fd >= 0)
            close(published->last_figures.items[i].fd);
        metric_buffer_free(&published->last_figures.items[i].contents);
    }
    free(published->last_figures.items);
    free(published->contained.items);
    metric_buffer_free(&published->contents);
}
