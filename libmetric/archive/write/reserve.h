/* Disk space that a writer sets aside, so that it can go on when some other program has filled the disk.
 *
 * The bytes are an allocated file in the archive's folder. They are given back only as a write needs them, a moment
 * before that write, since whatever lies free on a full disk is soon taken by the program that filled it. A disk can
 * also run out of inodes, so a few files without names are held open as well. */
#ifndef ARCHIVE_RESERVE_H
#define ARCHIVE_RESERVE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SPARE_INODES = 4 };

struct reserve {
    int folder; /* borrowed */
    uint64_t size;
    int inodes[SPARE_INODES];
    size_t inode_count;
    bool drawn; /* the disk has refused a write, and the reserve has not been whole since */
};

/* Whether an errno says that the disk, or the user's quota on it, is full. */
bool disk_is_full(int error);

/* Takes over what an earlier writer has left in the folder, and sets nothing more aside. */
void reserve_open(struct reserve *reserve, int folder);
/* Grows as far as the disk allows, or shrinks. Returns whether it now has that size, and all its inodes. */
bool reserve_resize(struct reserve *reserve, uint64_t size);
/* After a write of `bytes` has found the disk full: frees that much, or what is left. False if nothing was. */
bool reserve_give_bytes(struct reserve *reserve, uint64_t bytes);
/* The same, after creating a file has. */
bool reserve_give_file(struct reserve *reserve);
/* Closes a file that was just deleted. If the reserve has been drawn on, the file's space goes into it. */
void reserve_close_deleted(struct reserve *reserve, int fd);
/* Leaves the bytes in the folder, for the next writer. */
void reserve_close(struct reserve *reserve);

#endif
