/* Reading what a visit to a process needs, and no more. */
#include "process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <metric-private/hash.h>
#include <metric-private/secrets.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define RENAME_AFTER (10 * METRIC_SECOND)

enum { MAX_COMMAND = 255, SMALL = 64 << 10 };

static const struct {
    const char *name;
    size_t limit;
    bool may_block; /* it takes the lock on the process's memory */
    bool of_memory; /* it reads as empty or zero through a thread that has ended */
} files[PROCESS_FILES] = {
    [FILE_CMDLINE] = {"cmdline", SMALL, true, true},
    [FILE_IO] = {"io", SMALL},
    [FILE_STATUS] = {"status", METRIC_MAX_STRING}, /* it lists all the process's groups */
    [FILE_STATM] = {"statm", SMALL, false, true},
    [FILE_SCHEDSTAT] = {"schedstat", SMALL},
    [FILE_WCHAN] = {"wchan", SMALL},
    [FILE_CGROUP] = {"cgroup", SMALL},
    [FILE_OOM_SCORE] = {"oom_score", SMALL},
    [FILE_AUTOGROUP] = {"autogroup", SMALL},
    [FILE_LABEL] = {"attr/current", SMALL},
    [FILE_LIMITS] = {"limits", SMALL},
    [FILE_SMAPS] = {"smaps_rollup", SMALL, true, true},
    [FILE_MAPS] = {"maps", METRIC_MAX_STRING, true, true},
    [FILE_ENVIRON] = {"environ", SMALL, true, true},
};

static struct process_path path_in(uint32_t folder, const char *name)
{
    struct process_path path;

    snprintf(path.text, sizeof(path.text), "%u/%s", folder, name);
    return path;
}

struct process_path os_thread_path(const struct process_visit *visit, uint32_t tid, const char *name)
{
    struct process_path path;

    snprintf(path.text, sizeof(path.text), "%u/task/%u/%s", visit->pid, tid, name);
    return path;
}

struct process_path os_process_path(const struct process_visit *visit, const char *name)
{
    uint32_t tid = visit->tid ? visit->tid : visit->stand_in;

    return tid ? os_thread_path(visit, tid, name) : path_in(visit->pid, name);
}

static struct process_path path_of_file(const struct process_visit *visit, enum process_file file)
{
    const char *name = files[file].name;

    if (file == FILE_WCHAN && visit->most_active)
        return os_thread_path(visit, visit->most_active, name);
    /* Under task/, io is one thread's share and autogroup is missing. /proc/TID has them, but no capture has that. */
    if (visit->stand_in && (file == FILE_IO || file == FILE_AUTOGROUP))
        return path_in(visit->os->live ? visit->stand_in : visit->pid, name);
    return os_process_path(visit, name);
}

int64_t os_process_cpu_clock(const struct process_visit *visit)
{
    if (!visit->own_pids || visit->tid)
        return 0;
    int64_t used = metricd_procfs_cpu_clock(visit->pid);
    return used < 0 ? 0 : used;
}

static void forget_if_it_ran(struct process_visit *visit)
{
    struct known_process *process = visit->process;

    if (visit->checked)
        return;
    /* The clock of one that is running may lag by a tick. */
    int64_t cpu_clock = visit->stat.state == 'R' ? 0 : os_process_cpu_clock(visit);
    if (cpu_clock == 0 || cpu_clock != process->cpu_clock) {
        process->remembered = 0;
        process->owner_fresh = false;
    }
    process->cpu_clock = cpu_clock;
    visit->checked = true;
}

static bool read_ids(struct process_visit *visit, struct metric_buffer *text)
{
    static const char *const keys[] = {"Uid", "Gid", "CapPrm"};
    struct metric_span status, rest;

    if (!os_process_file(visit, FILE_STATUS, &status))
        return false;
    metric_buffer_clear(text);
    for (size_t i = 0; i < METRIC_COUNT(keys); i++)
        if (metricd_procfs_find(status, keys[i], &rest))
            metric_buffer_printf(text, "%s:%.*s\n", keys[i], METRIC_SPAN_ARGS(rest));
    return true;
}

static void join_arguments(struct metric_buffer *text, struct metric_buffer *spare)
{
    struct metric_buffer separated = *text;

    while (separated.length && separated.bytes[separated.length - 1] == '\0')
        separated.length--;
    *text = *spare;
    metric_buffer_clear(text);
    metricd_join_arguments(text, (struct metric_span){separated.bytes, separated.length});
    *spare = separated;
}

static bool read_file(struct process_visit *visit, enum process_file file, struct metric_buffer *text)
{
    if (file == FILE_IDS)
        return read_ids(visit, text);
    struct process_path path = path_of_file(visit, file);
    if (!files[file].may_block)
        return metricd_procfs_read(visit->proc, path.text, true, files[file].limit, text) == 0;
    if (visit->os->live && (visit->stat.fields[PROCFS_FLAGS] & PROCFS_KERNEL_THREAD)) {
        metric_buffer_clear(text); /* it has no memory of its own */
        return true;
    }

    char whole[PATH_MAX];
    int64_t time_limit = metric_agent_timeout(metric_batch_agent(visit->batch)) / 4;
    snprintf(whole, sizeof(whole), "%s/proc/%s", visit->os->root, path.text);
    int rc = os_timed_read(&visit->scanner->readers, visit->pid, whole, files[file].limit, time_limit, text);
    if (rc == -ETIMEDOUT && !visit->stuck_pid)
        visit->stuck_pid = visit->pid;
    if (rc == 0 && (file == FILE_CMDLINE || file == FILE_ENVIRON))
        join_arguments(text, &visit->scanner->arguments);
    return rc == 0;
}

bool os_process_file(struct process_visit *visit, enum process_file file, struct metric_span *text)
{
    struct metric_buffer *buffer = &visit->scanner->texts[file];
    struct known_process *process = visit->process;
    unsigned bit = 1U << file;

    if (file < REMEMBERED_FILES)
        forget_if_it_ran(visit);
    if (!(process->remembered & bit) && !(visit->tried & bit)) {
        visit->tried |= bit;
        if (read_file(visit, file, buffer) && (!files[file].of_memory || os_process_reading_holds(visit)))
            visit->held |= bit;
        if (file < REMEMBERED_FILES && (visit->held & bit)) {
            metric_buffer_clear(&process->texts[file]);
            metric_buffer_add(&process->texts[file], metric_buffer_text(buffer), buffer->length);
            process->remembered |= bit;
        }
    }
    if (process->remembered & bit)
        buffer = &process->texts[file];
    else if (!(visit->held & bit))
        return false;
    *text = (struct metric_span){metric_buffer_text(buffer), buffer->length};
    return true;
}

/* An exec nearly always changes the short name, and shows at once. A new title shows within RENAME_AFTER. */
void os_process_name(struct process_visit *visit, int64_t now)
{
    struct known_process *process = visit->process;
    uint64_t hash = metricd_hash(visit->stat.name.start, visit->stat.name.length, 0);
    struct metric_span command = {0};
    char name[MAX_COMMAND + 16];

    if (visit->os->live && hash == process->name_hash && now - process->named_at < RENAME_AFTER)
        return;
    bool by_command = visit->indom == &os_processes;
    bool settled = !by_command || os_process_file(visit, FILE_CMDLINE, &command);
    if (command.length) /* if the first argument is empty, the next must not pass for the program */
        command.length = strcspn(command.start, " \t\r\n");
    uint32_t id = visit->tid ? visit->tid : visit->pid;
    if (command.length)
        snprintf(name, sizeof(name), "%06u %.*s", id, METRIC_SPAN_ARGS(command));
    else if (by_command)
        snprintf(name, sizeof(name), "%06u (%.*s)", id, METRIC_SPAN_ARGS(visit->stat.name));
    else
        snprintf(name, sizeof(name), "%06u %.*s", id, METRIC_SPAN_ARGS(visit->stat.name));
    if (settled || hash != process->name_hash)
        metric_member_rename(visit->member, metric_span_of(name));
    process->name_hash = hash;
    /* In the middle of an exec it has no command line yet. */
    bool has_none =
        !by_command || visit->stat.state == 'Z' || (visit->stat.fields[PROCFS_FLAGS] & PROCFS_KERNEL_THREAD);
    process->named_at = command.length || has_none ? now : now - RENAME_AFTER;
}

/* Of the real, effective and saved ids. */
static bool all_equal(const uint64_t ids[3])
{
    return ids[0] == ids[1] && ids[0] == ids[2];
}

/* As the kernel's ptrace check has it: all its uids are the user's, it is dumpable, and it has no capabilities. */
static uint32_t find_owner(struct process_visit *visit)
{
    struct metric_span ids, line;
    uint64_t uids[3], gids[3];
    struct stat about;

    if (!os_process_file(visit, FILE_IDS, &ids) || metricd_procfs_numbers(ids, "Uid", uids, 3) < 3)
        return 0;
    if (!all_equal(uids) || uids[0] >= UINT32_MAX)
        return 0;
    if (metricd_procfs_numbers(ids, "Gid", gids, 3) == 3 && !all_equal(gids))
        return 0;
    if (metricd_procfs_find(ids, "CapPrm", &line) && metric_span_word(&line, "0 \t").length)
        return 0;
    if (!visit->os->live)
        return uids[0];
    /* The files of a process that is not dumpable belong to root. */
    if (fstatat(visit->proc, os_process_path(visit, "stat").text, &about, 0) < 0 || about.st_uid != uids[0])
        return 0;
    return uids[0];
}

void os_process_set_owner(struct process_visit *visit, bool needed, bool hidden)
{
    struct known_process *process = visit->process;

    if (needed || hidden) {
        forget_if_it_ran(visit);
        if (!process->owner_fresh)
            process->owner = find_owner(visit);
        process->owner_known = true;
        process->owner_fresh = true;
    }
    metric_member_set_owner(visit->member, process->owner, hidden);
}

void os_process_forget(void *state)
{
    struct known_process *process = state;

    for (size_t i = 0; i < REMEMBERED_FILES; i++)
        metric_buffer_free(&process->texts[i]);
    if (process->sums)
        free(process->sums->threads);
    free(process->sums);
}
