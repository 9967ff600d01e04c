/* Finding files, following them as they change, and reading their values.
 *
 * A scan opens each known file and reads its header. While the header stays the same, so does the layout, which says
 * where each value lies; otherwise the whole file is parsed again. The scan then lists the directories for new files.
 * A read makes the same check, and copies only the range of bytes that holds the wanted values. No file stays open. */
#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ENTRIES_A_SCAN = 10000, KEPT_BUFFER = 1 << 20 };

/* What one user may have in all, so that none can crowd out the others. */
enum { USER_FILES = 250, USER_METRICS = 25000, USER_VALUES = 250000, USER_BYTES = 64 << 20 };

/* A file, open for a moment. */
struct opened_file {
    int fd;
    struct stat status;
    struct file_header header;
};

static bool has_writer(const struct opened_file *opened)
{
    struct flock lock = {.l_type = F_RDLCK};

    if (opened->header.locked)
        return fcntl(opened->fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
    return opened->header.pid <= 0 || kill(opened->header.pid, 0) == 0 || errno != ESRCH;
}

static void close_file(const struct opened_file *opened)
{
    if (opened->fd >= 0)
        close(opened->fd);
}

/* METRIC_EAGAIN means that there is nothing to serve, and nothing wrong. Call close_file in any case. */
static int open_file(struct opened_file *opened, const char *path, struct metric_error *err)
{
    char head[HEADER_BYTES];

    *opened = (struct opened_file){.fd = -1};
    if (lstat(path, &opened->status) < 0 || S_ISDIR(opened->status.st_mode))
        return metric_fail(err, METRIC_EAGAIN, "it has gone");
    /* Opening a device can itself do harm; and the file may be another by the time it is open. */
    if (S_ISREG(opened->status.st_mode)) {
        opened->fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (opened->fd < 0 && errno == ENOENT)
            return metric_fail(err, METRIC_EAGAIN, "it has gone");
        if (opened->fd < 0 || fstat(opened->fd, &opened->status) < 0)
            return metric_fail_errno(err, "cannot open it");
    }
    if (!S_ISREG(opened->status.st_mode))
        return metric_fail(err, -EINVAL, "it is not a regular file");

    ssize_t length = pread(opened->fd, head, sizeof head, 0);
    if (length < 0)
        return metric_fail_errno(err, "cannot read it");
    struct metric_span start = {head, (size_t)length};
    if (file_header_parse(&opened->header, start, (uint64_t)opened->status.st_size, err) < 0)
        return err->code;
    return has_writer(opened) ? 0 : metric_fail(err, METRIC_EAGAIN, "its program has ended");
}

/* The part of the file that is in use, with only `extent` filled in; or nothing, if the file ends before that does. */
static struct metric_span read_bytes(struct served_files *files, const struct opened_file *opened,
                                     struct byte_range extent)
{
    char *bytes = metric_buffer_reserve(&files->bytes, opened->header.length);
    size_t wanted = extent.end - extent.start;
    ssize_t length = pread(opened->fd, bytes + extent.start, wanted, (off_t)extent.start);

    return (struct metric_span){bytes, length == (ssize_t)wanted ? opened->header.length : 0};
}

static void set_problem(struct served_files *files, struct served_file *file, const struct metric_error *problem)
{
    if (problem->code && (!file->problem.code || strcmp(problem->text, file->problem.text) != 0))
        metric_agent_log(files->agent, "%s: %s", file->path, problem->text);
    file->problem = *problem;
}

static void withdraw(struct served_files *files, struct served_file *file)
{
    if (file->layout.rows.count > 0)
        files->freed = true;
    dynamic_table_clear(&file->table);
    layout_free(&file->layout);
    file->parsed = false;
    file->crowded = false;
    file->restarted = true;
}

static int check_user_limits(const struct served_files *files, const struct served_file *file, struct metric_error *err)
{
    uint64_t metrics = 0, values = 0, bytes = 0;

    for (size_t i = 0; i < files->entries.count; i++) {
        const struct served_file *other = files->entries.items[i];

        if (other->owner != file->owner || other->layout.rows.count == 0)
            continue;
        metrics += other->layout.rows.count;
        values += other->layout.values;
        bytes += other->layout.header.length;
    }
    if (metrics <= USER_METRICS && values <= USER_VALUES && bytes <= USER_BYTES)
        return 0;
    return metric_fail(err, -EDQUOT, "the files of user %u would pass the limit of %d metrics, %d values or %d MiB",
                       file->owner, USER_METRICS, USER_VALUES, USER_BYTES >> 20);
}

static void load(struct served_files *files, struct served_file *file, const struct opened_file *opened)
{
    struct file_layout *layout = &file->layout;
    struct metric_error problem = {0};

    if (file->inode != opened->status.st_ino || layout->header.generation != opened->header.generation)
        file->restarted = true;
    file->inode = opened->status.st_ino;
    file->owner = opened->status.st_uid;
    file->private = !(opened->status.st_mode & S_IROTH);
    layout_free(layout);

    struct metric_span bytes = read_bytes(files, opened, (struct byte_range){0, opened->header.length});
    int rc = layout_parse(layout, &opened->header, bytes, file->name, &problem);
    bool crowded = rc == 0 && check_user_limits(files, file, &problem) < 0;
    if (rc < 0 || crowded) {
        layout_free(layout);
        layout->header = opened->header;
        if (file->table.entries)
            files->freed = true;
    }
    for (size_t i = 0; i < layout->rows.count; i++)
        layout->rows.items[i]->def.flags = file->private ? METRIC_ADMIN_ONLY : 0;
    if (dynamic_table_set(&file->table, layout->rows.items, layout->rows.count, &problem) < 0)
        crowded = true;
    file->crowded = crowded;
    file->parsed = true;
    set_problem(files, file, problem.code ? &problem : &layout->skipped);
}

static bool is_current(const struct served_file *file, const struct opened_file *opened)
{
    const struct file_header *known = &file->layout.header;
    const struct file_header *now = &opened->header;
    bool is_private = !(opened->status.st_mode & S_IROTH);
    bool same_file =
        file->inode == opened->status.st_ino && file->owner == opened->status.st_uid && file->private == is_private;
    bool same_header = known->pcp == now->pcp && known->generation == now->generation && known->length == now->length;

    return file->parsed && same_file && same_header;
}

static void read_file(struct metric_batch *batch)
{
    struct served_files *files = (struct served_files *)metric_batch_source(batch)->data;
    struct served_file *file = (struct served_file *)metric_batch_source(batch);
    struct metric_span bytes = {0};
    struct metric_error err;
    struct opened_file opened;

    if (!file->path)
        return;
    int rc = open_file(&opened, file->path, &err);
    if (rc == 0 && !is_current(file, &opened))
        load(files, file, &opened);
    if (rc == 0 && file->layout.rows.count == 0 && file->problem.code)
        rc = metric_fail(&err, file->problem.code, "%s", file->problem.text);
    if (rc == 0) {
        bytes = read_bytes(files, &opened, layout_extent(&file->layout, batch));
        if (bytes.length != opened.header.length)
            rc = metric_fail(&err, -EPROTO, "it has been cut short");
    }
    close_file(&opened);

    if (file->restarted)
        metric_batch_restart(batch);
    file->restarted = false;
    if (rc == 0)
        layout_read(&file->layout, bytes, batch);
    else if (rc != METRIC_EAGAIN)
        metric_batch_fail(batch, rc, "%s: %s", file->path, err.text);
    if (!file->private)
        return;
    /* A public slot is from before the file became private. */
    METRICD_EACH_SLOT (slot, batch)
        if (!(slot->def->flags & METRIC_ADMIN_ONLY))
            metric_slot_fail(slot, METRIC_EAGAIN, "%s: its permissions have just changed", file->path);
}

static bool is_known(const struct served_files *files, const char *path)
{
    for (size_t i = 0; i < files->entries.count; i++)
        if (files->entries.items[i]->path && strcmp(files->entries.items[i]->path, path) == 0)
            return true;
    return false;
}

/* A free entry for a new file, or NULL past a limit. */
static struct served_file *take_entry(struct served_files *files, const char *path, uid_t owner)
{
    struct served_file *entry = NULL;
    size_t owned = 0;

    for (size_t i = 0; i < files->entries.count; i++) {
        struct served_file *file = files->entries.items[i];

        if (file->path && file->owner == owner)
            owned++;
        if (!file->path && !entry)
            entry = file;
    }
    if (owned >= USER_FILES || (!entry && files->entries.count == MOST_FILES)) {
        metric_agent_log(files->agent, "files of user %u are left out: the limits are %d for a user and %d in all",
                         owner, USER_FILES, MOST_FILES);
        return NULL;
    }
    if (!entry) {
        entry = metric_alloc(1, sizeof *entry);
        entry->source = (struct metric_source){.read = read_file, .data = files};
        entry->table = (struct dynamic_table){files->agent, &entry->source};
        METRIC_PUSH(files->entries, entry);
    }
    entry->path = metric_strdup(path);
    entry->name = strrchr(entry->path, '/') + 1;
    entry->owner = owner;
    entry->private = false;
    entry->problem.code = 0;
    return entry;
}

/* `rc` and `problem` are what open_file gave. */
static void update(struct served_files *files, struct served_file *file, const struct opened_file *opened, int rc,
                   const struct metric_error *problem)
{
    if (rc < 0) {
        withdraw(files, file);
        set_problem(files, file, problem);
        return;
    }
    /* Ours says how long it is, so being cut short or made whole again does not show in its header. */
    bool cut = (uint64_t)opened->status.st_size < opened->header.length;

    if (!is_current(file, opened) || cut)
        load(files, file, opened);
    file->parsed = !cut;
}

static void revisit(struct served_files *files, struct served_file *file)
{
    struct metric_error problem;
    struct opened_file opened;
    int rc = open_file(&opened, file->path, &problem);

    if (rc == METRIC_EAGAIN) {
        withdraw(files, file);
        free(file->path);
        file->path = NULL;
    } else {
        update(files, file, &opened, rc, &problem);
    }
    close_file(&opened);
}

static void discover(struct served_files *files, struct searched_directory *directory, const char *path)
{
    struct metric_error problem;
    struct opened_file opened;
    int rc = open_file(&opened, path, &problem);

    if (rc != METRIC_EAGAIN) {
        struct served_file *file = take_entry(files, path, opened.status.st_uid);

        if (file)
            update(files, file, &opened, rc, &problem);
        else
            directory->excess_so_far++;
    }
    close_file(&opened);
}

/* A long directory takes several scans. So whoever fills it delays new files, but hides none and stalls no read. */
static void search(struct served_files *files, struct searched_directory *directory)
{
    size_t count = 0;

    if (!directory->stream)
        directory->stream = opendir(directory->path);
    if (!directory->stream) {
        if (errno != ENOENT)
            metric_agent_log(files->agent, "%s: %s", directory->path, metric_strerror(-errno));
        directory->excess = 0;
        return;
    }
    for (const struct dirent *entry = readdir(directory->stream); entry; entry = readdir(directory->stream)) {
        char *path = metric_format("%s/%s", directory->path, entry->d_name);

        if (entry->d_name[0] != '.' && !is_known(files, path))
            discover(files, directory, path);
        free(path);
        count++;
        if (count == ENTRIES_A_SCAN) {
            metric_agent_log(files->agent, "%s: it has over %d entries, so new files are found late", directory->path,
                             ENTRIES_A_SCAN);
            return;
        }
    }
    closedir(directory->stream);
    *directory = (struct searched_directory){directory->path, .excess = directory->excess_so_far};
}

void files_scan(struct served_files *files)
{
    bool room_freed = files->freed;

    files->freed = false;
    for (size_t i = 0; i < files->entries.count; i++) {
        struct served_file *file = files->entries.items[i];

        if (file->crowded && room_freed)
            file->parsed = false; /* so that it is tried again */
        if (file->path)
            revisit(files, file);
    }
    for (size_t i = 0; i < files->directories.count; i++)
        search(files, &files->directories.items[i]);
    if (files->bytes.capacity > KEPT_BUFFER)
        metric_buffer_free(&files->bytes);
}

void files_free(struct served_files *files)
{
    for (size_t i = 0; i < files->entries.count; i++) {
        dynamic_table_free(&files->entries.items[i]->table);
        layout_free(&files->entries.items[i]->layout);
        free(files->entries.items[i]->path);
        free(files->entries.items[i]);
    }
    for (size_t i = 0; i < files->directories.count; i++)
        if (files->directories.items[i].stream)
            closedir(files->directories.items[i].stream);
    free(files->entries.items);
    free(files->directories.items);
    metric_buffer_free(&files->bytes);
}
