/* Reading the files of rules and definitions. A path is a file, or a folder of them. */
#include <metric-private/expr.h>

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

static int read_file(const char *path, expr_text_fn *take, void *state, struct metric_error *err)
{
    struct metric_buffer text = {0};
    int rc = metric_text_read(&text, path, EXPR_LARGEST_FILE, err);

    if (rc >= 0)
        rc = take(state, strcmp(path, "-") == 0 ? "<stdin>" : path, metric_buffer_text(&text), err);
    metric_buffer_free(&text);
    return rc;
}

/* Editors and package managers leave copies beside a file. */
static int is_wanted(const struct dirent *entry)
{
    const char *name = entry->d_name, *suffix = strrchr(name, '.');

    if (name[0] == '.' || name[0] == '#' || name[strlen(name) - 1] == '~')
        return false;
    if (!suffix)
        return true;

    bool is_package_copy = strncmp(suffix, ".dpkg-", 6) == 0 || strncmp(suffix, ".rpm", 4) == 0;
    return !is_package_copy && strcmp(suffix, ".bak") != 0 && strcmp(suffix, ".orig") != 0;
}

static bool is_folder(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

int metricd_expr_read_path(const char *path, expr_text_fn *take, void *state, struct metric_error *err)
{
    struct dirent **entries;
    int total = 0;

    if (!is_folder(path))
        return read_file(path, take, state, err);
    int count = scandir(path, &entries, is_wanted, alphasort);
    if (count < 0)
        return metric_fail_errno(err, "%s", path);
    for (int i = 0; i < count; i++) {
        char *file = metric_format("%s%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/", entries[i]->d_name);

        if (total >= 0 && !is_folder(file)) {
            int rc = read_file(file, take, state, err);

            total = rc < 0 ? rc : total + rc;
        }
        free(file);
        free(entries[i]);
    }
    free(entries);
    return total;
}
