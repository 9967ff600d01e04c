/* The table of mounts. */
#ifndef OS_MOUNTS_H
#define OS_MOUNTS_H

#include "os.h"

struct os_mount {
    const char *source, *folder, *type; /* with octal escapes undone */
    const char *device;                 /* "major:minor", or "" if unknown */
    const char *options;                /* of the file system, not of this mount */
    bool whole;                         /* shows the file system from its top, unlike a bind mount of a folder */
    bool read_only;
};

struct os_mounts {
    METRIC_VECTOR(struct os_mount) list; /* in the order of mounting */
    struct metric_arena arena;
};

/* Fills an empty table. Returns 0 or a negative errno. */
int os_mounts_load(struct metric_batch *batch, struct os_mounts *mounts);
/* The same, but a failure fails the batch. */
bool os_mounts_read(struct metric_batch *batch, struct os_mounts *mounts);
void os_mounts_free(struct os_mounts *mounts);
/* A copy of a path, with octal escapes like \040 undone. */
const char *os_unescape(struct metric_span text, struct metric_arena *arena);
/* Whether a comma-separated list holds the word. */
bool os_has_option(const char *options, const char *word);

#endif
