/* Reading the files and folders of processes in /proc. */
#include <metric-private/procfs.h>

#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <metric/time.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

enum { FIRST_READ = 4096, LONGEST_STAT = 4096, LONGEST_FILE = 4 << 20 };
enum { MOST_IDS = 1 << 22 }; /* the kernel's PID_MAX_LIMIT */

int metricd_procfs_read(int folder, const char *path, bool one_read, size_t limit, struct metric_buffer *text)
{
    int rc = 0;

    metric_buffer_clear(text);
    int fd = openat(folder, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return -errno;
    while (text->length < limit) {
        size_t doubling = MAX(text->length, FIRST_READ);
        size_t room = MIN(doubling, limit - text->length);
        ssize_t got = read(fd, metric_buffer_reserve(text, room), room);

        if (got < 0)
            rc = -errno;
        else
            text->length += got;
        text->bytes[text->length] = '\0';
        if (got <= 0 || (one_read && (size_t)got < room))
            break;
    }
    close(fd);
    return rc;
}

bool metricd_procfs_read_stat(int folder, const char *path, enum procfs_field last, struct metric_buffer *text,
                              struct procfs_stat *stat)
{
    if (metricd_procfs_read(folder, path, true, LONGEST_STAT, text) < 0)
        return false;
    return metricd_procfs_parse_stat((struct metric_span){text->bytes, text->length}, last, stat);
}

static int compare_ids(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *)a;
    uint32_t right = *(const uint32_t *)b;

    return (left > right) - (left < right);
}

int metricd_procfs_list(int folder, const char *path, procfs_ids *ids)
{
    bool sorted = true; /* the live /proc lists processes in order; threads and captures come in any */

    ids->count = 0;
    int fd = openat(folder, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    DIR *entries = fdopendir(fd);
    if (!entries) {
        int rc = -errno;

        close(fd);
        return rc;
    }
    for (const struct dirent *entry = readdir(entries); entry && ids->count < MOST_IDS; entry = readdir(entries)) {
        uint64_t id;

        if (entry->d_name[0] == '0' || !metric_span_u64(metric_span_of(entry->d_name), &id) || id > INT32_MAX)
            continue;
        if (ids->count && id < ids->items[ids->count - 1])
            sorted = false;
        METRIC_PUSH(*ids, (uint32_t)id);
    }
    closedir(entries);
    if (!sorted)
        qsort(ids->items, ids->count, sizeof *ids->items, compare_ids);
    return 0;
}

struct procfs_path metricd_procfs_path(uint32_t pid, uint32_t tid, const char *name)
{
    struct procfs_path path;
    int length;

    if (tid)
        length = snprintf(path.text, sizeof path.text, "/proc/%u/task/%u/%s", pid, tid, name);
    else
        length = snprintf(path.text, sizeof path.text, "/proc/%u/%s", pid, name);
    assert((size_t)length < sizeof path.text);
    return path;
}

int metricd_procfs_file(uint32_t pid, uint32_t tid, const char *name, struct metric_buffer *text)
{
    return metricd_procfs_read(AT_FDCWD, metricd_procfs_path(pid, tid, name).text, false, LONGEST_FILE, text);
}

bool metricd_procfs_stat(uint32_t pid, uint32_t tid, enum procfs_field last, struct metric_buffer *text,
                         struct procfs_stat *stat)
{
    return metricd_procfs_read_stat(AT_FDCWD, metricd_procfs_path(pid, tid, "stat").text, last, text, stat);
}

uint64_t metricd_procfs_status_number(uint32_t id, const char *key)
{
    struct metric_buffer status = {0};
    uint64_t number = PROCFS_UNKNOWN;

    if (metricd_procfs_read(AT_FDCWD, metricd_procfs_path(id, 0, "status").text, true, LONGEST_FILE, &status) == 0)
        number = metricd_procfs_number((struct metric_span){status.bytes, status.length}, key);
    metric_buffer_free(&status);
    return number;
}

int metricd_procfs_list_processes(procfs_ids *ids)
{
    return metricd_procfs_list(AT_FDCWD, "/proc", ids);
}

int metricd_procfs_list_threads(uint32_t pid, procfs_ids *ids)
{
    return metricd_procfs_list(AT_FDCWD, metricd_procfs_path(pid, 0, "task").text, ids);
}

int64_t metricd_procfs_cpu_clock(uint32_t pid)
{
    /* The kernel's encoding of a process's clock. clock_getcpuclockid gives the same, after a system call. */
    enum { SCHEDULER_CLOCK = 2, CLOCK_KIND_BITS = 3 };
    clockid_t clock = (clockid_t)(~pid << CLOCK_KIND_BITS | SCHEDULER_CLOCK);
    struct timespec used;

    if (clock_gettime(clock, &used) < 0)
        return -1;
    return used.tv_sec * METRIC_SECOND + used.tv_nsec;
}

int metricd_procfs_exe(uint32_t pid, struct metric_buffer *path)
{
    char target[PATH_MAX];

    metric_buffer_clear(path);
    ssize_t length = readlink(metricd_procfs_path(metricd_procfs_living_id(pid), 0, "exe").text, target, sizeof target);
    if (length < 0)
        return -errno;
    metric_buffer_add(path, target, length);
    return 0;
}

/* Line by line, since a process may have tens of thousands of mappings. */
int metricd_procfs_each_mapping(uint32_t pid, bool (*take)(const struct procfs_mapping *mapping, void *state),
                                void *state)
{
    FILE *maps = fopen(metricd_procfs_path(metricd_procfs_living_id(pid), 0, "maps").text, "re");
    char *line = NULL;
    size_t size = 0;
    bool taken = false;

    if (!maps)
        return -errno;
    while (!taken && getline(&line, &size, maps) > 0) {
        struct procfs_mapping mapping;

        line[strcspn(line, "\n")] = '\0';
        if (metricd_procfs_parse_mapping(line, &mapping))
            taken = take(&mapping, state);
    }
    free(line);
    fclose(maps);
    return taken;
}

static bool path_holds(const struct procfs_mapping *mapping, void *part)
{
    return strstr(mapping->path, part) != NULL;
}

int metricd_procfs_has_mapped(uint32_t pid, const char *part)
{
    return metricd_procfs_each_mapping(pid, path_holds, (void *)part);
}
