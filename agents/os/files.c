/* Small files that hold a value or a few, as in /sys, and the folders that they stand in. */
#include "os.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct os_path {
    char text[PATH_MAX];
};

/* A path that is too long becomes one that does not exist. */
static void format_path(struct os_path *path, const char *root, const char *format, va_list arguments)
{
    size_t used = strlen(root);

    if (used < sizeof(path->text)) {
        memcpy(path->text, root, used);
        used += vsnprintf(path->text + used, sizeof(path->text) - used, format, arguments);
    }
    if (used >= sizeof(path->text))
        path->text[0] = '\0';
}

#define FORMAT_PATH(path, root, format)                                                                                \
    do {                                                                                                               \
        va_list arguments;                                                                                             \
        va_start(arguments, format);                                                                                   \
        format_path(path, root, format, arguments);                                                                    \
        va_end(arguments);                                                                                             \
    } while (0)

static int code_for(int rc)
{
    return rc == -ENOENT ? METRIC_EABSENT : rc;
}

void os_fail(struct metric_batch *batch, int rc, const char *path)
{
    metric_batch_fail(batch, code_for(rc), "%s%s: %s", os_of(batch)->root, path, metric_strerror(rc));
}

bool os_read(struct metric_batch *batch, struct metric_span *text, const char *path)
{
    int rc = metric_batch_read(batch, text, "%s", path);

    if (rc < 0)
        os_fail(batch, rc, path);
    return rc == 0;
}

static bool parse_number(struct metric_span word, uint64_t *number)
{
    if (!metric_span_skip(&word, "0x"))
        return metric_span_u64(word, number);
    if (word.length == 0 || word.length > 16 || strspn(word.start, "0123456789abcdefABCDEF") != word.length)
        return false;
    *number = strtoull(word.start, NULL, 16);
    return true;
}

uint64_t os_read_number(struct metric_batch *batch, const char *format, ...)
{
    struct metric_span text;
    struct os_path path;
    uint64_t number;

    FORMAT_PATH(&path, "", format);
    if (metric_batch_read(batch, &text, "%s", path.text) < 0 || !parse_number(metric_span_trim(text), &number))
        return METRIC_UNKNOWN;
    return number;
}

bool os_read_text(struct metric_batch *batch, struct metric_span *text, const char *format, ...)
{
    struct os_path path;

    FORMAT_PATH(&path, "", format);
    if (metric_batch_read(batch, text, "%s", path.text) < 0)
        return false;
    *text = metric_span_trim(*text);
    return text->length > 0;
}

bool os_exists(struct metric_batch *batch, const char *format, ...)
{
    struct os_path path;

    FORMAT_PATH(&path, os_of(batch)->root, format);
    return access(path.text, F_OK) == 0;
}

char *os_read_link(struct metric_batch *batch, const char *format, ...)
{
    struct os_path path, target;

    FORMAT_PATH(&path, os_of(batch)->root, format);
    ssize_t length = readlink(path.text, target.text, sizeof(target.text));
    return length > 0 ? metric_format("%.*s", (int)length, target.text) : NULL;
}

static int is_listed(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

struct os_listing os_list(struct metric_batch *batch, const char *format, ...)
{
    struct os_listing listing = {0};
    struct os_path path;

    FORMAT_PATH(&path, os_of(batch)->root, format);
    listing.count = scandir(path.text, &listing.entries, is_listed, versionsort);
    return listing.count < 0 ? (struct os_listing){0} : listing;
}

void os_listing_free(struct os_listing *listing)
{
    for (int i = 0; i < listing->count; i++)
        free(listing->entries[i]);
    free(listing->entries);
}

DIR *os_open_folder(int parent, const char *path)
{
    int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);

    if (fd >= 0 && !folder)
        close(fd);
    return folder;
}

/* False if the word is there, and is not a number. */
static bool put_word(struct metric_slot *slot, struct metric_member *member, struct metric_span text)
{
    struct metric_span word = metric_span_trim(text);
    uint64_t number;

    if (slot->def->type != METRIC_STRING) {
        for (int i = 0; i <= slot->def->from.field; i++)
            word = metric_span_word(&text, " \t\r\n");
        if (parse_number(word, &number)) {
            os_put(slot, member, number); /* drivers, too, mean "unknown" by all ones */
            return true;
        }
    }
    return word.length == 0 || metric_slot_parse(slot, member, word);
}

void os_put_files(struct metric_batch *batch, const struct metric_indom *indom, struct metric_member *member,
                  const char *folder)
{
    struct metric_span text = {0};
    const char *last_file = "";
    int rc = 0;

    METRICD_EACH_SLOT (slot, batch) {
        const char *file = slot->def->from.data;

        if (!file || slot->def->indom != indom)
            continue;
        if (strcmp(file, last_file) != 0) {
            last_file = file;
            rc = metric_batch_read(batch, &text, "%s%s%s", folder, *folder ? "/" : "", file);
        }
        if (rc == 0 && put_word(slot, member, text))
            continue;
        if (indom) /* one instance's file must not fail the others */
            continue;
        if (rc < 0)
            metric_slot_fail(slot, code_for(rc), "%s%s%s: %s", os_of(batch)->root, folder, file, metric_strerror(rc));
        else
            metric_slot_fail(slot, -EINVAL, "%s%s%s: not a number", os_of(batch)->root, folder, file);
    }
}

static void read_files(struct metric_batch *batch)
{
    os_put_files(batch, NULL, NULL, "");
}

const struct metric_source os_files = {.read = read_files};
