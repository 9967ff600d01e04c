/* How much of an archive to keep. Its folder remembers that, so that no default deletes what was meant to stay. */
#ifndef PMLOGGER_KEEP_H
#define PMLOGGER_KEEP_H

#include "cli.h"

#include <metric/config.h>

enum keep_limit { KEEP_AGE, KEEP_SIZE, KEEP_FREE, KEEP_LIMITS };

struct keep {
    uint64_t limits[KEEP_LIMITS]; /* nanoseconds, bytes and a percentage; 0 is no limit */
    bool known[KEEP_LIMITS];
};

extern const char *const keep_names[KEEP_LIMITS];

int keep_parse(struct keep *keep, enum keep_limit limit, const char *text, struct metric_error *err);
/* From a map with any of those names. */
int keep_read(struct keep *keep, const struct metric_node *node, struct metric_error *err);
/* Fills in what was not given: from the folder, or else the defaults if they can delete no earlier history. */
struct keep keep_recall(const struct cli *cli, const char *folder, struct keep given);
void keep_remember(const struct cli *cli, const char *folder, const struct keep *keep);

#endif
