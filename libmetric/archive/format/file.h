/* The fixed-size headers in an archive's files, and the files' names. */
#ifndef ARCHIVE_FILE_H
#define ARCHIVE_FILE_H

#include "block.h"

#include <metric/time.h>

#define JOURNAL_NAME "journal"
#define NEXT_JOURNAL_NAME "journal.new"
#define RESERVE_NAME "journal.reserve"
#define LOCK_NAME "lock"

/* A writer begins a new volume at least this often. */
#define LONGEST_FILE_SPAN (86400 * METRIC_SECOND)

enum { FORMAT_VERSION = 1, FILE_HEAD_SIZE = 128, FRAME_SIZE = 64, VOLUME_NAME_SIZE = 48 };

/* In the flags of files and frames. A reader ignores unknown flags among the low 16, and refuses any others. */
enum { VOLUME_EXPIRES = 1 << 0, FRAME_STEPPED = 1 << 0, FLAGS_REQUIRED = ~0xffff };

enum file_kind { FILE_VOLUME = 1, FILE_JOURNAL };

struct file_head {
    uint32_t version, kind, flags;
    uint64_t archive;   /* a random number that all the files of one archive share */
    uint64_t first_row; /* of this file */
    int64_t time;       /* a volume: of its first row. A journal: of the row before its first, or 0. */
    /* A journal: the volume that its rows are due in, and how much of that is sealed. No name if none is open. */
    uint64_t volume_length;
    char volume[VOLUME_NAME_SIZE];
};

void file_head_put(struct metric_buffer *out, const struct file_head *head);
/* Whether it begins as a volume or a journal does, of any version. */
bool file_has_magic(int fd);
/* Fails with -EBADMSG if it is damaged, and -ENOTSUP if it needs a later release. */
int file_head_read(int fd, enum file_kind kind, struct file_head *head, struct metric_error *err);

enum frame_kind { FRAME_BLOCK = 'B', FRAME_INDEX = 'I' };

/* A block's frame comes before it. An index is the frames of all the blocks again, and then one of its own. */
struct frame {
    uint32_t kind, flags;
    uint64_t offset; /* where this frame stands in its volume */
    uint32_t length; /* with the frame */
    uint32_t rows;
    uint64_t first_row;
    int64_t first, last; /* the earliest and latest times */
    uint64_t names;      /* the checksum of its names section */
};

void frame_put(struct metric_buffer *out, const struct frame *frame);
bool frame_get(const void *bytes, struct frame *frame);

/* Volumes are read in the order of their numbers; the time in a name is that of the first sample. */
void volume_name_make(char name[VOLUME_NAME_SIZE], uint64_t number, int64_t time);
bool volume_name_parse(const char *name, uint64_t *number);
/* Of a name that parses: its time, to the second. */
int64_t volume_name_time(const char *name);

struct volume_names {
    size_t count, capacity;
    struct volume_name {
        char text[VOLUME_NAME_SIZE];
    } * items;
};

/* The volumes of a folder, in order. */
int volume_names_list(int folder, struct volume_names *names, struct metric_error *err);
/* Opens a regular file to read, and never waits for a pipe or a device. */
int open_regular(int folder, const char *name, uint64_t *size, struct metric_error *err);

#endif
