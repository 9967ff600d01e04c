/* What /proc says of a process. */
#include "process.h"

#include <errno.h>
#include <fcntl.h>
#include <metric-private/procfs.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_TITLE = 200 };

struct metric_span process_file(uint32_t pid, const char *name, char *bytes, size_t size)
{
    char path[96];

    snprintf(path, sizeof path, "/proc/%u/%s", pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, bytes, size - 1);
    if (fd >= 0)
        close(fd);
    bytes[length > 0 ? length : 0] = '\0';
    return (struct metric_span){bytes, length > 0 ? length : 0};
}

static bool read_start(struct process *process)
{
    struct procfs_stat stat;
    char bytes[1024];

    if (!metricd_procfs_parse_stat(process_file(process->pid, "stat", bytes, sizeof bytes), PROCFS_START_TIME, &stat))
        return false;
    process->parent = stat.fields[PROCFS_PPID];
    process->cpu = stat.fields[PROCFS_UTIME] + stat.fields[PROCFS_STIME];
    process->start = stat.fields[PROCFS_START_TIME];
    return stat.state != 'Z' || metricd_procfs_lost_first_thread(&stat);
}

bool process_read(uint32_t pid, struct process *process)
{
    char bytes[16384];
    uint64_t numbers[33];
    struct metric_span rest;

    *process = (struct process){.pid = pid, .inner_pid = pid};
    if (!read_start(process))
        return false;
    struct metric_span status = process_file(metricd_procfs_living_id(pid), "status", bytes, sizeof bytes);
    if (!metricd_procfs_find(status, "Uid", &rest) || metric_span_numbers(&rest, numbers, 2) != 2)
        return false;
    process->uid = numbers[1];

    size_t levels =
        metricd_procfs_find(status, "NStgid", &rest) ? metric_span_numbers(&rest, numbers, METRIC_COUNT(numbers)) : 0;
    process->inner_pid = levels ? numbers[levels - 1] : pid;
    return true;
}

bool process_is_under(const struct process *process, uint32_t ancestor)
{
    enum { MOST_GENERATIONS = 1000 };
    struct process step = *process;

    for (int i = 0; i < MOST_GENERATIONS && step.pid != ancestor && step.parent != ancestor; i++) {
        step.pid = step.parent;
        if (!step.pid || !read_start(&step))
            return false;
    }
    return step.pid == ancestor || step.parent == ancestor;
}

int process_maps(const struct process *process, const char *part)
{
    char path[32], *line = NULL;
    size_t size = 0;
    bool found = false;

    snprintf(path, sizeof path, "/proc/%u/maps", metricd_procfs_living_id(process->pid));
    FILE *maps = fopen(path, "re");
    if (!maps)
        return -errno;
    while (!found && getline(&line, &size, maps) > 0)
        found = strstr(line, part) != NULL;
    free(line);
    fclose(maps);
    return found;
}

static int shown(struct metric_span text)
{
    return text.length < MOST_TITLE ? (int)text.length : MOST_TITLE;
}

struct metric_member *process_member(const struct process *process, struct metric_batch *batch,
                                     const struct metric_indom *indom, struct metric_span title)
{
    struct metric_member *member = metric_batch_numbered(batch, indom, process->pid);
    char name[MOST_TITLE + 16];

    snprintf(name, sizeof name, "%u%s%.*s", process->pid, title.length ? " " : "", shown(title), title.start);
    metric_member_renew(member, (uint32_t)process->start);
    metric_member_rename(member, metric_span_of(name));
    metric_member_set_owner(member, process->uid, false);
    return member;
}

struct metric_member *process_part(const struct process *process, struct metric_batch *batch,
                                   const struct metric_indom *indom, struct metric_span part)
{
    char name[MOST_TITLE + 16];

    snprintf(name, sizeof name, "%u/%.*s", process->pid, shown(part), part.start);
    struct metric_member *member = metric_batch_member(batch, indom, metric_span_of(name));
    metric_member_renew(member, (uint32_t)process->start);
    metric_member_set_owner(member, process->uid, false);
    return member;
}

struct metric_span process_title(struct metric_span command)
{
    struct metric_span word = metric_span_word(&command, " \t\n");
    const char *slash = word.length ? memrchr(word.start, '/', word.length) : NULL;

    if (!word.length)
        return metric_span_of("");
    return slash ? (struct metric_span){slash + 1, word.start + word.length - slash - 1} : word;
}
