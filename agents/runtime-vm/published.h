/* Files that processes publish about themselves, as DIRECTORY/PREFIXuser/PID.
 *
 * Any user can write there. So no link is followed, sizes and counts are bounded, and a file is taken only if it
 * belongs to the user of the living process that it is named after. */
#ifndef RUNTIME_PUBLISHED_H
#define RUNTIME_PUBLISHED_H

#include "process.h"

/* A process whose last figures are to be served after it ends. */
struct last_figures {
    struct runtime_process process;
    int fd; /* while it lives */
    int reads;
    struct metric_buffer contents;
};

struct published_files {
    const char *directory;
    const char *prefix;
    size_t most_bytes; /* of one file */
    bool containers;   /* also looks at the directory as processes with other mounts see it */
    uint64_t under;    /* if not 0, only this process and its descendants count */
    bool ended;        /* also gives the last figures of those that have just ended */
    bool left_behind;  /* such a process leaves its file; else that is held open, since the process removes it */

    METRIC_VECTOR(struct last_figures) last_figures;
    METRIC_VECTOR(uint32_t) contained; /* the pids that were found in containers */
    int64_t search_at;
    struct metric_buffer contents;
};

/* For a struct that starts with a struct published_files. */
// clang-format off
#define PUBLISHED_SETTINGS \
    {"under", METRIC_SET_NUMBER, offsetof(struct published_files, under), .least = 1, .most = INT32_MAX}, \
    {"ended", METRIC_SET_BOOL, offsetof(struct published_files, ended)}, \
    {"directory", METRIC_SET_PATH, offsetof(struct published_files, directory)}, \
    {"containers", METRIC_SET_BOOL, offsetof(struct published_files, containers)}
// clang-format on

typedef void published_fn(struct metric_batch *batch, const struct runtime_process *process,
                          struct metric_span contents);

/* Calls `fn` for each file, and warns of those that it may not read. */
void published_each(struct published_files *published, struct metric_batch *batch, published_fn *fn);
/* Closes the files that are held open, and releases the rest. */
void published_free(struct published_files *published);

#endif
