/* Finding the archives. A logger of several hosts has a subfolder for each. */
#include "push.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static int add_feed(struct push *push, const char *path, struct metric_error *err)
{
    struct archive_feed *feed;

    for (size_t i = 0; i < push->feeds.count; i++)
        if (strcmp(push->feeds.items[i]->path, path) == 0)
            return 0;
    int rc = feed_open(&feed, path, push->options, err);
    if (rc == 0)
        METRIC_PUSH(push->feeds, feed);
    return rc;
}

/* The files within the folder that match a pattern with braces. */
static glob_t find_files(const char *folder, const char *pattern)
{
    struct metric_buffer text = {0};
    glob_t found = {0};

    for (const char *c = folder; *c; c++)
        metric_buffer_printf(&text, "%s%c", strchr("*?[{\\", *c) ? "\\" : "", *c);
    metric_buffer_printf(&text, "/%s", pattern);
    glob(text.bytes, GLOB_BRACE, NULL, &found);
    metric_buffer_free(&text);
    return found;
}

static bool has_files(const char *folder, const char *pattern)
{
    glob_t found = find_files(folder, pattern);
    bool any = found.gl_pathc > 0;

    globfree(&found);
    return any;
}

static int add_subfolders(struct push *push, struct metric_error *err)
{
    glob_t found = find_files(push->path, "*/{journal,*.metrics}");
    struct rlimit files;
    int rc = 0;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    for (size_t i = 0; i < found.gl_pathc && (rc == 0 || rc == METRIC_EAGAIN); i++)
        rc = add_feed(push, dirname(found.gl_pathv[i]), err);
    globfree(&found);
    if (rc < 0 && rc != METRIC_EAGAIN)
        return rc;
    return push->feeds.count ? 0 : metric_fail(err, METRIC_EAGAIN, "%s holds no samples", push->path);
}

int push_find_feeds(struct push *push, struct metric_error *err)
{
    bool is_first = push->search_due == 0;
    struct stat status;

    if (metric_time_monotonic() < push->search_due)
        return 0;
    bool is_parent = stat(push->path, &status) == 0 && S_ISDIR(status.st_mode) &&
                     faccessat(AT_FDCWD, push->path, R_OK | X_OK, AT_EACCESS) == 0 &&
                     !has_files(push->path, "{journal,*.metrics,*.meta*}");
    int rc = is_parent ? add_subfolders(push, err) : add_feed(push, push->path, err);

    if (rc < 0)
        push->search_due = metric_time_monotonic() + METRIC_SECOND;
    else if (is_parent) /* its logger may be given more hosts */
        push->search_due = metric_time_monotonic() + 5 * METRIC_SECOND;
    else
        push->search_due = METRIC_NEVER;
    /* A logger that was started a moment ago has a folder, and nothing in it yet. */
    if (rc != METRIC_EAGAIN || push->options->once)
        return rc;
    if (is_first)
        cli_note(push->cli, "%s yet; waiting for some", err->text);
    return 0;
}
