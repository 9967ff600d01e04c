/* Preloaded into pmlogger. A sync takes as many milliseconds as the file that DISK_DELAY names has bytes, and then
 * prints "synced SIZE". Nothing is really synced. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's is reserved
__attribute__((visibility("default"))) int fdatasync(int fd)
{
    const char *delay = getenv("DISK_DELAY");
    struct stat status;

    for (off_t waited = 0; delay && stat(delay, &status) == 0 && waited < status.st_size; waited++)
        usleep(1000);
    if (fstat(fd, &status) == 0)
        dprintf(STDOUT_FILENO, "synced %jd\n", (intmax_t)status.st_size);
    return 0;
}
