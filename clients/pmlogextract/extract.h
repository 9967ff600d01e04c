/* Copying the records of the cli's archives into a new one. */
#ifndef PMLOGEXTRACT_EXTRACT_H
#define PMLOGEXTRACT_EXTRACT_H

#include "archives.h"

struct extract {
    struct cli *cli;
    struct metric_query query;
    int64_t interval; /* thin out to one record of each group in this time; or 0 */
    uint64_t limit;   /* of records; or 0 */
    struct metric_writer *writer;

    int64_t gap_due; /* an input has ended while no other was recording */

    /* For thin.c. */
    uint64_t written;
    int64_t last_written;
    METRIC_VECTOR(struct kept {
        struct metric_sample *sample; /* the latest of its group */
        const struct metric_about *about;
        bool written;
    })
    groups;
};

int extract_merge(struct extract *extract, struct metric_error *err);
/* Writes a record or a gap, unless it is thinned out. Returns METRIC_EEND at the limit. */
int extract_put(struct extract *extract, const struct metric_about *about, const struct metric_sample *sample,
                struct metric_error *err);
/* Writes the last record of each group, if that was held back. */
int extract_flush(struct extract *extract, struct metric_error *err);

#endif
