/* The files that are being served. They belong to other users, so they are read and never mapped: a file that is cut
 * short then gives too few bytes, and not SIGBUS. Everything runs on the agent's own thread. */
#ifndef MMV_FILES_H
#define MMV_FILES_H

#include "layout.h"

#include <dirent.h>
#include <sys/types.h>

enum { MOST_FILES = 1000 };

/* A place for a file, which the next takes over. Each is a source, so that each has an epoch of its own. */
struct file {
    struct metric_source source; /* first, since a read is given this */
    struct roster roster;
    char *path; /* NULL while the place is free */
    const char *name;
    uid_t owner;
    ino_t inode;
    bool private;
    struct layout layout;
    bool parsed;                 /* the layout's stamp has been tried, and is not again */
    bool crowded;                /* some of it was refused, and may fit once another file has gone */
    bool restarted;              /* since the last read */
    struct metric_error problem; /* its code is 0 if there is none */
};

struct directory {
    const char *path;
    DIR *stream;                    /* while a search of it is under way */
    uint64_t excess, excess_so_far; /* files for which the last search had no place, and this one */
};

struct files {
    struct metric_agent *agent;
    METRIC_VECTOR(struct directory) directories;
    METRIC_VECTOR(struct file *) places;
    struct metric_buffer bytes;
    bool freed; /* a name or some room has come free since the last scan */
};

/* Takes in the files that have come, changed and gone. */
void files_scan(struct files *files);
void files_free(struct files *files);

#endif
