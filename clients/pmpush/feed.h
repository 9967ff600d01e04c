/* One archive on its way to the store, a batch at a time. */
#ifndef PMPUSH_FEED_H
#define PMPUSH_FEED_H

#include "outbox.h"
#include "place.h"

#include <metric-private/secrets.h>

enum { FEED_MOST_MINUTES_AHEAD = 10 };

struct feed_options {
    struct outbox_options outbox;
    struct metric_query query;
    struct metric_window_options window;
    const char *store;        /* its name, by which places are told apart */
    const char *state_folder; /* NULL keeps the place in the archive's own */
    bool once, again;
    size_t batch;
};

/* Values that were left out, and have yet to be told of. */
struct omission {
    uint64_t count;
    int64_t time; /* of the last */
};

struct archive_feed {
    const struct feed_options *options;
    char *path;
    struct metric_context *context;
    struct metric_stream *stream;
    struct metric_redactor redactor; /* for archives that PCP or an earlier release wrote */
    struct outbox *outbox;
    struct saved_place place;
    struct record_mark read;    /* after the last record that the outbox has had */
    struct metric_sample *held; /* the next, if it has been looked at */
    int64_t first;              /* of the archive, when it last looked for deletions */
    int64_t start;              /* the stream has no earlier records */
    bool awaits_mark;           /* the record at which an earlier run stopped is still to come */
    bool caught_up;             /* it is past what an earlier run has sent */
    bool resending;             /* the batch is the one that an earlier run got no answer to */
    bool ended;
    uint64_t records; /* of the batch */
    struct omission too_old, too_new;
};

/* Fails with METRIC_EAGAIN if the archive has no samples yet. */
int feed_open(struct archive_feed **out, const char *path, const struct feed_options *options,
              struct metric_error *err);
void feed_close(struct archive_feed *feed);
/* The time of its next record, or METRIC_NEVER if there is none for now. */
int feed_peek(struct archive_feed *feed, int64_t *time, struct metric_error *err);
/* Puts the next batch into the outbox. Once the store has answered for all of that, call feed_commit. */
int feed_fill(struct archive_feed *feed, struct metric_error *err);
/* Saves the place after that batch. */
int feed_commit(struct archive_feed *feed, struct metric_error *err);

#endif
