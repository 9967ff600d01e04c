/* The processes of one watch: who joins, who leaves, and their sums. */
#include "family.h"

#include <metric/time.h>
#include <stdlib.h>
#include <time.h>

static struct process *find(const struct family *family, uint32_t pid)
{
    struct process *found;

    HASH_FIND(hh, family->members, &pid, sizeof pid, found);
    return found;
}

bool family_has(const struct family *family, uint32_t pid)
{
    return find(family, pid) != NULL;
}

static struct process *process_new(uint32_t pid, uint64_t start)
{
    struct process *process = metric_alloc(1, sizeof *process);

    process->pid = pid;
    process->start = start;
    return process;
}

static pid_list *children_of(struct family *family)
{
    return family->descendants && !(family->reader.lacking & FROM_CHILDREN) ? &family->children : NULL;
}

void family_open(struct family *family, bool descendants, size_t kept_files)
{
    family->descendants = descendants;
    reader_open(&family->reader, kept_files);
}

void family_set_reaper(struct family *family, uint32_t reaper, uint32_t pid, uint64_t start)
{
    struct procfs_stat stat;

    if (reader_stat(&family->reader, NULL, reaper, &stat) != 0)
        return;
    family->reaper = process_new(reaper, stat.fields[PROCFS_START_TIME]);
    family->founder_pid = pid;
    family->founder_start = start;
    process_read_reaper(family->reaper, &family->reader, NULL);
    family->reaper->counted = family->reaper->usage;
}

/* Those that have just gone may have waited for each other, so what counts is the first ancestor that is left. */
static void expect_back(struct family *family, const struct process *departed)
{
    const struct process *heir = find(family, departed->parent);

    for (unsigned left = HASH_COUNT(family->members); heir && heir->gone && !heir->ignores_exits && left; left--)
        heir = find(family, heir->parent);
    if (heir && !heir->ignores_exits)
        ledger_expect(&family->ledger, &departed->counted, VOLUNTARY);
    else if (!heir && family->reaper)
        ledger_expect(&family->ledger, &departed->counted, READ);
}

static void drop_departed(struct family *family)
{
    for (const struct process *process = family->members; process; process = process->hh.next)
        if (process->gone)
            expect_back(family, process);
    for (struct process *process = family->members, *next; process; process = next) {
        next = process->hh.next;
        if (!process->gone)
            continue;
        HASH_DELETE(hh, family->members, process); // NOLINT(clang-analyzer-unix.Malloc): it misreads the list
        process_free(process, &family->reader);
    }
}

static void read_strangers(struct family *family)
{
    for (size_t i = family->strangers.count; i-- > 0;) {
        struct process *stranger = family->strangers.items[i];

        if (process_read_stat(stranger, &family->reader))
            continue;
        ledger_expect(&family->ledger, &stranger->usage, READ);
        process_free(stranger, &family->reader);
        family->strangers.items[i] = family->strangers.items[--family->strangers.count];
    }
}

void family_refresh(struct family *family, unsigned wanted)
{
    struct process *reaper = family->reaper;
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    family->looked_before = family->looked_at;
    family->looked_at = (now.tv_sec * UINT64_C(1000000) + now.tv_nsec / 1000) / family->reader.tick;
    family->wanted = wanted;
    family->overflowed = false;
    if (reaper && process_read_reaper(reaper, &family->reader, children_of(family)))
        ledger_advance(&family->ledger, &reaper->counted, &reaper->usage);
    read_strangers(family);
    for (struct process *process = family->members; process; process = process->hh.next) {
        process->gone = !process_read(process, &family->reader, wanted, children_of(family));
        if (!process->gone)
            ledger_advance(&family->ledger, &process->counted, &process->usage);
    }
    drop_departed(family);
}

static void join(struct family *family, uint32_t pid, uint64_t start, bool with_past)
{
    if (HASH_COUNT(family->members) == MOST_MEMBERS) {
        family->overflowed = true;
        return;
    }
    struct process *process = process_new(pid, start);
    if (!process_read(process, &family->reader, family->wanted, children_of(family))) {
        process_free(process, &family->reader);
        return;
    }
    if (!with_past)
        process->counted = process->usage;
    ledger_advance(&family->ledger, &process->counted, &process->usage);
    HASH_ADD(hh, family->members, pid, sizeof process->pid, process);
    family->starts++;
}

/* An old process that only now fits would bring its whole past into one interval. */
void family_add(struct family *family, uint32_t pid, uint64_t start)
{
    if (family_has(family, pid))
        return;
    join(family, pid, start, start >= family->looked_before);
    family->unsorted = true;
}

static bool is_orphan(const struct family *family, uint32_t pid, const struct procfs_stat *stat)
{
    uint64_t start = stat->fields[PROCFS_START_TIME];

    return family->reaper && stat->fields[PROCFS_PPID] == family->reaper->pid &&
           (start > family->founder_start || (start == family->founder_start && pid > family->founder_pid));
}

static bool is_stranger(const struct family *family, uint32_t pid)
{
    for (size_t i = 0; i < family->strangers.count; i++)
        if (family->strangers.items[i]->pid == pid)
            return true;
    return false;
}

/* Such as a server that the last run of pmtap --repeat has left behind. */
static void add_stranger(struct family *family, uint32_t pid, uint64_t start)
{
    struct process *stranger = process_new(pid, start);

    process_read_stat(stranger, &family->reader);
    METRIC_PUSH(family->strangers, stranger);
}

static void add_if_descendant(struct family *family, uint32_t pid)
{
    struct procfs_stat stat;

    if (family_has(family, pid) || is_stranger(family, pid) || reader_stat(&family->reader, NULL, pid, &stat) != 0)
        return;
    const struct process *parent = find(family, stat.fields[PROCFS_PPID]);
    uint64_t start = stat.fields[PROCFS_START_TIME];
    if (parent || is_orphan(family, pid, &stat))
        join(family, pid, start, start >= family->looked_before || !parent || parent->start < family->looked_before);
    else if (family->reaper && stat.fields[PROCFS_PPID] == family->reaper->pid && pid != family->founder_pid)
        add_stranger(family, pid, start);
}

static void add_descendants(struct family *family)
{
    unsigned before;

    if (children_of(family)) {
        for (size_t i = 0; i < family->children.count; i++) /* the list grows meanwhile */
            add_if_descendant(family, family->children.items[i]);
    } else if (family->descendants) {
        reader_list(0, &family->children);
        do {
            before = HASH_COUNT(family->members);
            for (size_t i = 0; i < family->children.count; i++)
                add_if_descendant(family, family->children.items[i]);
        } while (HASH_COUNT(family->members) > before);
    }
    family->children.count = 0;
}

static int by_age(const struct process *a, const struct process *b)
{
    return a->start != b->start ? (a->start > b->start) - (a->start < b->start) : (a->pid > b->pid) - (a->pid < b->pid);
}

static void raise_to(uint64_t *figure, uint64_t least)
{
    *figure = *figure < least ? least : *figure;
}

static void count_living(struct census *census, const struct process *process)
{
    double usage = process->fd_limit ? (double)process->fds / (double)process->fd_limit : 0;

    census->processes++;
    census->threads += process->thread_count;
    census->rss += process->rss;
    census->pss += process->pss;
    census->fds += process->fds;
    if (process->fd_limit && usage >= census->fd_usage) {
        census->fd_limit = process->fd_limit;
        census->fd_usage = usage;
    }
    /* The files of one that has given up its memory to exit are root's. */
    if (process->denied && process->rss) {
        census->denied |= process->denied;
        census->denied_pid = process->pid;
    }
}

/* A page that one member copies or drops changes the shares of the others, so any change counts for all. */
static void read_shares(struct family *family)
{
    const uint64_t *totals = family->ledger.totals;
    uint64_t marks[3] = {totals[MINOR_FAULTS] + totals[MAJOR_FAULTS] + family->starts};
    int64_t now = metric_time_monotonic();

    for (const struct process *process = family->members; process; process = process->hh.next) {
        marks[1] += process->rss;
        marks[2] += !process->ended;
    }
    family->memory_changes += memcmp(marks, family->memory_marks, sizeof marks) != 0;
    memcpy(family->memory_marks, marks, sizeof marks);
    for (struct process *process = family->members; process; process = process->hh.next)
        if (!process->ended)
            process_read_pss(process, &family->reader, family->memory_changes, now);
}

void family_settle(struct family *family)
{
    add_descendants(family);
    if (family->unsorted)
        HASH_SRT(hh, family->members, by_age);
    family->unsorted = false;
    ledger_settle(&family->ledger);
    if (family->wanted & FROM_SMAPS)
        read_shares(family);

    family->census = (struct census){0};
    for (const struct process *process = family->members; process; process = process->hh.next) {
        if (!process->ended)
            count_living(&family->census, process);
        raise_to(&family->peak, process->peak);
        raise_to(&family->ledger.totals[VOLUNTARY], process->switches_in_all[0]);
        raise_to(&family->ledger.totals[INVOLUNTARY], process->switches_in_all[1]);
    }
    raise_to(&family->peak_sum, family->census.rss);
}

void family_free(struct family *family)
{
    struct process *process = family->members;

    HASH_CLEAR(hh, family->members);
    for (struct process *next; process; process = next) {
        next = process->hh.next;
        process_free(process, &family->reader);
    }
    for (size_t i = 0; i < family->strangers.count; i++)
        process_free(family->strangers.items[i], &family->reader);
    free(family->strangers.items);
    process_free(family->reaper, &family->reader);
    reader_free(&family->reader);
    free(family->children.items);
}
