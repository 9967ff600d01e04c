/* Making, growing and removing the file. */
#include "file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum { LONGEST_FILE_NAME = 64, GROWTH = 16384 };

static _Thread_local char message[512];

void *mmv_fail(int code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    errno = code;
    return NULL;
}

const char *metric_mmv_error(void)
{
    return message;
}

static bool fail_errno(const char *action, const char *path)
{
    mmv_fail(errno, "cannot %s %.400s: %m", action, path);
    return false;
}

/* A program may close every descriptor, and ours may then stand for a file of its own. */
static bool is_ours(const struct metric_mmv *mmv, const struct stat *status)
{
    return status->st_dev == mmv->device && status->st_ino == mmv->inode;
}

static bool holds_descriptor(const struct metric_mmv *mmv)
{
    struct stat status;

    return fstat(mmv->fd, &status) == 0 && is_ours(mmv, &status);
}

bool mmv_allocate(struct metric_mmv *mmv, uint64_t size)
{
    struct rlimit limit;

    if (size <= mmv->allocated)
        return true;
    size = (size + GROWTH - 1) / GROWTH * GROWTH;
    if (!holds_descriptor(mmv))
        errno = EBADF;
    else if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur)
        errno = EFBIG; /* trying would raise SIGXFSZ */
    else
        do
            errno = posix_fallocate(mmv->fd, (off_t)mmv->allocated, (off_t)(size - mmv->allocated));
        while (errno == EINTR);
    if (errno)
        return fail_errno("make room in", mmv->path);
    mmv->allocated = size;
    return true;
}

static bool has_writer(const char *path)
{
    struct flock lock = {.l_type = F_RDLCK};
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    bool locked = fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;

    if (fd >= 0)
        close(fd);
    return locked;
}

static bool fill(struct metric_mmv *mmv, unsigned flags)
{
    struct timespec now;
    struct stat status;

    /* The lock comes while the file is private, so that nobody else can hold one in its way. */
    if (fstat(mmv->fd, &status) < 0 || fcntl(mmv->fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0 ||
        fchmod(mmv->fd, 0644) < 0)
        return fail_errno("prepare", mmv->path);
    mmv->device = status.st_dev;
    mmv->inode = status.st_ino;
    if (!mmv_allocate(mmv, sizeof(struct mmv_header)))
        return false;
    void *bytes = mmap(NULL, MMV_MOST_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, mmv->fd, 0);
    if (bytes == MAP_FAILED)
        return fail_errno("map", mmv->path);
    mmv->bytes = bytes;
    clock_gettime(CLOCK_REALTIME, &now);

    struct mmv_header header = {
        .version = MMV_VERSION,
        .generation = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec,
        .flags = flags & METRIC_MMV_KEEP ? MMV_KEPT : 0,
        .pid = (uint32_t)mmv->opener,
        .used = sizeof header,
    };
    memcpy(header.magic, MMV_MAGIC, sizeof header.magic);
    *mmv_header_of(mmv) = header;
    return true;
}

/* The file gets its name only when it is whole, and no link that another user left there is followed. */
static bool publish(const struct metric_mmv *mmv, const char *draft, unsigned flags)
{
    if (renameat2(AT_FDCWD, draft, AT_FDCWD, mmv->path, RENAME_NOREPLACE) == 0)
        return true;
    if (!(flags & METRIC_MMV_REPLACE) && has_writer(mmv->path)) {
        mmv_fail(EBUSY, "%.400s belongs to a program that is still running", mmv->path);
        return false;
    }
    return rename(draft, mmv->path) == 0 || fail_errno("replace", mmv->path);
}

static bool create(struct metric_mmv *mmv, const char *name, const char *directory, unsigned flags)
{
    char folder[PATH_MAX], draft[PATH_MAX];

    if (!realpath(directory, folder))
        return fail_errno("use the directory", directory);
    errno = ENAMETOOLONG;
    if (snprintf(draft, sizeof draft, "%s/.%s.XXXXXX", folder, name) >= (int)sizeof draft ||
        snprintf(mmv->path, sizeof mmv->path, "%s/%s", folder, name) >= (int)sizeof mmv->path)
        return fail_errno("make a file in", directory);
    mmv->fd = mkostemp(draft, O_CLOEXEC);
    if (mmv->fd < 0)
        return fail_errno("make a file in", directory);
    if (fill(mmv, flags) && publish(mmv, draft, flags))
        return true;
    int cause = errno;
    unlink(draft);
    close(mmv->fd);
    errno = cause;
    return false;
}

static void unmap(struct metric_mmv *mmv)
{
    if (mmv->bytes)
        munmap(mmv->bytes, MMV_MOST_BYTES);
    munmap(mmv, sizeof *mmv);
}

static bool is_file_name(const char *name)
{
    size_t length = strlen(name);
    bool begins_with_letter = strspn(name, LETTERS) > 0;
    bool is_plain = strspn(name, LETTERS "0123456789_-") == length;

    return begins_with_letter && is_plain && length <= LONGEST_FILE_NAME && strcmp(name, "control") != 0;
}

struct metric_mmv *metric_mmv_open(const char *name, const char *directory, unsigned flags)
{
    pthread_mutexattr_t shared;

    if (!name || !is_file_name(name))
        return mmv_fail(EINVAL,
                        "\"%.100s\" cannot name a file: use a letter, then up to 63 letters, digits, _ or -, "
                        "other than \"control\"",
                        name ? name : "");
    if (flags & ~(unsigned)(METRIC_MMV_KEEP | METRIC_MMV_REPLACE))
        return mmv_fail(EINVAL, "%s: unknown flags %#x", name, flags);
    directory = directory ? directory : secure_getenv(MMV_DIRECTORY_VARIABLE);

    struct metric_mmv *mmv = mmap(NULL, sizeof *mmv, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (mmv == MAP_FAILED)
        return mmv_fail(errno, "%s: cannot map memory: %m", name);
    mmv->opener = getpid();
    pthread_mutexattr_init(&shared);
    pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&shared, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mmv->lock, &shared);
    pthread_mutexattr_destroy(&shared);
    if (create(mmv, name, directory && *directory ? directory : MMV_DIRECTORY, flags))
        return mmv;
    unmap(mmv);
    return NULL;
}

void metric_mmv_close(struct metric_mmv *mmv)
{
    struct stat status;

    if (!mmv)
        return;
    bool kept = mmv_header_of(mmv)->flags & MMV_KEPT;
    if (holds_descriptor(mmv))
        close(mmv->fd);
    munmap(mmv->bytes, MMV_MOST_BYTES);
    /* A lock that remains is shared with a fork, such as the daemon that this process has just started. */
    if (!kept && !has_writer(mmv->path) && lstat(mmv->path, &status) == 0 && is_ours(mmv, &status))
        unlink(mmv->path);
    munmap(mmv, sizeof *mmv);
}
