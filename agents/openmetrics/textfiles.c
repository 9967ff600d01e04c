/* Reading files of Prometheus text. */
#include "textfiles.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_FILES = 1000, MOST_ENTRIES = 100000 };

/* `*room` is how many bytes the source may still have. */
static int add_open_file(struct exposition *exposition, int fd, const char *name, size_t *room,
                         struct metric_error *err)
{
    struct stat status;
    int rc;

    if (fstat(fd, &status) < 0)
        return metric_fail_errno(err, "cannot open it");
    size_t size = (size_t)status.st_size;
    if (size > *room)
        return metric_fail(err, -EFBIG, "it passes the limit of %d MiB for a source", MOST_TEXT >> 20);
    *room -= size;

    char *text = metric_alloc(size, 1);
    ssize_t length = pread(fd, text, size, 0);
    if (length < 0)
        rc = metric_fail_errno(err, "cannot read it");
    else
        rc = exposition_add(exposition, (struct metric_span){text, (size_t)length}, name, err);
    free(text);
    return rc;
}

/* `flags` is O_NOFOLLOW or 0. Opening a device can itself do harm, so the file is looked at first. */
static int add_file(struct exposition *exposition, int folder, const char *name, int flags, size_t *room,
                    struct metric_error *err)
{
    struct stat status;

    if (fstatat(folder, name, &status, flags ? AT_SYMLINK_NOFOLLOW : 0) < 0)
        return metric_fail(err, -errno, "%s", metric_strerror(-errno));
    if (!S_ISREG(status.st_mode))
        return metric_fail(err, -EINVAL, "it is not a regular file");
    int fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | flags);
    if (fd < 0)
        return metric_fail_errno(err, "cannot open it");
    int rc = add_open_file(exposition, fd, name, room, err);
    close(fd);
    return rc;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int add_folder(struct exposition *exposition, DIR *folder, struct metric_error *err)
{
    const char *names[MOST_FILES];
    size_t entries = 0;
    size_t count = 0;
    size_t room = MOST_TEXT;

    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder), entries++) {
        const char *dot = strrchr(entry->d_name, '.');
        bool wanted = entry->d_name[0] != '.' && dot && strcmp(dot, ".prom") == 0;

        if (entries == MOST_ENTRIES || (wanted && count == MOST_FILES))
            return metric_fail(err, -E2BIG, "it has more than the limit of %d files",
                               wanted ? MOST_FILES : MOST_ENTRIES);
        if (wanted)
            names[count++] = metric_arena_strdup(&exposition->arena, entry->d_name);
    }
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 0; i < count; i++) {
        int rc = add_file(exposition, dirfd(folder), names[i], O_NOFOLLOW, &room, err);

        if (rc == -E2BIG)
            return rc;
        if (rc == 0 || rc == -ENOENT)
            continue;
        if (exposition->skipped_count == 0)
            metric_fail(&exposition->skipped, rc, "%s: %s", names[i], err->text);
        exposition->skipped_count++;
    }
    return 0;
}

int textfiles_add(struct exposition *exposition, const char *path, struct metric_error *err)
{
    DIR *folder = opendir(path);
    size_t room = MOST_TEXT;
    int rc;

    if (folder) {
        rc = add_folder(exposition, folder, err);
        closedir(folder);
    } else if (errno == ENOTDIR) {
        rc = add_file(exposition, AT_FDCWD, path, 0, &room, err);
    } else {
        rc = metric_fail(err, -errno, "%s", metric_strerror(-errno));
    }
    return rc < 0 ? metric_wrap(err, "%s", path) : 0;
}
