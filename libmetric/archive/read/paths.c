/* What a path given with -a stands for. */
#include "timeline.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_PARTS = 1 << 15 };

struct archive_path {
    char *path;
    int (*open)(struct timeline *timeline, const char *path, struct metric_error *err);
    bool optional; /* it was found in a folder, so its failure must not hide the others */
    int64_t first;
};

struct archive_paths {
    size_t count, capacity;
    struct archive_path *items;
};

static bool has_file(const char *folder, const char *name)
{
    char *path = metric_format("%s/%s", folder, name);
    bool there = access(path, F_OK) == 0;

    free(path);
    return there;
}

/* An archive may have both a plain and a compressed .meta file, and is still one archive. Takes `base`. */
static void add_pcp_once(struct archive_paths *parts, size_t from, char *base)
{
    for (size_t i = from; i < parts->count; i++)
        if (strcmp(parts->items[i].path, base) == 0) {
            free(base);
            return;
        }
    METRIC_PUSH(*parts, (struct archive_path){base, pcp_open, .optional = true});
}

/* A folder is an archive of ours if it has a journal or a volume. Otherwise it may hold PCP's. */
static int find_in_folder(struct archive_paths *parts, const char *path, struct metric_error *err)
{
    DIR *listing = opendir(path);

    if (!listing)
        return metric_fail_errno(err, "%s", path);

    size_t before = parts->count;
    bool ours = has_file(path, JOURNAL_NAME);
    char *example = NULL; /* of an archive within it, for the message */

    for (const struct dirent *entry = readdir(listing); entry && !ours; entry = readdir(listing)) {
        char *child = metric_format("%s/%s", path, entry->d_name);
        char *base = strstr(entry->d_name, ".meta") ? pcp_base_name(child) : NULL;

        if (base)
            add_pcp_once(parts, before, base);
        ours = volume_name_parse(entry->d_name, &(uint64_t){0});
        if (!example && entry->d_name[0] != '.' && has_file(child, JOURNAL_NAME))
            example = child;
        else
            free(child);
    }
    closedir(listing);
    while (ours && parts->count > before)
        free(parts->items[--parts->count].path);
    if (ours)
        METRIC_PUSH(*parts, (struct archive_path){metric_strdup(path), folder_open});

    int rc = 0;
    if (parts->count == before && example)
        rc = metric_fail(err, -EINVAL, "%s is not an archive, but holds some, such as %s", path, example);
    else if (parts->count == before)
        rc = metric_fail(err, -EINVAL, "%s is not an archive: it holds neither a journal nor PCP's files", path);
    free(example);
    return rc;
}

static int find_parts(struct archive_paths *parts, const char *path, struct metric_error *err)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    int cause = errno;

    if (exists && S_ISDIR(status.st_mode))
        return find_in_folder(parts, path, err);

    char *base = pcp_base_name(path);
    if (base)
        METRIC_PUSH(*parts, (struct archive_path){base, pcp_open});
    else if (exists)
        METRIC_PUSH(*parts, (struct archive_path){metric_strdup(path), volume_open_alone});
    else
        return metric_fail(err, -cause, "%s: %s", path, metric_strerror(-cause));
    return 0;
}

/* Commas divide a list, unless there is really a file of the whole name. */
static int find_listed(struct archive_paths *parts, const char *path, struct metric_error *err)
{
    int rc = find_parts(parts, path, err);

    if (rc != -ENOENT && rc != -ENAMETOOLONG)
        return rc;

    struct metric_span rest = metric_span_of(path);
    for (struct metric_span word = metric_span_word(&rest, ","); word.length; word = metric_span_word(&rest, ",")) {
        char *one = metric_format("%.*s", METRIC_SPAN_ARGS(word));
        rc = find_parts(parts, one, err);
        free(one);
        if (rc < 0)
            break;
    }
    return rc;
}

static bool has_our_header(const char *path)
{
    struct metric_error unused;
    int fd = open_regular(AT_FDCWD, path, &(uint64_t){0}, &unused);

    if (fd < 0)
        return false;
    bool ours = file_has_magic(fd);
    close(fd);
    return ours;
}

/* It need not exist: one that was made with such a name would pass for a part of the archive. */
static bool has_our_name(const char *path)
{
    static const char *const names[] = {JOURNAL_NAME, NEXT_JOURNAL_NAME, RESERVE_NAME, LOCK_NAME, "keep.yaml"};
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    char *journal = metric_format("%.*s" JOURNAL_NAME, (int)(name - path), path);
    bool in_archive = has_our_header(journal);

    free(journal);
    for (size_t i = 0; in_archive && i < METRIC_COUNT(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return in_archive && volume_name_parse(name, &(uint64_t){0});
}

static bool is_pcp_file(const char *path)
{
    char *base = pcp_base_name(path);
    bool is_part = base && strcmp(base, path) != 0;

    free(base);
    return is_part;
}

bool is_archive_file(const char *path)
{
    char *target = realpath(path, NULL);
    const char *real = target ? target : path;
    bool found = has_our_header(real) || has_our_name(real) || is_pcp_file(real);

    free(target);
    return found;
}

static int compare_parts(const void *left, const void *right)
{
    const struct archive_path *a = left, *b = right;

    return a->first != b->first ? (a->first > b->first) - (a->first < b->first) : strcmp(a->path, b->path);
}

/* Opening reads only headers, so each part is opened once to learn when it begins. */
static void sort_parts(struct archive_paths *parts)
{
    for (size_t i = 0; i < parts->count; i++) {
        struct timeline trial = {.open_fd = -1};
        struct metric_error unused;

        if (parts->items[i].open(&trial, parts->items[i].path, &unused) == 0 && trial.volumes.count)
            parts->items[i].first = trial.volumes.items[0]->first;
        timeline_close(&trial);
    }
    qsort(parts->items, parts->count, sizeof *parts->items, compare_parts);
}

/* How far the parts that are open so far reach. */
struct reach {
    const char *path;
    int64_t last;
};

/* Takes in the part whose volumes begin at `from`. A PCP archive's end is not known yet, so it reaches nowhere. */
static void check_overlap(struct timeline *timeline, size_t from, const char *path, struct reach *reach)
{
    struct reach before = *reach;

    for (size_t i = from; i < timeline->volumes.count; i++) {
        const struct volume *volume = timeline->volumes.items[i];

        if (volume->start == volume->end)
            continue;
        if (before.path && volume->first < before.last - METRIC_SECOND)
            timeline_note(timeline, false,
                          "%s overlaps %s in time, so records may be counted twice or passed over; "
                          "merge them with pmlogextract",
                          path, before.path);
        if (volume->last != FARTHEST_TIME && (!reach->path || volume->last > reach->last))
            *reach = (struct reach){path, volume->last};
    }
}

static int open_parts(struct timeline *timeline, struct archive_paths *parts, struct metric_error *err)
{
    struct reach reach = {0};
    int rc = 0;

    if (parts->count > MOST_PARTS)
        return metric_fail(err, -E2BIG, "more than %d archives", MOST_PARTS);
    if (parts->count > 1)
        sort_parts(parts);
    for (size_t i = 0; i < parts->count; i++, timeline->parts++) {
        size_t from = timeline->volumes.count;

        folder_close(timeline->followed);
        timeline->followed = NULL;
        rc = parts->items[i].open(timeline, parts->items[i].path, err);
        if (rc == 0) {
            check_overlap(timeline, from, parts->items[i].path, &reach);
            continue;
        }
        if (!parts->items[i].optional)
            return rc;
        timeline_note(timeline, true, "%s", err->text);
    }
    return timeline->volumes.count ? 0 : rc;
}

int timeline_open(struct timeline *timeline, const char *path, struct metric_error *err)
{
    struct archive_paths parts = {0};

    *timeline = (struct timeline){.open_fd = -1};
    int rc = find_listed(&parts, path, err);
    if (rc == 0)
        rc = open_parts(timeline, &parts, err);
    for (size_t i = 0; i < parts.count; i++)
        free(parts.items[i].path);
    free(parts.items);
    if (rc == 0)
        timeline_measure(timeline);
    return rc;
}
