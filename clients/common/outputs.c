/* Checking a file before it is written. */
#include "outputs.h"

#include <errno.h>
#include <metric/archive.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_dev == b->st_dev;
}

static bool names_file(const char *argument, const struct stat *file)
{
    struct stat status;

    if (strcmp(argument, "-") == 0)
        return fstat(STDIN_FILENO, &status) == 0 && is_same_file(&status, file);
    return stat(argument, &status) == 0 && is_same_file(&status, file);
}

/* Some options take several paths, with commas or colons between them. */
static bool lists_file(const char *argument, const struct stat *file)
{
    struct metric_span rest = metric_span_of(argument);
    bool found = names_file(argument, file);

    while (!found && rest.length) {
        struct metric_span word = metric_span_word(&rest, ",:");
        char *path = metric_format("%.*s", METRIC_SPAN_ARGS(word));

        found = names_file(path, file);
        free(path);
    }
    return found;
}

int output_check(const char *path, const struct cli_texts *arguments, struct metric_error *err)
{
    struct stat file;
    bool exists = stat(path, &file) == 0;

    if (exists && !S_ISREG(file.st_mode))
        return 0;
    if (metric_archive_has_file(path))
        return metric_fail(err, -EEXIST, "%s belongs to an archive, and writing to it would damage that", path);
    for (size_t i = 0; exists && i < arguments->count; i++)
        if (lists_file(arguments->items[i], &file))
            return metric_fail(err, -EEXIST, "%s is also an input, and writing to it would destroy it", path);
    return 0;
}
