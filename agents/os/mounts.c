/* Reading the table of mounts: mountinfo, or else the older /proc/mounts. */
#include "mounts.h"

#include <inttypes.h>
#include <metric-private/uthash.h>
#include <stdlib.h>

enum { MAX_DEPTH = 64 }; /* of mounts that stand on one another */

bool os_has_option(const char *options, const char *word)
{
    struct metric_span rest = metric_span_of(options), option;

    while (os_next_word(&rest, ",", &option))
        if (metric_span_is(option, word))
            return true;
    return false;
}

const char *os_unescape(struct metric_span text, struct metric_arena *arena)
{
    char *plain = metric_arena_copy(arena, text.start, text.length), *to = plain;

    for (const char *from = plain; *from; from++) {
        if (from[0] == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to++ = (from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0');
            from += 3;
        } else {
            *to++ = *from;
        }
    }
    *to = '\0';
    return plain;
}

/* Takes the next field. One space parts fields, since a source may be empty. */
static const char *take(struct metric_span *line, struct metric_arena *arena)
{
    const char *space = memchr(line->start, ' ', line->length);
    struct metric_span field = {line->start, space ? (size_t)(space - line->start) : line->length};

    *line = (struct metric_span){line->start + field.length, line->length - field.length};
    metric_span_skip(line, " ");
    return os_unescape(field, arena);
}

static struct os_mount parse_mountinfo(struct metric_span line, struct metric_arena *arena)
{
    struct os_mount mount = {0};

    mount.id = strtoull(take(&line, arena), NULL, 10);
    mount.parent = strtoull(take(&line, arena), NULL, 10);
    mount.device = take(&line, arena);
    mount.whole = strcmp(take(&line, arena), "/") == 0;
    mount.folder = take(&line, arena);
    mount.read_only = os_has_option(take(&line, arena), "ro");
    while (line.length && strcmp(take(&line, arena), "-") != 0)
        continue;
    mount.type = take(&line, arena);
    mount.source = take(&line, arena);
    mount.options = take(&line, arena);
    return mount;
}

static struct os_mount parse_mounts(struct metric_span line, struct metric_arena *arena)
{
    struct os_mount mount = {.device = "", .whole = true};

    mount.source = take(&line, arena);
    mount.folder = take(&line, arena);
    mount.type = take(&line, arena);
    mount.options = take(&line, arena);
    return mount;
}

/* A machine with many containers has thousands of mounts, so they are looked up in a hash table. The key "7" gives
 * the mount with that id, and "7 /a" the last that was mounted at /a on it. */
struct mount_entry {
    UT_hash_handle hh;
    const struct os_mount *mount;
};

struct mount_index {
    struct mount_entry *table;
    struct metric_arena arena;
};

static const char *key_of(struct mount_index *index, uint64_t id, const char *folder)
{
    return metric_arena_format(&index->arena, "%" PRIu64 "%s%s", id, *folder ? " " : "", folder);
}

static void index_mount(struct mount_index *index, const char *key, const struct os_mount *mount)
{
    struct mount_entry *entry;

    HASH_FIND_STR(index->table, key, entry);
    if (!entry) {
        entry = metric_arena_alloc(&index->arena, 1, sizeof(*entry));
        HASH_ADD_KEYPTR(hh, index->table, key, strlen(key), entry);
    }
    entry->mount = mount;
}

/* For the first `length` bytes of the key. NULL if there is none. */
static const struct os_mount *mount_at(const struct mount_index *index, const char *key, size_t length)
{
    const struct mount_entry *entry;

    HASH_FIND(hh, index->table, key, length, entry);
    return entry ? entry->mount : NULL;
}

/* Mounts that have been moved are not listed in the order of their stacking, so the order decides only where ids
 * do not. */
static bool is_covered(struct mount_index *index, const struct os_mount *mount)
{
    const char *on_it = key_of(index, mount->id, mount->folder);
    const char *beside_it = key_of(index, mount->parent, mount->folder);
    const struct os_mount *upper = mount->id ? mount_at(index, on_it, strlen(on_it)) : NULL;
    const struct os_mount *last = mount_at(index, beside_it, strlen(beside_it));

    return (upper && upper != mount) || (last && last > mount);
}

/* Whether something was later mounted on a folder on the way to it. Paths start beneath any mount that covers /. */
static bool is_cut_off(struct mount_index *index, const struct os_mount *mount)
{
    const char *key = key_of(index, mount->parent, mount->folder);

    for (const char *end = strchr(key, '/') + 1; mount->id && *end; end++) {
        const struct os_mount *other = end[1] == '/' || !end[1] ? mount_at(index, key, end + 1 - key) : NULL;

        if (other && other > mount)
            return true;
    }
    return false;
}

static void mark_hidden(struct os_mounts *mounts)
{
    struct os_mount *list = mounts->list.items;
    struct mount_index index = {0};
    size_t count = mounts->list.count;
    bool *cut_off = metric_arena_alloc(&index.arena, count + 1, sizeof(*cut_off));

    for (size_t i = 0; i < count; i++) {
        if (strcmp(list[i].type, "rootfs") != 0) /* which lies beneath all, wherever it is listed */
            index_mount(&index, key_of(&index, list[i].parent, list[i].folder), &list[i]);
        if (list[i].id)
            index_mount(&index, key_of(&index, list[i].id, ""), &list[i]);
    }
    for (size_t i = 0; i < count; i++)
        cut_off[i] = is_cut_off(&index, &list[i]);
    for (size_t i = 0; i < count; i++) {
        const struct os_mount *lower = &list[i];

        list[i].hidden = is_covered(&index, &list[i]);
        /* What stands on a mount that is cut off is hidden too. In a garbled table, parents can form a circle. */
        for (int depth = 0; lower && depth < MAX_DEPTH; depth++) {
            const char *key = key_of(&index, lower->parent, "");

            if (cut_off[lower - list])
                list[i].hidden = true;
            lower = lower->parent == lower->id ? NULL : mount_at(&index, key, strlen(key));
        }
    }
    HASH_CLEAR(hh, index.table);
    metric_arena_free(&index.arena);
}

static bool read_mountinfo(struct metric_batch *batch, struct metric_span *text)
{
    const struct os *os = os_of(batch);
    /* From a container, "self" in the host's /proc would show the container's mounts. */
    bool prefer_init = os->init_mounts || (os->live && *os->root);

    if (prefer_init && metric_batch_read(batch, text, "/proc/1/mountinfo") == 0)
        return true;
    if (metric_batch_read(batch, text, "/proc/self/mountinfo") == 0)
        return true;
    return metric_batch_read(batch, text, "/proc/1/mountinfo") == 0;
}

int os_mounts_load(struct metric_batch *batch, struct os_mounts *mounts)
{
    struct metric_span text, line;
    bool detailed = read_mountinfo(batch, &text);

    if (!detailed && metric_batch_read(batch, &text, "/proc/self/mounts") < 0) {
        int rc = metric_batch_read(batch, &text, "/proc/mounts");

        if (rc < 0)
            return rc;
    }
    while (metric_span_line(&text, &line)) {
        struct os_mount mount = detailed ? parse_mountinfo(line, &mounts->arena) : parse_mounts(line, &mounts->arena);

        if (os_has_option(mount.options, "ro"))
            mount.read_only = true;
        if (*mount.type && *mount.folder == '/')
            METRIC_PUSH(mounts->list, mount);
    }
    mark_hidden(mounts);
    return 0;
}

bool os_mounts_read(struct metric_batch *batch, struct os_mounts *mounts)
{
    int rc = os_mounts_load(batch, mounts);

    if (rc < 0)
        os_fail(batch, rc, "/proc/self/mountinfo");
    return rc == 0;
}

bool os_is_within(const char *folder, const char *top)
{
    size_t length = strlen(top);

    return strncmp(folder, top, length) == 0 && (length == 1 || folder[length] == '/' || folder[length] == '\0');
}

void os_mounts_free(struct os_mounts *mounts)
{
    free(mounts->list.items);
    metric_arena_free(&mounts->arena);
}
