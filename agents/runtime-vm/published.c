/* Finding and reading the files that processes publish. */
#include "published.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <metric-private/procfs.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEARCH_EVERY (10 * METRIC_SECOND)

enum { MOST_ENTRIES = 100000, MOST_FILES = 4096 }; /* in the directory, and in one user's folder */
enum { MOST_HELD = 64, LAST_READS = 2 };           /* twice, since a client may miss one sample */

struct visit {
    struct published *published;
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

    return name[0] != '0' && metric_span_u64(metric_span_of(name), &pid) && pid <= INT_MAX ? pid : 0;
}

static bool is_its_own(const struct stat *status, const struct process *process)
{
    return S_ISREG(status->st_mode) && status->st_uid == process->uid;
}

static bool read_contents(const struct published *published, int fd, const struct process *process,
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
static void hold_or_close(struct published *published, int fd, const struct process *process)
{
    bool hold = published->ended && !published->left_behind && published->endings.count < MOST_HELD;

    for (size_t i = 0; hold && i < published->endings.count; i++)
        hold = published->endings.items[i].process.pid != process->pid;
    if (hold)
        METRIC_PUSH(published->endings, (struct ending){*process, fd});
    else
        close(fd);
}

/* With the process gone, nothing shows whose the file should be, so only those of our own user are taken. */
static void collect(struct published *published, int folder, const char *name, uint32_t pid)
{
    struct ending ending = {{pid, pid, geteuid(), .ended = true}, -1};
    int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    if (fd < 0)
        return;
    if (read_contents(published, fd, &ending.process, &ending.contents) && unlinkat(folder, name, 0) == 0)
        METRIC_PUSH(published->endings, ending);
    else
        metric_buffer_free(&ending.contents);
    close(fd);
}

static void read_endings(struct visit *visit)
{
    struct published *published = visit->published;
    struct process now;
    size_t kept = 0;

    for (size_t i = 0; i < published->endings.count; i++) {
        struct ending *ending = &published->endings.items[i];

        if (ending->fd >= 0 && !(process_read(ending->process.pid, &now) && now.start == ending->process.start)) {
            read_contents(published, ending->fd, &ending->process, &ending->contents);
            close(ending->fd);
            ending->fd = -1;
            ending->process.ended = true;
        }
        if (ending->process.ended && ending->contents.length)
            visit->fn(visit->batch, &ending->process,
                      (struct metric_span){ending->contents.bytes, ending->contents.length});
        if (ending->process.ended && ++ending->reads == LAST_READS)
            metric_buffer_free(&ending->contents);
        else
            published->endings.items[kept++] = *ending;
    }
    published->endings.count = kept;
}

static void read_file(struct visit *visit, int folder, const struct process *process)
{
    struct published *published = visit->published;
    struct stat status;
    char name[16];

    snprintf(name, sizeof name, "%u", process->inner_pid);
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !is_its_own(&status, process) ||
        (published->under && !process_is_under(process, published->under)))
        return;
    visit->found++;
    if (!visit->fn)
        return;

    int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 && errno == EACCES)
        metric_batch_warn(visit->batch,
                          "process %u of user %u: no permission to read its file under %s; run the "
                          "agent as that user, or with the capability dac_read_search",
                          process->pid, process->uid, published->directory);
    if (fd < 0)
        return;
    metric_buffer_clear(&published->contents);
    if (read_contents(published, fd, process, &published->contents))
        visit->fn(visit->batch, process, (struct metric_span){published->contents.bytes, published->contents.length});
    hold_or_close(published, fd, process);
}

/* The next entry, of at most `most`. */
static const struct dirent *next_entry(const struct visit *visit, DIR *folder, int *count, int most)
{
    const struct dirent *entry = readdir(folder);

    if (!entry || ++*count <= most)
        return entry;
    if (visit->batch)
        metric_batch_warn(visit->batch, "processes may be missing: only %d entries are read of a folder at or in %s",
                          most, visit->published->directory);
    return NULL;
}

static void read_user(struct visit *visit, DIR *folder)
{
    struct published *published = visit->published;
    const struct dirent *entry;
    struct process process;

    if (visit->pid) {
        if (process_read(visit->pid, &process))
            read_file(visit, dirfd(folder), &process);
        return;
    }
    for (int count = 0; (entry = next_entry(visit, folder, &count, MOST_FILES));) {
        uint32_t pid = pid_of(entry->d_name);
        bool lives = pid && process_read(pid, &process);

        if (lives && process.inner_pid == pid)
            read_file(visit, dirfd(folder), &process);
        else if (pid && !lives && published->ended && published->left_behind && !published->under)
            collect(published, dirfd(folder), entry->d_name, pid);
    }
}

/* Returns 0 or a negative errno. */
static int read_directory(struct visit *visit, const char *path)
{
    const char *prefix = visit->published->prefix;
    DIR *directory = open_folder(AT_FDCWD, path, visit->pid ? O_NOFOLLOW : 0);
    const struct dirent *entry;

    if (!directory)
        return -errno;
    for (int count = 0; (entry = next_entry(visit, directory, &count, MOST_ENTRIES));) {
        bool ours = strncmp(entry->d_name, prefix, strlen(prefix)) == 0;
        DIR *folder = ours ? open_folder(dirfd(directory), entry->d_name, O_NOFOLLOW) : NULL;

        if (folder) {
            read_user(visit, folder);
            closedir(folder);
        }
    }
    closedir(directory);
    return 0;
}

static void path_within(char path[PATH_MAX], uint32_t pid, const struct published *published)
{
    snprintf(path, PATH_MAX, "/proc/%u/root%s", metricd_procfs_living_id(pid), published->directory);
}

/* Finds the processes for which the directory is another one than for us, and that have a file in it. */
static void search_containers(struct published *published)
{
    struct stat ours = {0}, theirs;
    const struct dirent *entry;
    char path[PATH_MAX];
    DIR *proc = opendir("/proc");

    published->contained.count = 0;
    stat(published->directory, &ours);
    while (proc && (entry = readdir(proc))) {
        struct visit visit = {published, .pid = pid_of(entry->d_name)};

        path_within(path, visit.pid, published);
        if (!visit.pid || lstat(path, &theirs) < 0 || (theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino))
            continue;
        read_directory(&visit, path);
        if (visit.found)
            METRIC_PUSH(published->contained, visit.pid);
    }
    if (proc)
        closedir(proc);
}

void published_each(struct published *published, struct metric_batch *batch, published_fn *fn)
{
    struct visit visit = {published, batch, fn};
    char path[PATH_MAX];

    int rc = read_directory(&visit, published->directory);
    if (rc < 0)
        metric_batch_warn(batch, "open %s: %s", published->directory, metric_strerror(rc));
    if (published->containers && metric_time_monotonic() >= published->search_at) {
        search_containers(published);
        published->search_at = metric_time_monotonic() + SEARCH_EVERY;
    }
    for (size_t i = 0; i < published->contained.count; i++) {
        visit.pid = published->contained.items[i];
        path_within(path, visit.pid, published);
        read_directory(&visit, path);
    }
    read_endings(&visit);
}

void published_free(struct published *published)
{
    for (size_t i = 0; i < published->endings.count; i++) {
        if (published->endings.items[i].fd >= 0)
            close(published->endings.items[i].fd);
        metric_buffer_free(&published->endings.items[i].contents);
    }
    free(published->endings.items);
    free(published->contained.items);
    metric_buffer_free(&published->contents);
}
