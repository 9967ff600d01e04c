/* The processes of one watch: who joins, who leaves, and their sums. */
#include "family.h"

#include <metric/time.h>
#include <stdlib.h>
#include <time.h>

static struct watched_process *find(const struct process_family *family, uint32_t pid)
{
    struct watched_process *found;

    HASH_FIND(hh, family->members, &pid, sizeof pid, found);
    return found;
}

bool family_has(const struct process_family *family, uint32_t pid)
{
    return find(family, pid) != NULL;
}

static struct watched_process *process_new(uint32_t pid, uint64_t start)
{
    struct watched_process *process = metric_alloc(1, sizeof *process);

    process->pid = pid;
    process->start = start;
    return process;
}

static procfs_ids *children_of(struct process_family *family)
{
    return family->descendants && !(family->reader.lacking & FROM_CHILDREN) ? &family->children : NULL;
}

void family_open(struct process_family *family, bool descendants, size_t kept_files)
{
    family->descendants = descendants;
    reader_open(&family->reader, kept_files);
}

void family_set_reaper(struct process_family *family, uint32_t reaper, uint32_t pid, uint64_t start)
{
    struct procfs_stat stat;

    if (reader_stat(&family->reader, NULL, reaper, &stat) != 0)
        return;
    family->reaper = process_new(reaper, stat.fields[PROCFS_START_TIME]);
    family->root_pid = pid;
    family->root_start = start;
    process_read_reaper(family->reaper, &family->reader, NULL);
    family->reaper->counted = family->reaper->usage;
}

/* Those that have just gone may have waited for each other, so what counts is the first ancestor that is left. */
static void expect_back(struct process_family *family, const struct watched_process *departed)
{
    const struct watched_process *heir = find(family, departed->parent);

    /* The count is a bound, since pids that were used again could make a circle of parents. */
    for (unsigned left = HASH_COUNT(family->members); left > 0; left--) {
        if (!heir || !heir->gone || heir->ignores_exits)
            break;
        heir = find(family, heir->parent);
    }
    if (heir && !heir->ignores_exits)
        totals_expect_back(&family->totals, &departed->counted, VOLUNTARY);
    else if (!heir && family->reaper)
        totals_expect_back(&family->totals, &departed->counted, READ);
}

static void drop_departed(struct process_family *family)
{
    for (const struct watched_process *process = family->members; process; process = process->hh.next)
        if (process->gone)
            expect_back(family, process);
    for (struct watched_process *process = family->members, *next; process; process = next) {
        next = process->hh.next;
        if (!process->gone)
            continue;
        HASH_DELETE(hh, family->members, process); // NOLINT(clang-analyzer-unix.Malloc): it misreads the list
        process_free(process, &family->reader);
    }
}

static void read_outsiders(struct process_family *family)
{
    for (size_t i = family->outsiders.count; i-- > 0;) {
        struct watched_process *outsider = family->outsiders.items[i];

        if (process_read_stat(outsider, &family->reader))
            continue;
        totals_expect_back(&family->totals, &outsider->usage, READ);
        process_free(outsider, &family->reader);
        family->outsiders.items[i] = family->outsiders.items[--family->outsiders.count];
    }
}

void family_begin_round(struct process_family *family, unsigned wanted)
{
    struct watched_process *reaper = family->reaper;
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    family->looked_before = family->looked_at;
    family->looked_at = (now.tv_sec * UINT64_C(1000000) + now.tv_nsec / 1000) / family->reader.tick;
    family->wanted = wanted;
    family->overflowed = false;
    if (reaper && process_read_reaper(reaper, &family->reader, children_of(family)))
        totals_add(&family->totals, &reaper->counted, &reaper->usage);
    read_outsiders(family);
    for (struct watched_process *process = family->members; process; process = process->hh.next) {
        process->gone = !process_read(process, &family->reader, wanted, children_of(family));
        if (!process->gone)
            totals_add(&family->totals, &process->counted, &process->usage);
    }
    drop_departed(family);
}

/* With `with_past`, all that the process has used so far counts; otherwise only what it uses from now on. */
static void join(struct process_family *family, uint32_t pid, uint64_t start, bool with_past)
{
    if (HASH_COUNT(family->members) == MOST_MEMBERS) {
        family->overflowed = true;
        return;
    }
    struct watched_process *process = process_new(pid, start);
    if (!process_read(process, &family->reader, family->wanted, children_of(family))) {
        process_free(process, &family->reader);
        return;
    }
    if (!with_past)
        process->counted = process->usage;
    totals_add(&family->totals, &process->counted, &process->usage);
    HASH_ADD(hh, family->members, pid, sizeof process->pid, process);
    family->starts++;
}

/* An old process that only now fits would bring its whole past into one interval. */
void family_add(struct process_family *family, uint32_t pid, uint64_t start)
{
    if (family_has(family, pid))
        return;
    join(family, pid, start, start >= family->looked_before);
    family->unsorted = true;
}

static bool is_orphan(const struct process_family *family, uint32_t pid, const struct procfs_stat *stat)
{
    uint64_t start = stat->fields[PROCFS_START_TIME];

    if (!family->reaper || stat->fields[PROCFS_PPID] != family->reaper->pid)
        return false;
    return start > family->root_start || (start == family->root_start && pid > family->root_pid);
}

static bool is_outsider(const struct process_family *family, uint32_t pid)
{
    for (size_t i = 0; i < family->outsiders.count; i++)
        if (family->outsiders.items[i]->pid == pid)
            return true;
    return false;
}

/* Such as a server that the last run of pmtap --repeat has left behind. */
static void add_outsider(struct process_family *family, uint32_t pid, uint64_t start)
{
    struct watched_process *outsider = process_new(pid, start);

    process_read_stat(outsider, &family->reader);
    METRIC_PUSH(family->outsiders, outsider);
}

static void add_if_descendant(struct process_family *family, uint32_t pid)
{
    struct procfs_stat stat;

    if (family_has(family, pid) || is_outsider(family, pid) || reader_stat(&family->reader, NULL, pid, &stat) != 0)
        return;
    const struct watched_process *parent = find(family, stat.fields[PROCFS_PPID]);
    uint64_t start = stat.fields[PROCFS_START_TIME];
    bool is_new = start >= family->looked_before;
    bool parent_is_new = parent && parent->start >= family->looked_before;
    if (parent || is_orphan(family, pid, &stat))
        join(family, pid, start, is_new || !parent_is_new);
    else if (family->reaper && stat.fields[PROCFS_PPID] == family->reaper->pid && pid != family->root_pid)
        add_outsider(family, pid, start);
}

static void add_descendants(struct process_family *family)
{
    unsigned before;

    if (children_of(family)) {
        for (size_t i = 0; i < family->children.count; i++) /* the list grows meanwhile */
            add_if_descendant(family, family->children.items[i]);
    } else if (family->descendants) {
        /* This kernel lists no children, so go through all processes until no more join. */
        metricd_procfs_list_processes(&family->children);
        do {
            before = HASH_COUNT(family->members);
            for (size_t i = 0; i < family->children.count; i++)
                add_if_descendant(family, family->children.items[i]);
        } while (HASH_COUNT(family->members) > before);
    }
    family->children.count = 0;
}

static int by_age(const struct watched_process *a, const struct watched_process *b)
{
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

static void raise_to(uint64_t *figure, uint64_t least)
{
    if (*figure < least)
        *figure = least;
}

static void count_living(struct living_sums *living, const struct watched_process *process)
{
    double usage = process->fd_limit ? (double)process->fds / (double)process->fd_limit : 0;

    living->processes++;
    living->threads += process->thread_count;
    living->rss += process->rss;
    living->pss += process->pss;
    living->fds += process->fds;
    if (process->fd_limit && usage >= living->fd_usage) {
        living->fd_limit = process->fd_limit;
        living->fd_usage = usage;
    }
    /* The files of one that has given up its memory to exit are root's. */
    if (process->denied && process->rss) {
        living->denied |= process->denied;
        living->denied_pid = process->pid;
    }
}

/* A page that one member copies or drops changes the shares of the others, so any change counts for all. */
static void read_proportional_memory(struct process_family *family)
{
    const uint64_t *totals = family->totals.sums;
    struct memory_signs signs = {.faults_and_starts = totals[MINOR_FAULTS] + totals[MAJOR_FAULTS] + family->starts};
    int64_t now = metric_time_monotonic();

    for (const struct watched_process *process = family->members; process; process = process->hh.next) {
        signs.rss += process->rss;
        if (!process->ended)
            signs.processes++;
    }
    if (memcmp(&signs, &family->memory_signs, sizeof signs) != 0)
        family->memory_changes++;
    family->memory_signs = signs;
    for (struct watched_process *process = family->members; process; process = process->hh.next)
        if (!process->ended)
            process_read_pss(process, &family->reader, family->memory_changes, now);
}

void family_end_round(struct process_family *family)
{
    add_descendants(family);
    if (family->unsorted)
        HASH_SRT(hh, family->members, by_age);
    family->unsorted = false;
    totals_end_round(&family->totals);
    if (family->wanted & FROM_SMAPS)
        read_proportional_memory(family);

    family->living = (struct living_sums){0};
    for (const struct watched_process *process = family->members; process; process = process->hh.next) {
        if (!process->ended)
            count_living(&family->living, process);
        raise_to(&family->peak, process->peak);
        raise_to(&family->totals.sums[VOLUNTARY], process->switches_in_all[0]);
        raise_to(&family->totals.sums[INVOLUNTARY], process->switches_in_all[1]);
    }
    raise_to(&family->peak_sum, family->living.rss);
}

void family_free(struct process_family *family)
{
    struct watched_process *process = family->members;

    HASH_CLEAR(hh, family->members);
    for (struct watched_process *next; process; process = next) {
        next = process->hh.next;
        process_free(process, &family->reader);
    }
    for (size_t i = 0; i < family->outsiders.count; i++)
        process_free(family->outsiders.items[i], &family->reader);
    free(family->outsiders.items);
    process_free(family->reaper, &family->reader);
    reader_free(&family->reader);
    free(family->children.items);
}
