/* Reading /proc for one watch. */
#include "reader.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <metric/time.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MOST_TEXT = 1 << 20, ROOM = 4096, LONGEST_RECORD = 16 };

struct path {
    char text[64];
};

static struct path path_of(uint32_t pid, uint32_t tid, const char *name)
{
    struct path path;

    if (tid)
        snprintf(path.text, sizeof path.text, "/proc/%u/task/%u/%s", pid, tid, name);
    else
        snprintf(path.text, sizeof path.text, "/proc/%u/%s", pid, name);
    return path;
}

void reader_open(struct reader *reader, size_t allowance)
{
    reader->allowance = allowance;
    reader->tick = 1000000 / sysconf(_SC_CLK_TCK);
    reader->lacking = (access("/proc/self/io", F_OK) < 0 ? FROM_IO : 0) |
                      (access("/proc/self/smaps_rollup", F_OK) < 0 ? FROM_SMAPS : 0) |
                      (access("/proc/self/schedstat", F_OK) < 0 ? FROM_SCHEDSTAT : 0) |
                      (access("/proc/thread-self/children", F_OK) < 0 ? FROM_CHILDREN : 0);
}

void reader_free(struct reader *reader)
{
    metric_buffer_free(&reader->text);
}

static int take(const struct kept *kept, uint32_t pid, uint32_t tid, const char *name)
{
    return kept && kept->open ? kept->fd : open(path_of(pid, tid, name).text, O_RDONLY | O_CLOEXEC);
}

static void put_back(struct reader *reader, struct kept *kept, int fd)
{
    if (kept && kept->open)
        return;
    if (!kept || reader->allowance == 0) {
        close(fd);
        return;
    }
    *kept = (struct kept){fd, true};
    reader->allowance--;
}

void reader_release(struct reader *reader, struct kept *kept)
{
    if (!kept->open)
        return;
    close(kept->fd);
    kept->open = false;
    reader->allowance++;
}

int reader_text(struct reader *reader, struct kept *kept, uint32_t pid, uint32_t tid, const char *name,
                struct metric_span *text)
{
    struct metric_buffer *buffer = &reader->text;
    int fd = take(kept, pid, tid, name);
    ssize_t got;

    if (fd < 0)
        return -errno;
    /* A list of children comes a page at a time, less what does not fit. */
    buffer->length = 0;
    do {
        got = pread(fd, metric_buffer_reserve(buffer, ROOM), ROOM, (off_t)buffer->length);
        buffer->length += got > 0 ? got : 0;
    } while (got > ROOM - LONGEST_RECORD && buffer->length < MOST_TEXT);

    int rc = got < 0 ? -errno : 0;
    put_back(reader, kept, fd);
    buffer->bytes[buffer->length] = '\0';
    *text = (struct metric_span){buffer->bytes, buffer->length};
    return rc;
}

int reader_stat(struct reader *reader, struct kept *kept, uint32_t pid, struct procfs_stat *stat)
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
    ssize_t got;

    lseek(folder, 0, SEEK_SET);
    while ((got = getdents64(folder, bytes, sizeof bytes)) > 0)
        for (char *at = bytes; at < bytes + got; at += ((struct dirent64 *)at)->d_reclen)
            count += at[offsetof(struct dirent64, d_name)] != '.';
    return got < 0 ? -errno : count;
}

int64_t reader_count_fds(struct reader *reader, struct kept *kept, uint32_t pid)
{
    struct stat status;
    int fd = take(kept, pid, 0, "fd");

    if (fd < 0)
        return -errno;
    /* From Linux 6.2 the folder's size is the count. */
    int64_t count = fstat(fd, &status) == 0 && status.st_size > 0 ? status.st_size : count_entries(fd);
    put_back(reader, kept, fd);
    return count;
}

static int by_number(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) - (*(const uint32_t *)a < *(const uint32_t *)b);
}

void reader_list(uint32_t pid, pid_list *pids)
{
    DIR *folder = opendir(pid ? path_of(pid, 0, "task").text : "/proc");
    uint64_t number;

    pids->count = 0;
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (metric_span_u64(metric_span_of(entry->d_name), &number))
            METRIC_PUSH(*pids, (uint32_t)number);
    closedir(folder);
    if (pids->count)
        qsort(pids->items, pids->count, sizeof *pids->items, by_number);
}

int64_t reader_cpu_clock(uint32_t pid)
{
    struct timespec time;
    clockid_t clock;

    if (clock_getcpuclockid((pid_t)pid, &clock) != 0 || clock_gettime(clock, &time) < 0)
        return -1;
    return time.tv_sec * METRIC_SECOND + time.tv_nsec;
}
