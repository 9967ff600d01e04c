/* Deleting old volumes: by age, by total size, and to keep some of the disk free. */
#include "store.h"

#include "read/volume.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum reason { WANTED, TOO_OLD, TOO_LARGE, DISK_LOW };

struct candidate {
    const char *name;
    uint64_t size;
    int64_t last;
};

/* Bytes that can be used before the disk is too full; negative if it is already. */
static int64_t spare_bytes(const struct store *store, const struct metric_writer_options *options)
{
    struct statvfs disk;

    if (!options->keep_free || fstatvfs(store->folder, &disk) < 0 || !disk.f_blocks)
        return INT64_MAX / 2;
    /* As df reckons it, leaving out what is reserved for root. */
    double usable = (double)(disk.f_blocks - disk.f_bfree + disk.f_bavail);
    return (int64_t)(((double)disk.f_bavail - usable * options->keep_free / 100) * (double)disk.f_frsize);
}

bool retention_disk_is_low(const struct store *store, const struct metric_writer_options *options)
{
    return spare_bytes(store, options) < 0;
}

/* Only a regular file whose header says that it expires, and that it belongs to this archive, may be deleted. */
static bool examine(const struct store *store, struct candidate *candidate)
{
    int fd = openat(store->folder, candidate->name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct metric_error unused;
    struct file_head head;
    struct stat status;
    struct frame end;

    if (fd < 0)
        return false;
    bool ours = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
                file_head_read(fd, FILE_VOLUME, &head, &unused) == 0 && head.archive == store->head.archive &&
                (head.flags & VOLUME_EXPIRES);
    if (ours) {
        candidate->size = (uint64_t)status.st_size;
        candidate->last = volume_read_end(fd, candidate->size, &end) ? end.last : head.time + 86400 * METRIC_SECOND;
    }
    close(fd);
    return ours;
}

static void tell(const struct store *store, const struct metric_writer_options *options,
                 const struct candidate *deleted, enum reason reason)
{
    struct metric_buffer text = {0};

    metric_buffer_printf(&text, "%s: deleted %s, which ended at %s, to ", store->path, deleted->name,
                         metric_time_format(deleted->last, "%F %T %:z").text);
    if (reason == TOO_OLD)
        metric_buffer_printf(&text, "keep no more than %s", metric_interval_format(options->keep_age).text);
    else if (reason == TOO_LARGE)
        metric_buffer_printf(&text, "stay within %.0f MiB", (double)options->keep_size / (1 << 20));
    else
        metric_buffer_printf(&text, "leave %u%% of the disk free", options->keep_free);
    options->on_delete(text.bytes, options->argument);
    metric_buffer_free(&text);
}

struct room retention_apply(const struct store *store, const struct metric_writer_options *options, int64_t now)
{
    struct volume_names names = {0};
    struct metric_error unused;
    METRIC_VECTOR(struct candidate) closed = {0};
    uint64_t deletable = 0;
    int64_t spare = spare_bytes(store, options);

    volume_names_list(store->folder, &names, &unused);
    for (size_t i = 0; i < names.count; i++) {
        struct candidate candidate = {names.items[i].text};
        if (strcmp(candidate.name, store->head.volume) != 0 && examine(store, &candidate)) {
            METRIC_PUSH(closed, candidate);
            deletable += candidate.size;
        }
    }

    /* If something else has filled the disk past all help, the history that may explain it is kept. */
    bool can_help = spare + (int64_t)deletable >= 0;
    /* A quarter of the limit is left for the journal, and for its block beside it. */
    uint64_t total = deletable + store->head.volume_length, limit = options->keep_size - options->keep_size / 4;
    for (size_t i = 0; i < closed.count; i++) {
        const struct candidate *oldest = &closed.items[i];
        enum reason reason = options->keep_age && now - oldest->last > options->keep_age ? TOO_OLD
                             : options->keep_size && total > limit                       ? TOO_LARGE
                             : spare < 0 && can_help                                     ? DISK_LOW
                                                                                         : WANTED;

        if (reason == WANTED || unlinkat(store->folder, oldest->name, 0) < 0)
            break;
        if (options->on_delete)
            tell(store, options, oldest, reason);
        total -= oldest->size;
        spare += (int64_t)oldest->size;
    }
    free(closed.items);
    free(names.items);

    uint64_t allowance = total + (spare > 0 ? (uint64_t)spare : 0);
    return (struct room){spare >= 0,
                         options->keep_size && options->keep_size < allowance ? options->keep_size : allowance};
}
