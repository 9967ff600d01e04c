/* The scratch folder, and the environment that loads the probe. */
#include "ruby.h"

#include "folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <metric/install.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define PREFIX "pmtap-scratch-"

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *where)
{
    (void)status, (void)kind, (void)where;
    remove(path);
    return 0;
}

static void remove_tree(const char *path)
{
    nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/* A pmtap that was killed leaves its folder, unlocked. */
static void sweep(const char *parent)
{
    enum { SECONDS_TO_LOCK = 60 };
    DIR *listing = opendir(parent);
    struct stat status;

    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) != 0)
            continue;
        char *path = metric_format("%s/%s", parent, entry->d_name);
        int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

        if (fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
            status.st_mtime < time(NULL) - SECONDS_TO_LOCK && flock(fd, LOCK_EX | LOCK_NB) == 0)
            remove_tree(path);
        if (fd >= 0)
            close(fd);
        free(path);
    }
    if (listing)
        closedir(listing);
}

static int write_expressions(const struct scratch *scratch, const struct taps *taps, struct metric_error *err)
{
    int rc = 0;

    for (const struct tap *tap = taps->items; rc == 0 && tap < taps->items + taps->count; tap++) {
        if (!tap->expression)
            continue;
        char *path = metric_format("%s/%s.rb", scratch->path, tap->name);
        rc = file_create(path, metric_span_of(tap->expression), err);
        chmod(path, 0644);
        free(path);
    }
    return rc;
}

int scratch_open(struct scratch *scratch, const struct request *request, struct metric_error *err)
{
    const char *parent = access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp";

    *scratch = (struct scratch){NULL, -1};
    if (request->command ? !taps_find(&request->taps, OF_RUBY) : !taps_want(&request->taps, "ruby.expression"))
        return 0;
    sweep(parent);
    char *path = metric_format("%s/" PREFIX "XXXXXX", parent);
    if (!mkdtemp(path)) {
        free(path);
        return metric_fail_errno(err, "cannot make a folder in %s for the Ruby taps", parent);
    }
    *scratch = (struct scratch){path, open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    flock(scratch->lock, LOCK_SH);
    if (!request->command) /* the process may be another user's */
        chmod(path, 0755);
    return write_expressions(scratch, &request->taps, err);
}

void scratch_close(struct scratch *scratch)
{
    if (!scratch->path)
        return;
    remove_tree(scratch->path);
    close(scratch->lock);
    free(scratch->path);
}

static void extend(const char *variable, const char *separator, const char *more)
{
    const char *old = getenv(variable);
    char *value = old && *old ? metric_format("%s%s%s", old, separator, more) : metric_strdup(more);

    setenv(variable, value, 1);
    free(value);
}

void ruby_set_environment(const struct request *request, const char *scratch)
{
    char *probe = metric_install_path("ruby/metricd_probe.rb"), *option = metric_format("-r%s", probe), interval[32];

    /* RUBYOPT has no quoting. */
    if (strpbrk(probe, " \t\n")) {
        extend("RUBYLIB", ":", dirname(probe));
        extend("RUBYOPT", " ", "-rmetricd_probe");
    } else {
        extend("RUBYOPT", " ", option);
    }
    setenv("METRICD_RUBY_DIRECTORY", scratch, 1);
    setenv("METRICD_RUBY_KEEP", "1", 1);
    if (taps_want(&request->taps, "ruby.objectspace"))
        setenv("METRICD_RUBY_OBJECTS", "1", 1);
    if (taps_want(&request->taps, "ruby.expression"))
        setenv("METRICD_RUBY_EXPRESSIONS", scratch, 1);
    if (request->ruby_thread) {
        snprintf(interval, sizeof interval, "%.3f", (double)request->cli.window.interval / METRIC_SECOND);
        setenv("METRICD_RUBY_INTERVAL", interval, 1);
    }
    free(probe);
    free(option);
}
