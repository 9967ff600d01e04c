/* Opening an archive to write: locking it, recovering from a crash, and noticing that its files were taken away. */
#include "store.h"

#include "read/volume.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

/* Without a journal, the newest volume that has rows says where the archive has got to. */
static void resume_from_volumes(struct store *store, const struct volume_names *names)
{
    struct metric_error unused;

    store->head = (struct file_head){.kind = FILE_JOURNAL};
    for (size_t i = names->count; i-- > 0 && !store->head.time;) {
        struct volume volume = {0};
        struct file_head head;
        uint64_t size;
        int fd = open_regular(store->folder, names->items[i].text, &size, &unused);

        if (fd < 0)
            continue;
        file_head_read(fd, FILE_VOLUME, &head, &unused);
        volume_scan(fd, size, &volume);
        volume_measure(&volume);
        store->head = (struct file_head){.kind = FILE_JOURNAL, 0, head.archive, volume.end, volume.last};
        free(volume.frames.items);
        close(fd);
    }
    while (!store->head.archive)
        if (getrandom(&store->head.archive, sizeof store->head.archive, GRND_NONBLOCK) < 0)
            store->head.archive = (uint64_t)metric_time_now();
}

static char *seal_leftovers(struct store *store, int fd, uint64_t size)
{
    size_t length = (size > LARGEST_PART ? LARGEST_PART : size) - FILE_HEAD_SIZE;
    char *records = metric_alloc(length, 1), *warning = NULL;
    struct journal_span good = {.last = store->head.time};
    struct metric_error err;

    if (read_at(fd, records, length, FILE_HEAD_SIZE))
        journal_measure(&good, records, length, store->head.first_row);
    if (good.rows && store_seal(store, records, good.length, &err) < 0)
        warning = metric_strdup(err.text);
    else if (good.stranded)
        warning = metric_format("%s/" JOURNAL_NAME ": a record is damaged: lost all metrics from %s to %s", store->path,
                                metric_time_format_iso(good.last ? good.last : good.stranded_last).text,
                                metric_time_format_iso(good.stranded_last).text);
    else if (good.length < length)
        warning = metric_format("%s/" JOURNAL_NAME ": its end is damaged or cut short: keeping the %u rows before that",
                                store->path, good.rows);
    free(records);
    return warning;
}

/* A volume that is shorter than the journal says goes on after its last whole block. Making up the difference would
 * write, and then search, a hole of any size. Returns a warning, or NULL. */
static char *fit_to_volume(struct store *store)
{
    struct metric_error unused;
    struct volume volume = {0};
    uint64_t size = 0;
    int fd = open_regular(store->folder, store->head.volume, &size, &unused);
    bool is_short = size < store->head.volume_length && (fd >= 0 || fd == -ENOENT);

    if (is_short) {
        volume_scan(fd, size, &volume);
        const struct frame *last = volume.frames.count ? &volume.frames.items[volume.frames.count - 1] : NULL;
        store->head.volume_length = last ? last->offset + last->length : FILE_HEAD_SIZE;
        free(volume.frames.items);
    }
    if (fd >= 0)
        close(fd);
    return is_short ? metric_format("%s/%s is missing or cut short: lost all metrics at its end, up to %s", store->path,
                                    store->head.volume, metric_time_format_iso(store->head.time).text)
                    : NULL;
}

/* It may not even be ours, so it is kept. */
static int set_aside(struct store *store, char **warning, struct metric_error *err)
{
    char name[64];

    snprintf(name, sizeof name, JOURNAL_NAME ".damaged-%" PRId64, metric_time_now());
    if (renameat(store->folder, JOURNAL_NAME, store->folder, name) < 0)
        return metric_fail_errno(err, "cannot move it aside");
    *warning = metric_format("%s/" JOURNAL_NAME ": %s; it is now called %s", store->path, err->text, name);
    return 0;
}

static int recover(struct store *store, const struct volume_names *names, char **warning, struct metric_error *err)
{
    uint64_t size = 0, due = 0;
    int fd = open_regular(store->folder, JOURNAL_NAME, &size, err);
    int rc = fd < 0 ? fd : file_head_read(fd, FILE_JOURNAL, &store->head, err);
    struct file_head head = store->head;

    if (rc == 0 && volume_name_parse(head.volume, &due) && due >= store->volume_number) {
        store->volume_number = due;
        char *of_volume = fit_to_volume(store), *of_journal = seal_leftovers(store, fd, size);
        *warning = of_volume && of_journal ? metric_format("%s; %s", of_volume, of_journal)
                                           : metric_strdup(of_volume ? of_volume : of_journal);
        free(of_volume);
        free(of_journal);
    } else {
        resume_from_volumes(store, names);
        if (rc == 0 && !head.volume[0] && head.first_row >= store->head.first_row)
            store->head = head;
    }
    if (fd >= 0)
        close(fd);
    if (rc == -EBADMSG)
        rc = set_aside(store, warning, err);
    return rc == 0 || rc == -ENOENT ? 0 : metric_wrap(err, "%s/" JOURNAL_NAME, store->path);
}

static int make_folder(const char *path, struct metric_error *err)
{
    char *copy = metric_strdup(path);

    for (char *slash = strchr(copy, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(copy, FOLDER_MODE);
        *slash = '/';
    }
    free(copy);
    return mkdir(path, FOLDER_MODE) == 0 || errno == EEXIST ? 0 : metric_fail_errno(err, "cannot create %s", path);
}

/* The folder itself is locked too, since nobody can remove that lock and leave the archive. */
static int take_lock(struct store *store, struct metric_error *err)
{
    bool busy = flock(store->folder, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;

    if (!busy) {
        store->lock = store_open_file(store, LOCK_NAME, 0);
        if (store->lock < 0)
            return metric_fail_errno(err, "%s/" LOCK_NAME, store->path);
        if (fcntl(store->lock, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
            return 0;
        busy = errno == EAGAIN || errno == EACCES;
    }
    if (busy)
        return metric_fail(err, -EBUSY, "%s is being written by another program", store->path);
    return metric_fail_errno(err, "cannot lock %s/" LOCK_NAME, store->path);
}

static bool has_journal_rows(const struct store *store)
{
    struct stat journal;

    return fstatat(store->folder, JOURNAL_NAME, &journal, 0) == 0 && journal.st_size != FILE_HEAD_SIZE;
}

int store_open(struct store *store, const char *path, bool must_be_new, char **warning, struct metric_error *err)
{
    struct volume_names names = {0};

    *store = (struct store){metric_strdup(path), -1, -1, -1};
    if (make_folder(path, err) < 0)
        return err->code;
    store->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->folder < 0)
        return metric_fail_errno(err, "%s", path);
    if (take_lock(store, err) < 0)
        return err->code;
    reserve_open(&store->reserve, store->folder);
    if (volume_names_list(store->folder, &names, err) < 0)
        return metric_wrap(err, "%s", path);
    if (names.count)
        volume_name_parse(names.items[names.count - 1].text, &store->volume_number);

    int rc;
    if (must_be_new && (names.count || has_journal_rows(store)))
        rc = metric_fail(err, -EEXIST, "%s already holds an archive", path);
    else
        rc = recover(store, &names, warning, err);
    free(names.items);
    return rc;
}

static void close_files(struct store *store)
{
    int *fds[] = {&store->journal, &store->lock, &store->folder};

    reserve_close(&store->reserve);
    for (size_t i = 0; i < METRIC_COUNT(fds); i++) {
        if (*fds[i] >= 0)
            close(*fds[i]);
        *fds[i] = -1;
    }
}

void store_close(struct store *store)
{
    close_files(store);
    metric_buffer_free(&store->sealed);
    free(store->path);
}

/* Whether the name no longer leads to the open file. A failure of the disk is no proof of that. */
static bool is_displaced(int folder, const char *name, int fd)
{
    struct stat named, held;

    if (fstatat(folder, name, &named, 0) < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ESTALE;
    return fstat(fd, &held) == 0 && (named.st_ino != held.st_ino || named.st_dev != held.st_dev);
}

static bool is_volume_removed(const struct store *store)
{
    struct stat status;

    if (store->head.volume_length <= FILE_HEAD_SIZE)
        return false;
    if (fstatat(store->folder, store->head.volume, &status, 0) < 0)
        return errno == ENOENT;
    return (uint64_t)status.st_size < store->head.volume_length;
}

enum store_state store_inspect(const struct store *store)
{
    if (store->folder < 0)
        return STORE_JOURNAL_REMOVED;
    if (is_volume_removed(store))
        return STORE_VOLUME_REMOVED;
    if (store->journal >= 0 && is_displaced(store->folder, JOURNAL_NAME, store->journal))
        return STORE_JOURNAL_REMOVED;
    if (is_displaced(store->folder, LOCK_NAME, store->lock))
        return STORE_LOCK_REMOVED;
    return is_displaced(AT_FDCWD, store->path, store->folder) ? STORE_MOVED : STORE_WHOLE;
}

/* To readers that follow it, the archive then looks as if retention had deleted its older files. */
static void carry_on_from(struct store *fresh, const struct store *before)
{
    bool is_empty = fresh->volume_number == 0 && fresh->head.first_row == 0;
    bool is_behind = fresh->head.archive == before->head.archive && !fresh->head.volume[0] &&
                     fresh->head.first_row <= before->head.first_row;

    if (!is_empty && !is_behind)
        return;
    fresh->head.archive = before->head.archive;
    fresh->head.first_row = before->head.first_row;
    fresh->head.time = before->head.time;
    if (before->volume_number > fresh->volume_number)
        fresh->volume_number = before->volume_number;
}

int store_reopen(struct store *store, bool *same_journal, struct metric_error *err)
{
    struct store fresh;
    char *warning = NULL; /* whatever it has lost, readers will report */

    close_files(store);
    int rc = store_open(&fresh, store->path, false, &warning, err);
    free(warning);
    if (rc < 0) {
        store_close(&fresh);
        return rc;
    }
    *same_journal = fresh.head.volume[0] && strcmp(fresh.head.volume, store->head.volume) == 0 &&
                    fresh.head.archive == store->head.archive && fresh.head.first_row == store->head.first_row;
    carry_on_from(&fresh, store);
    fresh.volume_flags = store->volume_flags;
    store_close(store);
    *store = fresh;
    return 0;
}

uint64_t store_identity(int folder)
{
    struct volume_names names = {0};
    struct store store = {.folder = folder};
    struct metric_error unused;
    int fd = open_regular(folder, JOURNAL_NAME, &(uint64_t){0}, &unused);

    if (fd >= 0) {
        file_head_read(fd, FILE_JOURNAL, &store.head, &unused);
        close(fd);
    }
    if (!store.head.archive && volume_names_list(folder, &names, &unused) == 0)
        resume_from_volumes(&store, &names);
    free(names.items);
    return store.head.archive;
}
