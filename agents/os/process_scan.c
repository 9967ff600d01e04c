/* Going through the processes in /proc.
 *
 * A scan first works out from the wanted rows what it must read. It then lists the pids and visits each in turn. A
 * visit parses stat, which says who the process is, and calls the `put` of each wanted row. Those ask process_files.c
 * for any other file, so a file is read only if a wanted row needs it, and once at most. */
#include "mounts.h"
#include "process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const struct metric_indom os_processes = {"process", "Processes, by pid and command",
                                          "{\"indom_name\":\"per process\"}"};
const struct metric_indom os_threads = {"thread", "Threads, by id and name", "{\"indom_name\":\"per thread\"}"};

struct process_scan {
    struct process_visit visit;
    METRIC_VECTOR(struct metric_slot *) slots; /* those with a value for each process */
    enum procfs_field last_field;
    bool needs_states, needs_owners, hidden;
    int64_t now;
    uint64_t counts[PROCESS_COUNTS];
};

static int state_of(const struct procfs_stat *stat)
{
    switch (stat->state) {
    case 'R':
        return RUNNABLE;
    case 'D':
        return BLOCKED;
    case 'T':
    case 't':
        return STOPPED;
    case 'Z':
    case 'X':
        return DEFUNCT;
    case 'S':
    case 'I':
    case 'P':
        if (stat->fields[PROCFS_FLAGS] & PROCFS_KERNEL_THREAD)
            return KERNEL;
        return stat->fields[PROCFS_RSS] ? SLEEPING : SWAPPED;
    default:
        return UNKNOWN_STATE;
    }
}

/* `text` is its stat file, if that has been read already. */
static void visit_task(struct process_scan *scan, uint32_t pid, uint32_t tid, struct metric_span text)
{
    struct process_visit *visit = &scan->visit;
    struct metric_buffer *file = &visit->scanner->stat;

    visit->pid = pid;
    visit->tid = tid;
    visit->stand_in = 0;
    visit->most_active = 0;
    visit->state_judged = false;
    visit->sums_updated = false;
    bool found;
    if (text.start)
        found = metricd_procfs_parse_stat(text, scan->last_field, &visit->stat);
    else
        found = metricd_procfs_read_stat(visit->proc, os_process_path(visit, "stat").text, scan->last_field, file,
                                         &visit->stat);
    if (!found)
        return; /* it has just ended */
    os_process_find_stand_in(visit);
    if (scan->needs_states) {
        int state = os_process_judge_state(visit) ? state_of(&visit->stat) : UNKNOWN_STATE;

        scan->counts[state]++;
    }
    if (scan->slots.count == 0)
        return;
    visit->member = metric_batch_numbered(visit->batch, visit->indom, tid ? tid : pid);
    if (!visit->member)
        return;

    uint64_t start_time = visit->stat.fields[PROCFS_START_TIME];
    metric_member_renew(visit->member, start_time);
    visit->process = metric_member_state(visit->member);
    if (visit->process->start_time != start_time) {
        os_process_forget(visit->process);
        *visit->process = (struct known_process){start_time};
    }
    visit->tried = 0;
    visit->held = 0;
    visit->checked = false;
    os_process_name(visit, scan->now);
    if (scan->needs_owners || scan->hidden || visit->process->owner_known)
        os_process_set_owner(visit, scan->needs_owners, scan->hidden);
    for (size_t i = 0; i < scan->slots.count; i++) {
        struct metric_slot *slot = scan->slots.items[i];
        const struct process_origin *origin = slot->def->from.data;

        origin->put(visit, slot);
    }
}

static void visit_process(uint32_t pid, struct metric_span text, void *scan)
{
    visit_task(scan, pid, 0, text);
}

static void visit_threads(struct process_scan *scan, uint32_t pid)
{
    char path[32];
    procfs_ids tids = {0};

    snprintf(path, sizeof(path), "%u/task", pid);
    if (metricd_procfs_list(scan->visit.proc, path, &tids) < 0) /* a capture may hold no threads */
        visit_task(scan, pid, 0, (struct metric_span){0});
    for (size_t i = 0; i < tids.count; i++)
        visit_task(scan, pid, tids.items[i], (struct metric_span){0});
    free(tids.items);
}

/* Whether /proc is mounted so that users cannot read about each other's processes. */
static bool hides_processes(struct metric_batch *batch)
{
    struct os_mounts mounts = {0};
    bool hides = os_of(batch)->live; /* unless the table says that it does not */

    if (os_mounts_load(batch, &mounts) == 0) {
        for (size_t i = 0; i < mounts.list.count; i++) {
            const struct os_mount *mount = &mounts.list.items[i];

            if (strcmp(mount->type, "proc") == 0 && strcmp(mount->folder, "/proc") == 0)
                hides = strstr(mount->options, "hidepid=") && !os_has_option(mount->options, "hidepid=0") &&
                        !os_has_option(mount->options, "hidepid=off");
        }
    }
    os_mounts_free(&mounts);
    return hides;
}

static bool has_own_pids(const struct process_visit *visit)
{
    char self[16] = {0};
    uint32_t pid;

    if (!visit->os->live || readlinkat(visit->proc, "self", self, sizeof(self) - 1) <= 0)
        return false;
    return os_numbered(metric_span_of(self), "", INT32_MAX, &pid) && (pid_t)pid == getpid();
}

static void plan(struct process_scan *scan)
{
    struct metric_batch *batch = scan->visit.batch;

    METRICD_EACH_SLOT (slot, batch) {
        const struct metric_def *row = slot->def;

        if (!row->indom) {
            if (row->from.field != PROCESSES) /* it counts those in one state */
                scan->needs_states = true;
            continue;
        }

        const struct process_origin *origin = row->from.data;
        if (origin->sum)
            scan->visit.wanted_sums |= 1U << origin->sum;
        scan->visit.indom = row->indom;
        if (row->flags & METRIC_OWNER_ONLY)
            scan->needs_owners = true;
        if (origin->file == FILE_STAT && row->from.field > (int)scan->last_field)
            scan->last_field = row->from.field;
        METRIC_PUSH(scan->slots, slot);
    }
    scan->hidden = scan->visit.indom && hides_processes(batch);
    scan->visit.own_pids = has_own_pids(&scan->visit);
    scan->visit.time_for_threads = metric_agent_timeout(metric_batch_agent(batch)) / 4;
    scan->now = metric_time_monotonic();
}

static void visit_all(struct process_scan *scan, const procfs_ids *pids)
{
    struct process_visit *visit = &scan->visit;
    bool threads = scan->visit.indom == &os_threads || visit->os->threads;
    bool keeps_files = metric_batch_source(visit->batch)->data != NULL;

    if (threads != visit->scanner->listed_threads) /* a first thread has its process's id, but not its counters */
        metric_batch_restart(visit->batch);
    visit->scanner->listed_threads = threads;
    if (!threads && keeps_files && visit->os->live) {
        os_stat_files_read(&visit->scanner->kept, visit->os, pids->items, pids->count, visit_process, scan);
        return;
    }
    for (size_t i = 0; i < pids->count; i++) {
        if (threads)
            visit_threads(scan, pids->items[i]);
        else
            visit_process(pids->items[i], (struct metric_span){0}, scan);
    }
}

static void remember_sleepers(struct process_visit *visit)
{
    if (!visit->judged_any_state)
        return;
    free(visit->scanner->sleepers.items);
    visit->scanner->sleepers = visit->sleepers;
}

void os_scan_processes(struct metric_batch *batch)
{
    struct process_scan scan = {{batch, os_of(batch), metric_batch_state(batch)}};
    char *path = metric_format("%s/proc", scan.visit.os->root);
    int proc = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    procfs_ids pids = {0};
    int rc = proc < 0 ? -errno : metricd_procfs_list(proc, ".", &pids);

    free(path);
    if (rc < 0) {
        os_fail(batch, rc, "/proc");
        if (proc >= 0)
            close(proc);
        return;
    }
    scan.visit.proc = proc;
    plan(&scan);
    if (scan.needs_states || scan.slots.count)
        visit_all(&scan, &pids);
    scan.counts[PROCESSES] = pids.count;
    if (pids.count) /* a /proc without processes tells nothing of them */
        metric_batch_fields(batch, NULL, scan.counts, PROCESS_COUNTS);
    if (scan.visit.stuck_pid)
        metric_batch_warn(batch, "the memory of process %u cannot be read for now", scan.visit.stuck_pid);
    if (scan.visit.time_for_threads < 0)
        metric_batch_warn(batch, "there are too many threads to read within a quarter of the agent's timeout, so some "
                                 "processes have no state, context switches or figures of the scheduler");
    remember_sleepers(&scan.visit);
    close(proc);
    free(pids.items);
    free(scan.slots.items);
}

void os_scanner_close(void *state)
{
    struct process_scanner *scanner = state;

    os_stat_files_close(&scanner->kept);
    os_timed_readers_close(&scanner->readers);
    metric_buffer_free(&scanner->stat);
    metric_buffer_free(&scanner->arguments);
    metric_buffer_free(&scanner->thread_text);
    free(scanner->sleepers.items);
    for (size_t i = 0; i < PROCESS_FILES; i++)
        metric_buffer_free(&scanner->texts[i]);
}
