/* Setting disk space aside, and giving it back. */
#include "reserve.h"

#include "store.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PAGE = 4096 };

bool disk_is_full(int error)
{
    return error == ENOSPC || error == EDQUOT;
}

/* It is opened for each use, so that someone who deletes it does get the space. */
static int open_file(struct reserve *reserve, int flags)
{
    int fd = openat(reserve->folder, RESERVE_NAME, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | flags, FILE_MODE);
    struct stat status;

    reserve->size = 0;
    if (fd < 0)
        return -1;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)) {
        close(fd);
        return -1;
    }
    reserve->size = (uint64_t)status.st_size;

    /* A copy of the folder may have holes where the zeros were, and those hold no space. */
    uint64_t allocated = (uint64_t)status.st_blocks * 512;
    if (allocated < reserve->size && ftruncate(fd, 0) == 0)
        reserve->size = 0;
    return fd;
}

void reserve_open(struct reserve *reserve, int folder)
{
    *reserve = (struct reserve){folder};

    int fd = open_file(reserve, 0);
    if (fd >= 0)
        close(fd);
}

/* Asks for less each time that the disk refuses, so that it gets most of what there is. */
static void grow(struct reserve *reserve, int fd, uint64_t size)
{
    uint64_t step = size - reserve->size;

    while (reserve->size < size && step >= PAGE) {
        if (step > size - reserve->size)
            step = size - reserve->size;
        if (fallocate(fd, 0, (off_t)reserve->size, (off_t)step) == 0)
            reserve->size += step;
        else
            step = step / 2 / PAGE * PAGE;
    }
}

static void shrink(struct reserve *reserve, int fd, uint64_t size)
{
    if (ftruncate(fd, (off_t)size) == 0)
        reserve->size = size;
}

static void take_inodes(struct reserve *reserve)
{
    while (reserve->inode_count < SPARE_INODES) {
        int fd = openat(reserve->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, FILE_MODE);

        if (fd < 0)
            return;
        reserve->inodes[reserve->inode_count++] = fd;
    }
}

bool reserve_resize(struct reserve *reserve, uint64_t size)
{
    int fd = open_file(reserve, O_CREAT);

    if (fd < 0)
        return false;
    size -= size % PAGE;
    if (size > reserve->size)
        grow(reserve, fd, size);
    else if (size < reserve->size)
        shrink(reserve, fd, size);
    close(fd);

    errno = 0;
    take_inodes(reserve);
    return reserve->size == size && !disk_is_full(errno);
}

bool reserve_give_bytes(struct reserve *reserve, uint64_t bytes)
{
    int cause = errno;
    int fd = open_file(reserve, 0);
    uint64_t before = reserve->size;
    uint64_t pages = (bytes / PAGE + 1) * PAGE;

    reserve->drawn = true;
    if (fd >= 0) {
        shrink(reserve, fd, before > pages ? before - pages : 0);
        close(fd);
    }
    errno = cause;
    return reserve->size < before;
}

bool reserve_give_file(struct reserve *reserve)
{
    /* What is lacking may be an inode, or a block for the folder's new entry. */
    bool gave_block = reserve_give_bytes(reserve, 0);

    if (!reserve->inode_count)
        return gave_block;
    close(reserve->inodes[--reserve->inode_count]);
    return true;
}

void reserve_close_deleted(struct reserve *reserve, int fd)
{
    struct stat status;

    /* With a link left, it is still someone's backup. */
    if (!reserve->drawn || fstat(fd, &status) < 0 || status.st_nlink > 0) {
        close(fd);
        return;
    }

    /* Cutting it frees its space now, and not when the last reader lets go of it. */
    uint64_t freed = ftruncate(fd, 0) == 0 ? (uint64_t)status.st_blocks * 512 : 0;
    close(fd);
    reserve_resize(reserve, reserve->size + freed);
}

void reserve_close(struct reserve *reserve)
{
    while (reserve->inode_count)
        close(reserve->inodes[--reserve->inode_count]);
}
