/* Replaying a window of a timeline as a stream of samples. docs/archives.md says what each kind of replay gives. */
#ifndef ARCHIVE_REPLAY_H
#define ARCHIVE_REPLAY_H

#include "module.h"
#include "tracks.h"

struct replay {
    struct timeline *timeline;
    struct metric_window window; /* with both ends set */
    struct tracks tracks;
    struct record_maker maker;
    struct tracks operands; /* with a maker, what is read; `tracks` are then what it makes */
    struct cursor cursor;
    struct record waiting; /* it has been read, but its turn has not come */
    bool following, started, finished;
    int64_t time;              /* of the next step */
    int64_t shown;             /* of the last step that was given */
    int64_t latest;            /* of the records that have been taken in */
    int64_t offset;            /* from the wall clock to the monotonic one */
    struct metric_sample *gap; /* that the replay is in */
    uint64_t gaps;             /* how many it has passed */
    size_t queued;             /* results that are held ahead */
};

/* Each returns as metric_stream_next does, with no message. */
int replay_step(struct replay *replay, struct metric_sample **out);
int replay_reduced(struct replay *replay, struct metric_sample **out);
int replay_record(struct replay *replay, struct metric_sample **out);

/* Each metric's first record. */
struct metric_sample *replay_firsts(struct replay *replay) METRIC_NEVER_NULL;
struct metric_desc reduced_desc(const struct metric_desc *desc, const struct metric_window *window);
void tallies_free(struct tracks *tracks);

/* For a replay that reduces, and whose tracks have only their query. */
void replay_set_maker(struct replay *replay, const struct record_maker *maker);
/* What the maker makes of a record, which it takes. */
struct metric_sample *replay_make(struct replay *replay, struct metric_sample *record);

static inline struct tracks *replay_read_tracks(struct replay *replay)
{
    return replay->maker.make ? &replay->operands : &replay->tracks;
}

/* Places the cursor at the block where the window begins, and gives the tracks what came before that. */
void replay_seat(struct replay *replay);
/* Reads a record into `waiting`, unless one is there. */
bool replay_peek(struct replay *replay);
/* Once the window's end is passed: moves on to where the clock was set back into it. False if it never was. */
bool replay_seek_step_back(struct replay *replay);
/* The first step that is at or after `time`, and in the window. */
int64_t replay_step_from(const struct replay *replay, int64_t time);
/* A gap like the one that the replay is in. */
struct metric_sample *replay_gap(struct replay *replay, int64_t time) METRIC_NEVER_NULL;

/* Turns the values of `result`, which are those at the start, into those at `share` of the way to `next`. */
void interpolate(struct metric_result *result, const struct metric_result *next, double share,
                 struct metric_arena *arena);

#endif
