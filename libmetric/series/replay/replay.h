/* Replaying a window of a timeline as a stream of samples. docs/archives.md says what each kind of replay gives. */
#ifndef SERIES_REPLAY_H
#define SERIES_REPLAY_H

#include "module.h"
#include "tracks.h"

struct replay {
    struct timeline *timeline;
    struct metric_window window; /* with both ends set */
    int64_t last_written;        /* as in metric_about's `last` */
    struct tracks tracks;
    struct record_maker maker;
    struct tracks operands; /* with a maker, what is read; `tracks` are then what it makes */
    struct cursor cursor;
    struct record waiting; /* it has been read, but its turn has not come */
    bool following, started, finished;

    /* The rest is for steps. The one that is being made is the time after `begin`, up to and including `time`. */
    int64_t begin, time;
    int64_t origin;            /* a boundary between steps */
    int64_t shown;             /* of the last step that was given */
    bool has_jumped;           /* since then, it has followed the clock to another time */
    int64_t latest;            /* of the records that have been taken in */
    int64_t latest_tick;       /* at which that one counts */
    int64_t offset;            /* from the wall clock to the monotonic one */
    struct metric_sample *gap; /* that the replay is in */
    int64_t gap_end;           /* the time of the record after it, once that is taken in; else 0 */
    uint64_t gaps;             /* how many it has passed */
    size_t queued;             /* results that are held ahead */
};

/* The replay must not move. `maker` may be NULL, and is only for a window that reduces. */
void replay_open(struct replay *replay, struct timeline *timeline, const struct metric_about *about,
                 const struct metric_query *query, const struct metric_window *window,
                 const struct record_maker *maker);
void replay_close(struct replay *replay);

static inline bool window_reduces(const struct metric_window *window)
{
    return window->replay >= METRIC_REPLAY_MIN;
}

static inline bool window_gives_records(const struct metric_window *window)
{
    return window->replay == METRIC_REPLAY_RECORDS || window->replay == METRIC_REPLAY_AS_WRITTEN;
}

/* The ends of a window, which may be NULL, as times that can be compared with any. */
int64_t window_start(const struct metric_window *window);
int64_t window_end(const struct metric_window *window);

/* records.c */

/* Returns as metric_stream_next does, with no message. */
int replay_record(struct replay *replay, struct metric_sample **out);
/* Each metric's first record. */
struct metric_sample *replay_firsts(struct replay *replay) METRIC_NEVER_NULL;
/* The record, which it takes, with the tracks' catalog: metrics that it lacks have no values. */
struct metric_sample *record_widen(struct tracks *tracks, struct metric_sample *record) METRIC_NEVER_NULL;

/* steps.c */

/* Returns as metric_stream_next does, with no message. */
int replay_step(struct replay *replay, struct metric_sample **out);

/* replay.c, for steps.c */

/* What the maker makes of a record, which it takes. */
struct metric_sample *replay_make(struct replay *replay, struct metric_sample *record);
/* Places the cursor at the block where the window begins, and gives the tracks that are read what came before that.
 * False if the timeline is empty. */
bool replay_seat(struct replay *replay);
/* Reads a record into `waiting`, unless one is there. */
bool replay_peek(struct replay *replay);
/* Once the window's end is passed: moves on to where the clock was set back into it. False if it never was. */
bool replay_seek_step_back(struct replay *replay);

/* slabs.c */

/* The contract is that of the module's `slabs`. */
int replay_slabs(struct timeline *timeline, const struct metric_query *query, int64_t from, int64_t to, bool neighbours,
                 slab_fn *fn, void *argument);

#endif
