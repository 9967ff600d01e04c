/* Space and inodes of mounted file systems. */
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

struct survey {
    struct metric_batch *batch;
    struct os_mounts mounts;
    METRIC_VECTOR(const struct os_mount *) remote;
    METRIC_VECTOR(struct filesystem) filesystems;
    struct os_seen names;       /* of the instances of filesys so far */
    int64_t patience, deadline; /* for one question to a helper, and for all */
    struct metric_buffer trouble;
};

static int ask(struct survey *survey, const struct os_mount *mount, struct statfs *result)
{
    const struct os *os = os_of(survey->batch);
    const char *path = metric_arena_format(&survey->mounts.arena, "%s%s", os->root, mount->folder);

    for (size_t i = 0; i < survey->remote.count; i++) {
        if (!os_is_within(mount->folder, survey->remote.items[i]->folder))
            continue;
        if (metric_time_monotonic() > survey->deadline)
            return -EAGAIN;
        return os_statfs_guarded(metric_batch_state(survey->batch), path, !os->live, survey->patience, result);
    }
    return os_statfs(path, !os->live, result);
}

static void put_sizes(struct metric_batch *batch, struct metric_member *member, const struct statfs *sizes)
{
    uint64_t block = sizes->f_frsize ? sizes->f_frsize : sizes->f_bsize;
    uint64_t fields[BLOCK_SIZE + 1];
    uint64_t used = os_less(sizes->f_blocks, sizes->f_bfree);

    os_forget(fields, METRIC_COUNT(fields));
    fields[BLOCK_SIZE] = block;
    if (sizes->f_blocks) {
        fields[CAPACITY] = sizes->f_blocks * block / 1024;
        fields[USED] = used * block / 1024;
        fields[FREE] = sizes->f_bfree * block / 1024;
        fields[AVAILABLE] = sizes->f_bavail * block / 1024;
    }
    if (sizes->f_files) { /* btrfs and others have no fixed number */
        fields[INODES] = sizes->f_files;
        fields[USED_INODES] = os_less(sizes->f_files, sizes->f_ffree);
        fields[FREE_INODES] = sizes->f_ffree;
    }
    metric_batch_fields(batch, member, fields, METRIC_COUNT(fields));
    if (used + sizes->f_bavail)
        metric_slot_double(os_slot(batch, "full"), member, 100.0 * used / (used + sizes->f_bavail));
}

static bool wants_sizes(struct metric_batch *batch, const struct metric_indom *indom)
{
    METRICD_EACH_SLOT (slot, batch)
        if (slot->def->indom == indom && slot->def->from.field != READ_ONLY && slot->def->type != METRIC_STRING)
            return true;
    return false;
}

static void note_trouble(struct survey *survey, const struct os_mount *mount, const char *cause)
{
    if (survey->trouble.length < 300)
        metric_buffer_printf(&survey->trouble, "%s%s: %s", survey->trouble.length ? "; " : "", mount->folder, cause);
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
static void measure(struct survey *survey, const struct filesystem *filesystem, struct metric_member *member)
{
    for (size_t i = 0; i < filesystem->mounts.count; i++) {
        const struct os_mount *mount = filesystem->mounts.items[i];
        struct statfs sizes;

        if (mount->hidden)
            continue;
        int rc = ask(survey, mount, &sizes);
        if (rc == -ENOENT || rc == -EACCES)
            continue;
        if (rc == 0)
            put_sizes(survey->batch, member, &sizes);
        else
            note_trouble(survey, mount, cause_of(rc));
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
static struct metric_span name_of(struct survey *survey, const struct os_mount *mount)
{
    struct metric_span source = metric_span_of(mount->source);

    if (is_in_ram(mount))
        return metric_span_of(mount->folder);
    if (source.length && os_is_first(&survey->names, source, metric_span_of("")))
        return source;
    return os_distinct_name(&survey->names, metric_span_of(mount->folder));
}

static void put_filesystem(struct survey *survey, const struct filesystem *filesystem, const struct os_mount *mount)
{
    const struct metric_indom *indom = is_in_ram(mount) ? &tmpfses : &filesystems;
    struct metric_batch *batch = survey->batch;

    if (!metric_batch_wants(batch, indom))
        return;
    struct metric_member *member = metric_batch_member(batch, indom, name_of(survey, mount));
    metric_slot_string(os_slot(batch, "folder"), member, metric_span_of(mount->folder));
    metric_slot_string(os_slot(batch, "type"), member, metric_span_of(mount->type));
    metric_slot_u64(os_slot(batch, "read only"), member, is_read_only(filesystem));
    if (wants_sizes(batch, indom))
        measure(survey, filesystem, member);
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

static bool is_wanted(const struct survey *survey, const struct os_mount *mount)
{
    if (is_in_ram(mount))
        return metric_batch_wants(survey->batch, &tmpfses); /* containers bring thousands */
    if (strcmp(mount->type, "overlay") == 0)
        return strcmp(mount->folder, "/") == 0;
    return !os_has_option(without_space, mount->type);
}

static void add_mount(struct survey *survey, const struct os_mount *mount)
{
    struct filesystem new = {0};

    for (size_t i = 0; i < survey->filesystems.count; i++) {
        struct filesystem *known = &survey->filesystems.items[i];

        if (!is_same_filesystem(known->mounts.items[0], mount))
            continue;
        if (strcmp(known->mounts.items[0]->type, mount->type) != 0)
            note_trouble(survey, mount, "its device is listed twice with different types; the first is used");
        METRIC_PUSH(known->mounts, mount);
        return;
    }
    METRIC_PUSH(new.mounts, mount);
    METRIC_PUSH(survey->filesystems, new);
}

static void sort_mounts(struct survey *survey)
{
    const struct os_mount *mounts = survey->mounts.list.items;
    size_t count = survey->mounts.list.count;

    for (size_t i = 0; i < count; i++)
        if (!os_has_option(local, mounts[i].type) && !os_has_option(without_space, mounts[i].type))
            METRIC_PUSH(survey->remote, &mounts[i]);
    for (size_t i = 0; i < count; i++)
        if (mounts[i].whole && is_wanted(survey, &mounts[i]))
            add_mount(survey, &mounts[i]);
    for (size_t i = 0; i < count; i++)
        if (!mounts[i].whole && is_wanted(survey, &mounts[i]))
            add_mount(survey, &mounts[i]);
}

static void read_filesystems(struct metric_batch *batch)
{
    int64_t timeout = metric_agent_timeout(metric_batch_agent(batch));
    struct survey survey = {batch, .names = {batch}, .patience = timeout / 8,
                            .deadline = metric_time_monotonic() + timeout / 2};
    uint64_t count = 0;

    if (!os_mounts_read(batch, &survey.mounts))
        return;
    sort_mounts(&survey);
    for (size_t i = 0; i < survey.filesystems.count; i++) {
        struct filesystem *filesystem = &survey.filesystems.items[i];
        const struct os_mount *mount = first_visible(filesystem);

        if (mount) {
            put_filesystem(&survey, filesystem, mount);
            count += !is_in_ram(mount);
        }
        free(filesystem->mounts.items);
    }
    metric_slot_u64(os_slot(batch, "count"), NULL, count);
    if (survey.trouble.length)
        metric_batch_warn(batch, "%s", survey.trouble.bytes);
    metric_buffer_free(&survey.trouble);
    os_seen_clear(&survey.names);
    free(survey.remote.items);
    free(survey.filesystems.items);
    os_mounts_free(&survey.mounts);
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
