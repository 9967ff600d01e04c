/* Going through the trees of control groups.
 *
 * For each tree, the wanted rows are sorted by the file that they need. The walk then goes depth first, and in each
 * group reads each of those files once and hands its text to the rows' `put` functions. */
#include "cgroup.h"
#include "mounts.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_DEPTH = 64, MAX_FILE = 1 << 20 };
enum { ROOM_FOR_PART = 100 }; /* in an instance's name, after the group's path */

#define GROUPS(name, help)                                                                                             \
    {                                                                                                                  \
        name, help, "{\"indom_name\":\"per cgroup\"}", "cgroup"                                                        \
    }

const struct cgroup_tree os_unified = {NULL,
                                       true,
                                       GROUPS("cgroup2", "Control groups of version 2"),
                                       {"cgroup2_device", "Control groups of version 2, on each block device"}};
const struct cgroup_tree os_memory = {"memory", true, GROUPS("cgroup_memory", "Control groups of memory")};
const struct cgroup_tree os_cpusched = {"cpu", true, GROUPS("cgroup_cpusched", "Control groups of the scheduler")};
const struct cgroup_tree os_cpuset = {"cpuset", true, GROUPS("cgroup_cpuset", "Control groups of CPU placement")};
const struct cgroup_tree os_cpuacct = {"cpuacct",
                                       false,
                                       GROUPS("cgroup_cpuacct", "Control groups of CPU accounting"),
                                       {"cgroup_cpuacct_cpu", "Control groups of CPU accounting, on each CPU"}};
const struct cgroup_tree os_blkio = {"blkio",
                                     false,
                                     GROUPS("cgroup_blkio", "Control groups of block I/O"),
                                     {"cgroup_blkio_device", "Control groups of block I/O, on each device"}};
const struct cgroup_tree os_netclass = {"net_cls", false,
                                        GROUPS("cgroup_netclass", "Control groups of packet classes")};

static const struct cgroup_tree *const trees[] = {&os_unified, &os_memory, &os_cpusched, &os_cpuset,
                                                  &os_cpuacct, &os_blkio,  &os_netclass};

struct wanted_row {
    struct metric_slot *slot;
    const struct cgroup_place *place;
};

struct cgroup_walk {
    struct cgroup_visit visit;
    const struct cgroup_tree *tree;
    METRIC_VECTOR(struct wanted_row) wanted; /* by file */
    struct metric_buffer name, text;
};

struct metric_member *os_cgroup_part(struct cgroup_visit *visit, const struct metric_indom *indom,
                                     struct metric_span part)
{
    struct metric_member *member = os_member(visit->batch, indom, "%s::%.*s", visit->name, METRIC_SPAN_ARGS(part));

    metric_member_renew(member, visit->inode);
    return member;
}

const struct block_device *os_cgroup_find_device(struct cgroup_visit *visit, struct metric_span numbers)
{
    struct metric_span text;
    uint64_t major, minor;

    if (!os_block_parse_numbers(numbers, &major, &minor))
        return NULL;
    if (!visit->has_devices && metric_batch_read(visit->batch, &text, "/proc/diskstats") == 0)
        os_block_update(visit->devices, text, visit->batch);
    visit->has_devices = true;
    for (size_t i = 0; i < visit->devices->now.count; i++)
        if (visit->devices->now.items[i].major == major && visit->devices->now.items[i].minor == minor)
            return &visit->devices->now.items[i];
    return NULL;
}

struct metric_member *os_cgroup_device(struct cgroup_visit *visit, const struct metric_indom *indom,
                                       struct metric_span numbers)
{
    const struct block_device *device = os_cgroup_find_device(visit, numbers);
    uint64_t major, minor;

    if (device)
        return os_cgroup_part(visit, indom, metric_span_of(device->name));
    return os_block_parse_numbers(numbers, &major, &minor) ? os_cgroup_part(visit, indom, numbers) : NULL;
}

static void visit_group(struct cgroup_walk *walk, int folder, ino_t inode)
{
    struct cgroup_visit *visit = &walk->visit;
    const char *last_file = "";
    int rc = 0;

    visit->name = walk->name.length ? walk->name.bytes : "/";
    visit->inode = inode; /* a service that restarts gets a new group with the old name */
    visit->member = NULL;
    if (metric_batch_wants(visit->batch, &walk->tree->groups)) {
        visit->member = metric_batch_member(visit->batch, &walk->tree->groups, metric_span_of(visit->name));
        metric_member_renew(visit->member, visit->inode);
    }
    for (const struct wanted_row *row = walk->wanted.items; row < walk->wanted.items + walk->wanted.count; row++) {
        const struct cgroup_origin *origin = row->slot->def->from.data;

        if (strcmp(row->place->file, last_file) != 0) {
            last_file = row->place->file;
            rc = metricd_procfs_read(folder, last_file, true, MAX_FILE, &walk->text);
        }
        if (rc == 0)
            origin->put(visit, row->slot, (struct metric_span){metric_buffer_text(&walk->text), walk->text.length},
                        row->place->key);
    }
}

/* systemd spells a dash within a unit's name as \x2d. The plain spelling is used unless a sibling has it. */
static void add_name(struct metric_buffer *name, int parent, const char *entry)
{
    static const char escaped_dash[] = "\\x2d";
    size_t start = name->length + 1;

    metric_buffer_add_text(name, "/");
    const char *rest = entry;
    for (const char *dash = strstr(rest, escaped_dash); dash; dash = strstr(rest, escaped_dash)) {
        metric_buffer_printf(name, "%.*s-", (int)(dash - rest), rest);
        rest = dash + strlen(escaped_dash);
    }
    metric_buffer_add_text(name, rest);
    if (strcmp(name->bytes + start, entry) != 0 && faccessat(parent, name->bytes + start, F_OK, 0) == 0) {
        name->length = start;
        metric_buffer_add_text(name, entry);
    }
}

static bool may_be_group(const struct dirent *entry)
{
    if (entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN)
        return false;
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static void walk_folder(struct cgroup_walk *walk, int parent, const char *path, int depth)
{
    int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (depth ? O_NOFOLLOW : 0));
    size_t length = walk->name.length;
    struct stat about;
    DIR *folder = NULL;

    if (fd < 0)
        return;
    if (fstat(fd, &about) == 0) {
        visit_group(walk, fd, about.st_ino);
        /* A folder with two links has no folders in it, and most groups are such leaves. */
        if (about.st_nlink != 2 && depth < MAX_DEPTH)
            folder = fdopendir(fd);
    }
    if (!folder) {
        close(fd);
        return;
    }
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        if (!may_be_group(entry))
            continue;
        add_name(&walk->name, fd, entry->d_name);
        if (walk->name.length < METRIC_MAX_INSTANCE_NAME - ROOM_FOR_PART)
            walk_folder(walk, fd, entry->d_name, depth + 1);
        walk->name.length = length;
        walk->name.bytes[length] = '\0';
    }
    closedir(folder);
}

/* A tree can be mounted in several places. The first that shows all of it is taken, or else the first. */
static const struct os_mount *find_mount(const struct os_mounts *mounts, const char *type, const char *controller)
{
    const struct os_mount *found = NULL;

    for (size_t i = 0; i < mounts->list.count; i++) {
        const struct os_mount *mount = &mounts->list.items[i];

        if (strcmp(mount->type, type) != 0 || (controller && !os_has_option(mount->options, controller)))
            continue;
        if (!mount->hidden && (!found || (mount->whole && !found->whole)))
            found = mount;
    }
    return found;
}

static int by_file(const void *a, const void *b)
{
    return strcmp(((const struct wanted_row *)a)->place->file, ((const struct wanted_row *)b)->place->file);
}

static void walk_tree(struct cgroup_walk *walk, const struct os_mounts *mounts)
{
    const struct cgroup_tree *tree = walk->tree;
    const struct os_mount *mount = tree->controller ? find_mount(mounts, "cgroup", tree->controller) : NULL;

    walk->visit.v2 = !mount;
    if (!mount && tree->also_v2)
        mount = find_mount(mounts, "cgroup2", NULL);
    if (!mount)
        return;
    walk->wanted.count = 0;
    METRICD_EACH_SLOT (slot, walk->visit.batch) {
        const struct cgroup_origin *origin = slot->def->from.data;
        const struct cgroup_place *place = walk->visit.v2 ? &origin->v2 : &origin->v1;

        if ((slot->def->indom == &tree->groups || slot->def->indom == &tree->parts) && place->file)
            METRIC_PUSH(walk->wanted, (struct wanted_row){slot, place});
    }
    if (walk->wanted.count == 0)
        return;
    qsort(walk->wanted.items, walk->wanted.count, sizeof(*walk->wanted.items), by_file);

    char *path = metric_format("%s%s", os_of(walk->visit.batch)->root, mount->folder);
    walk_folder(walk, AT_FDCWD, path, 0);
    free(path);
}

static void read_cgroups(struct metric_batch *batch)
{
    struct block_devices *devices = metric_batch_state(batch);
    struct cgroup_walk walk = {{batch, .devices = devices, .stack = {batch, devices}}};
    struct os_mounts mounts = {0};

    if (!os_mounts_read(batch, &mounts))
        return;
    for (size_t i = 0; i < METRIC_COUNT(trees); i++) {
        walk.tree = trees[i];
        walk_tree(&walk, &mounts);
    }
    os_mounts_free(&mounts);
    os_block_stack_free(&walk.visit.stack);
    free(walk.wanted.items);
    metric_buffer_free(&walk.name);
    metric_buffer_free(&walk.text);
}

const struct metric_source os_cgroups = {.read = read_cgroups,
                                         .flags = METRIC_OWN_THREAD,
                                         .state_size = sizeof(struct block_devices),
                                         .close = os_block_close};
