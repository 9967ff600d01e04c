/* The samples of one host that have yet to be sent, and which of its series are alive. */
#ifndef PMPUSH_OUTBOX_H
#define PMPUSH_OUTBOX_H

#include <cli.h>

struct outbox_options {
    const struct cli *cli; /* for warnings */
    const char *labels;    /* a JSON object to add to the host's, or NULL */
    bool private_too, processes_too;
};

struct outbox;

/* `about` is an archive's own, which must outlast the outbox. */
struct outbox *outbox_new(const struct outbox_options *options, const struct metric_about *about);
void outbox_free(struct outbox *outbox);

/* Adds a record's samples, and a stale marker for each series that it shows to have ended. Returns how many values it
 * left out for being no newer than their series' last, as after the clock was set back. */
uint64_t outbox_add(struct outbox *outbox, const struct metric_sample *record);
/* How many samples are waiting. */
size_t outbox_count(const struct outbox *outbox);
/* Takes whole series, until it has `most` samples or all, and packs them as a WriteRequest unless `message` is NULL.
 * Returns how many samples that was. */
size_t outbox_take(struct outbox *outbox, size_t most, struct metric_buffer *message);

#endif
