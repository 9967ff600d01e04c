/* The run: finding the archives, sending their batches, and telling how it goes. */
#ifndef PMPUSH_PUSH_H
#define PMPUSH_PUSH_H

#include "feed.h"
#include "store.h"

struct push {
    struct cli *cli;
    const char *path; /* an archive, or a folder with one for each host */
    const struct feed_options *options;
    struct remote_store *store;
    volatile sig_atomic_t stop;

    METRIC_VECTOR(struct archive_feed *) feeds;
    int64_t search_due;

    uint64_t sent, refused, left_out;
    int64_t last_success;
    struct metric_error problem; /* why the store takes nothing; code 0 while it does */
    struct health *health;       /* NULL until the first report */
    int64_t report_due;
};

/* Returns when all is sent, or `stop` is set. */
int push_run(struct push *push, struct metric_error *err);

/* Opens the archives that have appeared, if it is time to look. */
int push_find_feeds(struct push *push, struct metric_error *err);
/* Tells this machine's daemon, if there is one that lets it and it is time to. */
void push_report(struct push *push);
/* After a failure the daemon goes on listing it, with an age that grows. */
void push_end_reports(struct push *push, bool on_purpose);

#endif
