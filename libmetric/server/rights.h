/* What a client may do, subtree by subtree. Not installed. */
#ifndef SERVER_RIGHTS_H
#define SERVER_RIGHTS_H

#include <metric/memory.h>
#include <stdbool.h>

enum metric_right {
    METRIC_MAY_READ,     /* what is public; each of the others brings this with it */
    METRIC_MAY_READ_ALL, /* what an admin sees */
    METRIC_MAY_STORE,
    METRIC_RIGHTS
};

/* All zeros is the right to read all that is public, and no more. */
struct metric_rights {
    bool confined; /* it may read only what is granted */
    METRIC_VECTOR(char *) patterns[METRIC_RIGHTS];
};

/* `pattern` is a subtree or a glob, and is copied. */
void metric_rights_grant(struct metric_rights *rights, enum metric_right right, const char *pattern);
bool rights_have(const struct metric_rights *rights, enum metric_right right, const char *name);
bool rights_equal(const struct metric_rights *a, const struct metric_rights *b);
void rights_clear(struct metric_rights *rights);

#endif
