/* Reading the table of mounts: mountinfo, or else the older /proc/mounts. */
#include "mounts.h"

#include <stdlib.h>

bool os_has_option(const char *options, const char *word)
{
    struct metric_span rest = metric_span_of(options), option;

    while ((option = metric_span_word(&rest, ",")).length)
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

    take(&line, arena); /* its id */
    take(&line, arena); /* its parent's */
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

int os_mounts_load(struct metric_batch *batch, struct os_mounts *mounts)
{
    const struct os *os = os_of(batch);
    struct metric_span text, line;

    /* From a container, "self" in the host's /proc would show the container's mounts. */
    bool prefer_init = os->init_mounts || (os->live && *os->root);
    bool detailed = (prefer_init && metric_batch_read(batch, &text, "/proc/1/mountinfo") == 0) ||
                    metric_batch_read(batch, &text, "/proc/self/mountinfo") == 0 ||
                    metric_batch_read(batch, &text, "/proc/1/mountinfo") == 0;
    int rc = detailed || metric_batch_read(batch, &text, "/proc/self/mounts") == 0
                 ? 0
                 : metric_batch_read(batch, &text, "/proc/mounts");
    if (rc < 0)
        return rc;
    while (metric_span_line(&text, &line)) {
        struct os_mount mount = (detailed ? parse_mountinfo : parse_mounts)(line, &mounts->arena);

        mount.read_only |= os_has_option(mount.options, "ro");
        if (*mount.type && *mount.folder == '/')
            METRIC_PUSH(mounts->list, mount);
    }
    return 0;
}

bool os_mounts_read(struct metric_batch *batch, struct os_mounts *mounts)
{
    int rc = os_mounts_load(batch, mounts);

    if (rc < 0)
        os_fail(batch, rc, "/proc/self/mountinfo");
    return rc == 0;
}

void os_mounts_free(struct os_mounts *mounts)
{
    free(mounts->list.items);
    metric_arena_free(&mounts->arena);
}
