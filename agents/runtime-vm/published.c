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

static void read_file(struct visit *visit, int folder, const struct process *process)
{
    struct published *published = visit->published;
    struct stat status;
    char name[16];

    snprintf(name, sizeof name, "%u", process->inner_pid);
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !is_its_own(&status, process))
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
    if (fstat(fd, &status) == 0 && is_its_own(&status, process) && (size_t)status.st_size <= published->most_bytes) {
        char *bytes = metric_buffer_reserve(&published->contents, status.st_size);
        ssize_t length = pread(fd, bytes, status.st_size, 0);

        if (length > 0)
            visit->fn(visit->batch, process, (struct metric_span){bytes, length});
    }
    close(fd);
}

static void read_user(struct visit *visit, DIR *folder)
{
    const struct dirent *entry;
    struct process process;

    if (visit->pid) {
        if (process_read(visit->pid, &process))
            read_file(visit, dirfd(folder), &process);
        return;
    }
    for (int i = 0; i < MOST_FILES && (entry = readdir(folder)); i++) {
        uint32_t pid = pid_of(entry->d_name);

        if (pid && process_read(pid, &process) && process.inner_pid == pid)
            read_file(visit, dirfd(folder), &process);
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
    for (int i = 0; i < MOST_ENTRIES && (entry = readdir(directory)); i++) {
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
    snprintf(path, PATH_MAX, "/proc/%u/root%s", pid, published->directory);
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
}

void published_free(struct published *published)
{
    free(published->contained.items);
    metric_buffer_free(&published->contents);
}
