/* The latest forks, execs and mappings. A dummy perf event makes the kernel write a record of each into a ring, one
 * ring for each processor. We keep them by process. To name an address at some time, we take the last change before
 * then that bears on it. If that is a fork, the search goes on in the parent, as it was at that moment. */
#include "history.h"

#include <limits.h>
#include <linux/perf_event.h>
#include <metric/time.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <time.h>
#include <unistd.h>

enum {
    RING_SIZE = 32 * PAGE,
    MAX_CHANGES = 32768, /* in all; the processes that came first are forgotten */
    MAX_OWN_CHANGES = 1024,
    MAX_FORKS = 64,   /* without an exec between them */
    MAX_EVENTS = 256, /* it takes one for each thread and processor to follow a family alone */
};

struct memory_change {
    int64_t time;
    pid_t parent;                  /* of a fork */
    struct procfs_mapping mapping; /* has no path for a fork or an exec, with which memory begins anew */
};

struct process_history {
    UT_hash_handle hh;
    pid_t pid;
    METRIC_VECTOR(struct memory_change) changes; /* in no order, since each processor tells its own */
};

struct mapping_history {
    METRIC_VECTOR(int) events;
    METRIC_VECTOR(struct perf_event_mmap_page *) rings;
    struct process_history *processes;
    size_t changes;
    int64_t read_at;
};

/* Each ends with its time. */
struct perf_record {
    struct perf_event_header header;
    pid_t pid;
    pid_t parent; /* of a fork */
    uint64_t start, length, offset, device, inode, generation, protection;
    char path[PATH_MAX + 2 * sizeof(int64_t)];
};

static int open_event(pid_t tid, int cpu)
{
    struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof event,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .sample_type = PERF_SAMPLE_TIME,
                                    .inherit = tid > 0,
                                    .mmap = 1,
                                    .mmap2 = 1,
                                    .comm = 1,
                                    .task = 1,
                                    .sample_id_all = 1,
                                    .use_clockid = 1,
                                    .clockid = CLOCK_MONOTONIC};

    return (int)syscall(SYS_perf_event_open, &event, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static int follow_on(struct mapping_history *history, const struct tasks *threads, int cpu, struct metric_error *err)
{
    int first = -1;

    for (size_t i = 0; i < threads->count; i++) {
        int event = open_event(threads->items[i], cpu);

        /* A thread may have ended, and a processor may be off. */
        if (event < 0 && (errno == ESRCH || errno == ENODEV))
            continue;
        if (event < 0)
            return metric_fail_errno(err, "cannot open a perf event");
        METRIC_PUSH(history->events, event);
        if (first >= 0) {
            ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, first);
            continue;
        }
        void *ring = mmap(NULL, PAGE + RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
        if (ring == MAP_FAILED)
            return metric_fail_errno(err, "cannot map the ring of a perf event");
        METRIC_PUSH(history->rings, ring);
        first = event;
    }
    return 0;
}

int history_open(struct mapping_history **out, pid_t root, struct metric_error *err)
{
    struct mapping_history *history = metric_alloc(1, sizeof *history);
    struct tasks threads = root ? family_threads(root, getpid()) : (struct tasks){0};
    int processors = get_nprocs_conf();
    int rc = 0;

    if (!root || (threads.count > 1 && threads.count * (size_t)processors > MAX_EVENTS)) {
        /* A tid of -1 stands for all processes. */
        threads.count = 0;
        METRIC_PUSH(threads, -1);
    }
    for (int cpu = 0; cpu < processors && rc == 0; cpu++)
        rc = follow_on(history, &threads, cpu, err);
    free(threads.items);
    if (rc < 0)
        history_close(history);
    else
        *out = history;
    return rc;
}

static struct process_history *past_of(const struct mapping_history *history, pid_t pid)
{
    struct process_history *past;

    HASH_FIND(hh, history->processes, &pid, sizeof pid, past);
    return past;
}

static void past_free(struct process_history *past)
{
    for (size_t i = 0; i < past->changes.count; i++)
        free((char *)past->changes.items[i].mapping.path);
    free(past->changes.items);
    free(past);
}

static void forget(struct mapping_history *history, struct process_history *past)
{
    HASH_DEL(history->processes, past);
    history->changes -= past->changes.count;
    past_free(past);
}

static void add_change(struct mapping_history *history, pid_t pid, struct memory_change change)
{
    struct process_history *past = past_of(history, pid);

    if (!past) {
        past = metric_alloc(1, sizeof *past);
        past->pid = pid;
        HASH_ADD(hh, history->processes, pid, sizeof pid, past);
    }
    METRIC_PUSH(past->changes, change);
    history->changes++;
    if (past->changes.count > MAX_OWN_CHANGES)
        forget(history, past);
    else if (history->changes > MAX_CHANGES)
        forget(history, history->processes);
}

static void take_record(struct mapping_history *history, const struct perf_record *record)
{
    const struct perf_event_header *header = &record->header;
    struct memory_change change = {0};

    memcpy(&change.time, (const char *)record + header->size - sizeof change.time, sizeof change.time);
    if (header->type == PERF_RECORD_MMAP2 && strcmp(record->path, "//anon") != 0)
        change.mapping = (struct procfs_mapping){record->start,      record->start + record->length,
                                                 record->offset,     record->inode,
                                                 .executable = true, .path = metric_strdup(record->path)};
    else if (header->type == PERF_RECORD_FORK && record->pid != record->parent)
        change.parent = record->parent;
    else if (header->type != PERF_RECORD_COMM || !(header->misc & PERF_RECORD_MISC_COMM_EXEC))
        return;
    add_change(history, record->pid, change);
}

static void copy_out(void *to, const struct perf_event_mmap_page *ring, uint64_t position, size_t size)
{
    const char *data = (const char *)ring + PAGE;
    size_t offset = position % RING_SIZE;
    size_t before_end = RING_SIZE - offset < size ? RING_SIZE - offset : size;

    memcpy(to, data + offset, before_end);
    memcpy((char *)to + before_end, data, size - before_end);
}

static void read_ring(struct mapping_history *history, struct perf_event_mmap_page *ring)
{
    uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
    struct perf_record record;

    for (uint64_t position = ring->data_tail; position < head; position += record.header.size) {
        copy_out(&record, ring, position, sizeof record.header);
        if (record.header.size > sizeof record)
            continue;
        copy_out(&record, ring, position, record.header.size);
        take_record(history, &record);
    }
    __atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
}

void history_read(struct mapping_history *history)
{
    history->read_at = metric_time_monotonic();
    for (size_t i = 0; i < history->rings.count; i++)
        read_ring(history, history->rings.items[i]);
}

/* The last change up to `time` that bears on the address; or NULL. */
static const struct memory_change *last_change(const struct process_history *past, uint64_t address, int64_t time)
{
    const struct memory_change *last = NULL;

    for (size_t i = 0; past && i < past->changes.count; i++) {
        const struct memory_change *change = &past->changes.items[i];
        const struct procfs_mapping *mapping = &change->mapping;
        bool bears_on_it = !mapping->path || (address >= mapping->start && address < mapping->end);
        bool is_latest = !last || change->time >= last->time;

        if (bears_on_it && is_latest && change->time <= time)
            last = change;
    }
    return last;
}

const struct procfs_mapping *history_find(struct mapping_history *history, pid_t *pid, uint64_t address, int64_t time)
{
    if (time >= history->read_at)
        history_read(history);
    for (int forks = 0; forks < MAX_FORKS; forks++) {
        const struct memory_change *change = last_change(past_of(history, *pid), address, time);

        if (!change || !change->parent)
            return change && change->mapping.path ? &change->mapping : NULL;
        *pid = change->parent;
        time = change->time;
    }
    return NULL;
}

void history_close(struct mapping_history *history)
{
    if (!history)
        return;
    struct process_history *past = history->processes;

    HASH_CLEAR(hh, history->processes);
    for (struct process_history *next; past; past = next) {
        next = past->hh.next;
        past_free(past);
    }
    for (size_t i = 0; i < history->rings.count; i++)
        munmap(history->rings.items[i], PAGE + RING_SIZE);
    for (size_t i = 0; i < history->events.count; i++)
        close(history->events.items[i]);
    free(history->rings.items);
    free(history->events.items);
    free(history);
}
