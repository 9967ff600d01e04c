/* Space and inodes of mounted file systems. */
#include "mounts.h"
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

struct survey {
    struct metric_batch *batch;
    struct os_mounts mounts;
    METRIC_VECTOR(const struct os_mount *) remote, shown;
    int64_t patience, deadline; /* for one question to a helper, and for all */
    struct metric_buffer trouble;
};

/* Whether the way to `folder` leads through `top`. */
static bool is_within(const char *folder, const char *top)
{
    size_t length = strlen(top);

    return strncmp(folder, top, length) == 0 && (length == 1 || folder[length] == '/' || folder[length] == '\0');
}

static int ask(struct survey *survey, const struct os_mount *mount, struct statfs *result)
{
    const struct os *os = os_of(survey->batch);
    const char *path = metric_arena_format(&survey->mounts.arena, "%s%s", os->root, mount->folder);

    for (size_t i = 0; i < survey->remote.count; i++) {
        if (!is_within(mount->folder, survey->remote.items[i]->folder))
            continue;
        if (metric_time_monotonic() > survey->deadline)
            return -EAGAIN;
        return os_statfs_guarded(metric_batch_state(survey->batch), path, !os->live, survey->patience, result);
    }
    return os_statfs(path, !os->live, result);
}

static void put_sizes(struct metric_batch *batch, struct metric_member *member, const struct statfs *sizes)
{
    uint64_t block = sizes->f_frsize ? sizes->f_frsize : sizes->f_bsize, fields[BLOCK_SIZE + 1];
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
    OS_EACH_SLOT (slot, batch)
        if (slot->def->indom == indom && slot->def->from.field != READ_ONLY && slot->def->type != METRIC_STRING)
            return true;
    return false;
}

static void put_mount(struct survey *survey, const struct metric_indom *indom, const char *name,
                      const struct os_mount *mount)
{
    struct metric_batch *batch = survey->batch;
    struct statfs sizes;

    if (!metric_batch_wants(batch, indom))
        return;
    struct metric_member *member = metric_batch_member(batch, indom, metric_span_of(name));
    metric_slot_string(os_slot(batch, "folder"), member, metric_span_of(mount->folder));
    metric_slot_string(os_slot(batch, "type"), member, metric_span_of(mount->type));
    metric_slot_u64(os_slot(batch, "read only"), member, mount->read_only);
    if (!wants_sizes(batch, indom))
        return;
    int rc = ask(survey, mount, &sizes);
    if (rc == 0)
        put_sizes(batch, member, &sizes);
    else if (rc != -ENOENT && rc != -EACCES && survey->trouble.length < 300)
        metric_buffer_printf(&survey->trouble, "%s%s: %s", survey->trouble.length ? "; " : "", mount->folder,
                             rc == -ETIMEDOUT ? "the file system does not answer"
                             : rc == -EAGAIN  ? "not asked, as too many others do not answer"
                                              : metric_strerror(rc));
}

/* A later mount in the same place hides it, and would answer in its stead. */
static bool is_covered(const struct survey *survey, const struct os_mount *mount)
{
    const struct os_mount *end = survey->mounts.list.items + survey->mounts.list.count;

    for (const struct os_mount *later = mount + 1; later < end; later++)
        if (strcmp(later->folder, mount->folder) == 0 && strcmp(later->type, "rootfs") != 0)
            return true;
    return false;
}

static void consider(struct survey *survey, const struct os_mount *mount)
{
    bool in_ram = strcmp(mount->type, "tmpfs") == 0, name_taken = false;
    bool on_device = strncmp(mount->source, "/dev/", 5) == 0 && strcmp(mount->source, "/dev/fuse") != 0;

    if (os_has_option(without_space, mount->type) || (strcmp(mount->type, "overlay") == 0 && mount->folder[1]))
        return;
    if (in_ram && !metric_batch_wants(survey->batch, &tmpfses)) /* containers bring thousands */
        return;
    for (size_t i = 0; i < survey->shown.count; i++) {
        const struct os_mount *other = survey->shown.items[i];
        bool same_source = strcmp(other->source, mount->source) == 0;

        if ((same_source && on_device) || (*mount->device && strcmp(other->device, mount->device) == 0))
            return;
        name_taken |= same_source;
    }
    if (is_covered(survey, mount))
        return;
    METRIC_PUSH(survey->shown, mount);
    put_mount(survey, in_ram ? &tmpfses : &filesystems,
              in_ram || name_taken || !*mount->source ? mount->folder : mount->source, mount);
}

static void read_filesystems(struct metric_batch *batch)
{
    int64_t timeout = metric_agent_timeout(metric_batch_agent(batch));
    struct survey survey = {batch, .patience = timeout / 8, .deadline = metric_time_monotonic() + timeout / 2};
    uint64_t count = 0;

    if (!os_mounts_read(batch, &survey.mounts))
        return;
    const struct os_mount *mounts = survey.mounts.list.items;
    for (size_t i = 0; i < survey.mounts.list.count; i++)
        if (!os_has_option(local, mounts[i].type) && !os_has_option(without_space, mounts[i].type))
            METRIC_PUSH(survey.remote, &mounts[i]);
    for (int whole = 1; whole >= 0; whole--) /* a bind mount stands in only if the whole is not mounted */
        for (size_t i = 0; i < survey.mounts.list.count; i++)
            if (mounts[i].whole == whole)
                consider(&survey, &mounts[i]);
    for (size_t i = 0; i < survey.shown.count; i++)
        count += strcmp(survey.shown.items[i]->type, "tmpfs") != 0;
    metric_slot_u64(os_slot(batch, "count"), NULL, count);
    if (survey.trouble.length)
        metric_batch_warn(batch, "%s", survey.trouble.bytes);
    metric_buffer_free(&survey.trouble);
    free(survey.remote.items);
    free(survey.shown.items);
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
    ROW("readonly", U32, INSTANT, "none", "1 if it is mounted read-only, else 0", "read only", READ_ONLY),
    ROW("mountdir", STRING, DISCRETE, "none", "Where it is mounted; the first place, if there are several", "folder"),
    ROW("type", STRING, DISCRETE, "none", "Kind of file system, such as ext4", "type"),
    {"hinv.nfilesys", METRIC_U32, METRIC_DISCRETE, "count", "File systems under filesys", {&mounted, "count"}},
};
// clang-format on

OS_TABLE(filesys, rows);
