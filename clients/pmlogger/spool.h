/* A writer on a thread of its own, so that sealing and syncing never hold up sampling. */
#ifndef PMLOGGER_SPOOL_H
#define PMLOGGER_SPOOL_H

#include "keep.h"

#include <metric/archive.h>

struct spool;

struct spool_status {
    uint64_t rows, drops, files, bytes;
    int64_t last_success;        /* by this machine's wall clock; 0 if there has been none */
    struct metric_error problem; /* its code is 0 if there is none */
};

/* It has the folder remember `keep`. With `rows_a_file`, it begins a new file after so many. Problems are logged
 * through `cli`. */
int spool_open(struct spool **out, const struct cli *cli, const char *folder,
               const struct metric_writer_options *options, const struct keep *keep, uint64_t rows_a_file,
               struct metric_error *err);
/* Takes the sample, and never waits. If too many are queued it is dropped, which leaves a gap. */
void spool_push(struct spool *spool, const struct metric_about *about, struct metric_sample *sample);
void spool_rotate(struct spool *spool);
struct spool_status spool_status(struct spool *spool);
/* Writes what is queued, and closes the archive. Later samples are ignored. Call it once. */
int spool_finish(struct spool *spool, struct metric_error *err);
void spool_free(struct spool *spool);

#endif
