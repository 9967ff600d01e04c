/* The file keep.yaml. */
#include "keep.h"

#include "print.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILE_NAME "keep.yaml"
/* This line marks the file as pmlogger's own. */
#define HEADING "# What pmlogger keeps in this folder, unless it is given other limits."
/* Files without this one are from the first release, which wrote minutes as "m". */
#define SECOND_HEADING "# It rewrites this file when those change."

enum { LARGEST_FILE = 4096 };

static const uint64_t defaults[KEEP_LIMITS] = {METRIC_SECOND * 86400 * 14, 1 << 30, 5};

struct remembered {
    struct keep keep;           /* knows no limit if the file is missing or damaged */
    struct metric_error damage; /* its code is 0 if there is none */
    bool foreign;               /* something that pmlogger did not write has the file's name */
};

int keep_parse(struct keep *keep, enum keep_limit limit, const char *text, struct metric_error *err)
{
    keep->known[limit] = true;
    return limit_parse(limit, text, &keep->limits[limit], err);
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
    limit_format(text, limit, value);
}

/* Migrates a file of the first release, by spelling the age in its second line as it is written now. */
static void migrate(struct metric_buffer *text)
{
    struct metric_span rest = metric_span_of(metric_buffer_text(text)), line;
    struct metric_buffer migrated = {0};
    struct metric_error unused;
    int64_t age;

    if (!metric_span_skip(&rest, HEADING "\nage: ") || !metric_span_line(&rest, &line))
        return;

    /* Any other spelling is a person's. */
    char *spelling = metric_format("%.*s", METRIC_SPAN_ARGS(line));
    if (metric_interval_parse(spelling, &age, &unused) == 0 &&
        strcmp(metric_interval_format(age).text, spelling) == 0) {
        metric_buffer_add_text(&migrated, HEADING "\n");
        add_limit(&migrated, KEEP_AGE, (uint64_t)age);
        metric_buffer_printf(&migrated, "\n%.*s", METRIC_SPAN_ARGS(rest));
        metric_buffer_free(text);
        *text = migrated;
    }
    free(spelling);
}

static int read_file(struct remembered *remembered, const char *path)
{
    struct metric_error *err = &remembered->damage;
    struct metric_config *config = NULL;
    struct metric_buffer text = {0};
    int rc = metric_text_read(&text, path, LARGEST_FILE, err);

    /* An empty one is what a power cut can leave of ours. */
    if (rc < 0 || (text.length && !strstr(text.bytes, HEADING)))
        remembered->foreign = true;
    if (rc == 0) {
        migrate(&text);
        rc = metric_config_parse(&config, path, metric_buffer_text(&text), err);
    }
    if (rc == 0)
        rc = keep_read(&remembered->keep, metric_config_root(config), err);
    metric_config_close(config);
    metric_buffer_free(&text);
    return rc;
}

static struct remembered read_remembered(const char *folder)
{
    char *path = metric_format("%s/" FILE_NAME, folder);
    struct remembered remembered = {0};
    struct stat status;

    if (lstat(path, &status) == 0) {
        remembered.foreign = !S_ISREG(status.st_mode);
        if (!remembered.foreign && read_file(&remembered, path) < 0)
            remembered.keep = (struct keep){0};
    }
    free(path);
    return remembered;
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
    struct remembered remembered = folder ? read_remembered(folder) : (struct remembered){0};
    struct metric_buffer unusual = {0};
    struct keep keep = given;

    if (remembered.damage.code)
        cli_note(cli, "%s", remembered.damage.text);
    for (enum keep_limit i = 0; i < KEEP_LIMITS; i++) {
        if (given.known[i])
            continue;
        if (remembered.keep.known[i]) {
            keep.limits[i] = remembered.keep.limits[i];
        } else if (i == KEEP_FREE || !folder || !has_history(folder)) { /* that one deletes nothing at once */
            keep.limits[i] = defaults[i];
        } else {
            cli_note(cli, "%s has no record of its limit on %s, so it has none until --keep-%s is given", folder,
                     keep_names[i], keep_names[i]);
            continue;
        }
        keep.known[i] = true;
        if (keep.limits[i] != defaults[i]) {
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

static bool write_limits(const char *path, const struct keep *keep)
{
    struct metric_buffer text = {0};

    metric_buffer_add_text(&text, HEADING "\n" SECOND_HEADING "\n");
    for (enum keep_limit i = 0; i < KEEP_LIMITS; i++) {
        if (keep->known[i]) {
            add_limit(&text, i, keep->limits[i]);
            metric_buffer_add_text(&text, "\n");
        }
    }
    bool written = replace_file(path, &text);
    metric_buffer_free(&text);
    return written;
}

static bool same_limits(const struct keep *a, const struct keep *b)
{
    for (enum keep_limit i = 0; i < KEEP_LIMITS; i++)
        if (a->known[i] != b->known[i] || a->limits[i] != b->limits[i])
            return false;
    return true;
}

void keep_remember(const struct cli *cli, const char *folder, const struct keep *keep)
{
    struct remembered before = read_remembered(folder);

    if (same_limits(keep, &before.keep))
        return;

    char *path = metric_format("%s/" FILE_NAME, folder);
    if (before.foreign) {
        cli_note(cli, "%s is not pmlogger's own, so it is left as it is; give the limits again next time", path);
    } else if (!write_limits(path, keep)) {
        cli_note(cli, "cannot write %s: %s; it will try again", path, metric_strerror(-errno));
        unlink(path); /* the old limits may be tighter */
    }
    free(path);
}

void keep_restore(const char *folder, const struct keep *keep)
{
    char *path = metric_format("%s/" FILE_NAME, folder);
    struct stat status;

    if (lstat(path, &status) < 0 && errno == ENOENT)
        write_limits(path, keep);
    free(path);
}

void keep_apply(const struct keep *keep, struct metric_writer_options *options)
{
    options->keep_age = (int64_t)keep->limits[KEEP_AGE];
    options->keep_size = keep->limits[KEEP_SIZE];
    options->keep_free = (unsigned)keep->limits[KEEP_FREE];
}

static void print_line(const char *message, void *unused)
{
    (void)unused;
    print_visible(message);
    putchar('\n');
}

int keep_preview(const struct cli *cli, const char *folder, struct keep given, struct metric_error *err)
{
    struct metric_writer_options options = {.on_delete = print_line};
    struct keep keep = keep_recall(cli, folder, given);
    struct metric_buffer text = {0};

    if (folder)
        metric_buffer_printf(&text, "%s: ", folder);
    metric_buffer_add_text(&text, "the limits are ");
    for (enum keep_limit i = 0; i < KEEP_LIMITS; i++) {
        metric_buffer_add_text(&text, i ? ", " : "");
        if (keep.limits[i])
            add_limit(&text, i, keep.limits[i]);
        else
            metric_buffer_printf(&text, "%s: none", keep_names[i]);
    }
    metric_buffer_add_text(&text, folder ? "" : "; name a folder to see what they would delete");
    print_line(text.bytes, NULL);
    metric_buffer_free(&text);
    if (!folder)
        return 0;

    keep_apply(&keep, &options);
    int count = metric_writer_preview(folder, &options, err);
    if (count < 0)
        return count;
    print_visible(folder);
    if (count)
        printf(": they would delete %d %s now\n", count, count == 1 ? "file" : "files");
    else
        puts(": they would delete nothing now");
    return 0;
}
