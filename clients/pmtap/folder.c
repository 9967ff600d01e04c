/* The folder of a run, and its files. */
#include "folder.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOLDER_MODE = 0750, MOST_LABEL = 40, MOST_NAMESAKES = 1000 };

static int make_new(struct request *request, struct metric_error *err)
{
    struct metric_arena *arena = &request->cli.arena;
    const char *label = request->command ? basename(request->command[0])
                        : request->node  ? request->node
                                         : metric_arena_format(arena, "%ld", request->pid);
    char *stem = metric_arena_format(arena, "pmtap-%.*s-%s", MOST_LABEL, label,
                                     metric_time_format(metric_time_now(), "%Y%m%d-%H%M%S").text);

    for (char *at = stem; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '-')
            *at = '_';
    for (int i = 1; i <= MOST_NAMESAKES; i++) {
        request->folder = i == 1 ? stem : metric_arena_format(arena, "%s-%d", stem, i);
        if (mkdir(request->folder, FOLDER_MODE) == 0)
            return 0;
        if (errno != EEXIST)
            break;
    }
    return metric_fail_errno(err, "cannot make the folder %s here (-o names another)", stem);
}

static int check_free(struct request *request, const char *name, const char *ending, struct metric_error *err)
{
    char *path = metric_arena_format(&request->cli.arena, "%s/%s%s", request->folder, name, ending);
    struct stat status;

    if (lstat(path, &status) < 0)
        return 0;
    return metric_fail(err, -EEXIST,
                       "%s already exists, and earlier results are never overwritten; give -o a new folder", path);
}

int folder_make(struct request *request, struct metric_error *err)
{
    static const char *const taken[] = {RUN_FILE, ("1/" RUN_FILE), TABLE_FILE, "journal", "lock"};

    if (!request->folder)
        return make_new(request, err);

    char *path = metric_arena_format(&request->cli.arena, "%s/", request->folder);
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (access(path, F_OK) < 0 && mkdir(path, FOLDER_MODE) < 0 && errno != EEXIST)
            return metric_fail_errno(err, "cannot make the folder %s", path);
        *slash = '/';
    }
    if (access(path, W_OK | X_OK) < 0)
        return metric_fail_errno(err, "cannot write to the folder %s", request->folder);
    for (size_t i = 0; i < METRIC_COUNT(taken); i++)
        if (check_free(request, taken[i], "", err) < 0)
            return err->code;
    for (size_t i = 0; i < request->taps.count; i++)
        if (check_free(request, request->taps.items[i].name, ".jsonl", err) < 0)
            return err->code;
    return 0;
}

int file_append(int *fd, const char *path, struct metric_span lines, struct metric_error *err)
{
    size_t done = 0;

    if (*fd < 0 && (*fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) < 0)
        return metric_fail_errno(err, "cannot create %s", path);
    for (ssize_t wrote; done < lines.length; done += wrote) {
        if ((wrote = write(*fd, lines.start + done, lines.length - done)) > 0)
            continue;
        metric_fail_errno(err, "cannot write %s", path);
        if (done && ftruncate(*fd, lseek(*fd, 0, SEEK_END) - (off_t)done) < 0)
            metric_wrap(err, "its last line is cut short");
        return err->code;
    }
    return 0;
}

int file_create(const char *path, struct metric_span text, struct metric_error *err)
{
    int fd = -1, rc = file_append(&fd, path, text, err);

    if (fd >= 0)
        close(fd);
    if (fd >= 0 && rc < 0)
        unlink(path);
    return rc;
}

int file_replace(const char *path, struct metric_span text, struct metric_error *err)
{
    char *draft = metric_format("%s.new", path);
    int rc = file_create(draft, text, err);

    if (rc == 0 && rename(draft, path) < 0)
        rc = metric_fail_errno(err, "cannot replace %s", path);
    free(draft);
    return rc;
}
