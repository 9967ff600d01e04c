/* What the script prints. */
#include "output.h"

#include <errno.h>
#include <stdio.h>
#include <stdio_ext.h>

static const char *name = "the output";
static int first_errno;

int output_redirect(const char *path, struct metric_error *err)
{
    name = path;
    return freopen(path, "we", stdout) ? 0 : metric_fail_errno(err, "cannot write %s", path);
}

void output_print(void *unused, const char *bytes, size_t length)
{
    (void)unused;
    if (first_errno)
        return;

    bool failed = length ? fwrite(bytes, 1, length, stdout) < length : fflush(stdout) != 0;
    if (failed)
        first_errno = errno;
}

bool output_flush(void)
{
    output_print(NULL, "", 0);
    return !first_errno;
}

int output_finish(struct metric_error *err)
{
    if (output_flush())
        return 0;
    __fpurge(stdout);
    clearerr(stdout);
    errno = first_errno;
    return errno == EPIPE ? 0 : metric_fail_errno(err, "cannot write %s", name);
}
