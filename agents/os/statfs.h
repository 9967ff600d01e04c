/* Asking a file system for its size, when it may never answer. */
#ifndef OS_STATFS_H
#define OS_STATFS_H

#include "os.h"

#include <sys/statfs.h>
#include <sys/types.h>

enum { STATFS_MAX_HELPERS = 16 };

struct statfs_helper {
    pid_t pid; /* 0 for none */
    int socket;
    char *stuck_on; /* the path whose answer is overdue, or NULL */
};

/* All zeros has no helper yet. */
struct statfs_helpers {
    struct statfs_helper all[STATFS_MAX_HELPERS];
};

/* statfs(2), as 0 or a negative errno. With `only_mounted`, a path that is no mount point gives -ENOENT. */
int os_statfs(const char *path, bool only_mounted, struct statfs *result);
/* The same in a helper process. Gives -ETIMEDOUT after `time_limit`, and from then on at once until the answer has
 * come; -EAGAIN if all helpers are stuck. */
int os_statfs_timed(struct statfs_helpers *helpers, const char *path, bool only_mounted, int64_t time_limit,
                    struct statfs *result);
/* Ends the helpers of a struct statfs_helpers. It can serve as a source's `close`. */
void os_statfs_close(void *helpers);

#endif
