/* The breakpoints in one process's memory. To plant one is to replace the first byte of an instruction with int3,
 * through /proc/PID/mem, which can write to code. The process gets a private copy of that page, so the file and all
 * other processes are untouched. The mappings are scanned again whenever the loader adds or removes a library. */
#include "tracer.h"

#include <assert.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static const uint8_t trap = 0xcc;

struct space *space_new(pid_t tid)
{
    struct space *space = metric_alloc(1, sizeof *space);

    space->memory = open(metricd_procfs_path((uint32_t)tid, 0, "mem").text, O_RDWR | O_CLOEXEC);
    space->users = 1;
    return space;
}

bool space_read(const struct space *space, uint64_t address, void *bytes, size_t size)
{
    return pread(space->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

bool space_write(const struct space *space, uint64_t address, const void *bytes, size_t size)
{
    return pwrite(space->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

struct breakpoint *space_find(const struct space *space, uint64_t address)
{
    struct breakpoint *breakpoint;

    HASH_FIND(hh, space->breakpoints, &address, sizeof address, breakpoint);
    return breakpoint;
}

static struct breakpoint *add(struct space *space, uint64_t address, uint64_t inode, uint8_t original)
{
    struct breakpoint *breakpoint = metric_alloc(1, sizeof *breakpoint);

    *breakpoint = (struct breakpoint){.address = address, .inode = inode, .original = original, .planted = true};
    HASH_ADD(hh, space->breakpoints, address, sizeof address, breakpoint);
    return breakpoint;
}

static void forget(struct space *space, struct breakpoint *breakpoint)
{
    HASH_DEL(space->breakpoints, breakpoint);
    free(breakpoint->sites.items);
    free(breakpoint);
}

void space_drop(struct space *space)
{
    if (!space)
        return;
    assert(space->users > 0);
    space->users--;
    if (space->users)
        return;
    while (space->breakpoints)
        forget(space, space->breakpoints);
    if (space->memory >= 0)
        close(space->memory);
    free(space->detour_areas.items);
    free(space);
}

/* A trap that is there already is someone else's. */
static struct breakpoint *plant(struct space *space, uint64_t address, uint64_t inode)
{
    struct breakpoint *breakpoint = space_find(space, address);
    uint8_t original;

    if (breakpoint)
        return breakpoint;
    if (!space_read(space, address, &original, 1) || original == trap)
        return NULL;
    if (!space_write(space, address, &trap, 1))
        return NULL;
    return add(space, address, inode, original);
}

/* A marker's semaphore tells the program that it is worth working out the arguments. */
static void add_to_semaphore(const struct space *space, const struct site *site, uint64_t site_address, int change)
{
    uint64_t address = site_address + site->semaphore - site->address;
    uint16_t count;

    if (!site->semaphore || !space_read(space, address, &count, sizeof count) || count + change < 0)
        return;
    count = (uint16_t)(count + change);
    space_write(space, address, &count, sizeof count);
}

void space_unplant(struct space *space, struct breakpoint *breakpoint)
{
    uint8_t byte;

    breakpoint->planted = false;
    if (!space_read(space, breakpoint->address, &byte, 1) || byte != trap)
        return;
    space_write(space, breakpoint->address, &breakpoint->original, 1);
    for (size_t i = 0; i < breakpoint->sites.count; i++)
        add_to_semaphore(space, breakpoint->sites.items[i], breakpoint->address, -1);
}

/* Another thread may have planted or made detours since the fork, so only the addresses are taken on trust. */
struct space *space_copy(const struct space *parent, pid_t tid, bool planted)
{
    struct space *space = space_new(tid);

    for (const struct breakpoint *each = parent->breakpoints; each; each = each->hh.next) {
        struct breakpoint *copy = add(space, each->address, each->inode, each->original);

        copy->is_loader = each->is_loader;
        for (size_t i = 0; i < each->sites.count; i++)
            METRIC_PUSH(copy->sites, each->sites.items[i]);
        if (planted && each->planted)
            space_write(space, each->address, &trap, 1);
        else
            space_unplant(space, copy);
    }
    return space;
}

struct code_scan {
    const struct tracer *tracer;
    struct space *space;
    pid_t pid;
    METRIC_VECTOR(struct procfs_mapping) code;
};

/* A write to a shared mapping would reach the file. */
static bool is_code_of_file(const struct procfs_mapping *mapping)
{
    return mapping->executable && !mapping->shared && mapping->inode;
}

static bool is_file_of(const struct procfs_mapping *mapping, const struct image *image)
{
    struct stat status;

    if (mapping->inode != image->status.st_ino)
        return false;
    /* The device in the maps is not always the one that stat gives, so the name must confirm the inode. That cannot
     * be done for a file that was deleted, or that is in a container. */
    if (strncmp(image->path, "/proc/", 6) == 0 || stat(mapping->path, &status) < 0)
        return true;
    return status.st_dev == image->status.st_dev;
}

static void plant_site(const struct code_scan *scan, const struct procfs_mapping *mapping, const struct site *site)
{
    if (site->kind != SITE_USER || !site->traced || mapping->inode != site->image->status.st_ino)
        return;
    if (site->pid && site->pid != scan->pid)
        return;

    uint64_t within = image_offset(site->image, site->address) - mapping->offset;
    if (within >= mapping->end - mapping->start || !is_file_of(mapping, site->image))
        return;

    struct breakpoint *breakpoint = plant(scan->space, mapping->start + within, mapping->inode);
    if (!breakpoint) {
        scan->space->has_gaps = true;
        return;
    }
    if (site == &scan->tracer->loader) {
        breakpoint->is_loader = true;
        return;
    }
    for (size_t i = 0; i < breakpoint->sites.count; i++)
        if (breakpoint->sites.items[i] == site)
            return;
    METRIC_PUSH(breakpoint->sites, site);
    add_to_semaphore(scan->space, site, breakpoint->address, 1);
}

static bool scan_mapping(const struct procfs_mapping *mapping, void *state)
{
    struct code_scan *scan = state;
    const struct probe_script *script = scan->tracer->script;

    if (!is_code_of_file(mapping))
        return false;
    METRIC_PUSH(scan->code, *mapping);
    for (size_t i = 0; i < script->sites.count; i++)
        plant_site(scan, mapping, script->sites.items[i]);
    plant_site(scan, mapping, &scan->tracer->loader);
    return false;
}

static bool is_mapped(const struct code_scan *scan, const struct breakpoint *breakpoint)
{
    for (const struct procfs_mapping *mapping = scan->code.items; mapping < scan->code.items + scan->code.count;
         mapping++)
        if (breakpoint->address >= mapping->start && breakpoint->address < mapping->end)
            return mapping->inode == breakpoint->inode;
    return false;
}

void space_scan(const struct tracer *tracer, struct space *space, pid_t pid, pid_t tid)
{
    struct code_scan scan = {tracer, space, pid};

    if (!tracer->wants[SITE_USER] || tracer->leaving)
        return;
    if (space->memory < 0)
        space->has_gaps = true;
    metricd_procfs_each_mapping((uint32_t)tid, scan_mapping, &scan);
    for (struct breakpoint *each = space->breakpoints, *next; each && scan.code.count; each = next) {
        next = each->hh.next;
        if (!is_mapped(&scan, each))
            forget(space, each);
    }
    free(scan.code.items);
}

struct code_lookup {
    uint64_t address;
    uint64_t inode; /* of the file whose code is there; or 0 */
};

static bool holds_address(const struct procfs_mapping *mapping, void *state)
{
    struct code_lookup *lookup = state;

    if (lookup->address < mapping->start || lookup->address >= mapping->end)
        return false;
    if (is_code_of_file(mapping))
        lookup->inode = mapping->inode;
    return true;
}

bool space_plant_return(struct space *space, pid_t tid, uint64_t address)
{
    struct code_lookup lookup = {address};

    if (space_find(space, address))
        return true;
    metricd_procfs_each_mapping((uint32_t)tid, holds_address, &lookup);
    /* Code that a JIT wrote may be moved or rewritten, with our breakpoint in it. */
    if (!lookup.inode)
        return false;
    return plant(space, address, lookup.inode) != NULL;
}
