/* The limits, and the file keep.yaml. */
#include "keep.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <metric/archive.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILE_NAME "keep.yaml"

enum { MIB = 1 << 20, LARGEST_FILE = 4096 };

const char *const keep_names[KEEP_LIMITS] = {"age", "size", "free"};

static const uint64_t defaults[KEEP_LIMITS] = {METRIC_SECOND * 86400 * 14, 1 << 30, 5};

static int parse_percentage(const char *text, uint64_t *percentage, struct metric_error *err)
{
    struct metric_span span = metric_span_trim(metric_span_of(text));

    span.length -= span.length && span.start[span.length - 1] == '%';
    return metric_span_u64(metric_span_trim(span), percentage) && *percentage <= 99
               ? 0
               : metric_fail(err, -EINVAL, "\"%s\" is not a whole percentage from 0 to 99", text);
}

static int parse_size(const char *text, uint64_t *size, struct metric_error *err)
{
    if (metric_size_parse(text, size, err) < 0)
        return err->code;
    return !*size || *size >= MIB
               ? 0
               : metric_fail(err, -ERANGE, "the size to keep must be at least 1MiB, or 0 for no limit");
}

int keep_parse(struct keep *keep, enum keep_limit limit, const char *text, struct metric_error *err)
{
    uint64_t *value = &keep->limits[limit];

    keep->known[limit] = true;
    if (limit == KEEP_AGE)
        return metric_interval_parse(text, (int64_t *)value, err);
    return limit == KEEP_SIZE ? parse_size(text, value, err) : parse_percentage(text, value, err);
}

int keep_read(struct keep *keep, const struct metric_node *node, struct metric_error *err)
{
    struct metric_setting keys[KEEP_LIMITS + 1] = {0};
    const char *texts[KEEP_LIMITS] = {0};

    for (enum keep_limit i = 0; i < KEEP_LIMITS; i++)
        keys[i] = (struct metric_setting){keep_names[i], METRIC_SET_TEXT, i * sizeof *texts};
    if (metric_node_bind(node, keys, texts, err) < 0)
        return err->code;
    for (enum keep_limit i = 0; i < KEEP_LIMITS; i++)
        if (texts[i] && keep_parse(keep, i, texts[i], err) < 0)
            return metric_node_fail(metric_node_get(node, keep_names[i]), err, "%s", err->text);
    return 0;
}

static void add_limit(struct metric_buffer *text, enum keep_limit limit, uint64_t value)
{
    metric_buffer_printf(text, "%s: ", keep_names[limit]);
    if (limit == KEEP_AGE)
        metric_buffer_add_text(text, metric_interval_format((int64_t)value).text);
    else if (limit == KEEP_FREE)
        metric_buffer_printf(text, "%" PRIu64 "%%", value);
    else
        metric_buffer_printf(text, "%" PRIu64 "%s", value % MIB ? value : value / MIB, value % MIB ? "B" : "MiB");
}

/* Knows no limit if the file is missing, or is damaged, which sets `err`. */
static struct keep read_remembered(const char *folder, struct metric_error *err)
{
    char *path = metric_format("%s/" FILE_NAME, folder);
    struct metric_config *config = NULL;
    struct metric_buffer text = {0};
    struct keep keep = {0};
    struct stat status;

    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        (metric_text_read(&text, path, LARGEST_FILE, err) < 0 ||
         metric_config_parse(&config, path, metric_buffer_text(&text), err) < 0 ||
         keep_read(&keep, metric_config_root(config), err) < 0))
        keep = (struct keep){0};
    metric_config_close(config);
    metric_buffer_free(&text);
    free(path);
    return keep;
}

static int find_expiring(const struct metric_block *block, void *unused)
{
    (void)unused;
    return block->expires;
}

/* Whether it holds rows that a limit could delete. */
static bool has_history(const char *folder)
{
    struct metric_context *archive = NULL;
    struct metric_error err;
    bool found = metric_context_open(&archive, &(struct metric_origin){METRIC_ORIGIN_ARCHIVE, folder}, 0, &err) == 0 &&
                 metric_archive_blocks(archive, NULL, false, find_expiring, NULL, &err) != 0;

    metric_context_close(archive);
    return found;
}

struct keep keep_recall(const struct cli *cli, const char *folder, struct keep given)
{
    struct metric_error damage = {0};
    struct keep keep = given, remembered = read_remembered(folder, &damage);
    struct metric_buffer unusual = {0};

    if (damage.code)
        cli_note(cli, "%s", damage.text);
    for (enum keep_limit i = 0; i < KEEP_LIMITS; i++) {
        if (given.known[i])
            continue;
        /* A full disk would harm the machine, so that limit is never left off. */
        keep.known[i] = remembered.known[i] || i == KEEP_FREE || !has_history(folder);
        keep.limits[i] = remembered.known[i] ? remembered.limits[i] : keep.known[i] ? defaults[i] : 0;
        if (!keep.known[i]) {
            cli_note(cli, "%s has no record of its limit on %s, so it has none until --keep-%s is given", folder,
                     keep_names[i], keep_names[i]);
        } else if (keep.limits[i] != defaults[i]) {
            metric_buffer_add_text(&unusual, unusual.length ? ", " : "");
            add_limit(&unusual, i, keep.limits[i]);
        }
    }
    if (unusual.length)
        cli_note(cli, "%s keeps its earlier limits (%s)", folder, unusual.bytes);
    metric_buffer_free(&unusual);
    return keep;
}

static bool replace_file(const char *path, const struct metric_buffer *text)
{
    char *draft = metric_format("%s.next", path);

    unlink(draft);
    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
    if (fd >= 0)
        errno = ENOSPC; /* for a short write */
    bool done = fd >= 0 && write(fd, text->bytes, text->length) == (ssize_t)text->length && fdatasync(fd) == 0 &&
                rename(draft, path) == 0;
    int cause = errno;

    if (fd >= 0)
        close(fd);
    unlink(draft);
    free(draft);
    errno = cause;
    return done;
}

void keep_remember(const struct cli *cli, const char *folder, const struct keep *keep)
{
    struct keep before = read_remembered(folder, &(struct metric_error){0});
    struct metric_buffer text = {0};
    bool changed = false;

    metric_buffer_add_text(&text, "# What pmlogger keeps in this folder, unless it is given other limits.\n");
    for (enum keep_limit i = 0; i < KEEP_LIMITS; i++) {
        changed |= keep->known[i] != before.known[i] || keep->limits[i] != before.limits[i];
        if (keep->known[i]) {
            add_limit(&text, i, keep->limits[i]);
            metric_buffer_add_text(&text, "\n");
        }
    }
    char *path = metric_format("%s/" FILE_NAME, folder);
    if (changed && !replace_file(path, &text)) {
        cli_note(cli, "cannot write %s: %s; give the limits again next time", path, metric_strerror(-errno));
        unlink(path); /* the old ones may be tighter */
    }
    metric_buffer_free(&text);
    free(path);
}
