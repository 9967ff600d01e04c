/* How much of an archive to keep. Its folder remembers that, so that no default deletes what was meant to stay. */
#ifndef PMLOGGER_KEEP_H
#define PMLOGGER_KEEP_H

#include "cli.h"
#include "keep_limit.h"

#include <metric/archive.h>
#include <metric/config.h>

struct keep {
    uint64_t limits[KEEP_LIMITS]; /* nanoseconds, bytes and a percentage; 0 is no limit */
    bool known[KEEP_LIMITS];
};

int keep_parse(struct keep *keep, enum keep_limit limit, const char *text, struct metric_error *err);
/* From a map with any of those names. */
int keep_read(struct keep *keep, const struct metric_node *node, struct metric_error *err);
/* Fills in what was not given: from the folder, or else the defaults if they can delete no earlier history. */
struct keep keep_recall(const struct cli *cli, const char *folder, struct keep given);
/* Writes the limits into the folder, whose lock the caller holds. A keep.yaml that pmlogger did not write is left. */
void keep_remember(const struct cli *cli, const char *folder, const struct keep *keep);
/* The same, in silence, and only if the folder has no such file: because it was removed, or the disk was full. */
void keep_restore(const char *folder, const struct keep *keep);
void keep_apply(const struct keep *keep, struct metric_writer_options *options);
/* Prints the limits, and the files that they would delete now. `folder` may be NULL. */
int keep_preview(const struct cli *cli, const char *folder, struct keep given, struct metric_error *err);

#endif
