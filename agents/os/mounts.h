/* The table of mounts. */
#ifndef OS_MOUNTS_H
#define OS_MOUNTS_H

#include "os.h"

struct os_mount {
    uint64_t id, parent;                /* of this mount and the one that it stands on; 0 if unknown */
    const char *source, *folder, *type; /* with octal escapes undone */
    const char *device;                 /* "major:minor", or "" if unknown */
    const char *options;                /* of the file system, not of this mount */
    bool whole;                         /* shows the file system from its top, unlike a bind mount of a folder */
    bool read_only;                     /* this mount, or the whole file system */
    bool hidden; /* another covers it, or a folder on the way to it, so its path leads somewhere else */
};

struct os_mounts {
    METRIC_VECTOR(struct os_mount) list; /* in the order of mounting */
    struct metric_arena arena;
};

/* Fills an empty table. Returns 0 or a negative errno. */
int os_mounts_load(struct metric_batch *batch, struct os_mounts *mounts);
/* The same, but a failure fails the batch. */
bool os_mounts_read(struct metric_batch *batch, struct os_mounts *mounts);
/* Releases the table and its strings. */
void os_mounts_free(struct os_mounts *mounts);
/* Whether the way to `folder` leads through `top`, or ends there. */
bool os_is_within(const char *folder, const char *top);
/* A copy of a path, with octal escapes like \040 undone. */
const char *os_unescape(struct metric_span text, struct metric_arena *arena);
/* Whether a comma-separated list holds the word. */
bool os_has_option(const char *options, const char *word);

#endif
