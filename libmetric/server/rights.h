/* Asking what a client may do, subtree by subtree. */
#ifndef SERVER_RIGHTS_H
#define SERVER_RIGHTS_H

#include <metric-private/server.h>

/* Whether the right covers the metric of this name. */
bool rights_have(const struct metric_rights *rights, enum metric_right right, const char *name);
/* Whether the same patterns were granted, in the same order. */
bool rights_equal(const struct metric_rights *a, const struct metric_rights *b);
/* Frees the patterns, and leaves all zeros. */
void rights_clear(struct metric_rights *rights);

#endif
