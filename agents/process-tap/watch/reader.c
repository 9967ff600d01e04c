/* Reading files in /proc that are kept open. */
#include "reader.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_TEXT = 1 << 20, ROOM = 4096, LONGEST_RECORD = 16 };

void reader_open(struct proc_reader *reader, size_t allowance)
{
    static const struct {
        const char *path;
        unsigned flag;
    } optional_files[] = {
        {"/proc/self/io", FROM_IO},
        {"/proc/self/smaps_rollup", FROM_SMAPS},
        {"/proc/self/schedstat", FROM_SCHEDSTAT},
        {"/proc/thread-self/children", FROM_CHILDREN},
    };

    reader->allowance = allowance;
    reader->tick = 1000000 / sysconf(_SC_CLK_TCK);
    for (size_t i = 0; i < METRIC_COUNT(optional_files); i++)
        if (access(optional_files[i].path, F_OK) < 0)
            reader->lacking |= optional_files[i].flag;
}

void reader_free(struct proc_reader *reader)
{
    metric_buffer_free(&reader->text);
}

static int open_or_reuse(const struct kept_file *kept, uint32_t pid, uint32_t tid, const char *name)
{
    if (kept && kept->open)
        return kept->fd;
    return open(metricd_procfs_path(pid, tid, name).text, O_RDONLY | O_CLOEXEC);
}

static void keep_or_close(struct proc_reader *reader, struct kept_file *kept, int fd)
{
    if (kept && kept->open)
        return;
    if (!kept || reader->allowance == 0) {
        close(fd);
        return;
    }
    *kept = (struct kept_file){fd, true};
    reader->allowance--;
}

void reader_release(struct proc_reader *reader, struct kept_file *kept)
{
    if (!kept->open)
        return;
    close(kept->fd);
    kept->open = false;
    reader->allowance++;
}

int reader_text(struct proc_reader *reader, struct kept_file *kept, uint32_t pid, uint32_t tid, const char *name,
                struct metric_span *text)
{
    struct metric_buffer *buffer = &reader->text;
    int fd = open_or_reuse(kept, pid, tid, name);
    ssize_t got;

    if (fd < 0)
        return -errno;
    /* A list of children comes a page at a time, less what does not fit. */
    buffer->length = 0;
    do {
        got = pread(fd, metric_buffer_reserve(buffer, ROOM), ROOM, (off_t)buffer->length);
        if (got > 0)
            buffer->length += got;
    } while (got > ROOM - LONGEST_RECORD && buffer->length < MOST_TEXT);

    int rc = got < 0 ? -errno : 0;
    keep_or_close(reader, kept, fd);
    buffer->bytes[buffer->length] = '\0';
    *text = (struct metric_span){buffer->bytes, buffer->length};
    return rc;
}

int reader_stat(struct proc_reader *reader, struct kept_file *kept, uint32_t pid, struct procfs_stat *stat)
{
    struct metric_span text = {0};
    int rc = reader_text(reader, kept, pid, 0, "stat", &text);

    if (rc != 0)
        return rc;
    return metricd_procfs_parse_stat(text, PROCFS_EXIT_SIGNAL, stat) && stat->last == PROCFS_EXIT_SIGNAL ? 0 : -ESRCH;
}

static int64_t count_entries(int folder)
{
    _Alignas(struct dirent64) char bytes[16384];
    int64_t count = 0;

    lseek(folder, 0, SEEK_SET);
    for (;;) {
        ssize_t got = getdents64(folder, bytes, sizeof bytes);

        if (got < 0)
            return -errno;
        if (got == 0)
            return count;
        for (char *at = bytes; at < bytes + got; at += ((struct dirent64 *)at)->d_reclen)
            if (at[offsetof(struct dirent64, d_name)] != '.')
                count++;
    }
}

int64_t reader_count_fds(struct proc_reader *reader, struct kept_file *kept, uint32_t pid)
{
    struct stat status;
    int fd = open_or_reuse(kept, pid, 0, "fd");

    if (fd < 0)
        return -errno;
    /* From Linux 6.2 the folder's size is the count. */
    int64_t count = fstat(fd, &status) == 0 && status.st_size > 0 ? status.st_size : count_entries(fd);
    keep_or_close(reader, kept, fd);
    return count;
}
