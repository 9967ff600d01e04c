/* Deleting old volumes, and sharing out the space that the archive may take. */
#include "retention.h"

#include "history.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define UNLIMITED (UINT64_C(1) << 62)

enum {
    MIB = 1 << 20,
    SMALLEST_LIMIT = 16 << 10,
    /* An archive that is younger than this may still grow to it on a short disk, or it would hold next to nothing. */
    SMALL_HISTORY = 64 * MIB,
};

enum reason { KEPT, TOO_OLD, TOO_LARGE, REPLACED };

struct disk {
    uint64_t size, available;
    uint64_t to_leave; /* what the limit wants available */
};

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* Subtracts, but stops at zero. */
static uint64_t less(uint64_t amount, uint64_t taken)
{
    return amount > taken ? amount - taken : 0;
}

bool retention_is_on(const struct metric_writer_options *options)
{
    return options->keep_age || options->keep_size || options->keep_free;
}

static uint64_t size_limit(const struct metric_writer_options *options)
{
    return options->keep_size ? options->keep_size : UNLIMITED;
}

/* The last quarter of the size limit is for the journal, the block that it becomes, and the reserve. */
static uint64_t history_limit(const struct metric_writer_options *options)
{
    return size_limit(options) - size_limit(options) / 4;
}

static struct disk measure_disk(const struct store *store, const struct metric_writer_options *options)
{
    struct statvfs status;

    if (fstatvfs(store->folder, &status) < 0 || !status.f_blocks)
        return (struct disk){UNLIMITED, UNLIMITED};

    /* As df reckons it, leaving out what is kept for root. */
    uint64_t size = (uint64_t)(status.f_blocks - status.f_bfree + status.f_bavail) * status.f_frsize;
    return (struct disk){size, (uint64_t)status.f_bavail * status.f_frsize, size / 100 * options->keep_free};
}

static enum reason reason_to_expire(const struct metric_writer_options *options, const struct old_file *oldest,
                                    uint64_t history_bytes)
{
    if (options->keep_age && oldest->age > options->keep_age)
        return TOO_OLD;
    return history_bytes > history_limit(options) ? TOO_LARGE : KEPT;
}

static void tell_deletion(const struct metric_writer_options *options, const char *folder, const char *verb,
                          const struct old_file *file, enum reason reason)
{
    struct metric_buffer text = {0};

    if (!options->on_delete)
        return;
    metric_buffer_printf(&text, "%s: %s %s, which ended at %s, to ", folder, verb, file->name.text,
                         metric_time_format(file->last, "%F %T %:z").text);
    if (reason == TOO_OLD)
        metric_buffer_printf(&text, "keep no more than %s", metric_interval_format(options->keep_age).text);
    else if (reason == TOO_LARGE)
        metric_buffer_printf(&text, "stay within %.0f MiB", (double)options->keep_size / MIB);
    else
        metric_buffer_add_text(&text, "make room for new samples on a disk that is short of space");
    options->on_delete(text.bytes, options->argument);
    metric_buffer_free(&text);
}

static bool delete_oldest(struct retention *retention, struct store *store, struct history *history, enum reason reason)
{
    struct old_file oldest = history->files.items[0];

    if (!store_delete(store, oldest.name.text))
        return false;
    tell_deletion(retention->options, store->path, "deleted", &oldest, reason);
    retention->deletions++;
    history->bytes -= oldest.size;
    history->files.count--;
    memmove(history->files.items, history->files.items + 1, history->files.count * sizeof oldest);
    return true;
}

static void delete_expired(struct retention *retention, struct store *store, struct history *history)
{
    while (history->files.count) {
        enum reason reason = reason_to_expire(retention->options, &history->files.items[0], history->bytes);

        if (reason == KEPT || !delete_oldest(retention, store, history, reason))
            return;
    }
}

static bool can_spare_oldest(const struct history *history, uint64_t to_hold)
{
    return history->files.count && history->bytes - history->files.items[0].size >= to_hold;
}

/* The most that the journal, its block and the reserve should take, so that they crowd out no history. */
static uint64_t working_limit(const struct retention *retention, const struct disk *disk)
{
    return smaller(size_limit(retention->options) / 4, disk->size / 8);
}

/* Enough for a journal, for its block, and for as many blocks as it takes to make up for any one file. */
static uint64_t reserve_wanted(const struct retention *retention, const struct history *history,
                               const struct disk *disk)
{
    uint64_t journal = larger(retention->largest_journal, BLOCK_BYTES);

    return smaller(2 * journal + history->largest, working_limit(retention, disk));
}

/* A full quota, or a lack of inodes, shows only in a write that was refused. */
static bool is_short(const struct retention *retention, const struct store *store, const struct disk *disk)
{
    return retention->options->keep_free && (disk->available < disk->to_leave || store->reserve.drawn);
}

static void begin_shortage(struct retention *retention, const struct store *store, const struct history *history,
                           const struct disk *disk)
{
    const struct metric_writer_options *options = retention->options;
    uint64_t room = disk->available + store->reserve.size + store->journal_length;
    uint64_t small_history = smaller(smaller(room / 4, SMALL_HISTORY), history_limit(options));

    retention->short_of_space = true;
    retention->held = larger(history->bytes, small_history);
    retention->least_held = retention->held - retention->held / 4;
    retention->budget = history->bytes + store->reserve.size + store->journal_length;
    if (store->reserve.drawn)
        store_notice(options, "%s: the disk is full; recording goes on, but the archive has stopped growing",
                     store->path);
    else
        store_notice(options, "%s: less than %u%% of the disk is free; recording goes on, but the archive has %s",
                     store->path, options->keep_free,
                     history->bytes < small_history ? "little room to grow" : "stopped growing");
}

/* It takes room for a whole reserve besides, or the archive's own growth would begin the next shortage at once. */
static void end_shortage_if_over(struct retention *retention, struct store *store, const struct disk *disk,
                                 uint64_t wanted)
{
    if (disk->available < disk->to_leave + wanted || !reserve_resize(&store->reserve, wanted))
        return;
    store->reserve.drawn = false;
    if (retention->short_of_space)
        store_notice(retention->options, "%s: the disk has room again", store->path);
    retention->short_of_space = false;
}

static void share_out_space(struct retention *retention, struct store *store, const struct history *history,
                            uint64_t wanted)
{
    struct disk disk = measure_disk(store, retention->options);
    uint64_t room = disk.available + store->reserve.size + store->journal_length;
    uint64_t third = working_limit(retention, &disk) / 3;
    uint64_t reserve = smaller(wanted, larger(room / 2, store->reserve.size)); /* others need room too */

    retention->journal_limit = larger(smaller(third, room / 2), SMALLEST_LIMIT);
    retention->file_limit = larger(third, SMALLEST_LIMIT);
    retention->working_space = size_limit(retention->options) / 4;
    if (retention->short_of_space) {
        retention->budget = larger(retention->budget, retention->held + smaller(wanted, room / 2));
        retention->budget = smaller(retention->budget, size_limit(retention->options));
        retention->working_space = less(retention->budget, history->bytes);
        retention->file_limit = larger(smaller(third, retention->held / FILES_AT_LEAST), SMALLEST_LIMIT);
        reserve = retention->working_space;
    }
    reserve_resize(&store->reserve, smaller(reserve, less(retention->working_space, store->journal_length)));
}

static struct history read_history(const struct retention *retention, const struct store *store)
{
    return history_read(store->folder, &store->head, retention->now, retention->options->keep_age);
}

void retention_apply(struct retention *retention, struct store *store)
{
    if (!retention_is_on(retention->options))
        return;

    struct history history = read_history(retention, store);
    delete_expired(retention, store, &history);

    struct disk disk = measure_disk(store, retention->options);
    uint64_t wanted = reserve_wanted(retention, &history, &disk);
    if (retention->short_of_space || store->reserve.drawn)
        end_shortage_if_over(retention, store, &disk, wanted);
    if (!retention->short_of_space && is_short(retention, store, &disk))
        begin_shortage(retention, store, &history, &disk);
    while (retention->short_of_space && can_spare_oldest(&history, retention->held))
        if (!delete_oldest(retention, store, &history, REPLACED))
            break;
    share_out_space(retention, store, &history, wanted);
    free(history.files.items);
}

void retention_follow(struct retention *retention, struct store *store)
{
    if (!retention_is_on(retention->options))
        return;

    struct disk disk = measure_disk(store, retention->options);
    retention->largest_journal = larger(retention->largest_journal, store->journal_length);
    if (!retention->short_of_space && is_short(retention, store, &disk))
        retention_apply(retention, store);

    uint64_t left_for_reserve = less(retention->working_space, store->journal_length);
    if (store->reserve.size > left_for_reserve)
        reserve_resize(&store->reserve, left_for_reserve);
}

/* The bytes of the oldest files that may go before their time. */
static uint64_t spare_bytes(const struct history *history, uint64_t to_hold)
{
    uint64_t spare = 0;

    for (size_t i = 0; i < history->files.count && history->bytes - spare - history->files.items[i].size >= to_hold;
         i++)
        spare += history->files.items[i].size;
    return spare;
}

bool retention_make_room(struct retention *retention, struct store *store, uint64_t needed)
{
    uint64_t deletions = retention->deletions;

    retention_apply(retention, store);
    if (retention->deletions > deletions)
        return true;
    if (!retention->short_of_space)
        return false;

    struct history history = read_history(retention, store);
    uint64_t spare = spare_bytes(&history, retention->least_held);
    uint64_t at_hand = measure_disk(store, retention->options).available + store->reserve.size;
    bool deleted = spare && at_hand + spare >= needed && delete_oldest(retention, store, &history, REPLACED);
    if (deleted)
        retention->held = smaller(retention->held, history.bytes);
    free(history.files.items);
    return deleted;
}

int retention_preview(const char *folder, const struct metric_writer_options *options, struct metric_error *err)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        return errno == ENOENT ? 0 : metric_fail_errno(err, "%s", folder);

    /* A writer that starts closes the open volume first, so here none is open. */
    struct file_head journal = {.archive = store_identity(fd)};
    struct history history = history_read(fd, &journal, metric_time_now(), options->keep_age);
    int count = 0;
    for (size_t i = 0; i < history.files.count; i++) {
        const struct old_file *oldest = &history.files.items[i];
        enum reason reason = reason_to_expire(options, oldest, history.bytes);

        if (reason == KEPT)
            break;
        tell_deletion(options, folder, "would delete", oldest, reason);
        history.bytes -= oldest->size;
        count++;
    }
    free(history.files.items);
    close(fd);
    return count;
}
