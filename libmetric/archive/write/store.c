/* Committing blocks, and recovering after a crash. */
#include "store.h"

#include "read/volume.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static bool write_at(int fd, const struct metric_buffer *bytes, size_t *done, uint64_t offset)
{
    while (*done < bytes->length) {
        ssize_t put = pwrite(fd, bytes->bytes + *done, bytes->length - *done, (off_t)(offset + *done));
        if (put < 0 && errno != EINTR)
            return false;
        *done += put > 0 ? (size_t)put : 0;
    }
    return true;
}

static int open_to_write(const struct store *store, const char *name, int flags)
{
    return openat(store->folder, name, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | flags, FILE_MODE);
}

int store_append(struct store *store, const struct metric_buffer *records, size_t *done, struct metric_error *err)
{
    return write_at(store->journal, records, done, FILE_HEAD_SIZE)
               ? 0
               : metric_fail_errno(err, "%s/" JOURNAL_NAME, store->path);
}

static uint64_t sealed_from(const struct store *store)
{
    return store->head.volume_length ? store->head.volume_length : FILE_HEAD_SIZE;
}

int store_seal(struct store *store, const void *records, size_t length, struct metric_error *err)
{
    struct block *block = journal_read(records, length, &(struct filter){.help = true});

    if (!block)
        return metric_fail(err, -EBADMSG, "%s/" JOURNAL_NAME ": its rows make no sense, and are lost", store->path);
    store->frame = (struct frame){.offset = sealed_from(store), .first_row = store->head.first_row};
    block_seal(block, &store->frame, &store->help, &store->sealed);
    block_free(block);
    return 0;
}

static bool write_volume_head(const struct store *store, int fd)
{
    struct metric_buffer bytes = {0};

    file_head_put(
        &bytes,
        &(struct file_head){
            .kind = FILE_VOLUME, store->head.flags, store->head.archive, store->head.first_row, store->frame.first});
    bool written = write_at(fd, &bytes, &(size_t){0}, 0);
    metric_buffer_free(&bytes);
    return written;
}

static bool write_index(int fd, uint64_t end)
{
    struct volume volume = {0};
    struct metric_buffer index = {0};

    volume_scan(fd, end, &volume);
    volume_measure(&volume);
    for (size_t i = 0; i < volume.frames.count; i++)
        frame_put(&index, &volume.frames.items[i]);
    frame_put(&index, &(struct frame){FRAME_INDEX, 0, end + index.length, (uint32_t)index.length + FRAME_SIZE,
                                      (uint32_t)(volume.end - volume.start), volume.start, volume.first, volume.last});

    bool written = write_at(fd, &index, &(size_t){0}, end);
    free(volume.frames.items);
    metric_buffer_free(&index);
    return written;
}

/* Whatever lies beyond the committed length is left over from an attempt that failed, and no reader looks at it. */
static int extend_volume(const struct store *store, bool close_volume, struct metric_error *err)
{
    uint64_t start = sealed_from(store);
    int fd = open_to_write(store, store->head.volume, 0), rc = 0;
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || ftruncate(fd, (off_t)store->head.volume_length) < 0 ||
        ((!store->head.volume_length || status.st_size < FILE_HEAD_SIZE) && !write_volume_head(store, fd)) ||
        !write_at(fd, &store->sealed, &(size_t){0}, start) ||
        (close_volume && !write_index(fd, start + store->sealed.length)) || fdatasync(fd) < 0 ||
        (!store->head.volume_length && fsync(store->folder) < 0))
        rc = metric_fail_errno(err, "%s/%s", store->path, store->head.volume);
    if (fd >= 0)
        close(fd);
    return rc;
}

static int replace_journal(struct store *store, const struct file_head *head, struct metric_error *err)
{
    struct metric_buffer bytes = {0};

    unlinkat(store->folder, NEXT_JOURNAL_NAME, 0);
    int fd = open_to_write(store, NEXT_JOURNAL_NAME, O_EXCL), rc = 0;
    file_head_put(&bytes, head);
    if (fd < 0 || !write_at(fd, &bytes, &(size_t){0}, 0) || fdatasync(fd) < 0 ||
        renameat(store->folder, NEXT_JOURNAL_NAME, store->folder, JOURNAL_NAME) < 0)
        rc = metric_fail_errno(err, "%s/" NEXT_JOURNAL_NAME, store->path);
    metric_buffer_free(&bytes);
    if (rc < 0) {
        if (fd >= 0)
            close(fd);
        return rc;
    }
    fsync(store->folder); /* if this fails, so will the next sync of the journal */
    if (store->journal >= 0)
        close(store->journal);
    store->journal = fd;
    store->head = *head;
    return 0;
}

int store_commit(struct store *store, bool close_volume, int64_t next_time, struct metric_error *err)
{
    struct file_head next = store->head;

    if ((store->sealed.length || (close_volume && next.volume_length)) && extend_volume(store, close_volume, err) < 0)
        return err->code;
    if (store->sealed.length) {
        next.first_row += store->frame.rows;
        next.time = store->frame.last;
        next.volume_length = store->frame.offset + store->frame.length;
    }
    if (close_volume) {
        next.flags = store->volume_flags;
        next.volume_length = 0;
        memset(next.volume, 0, sizeof next.volume);
        if (next_time)
            volume_name_make(next.volume, store->volume_number + 1, next_time);
    }
    if (replace_journal(store, &next, err) < 0)
        return err->code;
    metric_buffer_free(&store->sealed);
    if (close_volume) {
        store->volume_number += next_time != 0;
        store->help = (struct help_memory){0};
    }
    return 0;
}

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
    struct journal_survey survey = {.last = store->head.time};
    struct metric_error err;

    if (read_at(fd, records, length, FILE_HEAD_SIZE))
        journal_survey(&survey, records, length, store->head.first_row);
    if (survey.rows && store_seal(store, records, survey.length, &err) < 0)
        warning = metric_strdup(err.text);
    else if (survey.stranded)
        warning = metric_format("%s/" JOURNAL_NAME ": a record is damaged: lost all metrics from %s to %s", store->path,
                                metric_time_format_iso(survey.last ? survey.last : survey.stranded_last).text,
                                metric_time_format_iso(survey.stranded_last).text);
    else if (survey.length < length)
        warning = metric_format("%s/" JOURNAL_NAME ": its end is damaged or cut short: keeping the %u rows before that",
                                store->path, survey.rows);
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

int store_open(struct store *store, const char *path, bool must_be_new, char **warning, struct metric_error *err)
{
    struct volume_names names = {0};
    struct stat journal;

    *store = (struct store){metric_strdup(path), -1, -1, -1};
    if (make_folder(path, err) < 0)
        return err->code;
    if ((store->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return metric_fail_errno(err, "%s", path);
    if ((store->lock = open_to_write(store, LOCK_NAME, 0)) < 0)
        return metric_fail_errno(err, "%s/" LOCK_NAME, path);
    if (fcntl(store->lock, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0)
        return errno == EAGAIN || errno == EACCES
                   ? metric_fail(err, -EBUSY, "%s is being written by another program", path)
                   : metric_fail_errno(err, "cannot lock %s/" LOCK_NAME, path);
    if (volume_names_list(store->folder, &names, err) < 0)
        return metric_wrap(err, "%s", path);
    if (names.count)
        volume_name_parse(names.items[names.count - 1].text, &store->volume_number);

    int rc = must_be_new && (names.count || (fstatat(store->folder, JOURNAL_NAME, &journal, 0) == 0 &&
                                             journal.st_size != FILE_HEAD_SIZE))
                 ? metric_fail(err, -EEXIST, "%s already holds an archive", path)
                 : recover(store, &names, warning, err);
    free(names.items);
    return rc;
}

void store_close(struct store *store)
{
    int fds[] = {store->journal, store->lock, store->folder};

    for (size_t i = 0; i < METRIC_COUNT(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
    metric_buffer_free(&store->sealed);
    free(store->path);
}
