/* Space and inodes of mounted file systems.
 *
 * A read groups the table of mounts by file system, so that one which is mounted twice is one instance. It then calls
 * statfs on one reachable mount of each. A path that leads through a network or FUSE mount may never answer, so that
 * call is made in a helper process, with a time limit (statfs.c). */
#include "mounts.h"
#include "repeats.h"
#include "statfs.h"

#include <errno.h>
#include <stdlib.h>

static const struct metric_indom filesystems = {"filesystem", "Mounted file systems, by device",
                                                "{\"indom_name\":\"per filesystem\"}", "device_name"};
static const struct metric_indom tmpfses = {"tmpfs", "File systems in RAM, by mount point",
                                            "{\"indom_name\":\"per tmpfs\"}", "mount_point"};

enum { CAPACITY, USED, FREE, AVAILABLE, INODES, USED_INODES, FREE_INODES, BLOCK_SIZE, READ_ONLY, FIELDS };

/* Those that hold no files of their own, or only show another's. */
static const char without_space[] = "autofs,binfmt_misc,bpf,cgroup,cgroup2,configfs,debugfs,devpts,devtmpfs,efivarfs,"
                                    "fuse.gvfsd-fuse,fuse.lxcfs,fuse.portal,fusectl,hugetlbfs,mqueue,nfsd,nsfs,proc,"
                                    "pstore,ramfs,resctrl,rootfs,rpc_pipefs,securityfs,selinuxfs,sysfs,tracefs";
/* Those that answer statfs from the kernel's memory. Any other may depend on a server. */
static const char local[] = "btrfs,erofs,exfat,ext2,ext3,ext4,f2fs,iso9660,jfs,ntfs3,overlay,squashfs,tmpfs,udf,vfat,"
                            "xfs,zfs";
/* Those whose source names one file system, even if its mounts have different device numbers. */
static const char known_by_source[] = "bcachefs,btrfs,ceph,cifs,nfs,nfs4,smb3,zfs";

/* One file system, however often it is mounted. */
struct filesystem {
    METRIC_VECTOR(const struct os_mount *) mounts; /* those that show all of it come first */
};

struct filesys_read {
    struct metric_batch *batch;
    struct os_mounts mounts;
    METRIC_VECTOR(const struct os_mount *) remote;
    METRIC_VECTOR(struct filesystem) filesystems;
    struct os_seen names;         /* of the instances of filesys so far */
    int64_t time_limit, deadline; /* for one question to a helper, and for all */
    struct metric_buffer warning;
};

static int ask(struct filesys_read *reading, const struct os_mount *mount, struct statfs *result)
{
    const struct os *os = os_of(reading->batch);
    const char *path = metric_arena_format(&reading->mounts.arena, "%s%s", os->root, mount->folder);

    for (size_t i = 0; i < reading->remote.count; i++) {
        if (!os_is_within(mount->folder, reading->remote.items[i]->folder))
            continue;
        if (metric_time_monotonic() > reading->deadline)
            return -EAGAIN;
        return os_statfs_timed(metric_batch_state(reading->batch), path, !os->live, reading->time_limit, result);
    }
    return os_statfs(path, !os->live, result);
}

static void put_sizes(struct metric_batch *batch, struct metric_member *member, const struct statfs *sizes)
{
    uint64_t block = sizes->f_frsize ? sizes->f_frsize : sizes->f_bsize;
    uint64_t fields[BLOCK_SIZE + 1];
    uint64_t used = os_difference(sizes->f_blocks, sizes->f_bfree);

    os_set_unknown(fields, METRIC_COUNT(fields));
    fields[BLOCK_SIZE] = block;
    if (sizes->f_blocks) {
        fields[CAPACITY] = sizes->f_blocks * block / 1024;
        fields[USED] = used * block / 1024;
        fields[FREE] = sizes->f_bfree * block / 1024;
        fields[AVAILABLE] = sizes->f_bavail * block / 1024;
    }
    if (sizes->f_files) { /* btrfs and others have no fixed number */
        fields[INODES] = sizes->f_files;
        fields[USED_INODES] = os_difference(sizes->f_files, sizes->f_ffree);
        fields[FREE_INODES] = sizes->f_ffree;
    }
    metric_batch_fields(batch, member, fields, METRIC_COUNT(fields));
    if (used + sizes->f_bavail)
        metric_slot_double(metricd_slot(batch, "full"), member, 100.0 * used / (used + sizes->f_bavail));
}

static bool wants_sizes(struct metric_batch *batch, const struct metric_indom *indom)
{
    METRICD_EACH_SLOT (slot, batch)
        if (slot->def->indom == indom && slot->def->from.field != READ_ONLY && slot->def->type != METRIC_STRING)
            return true;
    return false;
}

static void add_warning(struct filesys_read *reading, const struct os_mount *mount, const char *cause)
{
    if (reading->warning.length < 300)
        metric_buffer_printf(&reading->warning, "%s%s: %s", reading->warning.length ? "; " : "", mount->folder, cause);
}

static const char *cause_of(int rc)
{
    if (rc == -ETIMEDOUT)
        return "the file system does not answer";
    if (rc == -EAGAIN)
        return "not asked, as too many others do not answer";
    return metric_strerror(rc);
}

/* One mount point may be closed to the agent's user while another is open. */
static void measure(struct filesys_read *reading, const struct filesystem *filesystem, struct metric_member *member)
{
    for (size_t i = 0; i < filesystem->mounts.count; i++) {
        const struct os_mount *mount = filesystem->mounts.items[i];
        struct statfs sizes;

        if (mount->hidden)
            continue;
        int rc = ask(reading, mount, &sizes);
        if (rc == -ENOENT || rc == -EACCES)
            continue;
        if (rc == 0)
            put_sizes(reading->batch, member, &sizes);
        else
            add_warning(reading, mount, cause_of(rc));
        return;
    }
}

/* It can fill up if any of its mounts is writable. That goes for a hidden one too, where files may still be open. */
static bool is_read_only(const struct filesystem *filesystem)
{
    for (size_t i = 0; i < filesystem->mounts.count; i++)
        if (!filesystem->mounts.items[i]->read_only)
            return false;
    return true;
}

/* NULL if all its mounts are hidden. */
static const struct os_mount *first_visible(const struct filesystem *filesystem)
{
    for (size_t i = 0; i < filesystem->mounts.count; i++)
        if (!filesystem->mounts.items[i]->hidden)
            return filesystem->mounts.items[i];
    return NULL;
}

static bool is_in_ram(const struct os_mount *mount)
{
    return strcmp(mount->type, "tmpfs") == 0;
}

/* Its source, or its mount point if another file system has that source. */
static struct metric_span name_of(struct filesys_read *reading, const struct os_mount *mount)
{
    struct metric_span source = metric_span_of(mount->source);

    if (is_in_ram(mount))
        return metric_span_of(mount->folder);
    if (source.length && os_is_first(&reading->names, source, metric_span_of("")))
        return source;
    return os_distinct_name(&reading->names, metric_span_of(mount->folder));
}

static void put_filesystem(struct filesys_read *reading, const struct filesystem *filesystem,
                           const struct os_mount *mount)
{
    const struct metric_indom *indom = is_in_ram(mount) ? &tmpfses : &filesystems;
    struct metric_batch *batch = reading->batch;

    if (!metric_batch_wants(batch, indom))
        return;
    struct metric_member *member = metric_batch_member(batch, indom, name_of(reading, mount));
    metric_slot_string(metricd_slot(batch, "folder"), member, metric_span_of(mount->folder));
    metric_slot_string(metricd_slot(batch, "type"), member, metric_span_of(mount->type));
    metric_slot_u64(metricd_slot(batch, "read only"), member, is_read_only(filesystem));
    if (wants_sizes(batch, indom))
        measure(reading, filesystem, member);
}

/* The device number decides. Two disks can both have been /dev/sdb1, if the first was pulled out while mounted. */
static bool is_same_filesystem(const struct os_mount *a, const struct os_mount *b)
{
    if (*a->device && strcmp(a->device, b->device) == 0)
        return true;
    if (strcmp(a->source, b->source) != 0 || strcmp(a->type, b->type) != 0 || is_in_ram(a))
        return false;
    if (os_has_option(known_by_source, a->type))
        return true;
    /* /proc/mounts has no numbers. */
    return !*a->device && strncmp(a->source, "/dev/", 5) == 0 && strcmp(a->source, "/dev/fuse") != 0;
}

static bool is_wanted(const struct filesys_read *reading, const struct os_mount *mount)
{
    if (is_in_ram(mount))
        return metric_batch_wants(reading->batch, &tmpfses); /* containers bring thousands */
    if (strcmp(mount->type, "overlay") == 0)
        return strcmp(mount->folder, "/") == 0;
    return !os_has_option(without_space, mount->type);
}

static void add_mount(struct filesys_read *reading, const struct os_mount *mount)
{
    struct filesystem new = {0};

    for (size_t i = 0; i < reading->filesystems.count; i++) {
        struct filesystem *known = &reading->filesystems.items[i];

        if (!is_same_filesystem(known->mounts.items[0], mount))
            continue;
        if (strcmp(known->mounts.items[0]->type, mount->type) != 0)
            add_warning(reading, mount, "its device is listed twice with different types; the first is used");
        METRIC_PUSH(known->mounts, mount);
        return;
    }
    METRIC_PUSH(new.mounts, mount);
    METRIC_PUSH(reading->filesystems, new);
}

static void sort_mounts(struct filesys_read *reading)
{
    const struct os_mount *mounts = reading->mounts.list.items;
    size_t count = reading->mounts.list.count;

    for (size_t i = 0; i < count; i++)
        if (!os_has_option(local, mounts[i].type) && !os_has_option(without_space, mounts[i].type))
            METRIC_PUSH(reading->remote, &mounts[i]);
    for (size_t i = 0; i < count; i++)
        if (mounts[i].whole && is_wanted(reading, &mounts[i]))
            add_mount(reading, &mounts[i]);
    for (size_t i = 0; i < count; i++)
        if (!mounts[i].whole && is_wanted(reading, &mounts[i]))
            add_mount(reading, &mounts[i]);
}

static void read_filesystems(struct metric_batch *batch)
{
    int64_t timeout = metric_agent_timeout(metric_batch_agent(batch));
    struct filesys_read reading = {batch, .names = {batch}, .time_limit = timeout / 8,
                                   .deadline = metric_time_monotonic() + timeout / 2};
    uint64_t count = 0;

    if (!os_mounts_read(batch, &reading.mounts))
        return;
    sort_mounts(&reading);
    for (size_t i = 0; i < reading.filesystems.count; i++) {
        struct filesystem *filesystem = &reading.filesystems.items[i];
        const struct os_mount *mount = first_visible(filesystem);

        if (mount) {
            put_filesystem(&reading, filesystem, mount);
            if (!is_in_ram(mount))
                count++;
        }
        free(filesystem->mounts.items);
    }
    metric_slot_u64(metricd_slot(batch, "count"), NULL, count);
    if (reading.warning.length)
        metric_batch_warn(batch, "%s", reading.warning.bytes);
    metric_buffer_free(&reading.warning);
    os_seen_clear(&reading.names);
    free(reading.remote.items);
    free(reading.filesystems.items);
    os_mounts_free(&reading.mounts);
}

static const struct metric_source mounted = {.read = read_filesystems,
                                             .flags = METRIC_OWN_THREAD,
                                             .state_size = sizeof(struct statfs_helpers),
                                             .close = os_statfs_close};

// clang-format off
#define ROW(leaf, type, semantics, units, help, ...) \
    {"filesys." leaf, METRIC_##type, METRIC_##semantics, units, help, {&mounted, __VA_ARGS__}, &filesystems}
#define ALSO_TMPFS(leaf, type, semantics, units, help, ...) ROW(leaf, type, semantics, units, help, __VA_ARGS__), \
    {"tmpfs." leaf, METRIC_##type, METRIC_##semantics, units, help, {&mounted, __VA_ARGS__}, &tmpfses}

static const struct metric_def rows[] = {
    ALSO_TMPFS("capacity", U64, DISCRETE, "Kbyte", "Size of the file system", .field = CAPACITY),
    ALSO_TMPFS("used", U64, INSTANT, "Kbyte", "Space in use", .field = USED),
    ALSO_TMPFS("free", U64, INSTANT, "Kbyte", "Free space, with any that is reserved for root", .field = FREE),
    ROW("avail", U64, INSTANT, "Kbyte", "Free space that any user can fill", .field = AVAILABLE),
    ALSO_TMPFS("full", DOUBLE, INSTANT, "none", "Percentage of space in use\n"
        "100 * used / (used + avail), as df has it: at 100, only root can still write.", "full"),
    ALSO_TMPFS("maxfiles", U64, DISCRETE, "none", "Inodes in all", .field = INODES),
    ALSO_TMPFS("usedfiles", U64, INSTANT, "none", "Inodes in use", .field = USED_INODES),
    ALSO_TMPFS("freefiles", U64, INSTANT, "none", "Free inodes", .field = FREE_INODES),
    ROW("blocksize", U32, INSTANT, "byte", "Size of a block", .field = BLOCK_SIZE),
    ROW("readonly", U32, INSTANT, "none", "1 if every mount of it is read-only, else 0", "read only", READ_ONLY),
    ROW("mountdir", STRING, DISCRETE, "none", "Where it is mounted; the first place, if there are several", "folder"),
    ROW("type", STRING, DISCRETE, "none", "Kind of file system, such as ext4", "type"),
    {"hinv.nfilesys", METRIC_U32, METRIC_DISCRETE, "count", "File systems under filesys", {&mounted, "count"}},
};
// clang-format on

OS_TABLE(filesys, rows);
