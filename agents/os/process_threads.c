/* Judging a process by all its threads.
 *
 * For CPU time, faults and I/O the kernel adds up a process's threads itself. All else in /proc/PID is about the first
 * thread alone, which may be asleep, stopped or gone while the others work. So:
 *
 * - If the first thread has ended, what the threads share is read through another one, the stand-in.
 * - The state is that of the most active thread.
 * - Context switches and the scheduler's figures are added up here, thread by thread.
 *
 * A process with one thread costs nothing more, and nor does one whose CPU clock shows that it has not run. */
#include "process.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { LONGEST_STATUS = METRIC_MAX_STRING, LONGEST_SCHEDSTAT = 256 };

#define BIT(counter) (1U << (counter))
#define IN_SCHEDSTAT (BIT(RUN_TIME) | BIT(RUN_DELAY) | BIT(TIMESLICES))
#define IN_STATUS (BIT(VOLUNTARY_SWITCHES) | BIT(FORCED_SWITCHES))

static struct process_path tasks_path(const struct process_visit *visit)
{
    struct process_path path;

    snprintf(path.text, sizeof path.text, "%u/task", visit->pid);
    return path;
}

static bool read_thread_stat(struct process_visit *visit, uint32_t tid, enum procfs_field last,
                             struct procfs_stat *stat)
{
    return metricd_procfs_read_stat(visit->proc, os_thread_path(visit, tid, "stat").text, last,
                                    &visit->scanner->thread_text, stat);
}

static void list_threads(const struct process_visit *visit, procfs_ids *tids)
{
    metricd_procfs_list(visit->proc, tasks_path(visit).text, tids);
}

/* A capture of a machine may have left the threads out, and must then be taken as it is. */
static bool has_threads_to_read(const struct process_visit *visit)
{
    if (visit->tid || visit->stat.fields[PROCFS_THREADS] <= 1)
        return false;
    return visit->os->live || visit->reads_as_empty || faccessat(visit->proc, tasks_path(visit).text, F_OK, 0) == 0;
}

/* The stand-in. */

void os_process_find_stand_in(struct process_visit *visit)
{
    static const enum procfs_field of_one_thread[] = {
        PROCFS_FLAGS,      PROCFS_PRIORITY, PROCFS_NICE,        PROCFS_VSIZE,         PROCFS_RSS,
        PROCFS_START_CODE, PROCFS_END_CODE, PROCFS_START_STACK, PROCFS_STACK_POINTER, PROCFS_INSTRUCTION_POINTER,
        PROCFS_PENDING,    PROCFS_BLOCKED,  PROCFS_WCHAN,       PROCFS_PROCESSOR,     PROCFS_RT_PRIORITY,
        PROCFS_POLICY};
    struct procfs_stat *stat = &visit->stat;
    struct procfs_stat living;

    visit->reads_as_empty = metricd_procfs_lost_first_thread(stat);
    if (!visit->reads_as_empty || visit->tid)
        return;
    visit->stand_in = metricd_procfs_find_living_thread(visit->proc, tasks_path(visit).text, stat->last,
                                                        &visit->scanner->thread_text, &living);
    if (!visit->stand_in)
        return;
    visit->reads_as_empty = false;
    stat->state = living.state;
    stat->last = living.last < stat->last ? living.last : stat->last;
    for (size_t i = 0; i < METRIC_COUNT(of_one_thread); i++)
        if ((int)of_one_thread[i] <= stat->last)
            stat->fields[of_one_thread[i]] = living.fields[of_one_thread[i]];
}

bool os_process_reading_holds(struct process_visit *visit)
{
    struct procfs_stat stat;

    if (!visit->stand_in)
        return !visit->reads_as_empty;
    return read_thread_stat(visit, visit->stand_in, PROCFS_RSS, &stat) && !metricd_procfs_thread_has_ended(&stat);
}

/* Threads may be so many that reading them all would time the whole scan out. So they get a share of its time. */

static int64_t begin_walk(const struct process_visit *visit)
{
    return metric_time_monotonic() + visit->time_for_threads;
}

static bool is_overdue(struct process_visit *visit, int64_t deadline)
{
    visit->time_for_threads = deadline - metric_time_monotonic();
    return visit->time_for_threads < 0;
}

/* The state. */

static int activity_of(char state)
{
    static const char rising[] = "TtPISDR";
    const char *found = state ? strchr(rising, state) : NULL;

    return found ? (int)(found - rising) + 1 : 0;
}

/* False if the time ran out. */
static bool find_most_active_thread(struct process_visit *visit)
{
    struct procfs_stat *stat = &visit->stat;
    int64_t deadline = begin_walk(visit);
    procfs_ids tids = {0};
    bool in_time = visit->time_for_threads >= 0;

    if (in_time)
        list_threads(visit, &tids);
    for (size_t i = 0; i < tids.count && in_time && stat->state != 'R'; i++) {
        struct procfs_stat thread;

        bool lives =
            read_thread_stat(visit, tids.items[i], stat->last, &thread) && !metricd_procfs_thread_has_ended(&thread);

        if (lives && activity_of(thread.state) > activity_of(stat->state)) {
            visit->most_active = tids.items[i];
            stat->state = thread.state;
            if (stat->last >= PROCFS_PROCESSOR && thread.last >= PROCFS_PROCESSOR)
                stat->fields[PROCFS_PROCESSOR] = thread.fields[PROCFS_PROCESSOR];
        }
        in_time = !is_overdue(visit, deadline);
    }
    free(tids.items);
    return in_time || stat->state == 'R';
}

/* Whether all its threads slept at the last scan, and none has run since. Processes come by rising pid. */
static bool has_slept_on(struct process_visit *visit, int64_t cpu_clock)
{
    const sleeper_list *before = &visit->scanner->sleepers;

    while (visit->next_sleeper < before->count && before->items[visit->next_sleeper].pid < visit->pid)
        visit->next_sleeper++;
    if (visit->next_sleeper == before->count)
        return false;

    const struct sleeper *sleeper = &before->items[visit->next_sleeper];
    return sleeper->pid == visit->pid && sleeper->cpu_clock == cpu_clock;
}

static bool judge_state(struct process_visit *visit)
{
    struct procfs_stat *stat = &visit->stat;

    if (!has_threads_to_read(visit))
        return true;
    if (visit->reads_as_empty)
        return false;
    if (stat->state != 'R') {
        int64_t cpu_clock = os_process_cpu_clock(visit);
        bool all_still_sleep = stat->state == 'S' && has_slept_on(visit, cpu_clock);

        if (!all_still_sleep && !find_most_active_thread(visit))
            return false;
        if (cpu_clock && stat->state == 'S' && !visit->most_active)
            METRIC_PUSH(visit->sleepers, (struct sleeper){visit->pid, cpu_clock});
    }
    stat->fields[PROCFS_WCHAN] = stat->state != 'R'; /* which the kernel leaves at 0 for a process with threads */
    return true;
}

bool os_process_judge_state(struct process_visit *visit)
{
    if (!visit->state_judged)
        visit->state_known = judge_state(visit);
    visit->state_judged = true;
    visit->judged_any_state = true;
    return visit->state_known;
}

/* The sums. They grow by what each thread has added since it was last read, and so do not fall when one ends. */

static void advance(struct thread_sums *sums, struct thread_counts *thread, enum thread_counter counter, uint64_t now)
{
    uint64_t *last = &thread->counts[counter];

    if (now == PROCFS_UNKNOWN)
        return;
    sums->totals[counter] += now >= *last ? now - *last : now; /* else it is a new thread with an old id */
    sums->known |= BIT(counter);
    thread->fresh |= BIT(counter);
    *last = now;
}

static bool read_thread_file(struct process_visit *visit, uint32_t tid, const char *name, size_t limit,
                             struct metric_span *text)
{
    struct metric_buffer *buffer = &visit->scanner->thread_text;
    int rc = metricd_procfs_read(visit->proc, os_thread_path(visit, tid, name).text, true, limit, buffer);

    *text = (struct metric_span){metric_buffer_text(buffer), buffer->length};
    return rc == 0;
}

/* The smallest file comes first, and shows whether the others can have changed. */
static void add_thread(struct process_visit *visit, struct thread_sums *sums, struct thread_counts *thread)
{
    struct metric_span text;
    struct procfs_stat stat;
    uint64_t numbers[3];
    bool has_schedstat = read_thread_file(visit, thread->tid, "schedstat", LONGEST_SCHEDSTAT, &text) &&
                         metric_span_numbers(&text, numbers, 3) == 3;

    bool has_not_run = has_schedstat && numbers[0] != 0 && numbers[0] == thread->counts[RUN_TIME] &&
                       numbers[2] == thread->counts[TIMESLICES];

    if (!has_not_run)
        thread->fresh = 0;
    if (has_schedstat) {
        advance(sums, thread, RUN_TIME, numbers[0]);
        advance(sums, thread, RUN_DELAY, numbers[1]);
        advance(sums, thread, TIMESLICES, numbers[2]);
    }

    unsigned stale = visit->wanted_sums & ~thread->fresh;
    if ((stale & IN_STATUS) && read_thread_file(visit, thread->tid, "status", LONGEST_STATUS, &text)) {
        advance(sums, thread, VOLUNTARY_SWITCHES, metricd_procfs_number(text, "voluntary_ctxt_switches"));
        advance(sums, thread, FORCED_SWITCHES, metricd_procfs_number(text, "nonvoluntary_ctxt_switches"));
    }
    if ((stale & BIT(BLOCK_IO_TIME)) && read_thread_stat(visit, thread->tid, PROCFS_BLOCK_IO_TIME, &stat) &&
        stat.last == PROCFS_BLOCK_IO_TIME)
        advance(sums, thread, BLOCK_IO_TIME, stat.fields[PROCFS_BLOCK_IO_TIME]);
}

/* False if its threads cannot be listed. */
static bool renew_threads(const struct process_visit *visit, struct thread_sums *sums)
{
    procfs_ids tids = {0};
    size_t at = 0;

    list_threads(visit, &tids);
    if (tids.count == 0)
        return false;

    struct thread_counts *threads = metric_alloc(tids.count, sizeof *threads);
    for (size_t i = 0; i < tids.count; i++) {
        while (at < sums->count && sums->threads[at].tid < tids.items[i])
            at++;
        if (at < sums->count && sums->threads[at].tid == tids.items[i])
            threads[i] = sums->threads[at];
        threads[i].tid = tids.items[i];
    }
    free(sums->threads);
    sums->threads = threads;
    sums->count = tids.count;
    free(tids.items);
    return true;
}

/* What a thread did between its last reading and its end is lost. The process's CPU clock still counts that time, so
 * it shows when threads come and go too fast for the sums to be true. `cpu_clock` was read before the threads. */
static bool missed_much(const struct process_visit *visit, struct thread_sums *sums, int64_t cpu_clock)
{
    int64_t seen = (int64_t)sums->totals[RUN_TIME];
    int64_t missed = cpu_clock - seen - sums->unseen;
    bool can_tell = cpu_clock && sums->cpu_clock && seen;
    bool much = can_tell && missed > METRIC_MILLISECOND && missed > (cpu_clock - sums->cpu_clock) / 10;

    if (cpu_clock)
        sums->unseen = os_process_cpu_clock(visit) - seen;
    return much;
}

/* False if the sums are not to be trusted this time. */
static bool update_sums(struct process_visit *visit, struct thread_sums *sums)
{
    int64_t cpu_clock = os_process_cpu_clock(visit);
    int64_t deadline = begin_walk(visit);
    bool has_not_run = cpu_clock && cpu_clock == sums->cpu_clock && visit->stat.state != 'R';
    bool has_all_wanted = (visit->wanted_sums & ~sums->fresh) == 0;

    if (has_not_run && has_all_wanted)
        return true;
    if (visit->time_for_threads < 0 || !renew_threads(visit, sums))
        return false;
    for (size_t i = 0; i < sums->count; i++) {
        add_thread(visit, sums, &sums->threads[i]);
        if (is_overdue(visit, deadline))
            return false;
    }

    bool is_true = !missed_much(visit, sums, cpu_clock);
    sums->cpu_clock = cpu_clock;
    sums->fresh = visit->wanted_sums | IN_SCHEDSTAT;
    return is_true;
}

bool os_process_needs_sums(const struct process_visit *visit)
{
    return has_threads_to_read(visit) || (!visit->tid && visit->process->sums);
}

bool os_process_sum(struct process_visit *visit, enum thread_counter counter, uint64_t *total)
{
    struct known_process *process = visit->process;

    assert(os_process_needs_sums(visit) && (visit->wanted_sums & BIT(counter)));
    if (!process->sums)
        process->sums = metric_alloc(1, sizeof *process->sums);
    if (!visit->sums_updated)
        visit->sums_known = update_sums(visit, process->sums);
    visit->sums_updated = true;
    *total = process->sums->totals[counter];
    return visit->sums_known && (process->sums->known & BIT(counter));
}
