/* Finding files, following them as they change, and reading their values. */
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
struct look {
    int fd;
    struct stat status;
    struct stamp stamp;
};

static bool has_writer(const struct look *look)
{
    struct flock lock = {.l_type = F_RDLCK};

    if (look->stamp.locked)
        return fcntl(look->fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
    return look->stamp.pid <= 0 || kill(look->stamp.pid, 0) == 0 || errno != ESRCH;
}

static void look_end(const struct look *look)
{
    if (look->fd >= 0)
        close(look->fd);
}

/* METRIC_EAGAIN means that there is nothing to serve, and nothing wrong. Call look_end in any case. */
static int look_at(struct look *look, const char *path, struct metric_error *err)
{
    char head[STAMP_BYTES];

    *look = (struct look){.fd = -1};
    if (lstat(path, &look->status) < 0 || S_ISDIR(look->status.st_mode))
        return metric_fail(err, METRIC_EAGAIN, "it has gone");
    /* Opening a device can itself do harm; and the file may be another by the time it is open. */
    if (S_ISREG(look->status.st_mode)) {
        look->fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (look->fd < 0 || fstat(look->fd, &look->status) < 0)
            return errno == ENOENT ? metric_fail(err, METRIC_EAGAIN, "it has gone")
                                   : metric_fail_errno(err, "cannot open it");
    }
    if (!S_ISREG(look->status.st_mode))
        return metric_fail(err, -EINVAL, "it is not a regular file");

    ssize_t length = pread(look->fd, head, sizeof head, 0);
    if (length < 0)
        return metric_fail_errno(err, "cannot read it");
    if (stamp_parse(&look->stamp, (struct metric_span){head, (size_t)length}, (uint64_t)look->status.st_size, err) < 0)
        return err->code;
    return has_writer(look) ? 0 : metric_fail(err, METRIC_EAGAIN, "its program has ended");
}

/* The part of the file that is in use, with only `extent` filled in; or nothing, if the file ends before that does. */
static struct metric_span read_bytes(struct files *files, const struct look *look, struct extent extent)
{
    char *bytes = metric_buffer_reserve(&files->bytes, look->stamp.length);
    size_t wanted = extent.end - extent.start;
    ssize_t length = pread(look->fd, bytes + extent.start, wanted, (off_t)extent.start);

    return (struct metric_span){bytes, length == (ssize_t)wanted ? look->stamp.length : 0};
}

static void set_problem(struct files *files, struct file *file, const struct metric_error *problem)
{
    if (problem->code && (!file->problem.code || strcmp(problem->text, file->problem.text) != 0))
        metric_agent_log(files->agent, "%s: %s", file->path, problem->text);
    file->problem = *problem;
}

static void withdraw(struct files *files, struct file *file)
{
    files->freed |= file->layout.rows.count > 0;
    roster_clear(&file->roster);
    layout_free(&file->layout);
    file->parsed = file->crowded = false;
    file->restarted = true;
}

static int check_share(const struct files *files, const struct file *file, struct metric_error *err)
{
    uint64_t metrics = 0, values = 0, bytes = 0;

    for (size_t i = 0; i < files->places.count; i++) {
        const struct file *other = files->places.items[i];

        if (other->owner != file->owner || other->layout.rows.count == 0)
            continue;
        metrics += other->layout.rows.count;
        values += other->layout.values;
        bytes += other->layout.stamp.length;
    }
    if (metrics <= USER_METRICS && values <= USER_VALUES && bytes <= USER_BYTES)
        return 0;
    return metric_fail(err, -EDQUOT, "the files of user %u would pass the limit of %d metrics, %d values or %d MiB",
                       file->owner, USER_METRICS, USER_VALUES, USER_BYTES >> 20);
}

static void load(struct files *files, struct file *file, const struct look *look)
{
    struct layout *layout = &file->layout;
    struct metric_error problem = {0};

    file->restarted |= file->inode != look->status.st_ino || layout->stamp.generation != look->stamp.generation;
    file->inode = look->status.st_ino;
    file->owner = look->status.st_uid;
    file->private = !(look->status.st_mode & S_IROTH);
    layout_free(layout);

    struct metric_span bytes = read_bytes(files, look, (struct extent){0, look->stamp.length});
    int rc = layout_parse(layout, &look->stamp, bytes, file->name, &problem);
    bool crowded = rc == 0 && check_share(files, file, &problem) < 0;
    if (rc < 0 || crowded) {
        layout_free(layout);
        layout->stamp = look->stamp;
        files->freed |= file->roster.entries != NULL;
    }
    for (size_t i = 0; i < layout->rows.count; i++)
        layout->rows.items[i]->def.flags = file->private ? METRIC_ADMIN_ONLY : 0;
    file->crowded = roster_set(&file->roster, layout->rows.items, layout->rows.count, &problem) < 0 || crowded;
    file->parsed = true;
    set_problem(files, file, problem.code ? &problem : &layout->skipped);
}

static bool is_current(const struct file *file, const struct look *look)
{
    const struct stamp *known = &file->layout.stamp, *now = &look->stamp;

    return file->parsed && file->inode == look->status.st_ino && file->owner == look->status.st_uid &&
           file->private == !(look->status.st_mode & S_IROTH) && known->pcp == now->pcp &&
           known->generation == now->generation && known->length == now->length;
}

static void read_file(struct metric_batch *batch)
{
    struct files *files = (struct files *)metric_batch_source(batch)->data;
    struct file *file = (struct file *)metric_batch_source(batch);
    struct metric_span bytes = {0};
    struct metric_error err;
    struct look look;

    if (!file->path)
        return;
    int rc = look_at(&look, file->path, &err);
    if (rc == 0 && !is_current(file, &look))
        load(files, file, &look);
    if (rc == 0 && file->layout.rows.count == 0 && file->problem.code)
        rc = metric_fail(&err, file->problem.code, "%s", file->problem.text);
    if (rc == 0 && (bytes = read_bytes(files, &look, layout_extent(&file->layout, batch))).length != look.stamp.length)
        rc = metric_fail(&err, -EPROTO, "it has been cut short");
    look_end(&look);

    if (file->restarted)
        metric_batch_restart(batch);
    file->restarted = false;
    if (rc == 0)
        layout_read(&file->layout, bytes, batch);
    else if (rc != METRIC_EAGAIN)
        metric_batch_fail(batch, rc, "%s: %s", file->path, err.text);
    /* These slots are from before it became private. */
    for (struct metric_slot *slot = NULL; file->private && (slot = metric_batch_next(batch, slot));)
        if (!(slot->def->flags & METRIC_ADMIN_ONLY))
            metric_slot_fail(slot, METRIC_EAGAIN, "%s: its permissions have just changed", file->path);
}

static bool is_known(const struct files *files, const char *path)
{
    for (size_t i = 0; i < files->places.count; i++)
        if (files->places.items[i]->path && strcmp(files->places.items[i]->path, path) == 0)
            return true;
    return false;
}

/* NULL past a limit. */
static struct file *take_place(struct files *files, const char *path, uid_t owner)
{
    struct file *place = NULL;
    size_t owned = 0;

    for (size_t i = 0; i < files->places.count; i++) {
        struct file *file = files->places.items[i];

        owned += file->path && file->owner == owner;
        place = place || file->path ? place : file;
    }
    if (owned >= USER_FILES || (!place && files->places.count == MOST_FILES)) {
        metric_agent_log(files->agent, "files of user %u are left out: the limits are %d for a user and %d in all",
                         owner, USER_FILES, MOST_FILES);
        return NULL;
    }
    if (!place) {
        place = metric_alloc(1, sizeof *place);
        place->source = (struct metric_source){.read = read_file, .data = files};
        place->roster = (struct roster){files->agent, &place->source};
        METRIC_PUSH(files->places, place);
    }
    place->path = metric_strdup(path);
    place->name = strrchr(place->path, '/') + 1;
    place->owner = owner;
    place->private = false;
    place->problem.code = 0;
    return place;
}

/* `rc` and `problem` are what look_at gave. */
static void update(struct files *files, struct file *file, const struct look *look, int rc,
                   const struct metric_error *problem)
{
    if (rc < 0) {
        withdraw(files, file);
        set_problem(files, file, problem);
        return;
    }
    /* Ours says how long it is, so being cut short or made whole again does not show in its stamp. */
    bool cut = (uint64_t)look->status.st_size < look->stamp.length;

    if (!is_current(file, look) || cut)
        load(files, file, look);
    file->parsed = !cut;
}

static void revisit(struct files *files, struct file *file)
{
    struct metric_error problem;
    struct look look;
    int rc = look_at(&look, file->path, &problem);

    if (rc == METRIC_EAGAIN) {
        withdraw(files, file);
        free(file->path);
        file->path = NULL;
    } else {
        update(files, file, &look, rc, &problem);
    }
    look_end(&look);
}

static void discover(struct files *files, struct directory *directory, const char *path)
{
    struct metric_error problem;
    struct look look;
    int rc = look_at(&look, path, &problem);
    struct file *file = rc == METRIC_EAGAIN ? NULL : take_place(files, path, look.status.st_uid);

    if (file)
        update(files, file, &look, rc, &problem);
    directory->excess_so_far += !file && rc != METRIC_EAGAIN;
    look_end(&look);
}

/* A long directory takes several scans. So whoever fills it delays new files, but hides none and stalls no read. */
static void search(struct files *files, struct directory *directory)
{
    const struct dirent *entry;

    if (!directory->stream && !(directory->stream = opendir(directory->path)) && errno != ENOENT)
        metric_agent_log(files->agent, "%s: %s", directory->path, metric_strerror(-errno));
    for (size_t count = 1; directory->stream && (entry = readdir(directory->stream)); count++) {
        char *path = metric_format("%s/%s", directory->path, entry->d_name);

        if (entry->d_name[0] != '.' && !is_known(files, path))
            discover(files, directory, path);
        free(path);
        if (count == ENTRIES_A_SCAN) {
            metric_agent_log(files->agent, "%s: it has over %d entries, so new files are found late", directory->path,
                             ENTRIES_A_SCAN);
            return;
        }
    }
    if (directory->stream)
        closedir(directory->stream);
    *directory = (struct directory){directory->path, .excess = directory->excess_so_far};
}

void files_scan(struct files *files)
{
    bool room_freed = files->freed;

    files->freed = false;
    for (size_t i = 0; i < files->places.count; i++) {
        struct file *file = files->places.items[i];

        file->parsed &= !(file->crowded && room_freed);
        if (file->path)
            revisit(files, file);
    }
    for (size_t i = 0; i < files->directories.count; i++)
        search(files, &files->directories.items[i]);
    if (files->bytes.capacity > KEPT_BUFFER)
        metric_buffer_free(&files->bytes);
}

void files_free(struct files *files)
{
    for (size_t i = 0; i < files->places.count; i++) {
        roster_free(&files->places.items[i]->roster);
        layout_free(&files->places.items[i]->layout);
        free(files->places.items[i]->path);
        free(files->places.items[i]);
    }
    for (size_t i = 0; i < files->directories.count; i++)
        if (files->directories.items[i].stream)
            closedir(files->directories.items[i].stream);
    free(files->places.items);
    free(files->directories.items);
    metric_buffer_free(&files->bytes);
}
