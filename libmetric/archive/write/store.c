/* Appending to the journal, and committing blocks. */
#include "store.h"

#include "read/volume.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool write_at(struct store *store, int fd, const struct metric_buffer *bytes, size_t *done, uint64_t offset)
{
    while (*done < bytes->length) {
        size_t left = bytes->length - *done;
        ssize_t put = pwrite(fd, bytes->bytes + *done, left, (off_t)(offset + *done));

        if (put >= 0)
            *done += (size_t)put;
        else if (disk_is_full(errno) && reserve_give_bytes(&store->reserve, left))
            continue;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

int store_open_file(struct store *store, const char *name, int flags)
{
    enum { ATTEMPTS = 3 };
    int fd = -1;

    for (int attempt = 1; attempt <= ATTEMPTS; attempt++) {
        fd = openat(store->folder, name, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | flags, FILE_MODE);
        if (fd >= 0 || !disk_is_full(errno) || attempt == ATTEMPTS || !reserve_give_file(&store->reserve))
            break;
    }
    return fd;
}

int store_append(struct store *store, const struct metric_buffer *records, struct metric_error *err)
{
    if (!write_at(store, store->journal, records, &store->journal_length, FILE_HEAD_SIZE))
        return metric_fail_errno(err, "%s/" JOURNAL_NAME, store->path);
    return 0;
}

int store_sync(struct store *store, struct metric_error *err)
{
    if (fdatasync(store->journal) == 0)
        return 0;

    /* Some file systems find out only now that they are full. */
    if (disk_is_full(errno))
        reserve_give_bytes(&store->reserve, store->journal_length);
    store->journal_length = 0; /* the kernel may have forgotten what it could not write */
    return metric_fail_errno(err, "cannot sync %s/" JOURNAL_NAME, store->path);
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

static bool write_volume_head(struct store *store, int fd)
{
    struct metric_buffer bytes = {0};

    file_head_put(
        &bytes,
        &(struct file_head){
            .kind = FILE_VOLUME, store->head.flags, store->head.archive, store->head.first_row, store->frame.first});
    bool written = write_at(store, fd, &bytes, &(size_t){0}, 0);
    metric_buffer_free(&bytes);
    return written;
}

static bool write_index(struct store *store, int fd, uint64_t end)
{
    struct volume volume = {0};
    struct metric_buffer index = {0};

    volume_scan(fd, end, &volume);
    volume_measure(&volume);
    for (size_t i = 0; i < volume.frames.count; i++)
        frame_put(&index, &volume.frames.items[i]);
    frame_put(&index, &(struct frame){FRAME_INDEX, 0, end + index.length, (uint32_t)index.length + FRAME_SIZE,
                                      (uint32_t)(volume.end - volume.start), volume.start, volume.first, volume.last});

    bool written = write_at(store, fd, &index, &(size_t){0}, end);
    free(volume.frames.items);
    metric_buffer_free(&index);
    return written;
}

/* Whatever lies beyond the committed length is left over from an attempt that failed, and no reader looks at it. */
static bool write_volume(struct store *store, int fd, bool close_volume)
{
    bool is_new = store->head.volume_length == 0;
    uint64_t start = sealed_from(store);
    struct stat status;

    if (fstat(fd, &status) < 0 || ftruncate(fd, (off_t)store->head.volume_length) < 0)
        return false;
    if ((is_new || status.st_size < FILE_HEAD_SIZE) && !write_volume_head(store, fd))
        return false;
    if (!write_at(store, fd, &store->sealed, &(size_t){0}, start))
        return false;
    if (close_volume && !write_index(store, fd, start + store->sealed.length))
        return false;
    if (fdatasync(fd) < 0)
        return false;
    return !is_new || fsync(store->folder) == 0;
}

static int extend_volume(struct store *store, bool close_volume, struct metric_error *err)
{
    int fd = store_open_file(store, store->head.volume, 0);
    int rc = 0;

    if (fd < 0 || !write_volume(store, fd, close_volume))
        rc = metric_fail_errno(err, "%s/%s", store->path, store->head.volume);
    if (fd >= 0)
        close(fd);
    return rc;
}

static int replace_journal(struct store *store, const struct file_head *head, struct metric_error *err)
{
    struct metric_buffer bytes = {0};

    unlinkat(store->folder, NEXT_JOURNAL_NAME, 0);
    file_head_put(&bytes, head);

    int fd = store_open_file(store, NEXT_JOURNAL_NAME, O_EXCL);
    int rc = 0;
    if (fd < 0 || !write_at(store, fd, &bytes, &(size_t){0}, 0) || fdatasync(fd) < 0 ||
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
        reserve_close_deleted(&store->reserve, store->journal);
    store->journal = fd;
    store->journal_length = 0;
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

bool store_delete(struct store *store, const char *name)
{
    int fd = openat(store->folder, name, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    bool deleted = unlinkat(store->folder, name, 0) == 0;

    if (fd >= 0)
        reserve_close_deleted(&store->reserve, fd);
    return deleted;
}

void store_notice(const struct metric_writer_options *options, const char *format, ...)
{
    struct metric_error notice;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(notice.text, sizeof notice.text, format, arguments);
    va_end(arguments);
    if (options->on_notice)
        options->on_notice(notice.text, options->argument);
}
