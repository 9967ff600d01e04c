/* Reading a source's files. Kernel files stay open, which halves their cost; others are opened afresh each time,
 * since they may be replaced. */
#include "batch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MOST_OPEN = 64, IDLE_READS = 256, LARGEST_FILE = 64 << 20, LARGEST_KEPT_BUFFER = 1 << 20, LEAST_ROOM = 4000 };

struct open_file {
    char *path;
    int fd;
    uint64_t used_in;
    bool one_read;
};

struct file_cache {
    METRIC_VECTOR(struct open_file) open;
    size_t likely_next; /* sources read their files in the same order each time */
    struct metric_buffer own_text, other_text;
};

static bool is_kernel_filesystem(const struct statfs *status)
{
    return status->f_type == PROC_SUPER_MAGIC || status->f_type == SYSFS_MAGIC ||
           status->f_type == CGROUP_SUPER_MAGIC || status->f_type == CGROUP2_SUPER_MAGIC;
}

/* Returns false if it is not a kernel file. A sysctl, and a small attribute in sysfs, come whole in one read. */
static bool keep(struct source_reader *reader, const char *path, int fd, size_t length)
{
    struct statfs status;

    if (reader->files->open.count == MOST_OPEN || fstatfs(fd, &status) < 0 || !is_kernel_filesystem(&status))
        return false;
    bool one_read = status.f_type == SYSFS_MAGIC ? length < LEAST_ROOM : strncmp(path, "/proc/sys/", 10) == 0;
    METRIC_PUSH(reader->files->open, (struct open_file){metric_strdup(path), fd, reader->reads, one_read});
    return true;
}

static int read_whole(int fd, bool kept, bool one_read, struct metric_buffer *text)
{
    for (text->length = 0; text->length <= LARGEST_FILE;) {
        char *room = metric_buffer_reserve(text, text->capacity - text->length > 1024 ? 0 : LEAST_ROOM);
        size_t size = text->capacity - text->length - 1;
        ssize_t got = kept ? pread(fd, room, size, (off_t)text->length) : read(fd, room, size);

        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return -errno;
        text->length += (size_t)got;
        if (got == 0 || (one_read && (size_t)got < size))
            return 0;
    }
    return -EFBIG;
}

static struct open_file *find_open(struct file_cache *files, const char *path)
{
    for (size_t i = 0; i < files->open.count; i++) {
        size_t at = (files->likely_next + i) % files->open.count;

        if (strcmp(files->open.items[at].path, path) == 0) {
            files->likely_next = at + 1;
            return &files->open.items[at];
        }
    }
    return NULL;
}

static void forget(struct file_cache *files, struct open_file *file)
{
    close(file->fd);
    free(file->path);
    *file = files->open.items[--files->open.count];
}

static int open_and_read(struct source_reader *reader, const char *path, struct metric_buffer *text)
{
    char full[PATH_MAX];

    if ((size_t)snprintf(full, sizeof full, "%s%s%s", reader->agent->root, path[0] == '/' ? "" : "/", path) >= PATH_MAX)
        return -ENAMETOOLONG;
    int fd = open(full, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return -errno;
    int rc = read_whole(fd, false, false, text);
    if (rc < 0 || !keep(reader, path, fd, text->length))
        close(fd);
    return rc;
}

int files_read(struct source_reader *reader, const char *path, bool own, struct metric_span *text)
{
    if (!reader->files)
        reader->files = metric_alloc(1, sizeof *reader->files);

    struct metric_buffer *buffer = own ? &reader->files->own_text : &reader->files->other_text;
    struct open_file *file = find_open(reader->files, path);
    int rc = -ENOENT;

    if (file) {
        bool one_read = file->one_read || (own && (reader->source->flags & METRIC_ONE_READ));

        file->used_in = reader->reads;
        rc = read_whole(file->fd, true, one_read, buffer);
        if (rc < 0)
            forget(reader->files, file); /* its device may have gone and come back */
    }
    if (rc < 0)
        rc = open_and_read(reader, path, buffer);
    if (rc == 0)
        *text = (struct metric_span){metric_buffer_text(buffer), buffer->length};
    return rc;
}

void files_tidy(struct source_reader *reader)
{
    struct file_cache *files = reader->files;

    if (!files)
        return;
    for (size_t i = files->open.count; i-- > 0;)
        if (reader->reads - files->open.items[i].used_in > IDLE_READS)
            forget(files, &files->open.items[i]);
    if (files->own_text.capacity > LARGEST_KEPT_BUFFER)
        metric_buffer_free(&files->own_text);
    if (files->other_text.capacity > LARGEST_KEPT_BUFFER)
        metric_buffer_free(&files->other_text);
}

void files_close(struct source_reader *reader)
{
    struct file_cache *files = reader->files;

    if (!files)
        return;
    while (files->open.count)
        forget(files, &files->open.items[files->open.count - 1]);
    free(files->open.items);
    metric_buffer_free(&files->own_text);
    metric_buffer_free(&files->other_text);
    free(files);
    reader->files = NULL;
}
