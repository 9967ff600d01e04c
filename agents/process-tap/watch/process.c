/* Reading the figures of one process. */
#include "process.h"

#include <errno.h>
#include <metric/time.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { WALK_ONE_IN = 100 }; /* the share of the time that walking a process's pages may take */

/* Other programs that map the same pages change a process's share of them too. */
static const int64_t pss_life = 10 * METRIC_SECOND;

static uint64_t or_zero(uint64_t number)
{
    return number == PROCFS_UNKNOWN ? 0 : number;
}

static bool is_out_of_files(int64_t rc)
{
    return rc == -EMFILE || rc == -ENFILE || rc == -ENOMEM;
}

static void note_outcome(struct watched_process *process, unsigned file, int64_t rc)
{
    if (rc == -EACCES || rc == -EPERM)
        process->denied |= file;
    else
        process->denied &= ~file;
}

bool process_read_stat(struct watched_process *process, struct proc_reader *reader)
{
    struct procfs_stat stat;
    struct process_usage *usage = &process->usage;
    int rc = reader_stat(reader, &process->stat, process->pid, &stat);

    if (rc != 0)
        return is_out_of_files(rc); /* else it would be counted again when it is next found */
    if (stat.fields[PROCFS_START_TIME] != process->start || stat.state == 'X')
        return false;
    process->parent = stat.fields[PROCFS_PPID];
    process->thread_count = stat.fields[PROCFS_THREADS];
    process->ended = stat.state == 'Z' && process->thread_count <= 1;
    process->living_id =
        metricd_procfs_lost_first_thread(&stat) ? metricd_procfs_living_id(process->pid) : process->pid;
    process->ignores_exits = (stat.fields[PROCFS_IGNORED] & (1U << (SIGCHLD - 1))) != 0;
    usage->own[USER_TIME] = stat.fields[PROCFS_UTIME] * reader->tick;
    usage->own[SYSTEM_TIME] = stat.fields[PROCFS_STIME] * reader->tick;
    usage->own[MINOR_FAULTS] = stat.fields[PROCFS_MINOR_FAULTS];
    usage->own[MAJOR_FAULTS] = stat.fields[PROCFS_MAJOR_FAULTS];
    usage->inherited[USER_TIME] = stat.fields[PROCFS_CHILD_UTIME] * reader->tick;
    usage->inherited[SYSTEM_TIME] = stat.fields[PROCFS_CHILD_STIME] * reader->tick;
    usage->inherited[MINOR_FAULTS] = stat.fields[PROCFS_CHILD_MINOR_FAULTS];
    usage->inherited[MAJOR_FAULTS] = stat.fields[PROCFS_CHILD_MAJOR_FAULTS];
    return true;
}

/* A stand-in for the first thread may end in its turn, so its files are not kept. */
static struct kept_file *if_first_lives(const struct watched_process *process, struct kept_file *kept)
{
    return process->living_id == process->pid ? kept : NULL;
}

static void read_io(struct watched_process *process, struct proc_reader *reader)
{
    static const char *const keys[] = {"rchar", "wchar", "syscr", "syscw", "read_bytes", "write_bytes"};
    struct metric_span text = {0};
    /* A zombie's file belongs to root, but one that was opened before goes on giving the whole process's figures. */
    struct kept_file *kept = process->io.open ? &process->io : if_first_lives(process, &process->io);
    int rc = reader_text(reader, kept, process->living_id, 0, "io", &text);

    note_outcome(process, FROM_IO, rc);
    for (size_t i = 0; rc == 0 && i < METRIC_COUNT(keys); i++)
        process->usage.inherited[READ + i] = or_zero(metricd_procfs_number(text, keys[i]));
}

static void read_children(const struct watched_process *process, struct watched_thread *thread,
                          struct proc_reader *reader, procfs_ids *children)
{
    struct metric_span text = {0};
    uint64_t pid;

    if (children && reader_text(reader, &thread->children, process->pid, thread->tid, "children", &text) == 0)
        while (metric_span_numbers(&text, &pid, 1))
            METRIC_PUSH(*children, (uint32_t)pid);
}

/* A count that has fallen is that of a new thread with an old id. */
static uint64_t increase(uint64_t *last, uint64_t now)
{
    uint64_t more = now >= *last ? now - *last : now;

    *last = now;
    return more;
}

static void count_switches(struct watched_process *process, struct watched_thread *thread, struct metric_span status)
{
    uint64_t *own = process->usage.own;

    own[VOLUNTARY] += increase(&thread->voluntary, or_zero(metricd_procfs_number(status, "voluntary_ctxt_switches")));
    own[INVOLUNTARY] +=
        increase(&thread->involuntary, or_zero(metricd_procfs_number(status, "nonvoluntary_ctxt_switches")));
}

/* False if the thread has ended. */
static bool read_thread(struct watched_process *process, struct watched_thread *thread, struct proc_reader *reader,
                        procfs_ids *children)
{
    struct metric_span text = {0};
    enum { RUN_TIME, WAIT_TIME, TIMESLICES };
    uint64_t numbers[3] = {0};

    if (!(reader->lacking & FROM_SCHEDSTAT)) {
        if (reader_text(reader, &thread->schedstat, process->pid, thread->tid, "schedstat", &text) != 0)
            return false;
        metric_span_numbers(&text, numbers, 3);
        if (numbers[RUN_TIME] && numbers[RUN_TIME] == thread->run_time && numbers[TIMESLICES] == thread->timeslices)
            return true; /* it has not run, so nothing else has changed */
        thread->run_time = numbers[RUN_TIME];
        thread->timeslices = numbers[TIMESLICES];
        process->delay += increase(&thread->delay, numbers[WAIT_TIME]);
        process->usage.own[RUN_DELAY] = process->delay / 1000;
    }
    if (thread->tid == process->pid) /* the rest is read with the process */
        return true;
    if (reader_text(reader, &thread->status, process->pid, thread->tid, "status", &text) != 0)
        return false;
    count_switches(process, thread, text);
    read_children(process, thread, reader, children);
    return true;
}

static void close_thread(struct watched_thread *thread, struct proc_reader *reader)
{
    reader_release(reader, &thread->schedstat);
    reader_release(reader, &thread->status);
    reader_release(reader, &thread->children);
}

/* Merges the kernel's list into ours. Both rise by id. */
static void list_threads(struct watched_process *process, struct proc_reader *reader)
{
    __typeof__(process->threads) old = process->threads;
    procfs_ids tids = {0};
    size_t at = 0;

    metricd_procfs_list_threads(process->pid, &tids);
    if (tids.count == 0)
        return;
    memset(&process->threads, 0, sizeof process->threads);
    for (size_t i = 0; i < tids.count; i++) {
        while (at < old.count && old.items[at].tid < tids.items[i])
            close_thread(&old.items[at++], reader);
        if (at < old.count && old.items[at].tid == tids.items[i])
            METRIC_PUSH(process->threads, old.items[at++]);
        else
            METRIC_PUSH(process->threads, (struct watched_thread){tids.items[i]});
    }
    while (at < old.count)
        close_thread(&old.items[at++], reader);
    free(old.items);
    free(tids.items);
}

static void read_threads(struct watched_process *process, struct proc_reader *reader, procfs_ids *children)
{
    bool complete = process->threads.count == process->thread_count;

    for (size_t i = 0; complete && i < process->threads.count; i++)
        complete = read_thread(process, &process->threads.items[i], reader, children);
    if (complete)
        return;
    list_threads(process, reader);
    for (size_t i = 0; i < process->threads.count; i++)
        read_thread(process, &process->threads.items[i], reader, children);
}

static struct watched_thread *find_thread(struct watched_process *process, uint32_t tid)
{
    for (size_t i = 0; i < process->threads.count; i++)
        if (process->threads.items[i].tid == tid)
            return &process->threads.items[i];
    return NULL;
}

static void read_status(struct watched_process *process, struct watched_thread *first, struct proc_reader *reader)
{
    struct metric_span text = {0};

    if (reader_text(reader, &process->status, process->pid, 0, "status", &text) != 0)
        return;
    if (first)
        count_switches(process, first, text);
    if (process->living_id != process->pid && reader_text(reader, NULL, process->living_id, 0, "status", &text) != 0)
        return;
    if (process->thread_count > 1 && metricd_procfs_number(text, "VmRSS") == PROCFS_UNKNOWN)
        return; /* that thread has just ended, and the memory is still there */
    process->rss = or_zero(metricd_procfs_number(text, "VmRSS"));
    process->peak = or_zero(metricd_procfs_number(text, "VmHWM"));
}

static int64_t own_cpu_time(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * METRIC_SECOND + time.tv_nsec;
}

/* The file is not kept, since it would go on showing the program from before an exec. */
void process_read_pss(struct watched_process *process, struct proc_reader *reader, uint64_t changes, int64_t now)
{
    struct metric_span text = {0};
    bool current = process->pss_at && process->pss_changes == changes && now < process->pss_at + pss_life;

    if (current || now < process->pss_due)
        return;
    int64_t began = own_cpu_time();
    int rc = reader_text(reader, NULL, process->living_id, 0, "smaps_rollup", &text);
    if (process->thread_count > 1 && (rc == -ESRCH || rc == -ENOENT))
        return; /* that thread has just ended, and the memory is still there */
    note_outcome(process, FROM_SMAPS, rc);
    process->pss = rc == 0 ? or_zero(metricd_procfs_number(text, "Pss")) : 0;
    process->pss_at = now;
    process->pss_changes = changes;
    process->pss_due = now + (own_cpu_time() - began) * WALK_ONE_IN;
}

static void read_fds(struct watched_process *process, struct proc_reader *reader)
{
    int64_t count = reader_count_fds(reader, if_first_lives(process, &process->fd_folder), process->living_id);
    struct metric_span text = {0};
    struct rlimit limit;

    if (count <= 0 && process->thread_count > 1 && metricd_procfs_living_id(process->pid) != process->living_id)
        return; /* that thread has just ended, and the descriptors are still there */
    note_outcome(process, FROM_FDS, count);
    process->fds = count > 0 ? count : 0;
    if (prlimit((pid_t)process->pid, RLIMIT_NOFILE, NULL, &limit) == 0)
        process->fd_limit = limit.rlim_cur;
    else if (reader_text(reader, NULL, process->pid, 0, "limits", &text) == 0)
        process->fd_limit = or_zero(metricd_procfs_number(text, "Max open files"));
}

static void raise_inherited(struct process_usage *usage, enum counter counter, uint64_t total)
{
    if (total > usage->own[counter] + usage->inherited[counter])
        usage->inherited[counter] = total - usage->own[counter];
}

/* A zombie tells its parent more than /proc does: times to the microsecond, and the peak and the switches of all its
 * descendants. Only the system call itself gives those and leaves the zombie for its owner. */
static void ask_own_child(struct watched_process *process)
{
    siginfo_t info = {0};
    struct rusage used;

    if (syscall(SYS_waitid, P_PID, process->pid, &info, WEXITED | WNOHANG | WNOWAIT, &used) < 0 || !info.si_pid)
        return;
    raise_inherited(&process->usage, USER_TIME, used.ru_utime.tv_sec * UINT64_C(1000000) + used.ru_utime.tv_usec);
    raise_inherited(&process->usage, SYSTEM_TIME, used.ru_stime.tv_sec * UINT64_C(1000000) + used.ru_stime.tv_usec);
    process->peak = used.ru_maxrss;
    process->switches_in_all[0] = used.ru_nvcsw;
    process->switches_in_all[1] = used.ru_nivcsw;
}

bool process_read(struct watched_process *process, struct proc_reader *reader, unsigned wanted, procfs_ids *children)
{
    int64_t cpu_clock = metricd_procfs_cpu_clock(process->pid);
    bool has_run = cpu_clock <= 0 || cpu_clock != process->cpu_clock;

    if (!process_read_stat(process, reader))
        return false;
    process->cpu_clock = cpu_clock;
    if (has_run || process->ended) {
        read_io(process, reader);
        read_threads(process, reader, children);
    }
    /* Without running, it can still lose pages and adopt orphans. */
    read_status(process, find_thread(process, process->pid), reader);
    struct watched_thread *oldest = find_thread(process, process->living_id);
    if (oldest)
        read_children(process, oldest, reader, children);
    if (process->ended && (pid_t)process->parent == getpid())
        ask_own_child(process);
    if (!process->ended && (wanted & FROM_FDS))
        read_fds(process, reader);
    return true;
}

bool process_read_reaper(struct watched_process *process, struct proc_reader *reader, procfs_ids *children)
{
    if (!process_read_stat(process, reader))
        return false;
    memset(process->usage.own, 0, sizeof process->usage.own);
    if (process->threads.count == 0)
        METRIC_PUSH(process->threads, (struct watched_thread){process->pid});
    read_children(process, process->threads.items, reader, children);
    return true;
}

void process_free(struct watched_process *process, struct proc_reader *reader)
{
    if (!process)
        return;
    for (size_t i = 0; i < process->threads.count; i++)
        close_thread(&process->threads.items[i], reader);
    reader_release(reader, &process->stat);
    reader_release(reader, &process->status);
    reader_release(reader, &process->io);
    reader_release(reader, &process->fd_folder);
    free(process->threads.items);
    free(process);
}
