/* The files that are being served. They belong to other users, so they are read and never mapped: a file that is cut
 * short then gives too few bytes, and not SIGBUS. Everything runs on the agent's own thread. */
#ifndef MMV_FILES_H
#define MMV_FILES_H

#include "layout.h"

#include <dirent.h>
#include <sys/types.h>

enum { MOST_FILES = 1000 };

/* An entry for a file, which is used again once that file has gone. Each is a source, so that each has an epoch of its
 * own. */
struct served_file {
    struct metric_source source; /* first, since a read is given this */
    struct dynamic_table table;
    char *path; /* NULL while the entry is free */
    const char *name;
    uid_t owner;
    ino_t inode;
    bool private;
    struct file_layout layout;
    bool parsed;                 /* the layout's header has been tried, and is not again */
    bool crowded;                /* some of it was refused, and may fit once another file has gone */
    bool restarted;              /* since the last read */
    struct metric_error problem; /* its code is 0 if there is none */
};

struct searched_directory {
    const char *path;
    DIR *stream;                    /* while a search of it is under way */
    uint64_t excess, excess_so_far; /* files for which the last search had no entry, and this one */
};

struct served_files {
    struct metric_agent *agent;
    METRIC_VECTOR(struct searched_directory) directories;
    METRIC_VECTOR(struct served_file *) entries;
    struct metric_buffer bytes;
    bool freed; /* a name or some room has come free since the last scan */
};

/* Takes in the files that have come, changed and gone. */
void files_scan(struct served_files *files);
/* Releases them all, for an agent that is closing. */
void files_free(struct served_files *files);

#endif
