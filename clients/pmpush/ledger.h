/* One host's series: which are alive, and their samples that have yet to be sent. */
#ifndef PMPUSH_LEDGER_H
#define PMPUSH_LEDGER_H

#include <cli.h>

struct ledger_options {
    const struct cli *cli; /* for warnings */
    const char *labels;    /* a JSON object to add to the host's, or NULL */
    bool private_too, processes_too;
};

struct ledger;

/* `about` is an archive's own, which must outlast the ledger. */
struct ledger *ledger_new(const struct ledger_options *options, const struct metric_about *about);
void ledger_free(struct ledger *ledger);

/* Adds a record's samples, and a stale marker for each series that it shows to have ended. Returns how many values it
 * left out for being no newer than their series' last, as after the clock was set back. */
uint64_t ledger_add(struct ledger *ledger, const struct metric_sample *record);
/* How many samples are waiting. */
size_t ledger_count(const struct ledger *ledger);
/* Takes whole series, until it has `most` samples or all, and packs them as a WriteRequest unless `message` is NULL.
 * Returns how many samples that was. */
size_t ledger_take(struct ledger *ledger, size_t most, struct metric_buffer *message);

#endif
