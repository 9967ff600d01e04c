/* A process that runs Ruby or a JVM. */
#include "process.h"

#include <stdio.h>

enum { MOST_TITLE = 200, MOST_PID_NAMESPACES = 33 };

static bool read_stat(struct runtime_process *process, struct metric_buffer *text)
{
    struct procfs_stat stat;

    if (!metricd_procfs_stat(process->pid, 0, PROCFS_START_TIME, text, &stat))
        return false;
    process->parent = stat.fields[PROCFS_PPID];
    process->cpu = stat.fields[PROCFS_UTIME] + stat.fields[PROCFS_STIME];
    process->start = stat.fields[PROCFS_START_TIME];
    return stat.state != 'Z' || metricd_procfs_lost_first_thread(&stat);
}

static bool read_status(struct runtime_process *process, struct metric_buffer *text)
{
    uint64_t uids[2];                   /* real and effective */
    uint64_t pids[MOST_PID_NAMESPACES]; /* from the outermost namespace inwards */

    if (metricd_procfs_file(metricd_procfs_living_id(process->pid), 0, "status", text) < 0)
        return false;
    struct metric_span status = {text->bytes, text->length};
    if (metricd_procfs_numbers(status, "Uid", uids, 2) != 2)
        return false;
    process->uid = uids[1];

    size_t levels = metricd_procfs_numbers(status, "NStgid", pids, METRIC_COUNT(pids));
    if (levels > 0)
        process->inner_pid = pids[levels - 1];
    return true;
}

bool process_read(uint32_t pid, struct runtime_process *process)
{
    struct metric_buffer text = {0};

    *process = (struct runtime_process){.pid = pid, .inner_pid = pid};
    bool lives = read_stat(process, &text) && read_status(process, &text);
    metric_buffer_free(&text);
    return lives;
}

bool process_is_under(const struct runtime_process *process, uint32_t ancestor)
{
    enum { MOST_GENERATIONS = 1000 };
    struct metric_buffer text = {0};
    struct runtime_process step = *process;

    for (int i = 0; i < MOST_GENERATIONS && step.pid != ancestor && step.parent != ancestor; i++) {
        step.pid = step.parent;
        if (!step.pid || !read_stat(&step, &text))
            break;
    }
    metric_buffer_free(&text);
    return step.pid == ancestor || step.parent == ancestor;
}

static int shown_length(struct metric_span text)
{
    return text.length < MOST_TITLE ? (int)text.length : MOST_TITLE;
}

struct metric_member *process_member(const struct runtime_process *process, struct metric_batch *batch,
                                     const struct metric_indom *indom, struct metric_span title)
{
    struct metric_member *member = metric_batch_numbered(batch, indom, process->pid);
    char name[MOST_TITLE + 16];

    snprintf(name, sizeof name, "%u%s%.*s", process->pid, title.length ? " " : "", shown_length(title), title.start);
    metric_member_renew(member, (uint32_t)process->start);
    metric_member_rename(member, metric_span_of(name));
    metric_member_set_owner(member, process->uid, false);
    return member;
}

struct metric_member *process_part(const struct runtime_process *process, struct metric_batch *batch,
                                   const struct metric_indom *indom, struct metric_span part)
{
    char name[MOST_TITLE + 16];

    snprintf(name, sizeof name, "%u/%.*s", process->pid, shown_length(part), part.start);
    struct metric_member *member = metric_batch_member(batch, indom, metric_span_of(name));
    metric_member_renew(member, (uint32_t)process->start);
    metric_member_set_owner(member, process->uid, false);
    return member;
}

struct metric_span process_title(struct metric_span command)
{
    struct metric_span word = metric_span_word(&command, " \t\n");

    if (!word.length)
        return metric_span_of("");
    const char *slash = memrchr(word.start, '/', word.length);
    return slash ? (struct metric_span){slash + 1, word.start + word.length - slash - 1} : word;
}
