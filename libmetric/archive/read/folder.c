/* A folder: its volumes, and the journal that holds the rows after theirs.
 *
 * Readers take no lock and change nothing, while a writer may be moving rows from the journal into a volume. The
 * journal's header says how much of the open volume is committed, and the writer replaces the journal with a rename. So
 * we open the journal first, read the volume only as far as it says, and begin again if it was replaced meanwhile.
 * Rows are numbered through the whole archive, so a jump in the numbers shows what is missing, and between what times.
 */
#include "format/journal.h"
#include "volume.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OPEN_ATTEMPTS = 8 };

struct journal_volume {
    struct volume public;
    struct file_head head;
    struct metric_buffer records;
    struct journal_span good;
    struct journal_digest digest;
};

struct folder {
    char *path;
    int fd, journal_fd;
    size_t first_volume; /* in the timeline */
    uint64_t base, journal_size;
    struct journal_volume *journal; /* the timeline owns it */
    bool rows_known;                /* the next three are those of the last volume that was added */
    uint64_t next_row;
    int64_t last_time;
    const char *fault; /* if set, this file is to blame for any rows that are missing next: */
    char suspect[PATH_MAX];
};

static struct block *read_journal(struct timeline *timeline __attribute__((unused)), struct volume *volume,
                                  const struct frame *frame __attribute__((unused)), const struct filter *filter)
{
    struct journal_volume *journal = (struct journal_volume *)volume;

    return journal_read(journal->records.bytes, journal->good.length, filter);
}

static struct block *resume_journal(struct volume *volume, uint32_t row, const struct filter *filter)
{
    struct journal_volume *journal = (struct journal_volume *)volume;

    return journal_read_from(&journal->digest, journal->records.bytes, journal->good.length, row, filter);
}

static void describe_journal(struct timeline *timeline, struct volume *volume, struct desc_search *search)
{
    struct block *block = read_journal(timeline, volume, NULL, &search->filter);

    for (size_t i = block ? block->metric_count : 0; i-- > 0;)
        desc_search_offer(search, &block->metrics[i].desc);
    block_free(block);
}

static void close_journal(struct volume *volume)
{
    metric_buffer_free(&((struct journal_volume *)volume)->records);
    journal_digest_free(&((struct journal_volume *)volume)->digest);
}

static const struct volume_ops journal_ops = {
    .describe = describe_journal, .read = read_journal, .close = close_journal, .resume = resume_journal};

/* Reads whatever follows the last whole record. */
static void extend_journal(struct folder *folder, uint64_t size)
{
    struct journal_volume *journal = folder->journal;
    struct journal_span *good = &journal->good;
    struct volume *volume = &journal->public;
    size_t known = good->length;

    journal->records.length = known;
    folder->journal_size = size;
    if (size > LARGEST_PART)
        size = LARGEST_PART;
    if (size > FILE_HEAD_SIZE + known) {
        size_t more = size - FILE_HEAD_SIZE - known;
        if (read_at(folder->journal_fd, metric_buffer_reserve(&journal->records, more), more, FILE_HEAD_SIZE + known))
            journal->records.length += more;
    }
    journal_measure(good, journal->records.bytes, journal->records.length, journal->head.first_row);
    volume->frames.count = 0;
    volume->end = volume->start + good->rows;
    volume->first = good->first;
    volume->last = good->last;

    /* The first entry of the first record says whether the clock was set. */
    bool stepped = good->length > RECORD_HEAD_SIZE && journal->records.bytes[RECORD_HEAD_SIZE] == ENTRY_STEP;
    if (good->rows)
        METRIC_PUSH(volume->frames,
                    (struct frame){FRAME_BLOCK, stepped ? FRAME_STEPPED : 0, FILE_HEAD_SIZE, (uint32_t)good->length,
                                   good->rows, journal->head.first_row, good->first, good->last});
}

static bool has_writer(const struct folder *folder)
{
    struct metric_error unused;
    struct flock lock = {.l_type = F_RDLCK};
    int fd = open_regular(folder->fd, LOCK_NAME, &(uint64_t){0}, &unused);
    bool locked = fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;

    if (fd >= 0)
        close(fd);
    return locked;
}

static void check_journal(struct timeline *timeline, const struct folder *folder, bool written)
{
    const struct journal_volume *journal = folder->journal;
    const struct journal_span *good = &journal->good;
    int64_t last_good = FARTHEST_TIME;

    if (good->rows)
        last_good = good->last;
    else if (journal->head.time)
        last_good = journal->head.time;
    if (good->stranded)
        timeline_note_loss(timeline, journal->public.path, "a record is damaged", "all metrics", last_good,
                           good->stranded_last);
    else if (FILE_HEAD_SIZE + good->length < folder->journal_size && !written)
        timeline_note_loss(timeline, journal->public.path, "its end is damaged or cut short", "all metrics", last_good,
                           FARTHEST_TIME);
}

static int64_t last_known_time(const struct folder *folder)
{
    return folder->rows_known ? folder->last_time : FARTHEST_TIME;
}

/* Sets the volume's positions, and reports any rows that are missing before it. */
static void append(struct timeline *timeline, struct folder *folder, struct volume *volume, int64_t resumed)
{
    bool rows_are_missing = folder->rows_known ? volume->start > folder->next_row : folder->fault != NULL;

    if (folder->rows_known && volume->start < folder->next_row)
        folder->base += folder->next_row - volume->start + 1; /* it has come from another archive */
    else if (rows_are_missing && folder->fault)
        timeline_note_loss(timeline, folder->suspect, folder->fault, "all metrics", last_known_time(folder), resumed);
    else if (rows_are_missing)
        timeline_note_loss(timeline, folder->path, "a file is missing", "all metrics", folder->last_time, resumed);
    folder->fault = NULL;
    folder->rows_known = true;
    folder->next_row = volume->end;
    folder->last_time = volume->last;
    volume->base = folder->base;
    volume->start += folder->base;
    volume->end += folder->base;
    METRIC_PUSH(timeline->volumes, volume);
}

static void suspect(struct folder *folder, const char *path, const char *fault)
{
    snprintf(folder->suspect, sizeof folder->suspect, "%s", path);
    folder->fault = fault;
}

static int add_volume(struct timeline *timeline, struct folder *folder, const char *name, uint64_t limit,
                      struct metric_error *err)
{
    char *path = metric_format("%s/%s", folder->path, name);
    struct volume_report report;
    struct volume *volume;
    int rc = volume_open(&volume, timeline, path, limit, &report, err);

    if (rc < 0 && rc != -ENOENT) {
        timeline_note(timeline, rc != -ENOTSUP, "%s", err->text);
        suspect(folder, path, "it cannot be read");
    } else if (rc == 0) {
        if (!folder->rows_known && !folder->fault && report.head.version) {
            folder->rows_known = true;
            folder->next_row = report.head.first_row;
            folder->last_time = report.head.time;
        }
        if (report.fault && !folder->fault && (report.head.version || volume->start == volume->end))
            suspect(folder, path, report.fault);
        if (volume->start < volume->end) {
            append(timeline, folder, volume, volume->first);
            if (report.fault)
                suspect(folder, path, report.fault);
        } else {
            METRIC_PUSH(timeline->volumes, volume);
            timeline_drop_volumes(timeline, timeline->volumes.count - 1);
        }
    }
    free(path);
    return rc;
}

static void add_journal(struct timeline *timeline, struct folder *folder, const struct file_head *head, uint64_t size)
{
    struct journal_volume *journal = metric_alloc(1, sizeof *journal);
    bool written = has_writer(folder);

    folder->journal = journal;
    journal->head = *head;
    journal->public = (struct volume){&journal_ops,   metric_format("%s/" JOURNAL_NAME, folder->path),
                                      "metricd 1",    .start = head->first_row,
                                      .listed = true, .expires = head->flags & VOLUME_EXPIRES};
    extend_journal(folder, size);
    check_journal(timeline, folder, written);
    append(timeline, folder, &journal->public, head->time);
}

/* Opens the journal before it lists the volumes, so that no row can slip from the one to the others unseen. */
static int open_journal(struct timeline *timeline, struct folder *folder, struct file_head *head, uint64_t *size,
                        struct metric_error *err)
{
    int rc = open_regular(folder->fd, JOURNAL_NAME, size, err);

    folder->journal_fd = rc;
    if (rc >= 0)
        rc = file_head_read(folder->journal_fd, FILE_JOURNAL, head, err);
    if (rc == -EBADMSG || rc == -ENOENT)
        return rc;
    if (rc < 0) {
        metric_wrap(err, "%s/" JOURNAL_NAME, folder->path);
        timeline_note(timeline, rc != -ENOTSUP, "%s", err->text);
    }
    return rc;
}

static int load(struct timeline *timeline, struct folder *folder, struct metric_error *err)
{
    struct volume_names names = {0};
    struct file_head head = {0};
    uint64_t size = 0, due = 0, newest = 0;
    int journal = open_journal(timeline, folder, &head, &size, err);
    int rc = journal;
    struct metric_error fault = *err;

    if (volume_names_list(folder->fd, &names, err) < 0)
        return metric_wrap(err, "%s", folder->path);
    if (names.count)
        volume_name_parse(names.items[names.count - 1].text, &newest);
    bool stale = volume_name_parse(head.volume, &due) && due < newest; /* as in a copy of a running archive */

    for (size_t i = 0; i < names.count; i++) {
        bool is_open = !stale && strcmp(names.items[i].text, head.volume) == 0;

        if (is_open && !head.volume_length)
            continue; /* nothing in it is committed yet */

        int opened = add_volume(timeline, folder, names.items[i].text, is_open ? head.volume_length : UINT64_MAX, err);
        if (opened < 0 && opened != -ENOENT)
            rc = opened;
    }
    free(names.items);

    if (journal == 0 && !stale && (head.volume[0] || !folder->rows_known || head.first_row >= folder->next_row)) {
        add_journal(timeline, folder, &head, size);
    } else if (journal == -EBADMSG) {
        char *path = metric_format("%s/" JOURNAL_NAME, folder->path);
        timeline_note_loss(timeline, path, fault.text, size > FILE_HEAD_SIZE ? "all metrics" : "any metrics",
                           last_known_time(folder), FARTHEST_TIME);
        free(path);
    } else if (folder->fault) {
        timeline_note_loss(timeline, folder->suspect, folder->fault, "any metrics", last_known_time(folder),
                           FARTHEST_TIME);
    }
    /* Files that are unreadable or too new are a failure only if nothing else is there. */
    for (size_t i = folder->first_volume; i < timeline->volumes.count; i++)
        if (timeline->volumes.items[i]->start < timeline->volumes.items[i]->end)
            return 0;
    return rc == -EBADMSG || rc == -ENOENT ? 0 : rc;
}

static bool journal_is_replaced(const struct folder *folder, uint64_t *size)
{
    struct stat named, held;

    if (fstatat(folder->fd, JOURNAL_NAME, &named, 0) < 0)
        return false;
    *size = (uint64_t)named.st_size;
    if (folder->journal_fd < 0)
        return folder->journal_fd == -ENOENT;
    return fstat(folder->journal_fd, &held) == 0 && held.st_ino != named.st_ino;
}

/* If the writer seals a block meanwhile, what looked like damage was not. On a full disk, it has also emptied the
 * journal that was being read. */
static int load_settled(struct timeline *timeline, struct folder *folder, struct metric_error *err)
{
    size_t notes = timeline->notes.count;

    for (int attempt = 1;; attempt++) {
        timeline_drop_volumes(timeline, folder->first_volume);
        if (folder->journal_fd >= 0)
            close(folder->journal_fd);
        *folder = (struct folder){folder->path, folder->fd, -1, folder->first_volume,
                                  folder->base / PART_POSITIONS * PART_POSITIONS};

        int rc = load(timeline, folder, err);
        if (attempt == OPEN_ATTEMPTS || !journal_is_replaced(folder, &(uint64_t){0}))
            return rc;
        timeline->notes.count = notes;
        table_free(&timeline->note_texts);
    }
}

int folder_open(struct timeline *timeline, const char *path, struct metric_error *err)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        return metric_fail_errno(err, "%s", path);

    struct folder *folder = metric_alloc(1, sizeof *folder);
    timeline->followed = folder;
    *folder = (struct folder){metric_strdup(path), fd, -1, timeline->volumes.count, timeline->parts * PART_POSITIONS};
    return load_settled(timeline, folder, err);
}

/* Turns to the folder that now has the path, if the one before was removed or moved, and a writer has begun again. */
static bool follow_path(struct folder *folder)
{
    struct stat named, held;

    if (stat(folder->path, &named) < 0 || fstat(folder->fd, &held) < 0)
        return false;
    if (named.st_ino == held.st_ino && named.st_dev == held.st_dev)
        return false;

    int fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool has_journal = faccessat(fd, JOURNAL_NAME, F_OK, 0) == 0;
    close(has_journal ? folder->fd : fd);
    if (has_journal)
        folder->fd = fd;
    return has_journal;
}

/* A new archive in the old one's place numbers its rows from 0 again, yet its positions must come after those. */
static void reload(struct timeline *timeline, struct folder *folder)
{
    uint64_t archive_before = folder->journal ? folder->journal->head.archive : 0;
    struct metric_error unused;

    load_settled(timeline, folder, &unused);
    if (archive_before && folder->journal && folder->journal->head.archive != archive_before) {
        folder->base += PART_POSITIONS;
        load_settled(timeline, folder, &unused);
    }
}

bool folder_refresh(struct timeline *timeline, struct folder *folder)
{
    uint64_t size = folder->journal_size;

    if (follow_path(folder) || journal_is_replaced(folder, &size)) {
        reload(timeline, folder);
        return true;
    }
    if (!folder->journal || size == FILE_HEAD_SIZE + folder->journal->good.length)
        return false;

    uint32_t rows = folder->journal->good.rows;
    extend_journal(folder, size);
    check_journal(timeline, folder, true);
    return folder->journal->good.rows > rows;
}

void folder_close(struct folder *folder)
{
    if (!folder)
        return;
    if (folder->journal_fd >= 0)
        close(folder->journal_fd);
    close(folder->fd);
    free(folder->path);
    free(folder);
}
