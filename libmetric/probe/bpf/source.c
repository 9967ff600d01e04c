/* The maps, and the reader of the ring. The ring is shared memory with two positions that only grow: the kernel
 * moves the producer's, and we move the consumer's. Each record has a header with its length, and a bit that is set
 * while it is being written. libbpf has a reader too, but that maps the ring twice and cannot stop at a deadline. */
#include "programs.h"

#include <assert.h>
#include <bpf/bpf.h>
#include <metric/time.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { MAX_FAMILY = 16384, MAX_SYSCALL_PROGRAMS = 64, BATCH = 1024 };

#define FIRST_PID_NAMESPACE 0xEFFFFFFCU

static size_t table_bytes(const struct bpf_source *source)
{
    return (source->slot_count * sizeof *source->slots + PAGE - 1) / PAGE * PAGE;
}

/* NULL if that fails, or if making the map did. */
static void *map_memory(int fd, size_t size, int protection, off_t offset)
{
    if (fd < 0)
        return NULL;

    void *memory = mmap(NULL, size, protection, MAP_SHARED, fd, offset);
    return memory == MAP_FAILED ? NULL : memory;
}

static int make_table(struct probe_script *script, struct metric_error *err)
{
    struct bpf_source *source = script->bpf;
    LIBBPF_OPTS(bpf_map_create_opts, mappable, .map_flags = BPF_F_MMAPABLE);
    size_t syscalls = 0;

    for (size_t i = 0; i < script->sites.count && syscalls < MAX_SYSCALL_PROGRAMS; i++)
        if (script->sites.items[i]->kind == SITE_SYSCALL)
            syscalls++;
    source->next_slot = SLOT_SITES + script->sites.count;
    source->slot_count = source->next_slot + syscalls * MAX_SYSCALL;
    source->overflows_seen = metric_alloc(script->sites.count, sizeof *source->overflows_seen);
    source->table = bpf_map_create(BPF_MAP_TYPE_ARRAY, "metricd_table", 4, (uint32_t)table_bytes(source), 1, &mappable);
    source->slots = map_memory(source->table, table_bytes(source), PROT_READ | PROT_WRITE, 0);
    return source->slots ? 0 : metric_fail_errno(err, "cannot make a BPF map");
}

static int make_ring(struct probe_script *script, struct metric_error *err)
{
    struct bpf_source *source = script->bpf;
    struct epoll_event wake_up = {EPOLLIN | EPOLLET};

    source->ring_size = 1 << 20;
    while (source->ring_size < (size_t)script->options->limits.buffer << 20)
        source->ring_size *= 2;
    source->ring = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "metricd_ring", 0, 0, (uint32_t)source->ring_size, NULL);
    source->consumer = map_memory(source->ring, PAGE, PROT_READ | PROT_WRITE, 0);
    if (source->consumer)
        source->producer = map_memory(source->ring, PAGE + source->ring_size, PROT_READ, PAGE);
    if (!source->producer || epoll_ctl(script->poller, EPOLL_CTL_ADD, source->ring, &wake_up) < 0)
        return metric_fail_errno(err, "cannot make a BPF ring of %zu MiB", source->ring_size >> 20);
    source->data = (const char *)source->producer + PAGE;
    return 0;
}

static int follow(struct bpf_source *source, enum family_event event, const char *tracepoint, struct metric_error *err)
{
    int program =
        load_program_code(source, write_family_program(source, event), BPF_PROG_TYPE_RAW_TRACEPOINT, 0, false, err);

    return program < 0 ? program : attach_tracepoint(source, program, tracepoint, err);
}

/* Puts the threads of the target's present descendants into the family, and returns how many did not fit. Each thread
 * counts for itself, since a process can outlive its first one. */
static uint64_t add_relatives(const struct bpf_source *source)
{
    struct tasks processes = family_processes(source->root, source->self);
    struct tasks threads = {0};
    uint64_t unfollowed = 0;

    for (size_t i = 1; i < processes.count; i++)
        add_threads(&threads, processes.items[i]);
    for (size_t i = 0; i < threads.count; i++) {
        uint64_t tid = (uint64_t)threads.items[i];

        if (bpf_map_update_elem(source->family, &tid, &tid, BPF_ANY) < 0)
            unfollowed++;
    }
    free(processes.items);
    free(threads.items);
    return unfollowed;
}

static int follow_family(struct probe_script *script, struct metric_error *err)
{
    struct bpf_source *source = script->bpf;
    LIBBPF_OPTS(bpf_map_create_opts, on_demand, .map_flags = BPF_F_NO_PREALLOC);

    source->family = bpf_map_create(BPF_MAP_TYPE_HASH, "metricd_family", 8, 8, MAX_FAMILY, &on_demand);
    if (source->family < 0)
        return metric_fail_errno(err, "cannot make a BPF map");
    source->has_relatives = source->confined && !script->options->command;
    if (follow(source, FAMILY_FREE, "sched_process_free", err) < 0 ||
        follow(source, FAMILY_FORK, "sched_process_fork", err) < 0)
        return err->code;

    if (source->has_relatives) {
        /* The second look finds what was started by a thread that the first had not yet added. */
        add_relatives(source);
        source->slots[SLOT_UNFOLLOWED] += add_relatives(source);
    }
    return 0;
}

int bpf_source_open(struct probe_script *script, struct metric_error *err)
{
    struct bpf_source *source = metric_alloc(1, sizeof *source);
    struct stat pids;

    script->bpf = source;
    *source = (struct bpf_source){-1, -1, -1, .self = getpid(), .confined = script_is_confined(script)};
    source->root = source->confined ? script->options->target : source->self;
    if (stat("/proc/self/ns/pid", &pids) == 0 && pids.st_ino != FIRST_PID_NAMESPACE) {
        source->namespace_device = (uint64_t)major(pids.st_dev) << 20 | minor(pids.st_dev);
        source->namespace_inode = pids.st_ino;
    }
    if (make_table(script, err) < 0 || make_ring(script, err) < 0)
        return err->code;
    if ((source->confined || script->spawns) && follow_family(script, err) < 0)
        return err->code;
    if (attach_sites(script, err) < 0)
        return err->code;
    /* This comes last, so that the script's own probes on an exit still find the thread in the family. */
    if (source->has_relatives && follow(source, FAMILY_EXIT, "sched_process_exit", err) < 0)
        return err->code;
    if (source->refused)
        script_warn(script, "the kernel refused %zu of the places that wildcards stand for", source->refused);
    return 0;
}

static uint64_t load(const uint64_t *shared)
{
    return __atomic_load_n(shared, __ATOMIC_ACQUIRE);
}

static void handle(struct probe_script *script, size_t offset, size_t length)
{
    struct bpf_source *source = script->bpf;
    const struct ring_record *record = (const struct ring_record *)(source->data + offset);
    char *whole = NULL; /* a copy of a record that wraps around the end of the ring */

    if (offset + length > source->ring_size) {
        size_t before_end = source->ring_size - offset;

        whole = metric_alloc(1, length);
        memcpy(whole, record, before_end);
        memcpy(whole + before_end, source->data, length - before_end);
        record = (const struct ring_record *)whole;
    }
    assert(record->site < script->sites.count);
    source->last_time = record->time;
    script_handle(script, &(struct probe_event){script->sites.items[record->site], record->time, record->pid,
                                                record->tid, (const char *)record});
    free(whole);
}

/* Reads up to `end`, or to a record that is still being written. Without a script, it only skips. */
static bool read_ring(struct bpf_source *source, struct probe_script *script, uint64_t end, int64_t deadline)
{
    uint64_t position = *source->consumer;
    uint64_t mask = source->ring_size - 1;
    bool late = false;

    for (size_t count = 1; position < end && !late; count++) {
        uint32_t length = __atomic_load_n((const uint32_t *)(source->data + (position & mask)), __ATOMIC_ACQUIRE);

        if (length & BPF_RINGBUF_BUSY_BIT)
            break;
        if (script)
            handle(script, (position + BPF_RINGBUF_HDR_SZ) & mask, length);
        position += BPF_RINGBUF_HDR_SZ + length;
        /* Every probed thread reads this word, so it is seldom written. */
        if (count % 64 == 0) {
            __atomic_store_n(source->consumer, position, __ATOMIC_RELEASE);
            late = metric_time_monotonic() > deadline;
        }
    }
    __atomic_store_n(source->consumer, position, __ATOMIC_RELEASE);
    return !late;
}

/* Events that found the ring full are lost, unless their handler only counts: that can still be run for each. */
static bool take_overflows(struct probe_script *script, int64_t deadline)
{
    struct bpf_source *source = script->bpf;
    uint64_t total = load(&source->slots[SLOT_OVERFLOWS]);
    uint64_t unfollowed = load(&source->slots[SLOT_UNFOLLOWED]);

    script->lost += unfollowed - source->unfollowed_seen;
    source->unfollowed_seen = unfollowed;
    for (size_t i = 0; total != source->total_seen && i < script->sites.count; i++) {
        struct site *site = script->sites.items[i];
        uint64_t count = load(&source->slots[SLOT_SITES + i]);
        uint64_t *seen = &source->overflows_seen[i];

        for (; site->only_counts && *seen < count; ++*seen) {
            if (*seen % BATCH == 0 && metric_time_monotonic() > deadline)
                return false;
            script_handle(script, &(struct probe_event){site, source->last_time});
        }
        script->lost += count - *seen;
        *seen = count;
    }
    source->total_seen = total;
    return true;
}

void bpf_source_start(struct probe_script *script)
{
    struct bpf_source *source = script->bpf;

    read_ring(source, NULL, load(source->producer), INT64_MAX);
    for (size_t i = 0; i < script->sites.count; i++)
        source->overflows_seen[i] = load(&source->slots[SLOT_SITES + i]);
}

bool bpf_source_drain(struct probe_script *script, int64_t deadline)
{
    struct bpf_source *source = script->bpf;

    /* The wake-up is edge-triggered, and this takes it away. */
    epoll_wait(script->poller, (struct epoll_event[2]){0}, 2, 0);

    bool done = read_ring(source, script, load(source->producer), deadline);
    /* It has a little time of its own, or losses would go unseen just when there are most. */
    return take_overflows(script, metric_time_monotonic() + METRIC_SECOND / 100) && done;
}

uint64_t bpf_source_skipped(const struct probe_script *script)
{
    const struct bpf_source *source = script->bpf;
    uint64_t skipped = 0;

    for (size_t i = 0; source && i < source->programs.count; i++) {
        struct bpf_prog_info info = {0};

        if (bpf_obj_get_info_by_fd(source->programs.items[i], &info, &(uint32_t){sizeof info}) == 0)
            skipped += info.recursion_misses;
    }
    return skipped;
}

static void detach(struct bpf_source *source)
{
    while (source->links.count)
        close(source->links.items[--source->links.count]);
}

void bpf_source_finish(struct probe_script *script)
{
    struct bpf_source *source = script->bpf;
    uint64_t end = load(source->producer);
    int64_t deadline = metric_time_monotonic() + METRIC_SECOND;

    if (!metricd_probe_finished(script))
        take_overflows(script, INT64_MAX);
    /* Some records may still be in the writing. */
    while (!metricd_probe_finished(script)) {
        read_ring(source, script, end, INT64_MAX);
        if (*source->consumer >= end || metric_time_monotonic() >= deadline)
            break;
        sched_yield();
    }
    detach(source);
}

static void close_map(int map)
{
    if (map >= 0)
        close(map);
}

void bpf_source_close(struct probe_script *script)
{
    struct bpf_source *source = script->bpf;

    if (!source)
        return;
    detach(source);
    for (size_t i = 0; i < source->programs.count; i++)
        close(source->programs.items[i]);
    close_map(source->ring);
    close_map(source->table);
    close_map(source->family);
    if (source->slots)
        munmap(source->slots, table_bytes(source));
    if (source->consumer)
        munmap(source->consumer, PAGE);
    if (source->producer)
        munmap((void *)source->producer, PAGE + source->ring_size);
    free(source->overflows_seen);
    free(source->links.items);
    free(source->programs.items);
    free(source);
    script->bpf = NULL;
}
