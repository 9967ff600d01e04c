/* Stands between the writer and the system calls that change files.
 *
 * With CRASH_AT=N in the environment, the process is killed in the Nth of them; half of a write gets through. Each sync
 * prints "synced INODE SIZE", from which a test knows what a power cut would have left. Nothing is really synced. */
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_due(void)
{
    static long calls;
    const char *at = getenv("CRASH_AT");

    return at && ++calls == strtol(at, NULL, 10);
}

static void crash_if(bool due)
{
    if (due)
        raise(SIGKILL);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved
ssize_t pwrite(int fd, const void *bytes, size_t length, off_t offset)
{
    bool due = is_due();
    ssize_t written = syscall(SYS_pwrite64, fd, bytes, due ? length / 2 : length, offset);

    crash_if(due);
    return written;
}

int fdatasync(int fd)
{
    struct stat status;

    crash_if(is_due());
    if (fstat(fd, &status) == 0)
        printf("synced %ju %jd\n", (uintmax_t)status.st_ino, (intmax_t)status.st_size);
    return 0;
}

int fsync(int fd)
{
    return fdatasync(fd);
}

int ftruncate(int fd, off_t length)
{
    crash_if(is_due());
    return (int)syscall(SYS_ftruncate, fd, length);
}

int renameat(int from_folder, const char *from, int to_folder, const char *to)
{
    crash_if(is_due());
    return renameat2(from_folder, from, to_folder, to, 0);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
