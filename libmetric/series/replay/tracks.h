/* Tracks: what a replay remembers of each metric, and the catalog that its samples have. */
#ifndef SERIES_TRACKS_H
#define SERIES_TRACKS_H

#include "archive/read/cursor.h"
#include "series/change.h"

/* One metric's result in a record, with a reference to that record. All zeros is none. */
struct held {
    struct metric_sample *sample;
    const struct metric_result *result;
    int64_t tick; /* the time at which it counts */
};

struct track {
    struct metric_desc desc;
    struct held previous; /* the latest record that is not after the time being replayed */
    uint64_t newest;      /* up to that record, for is_new_process */
    bool is_transient;    /* as has_transient_instances says of it */

    /* The records after it that have been read, from `ahead_from` on. */
    METRIC_VECTOR(struct held) ahead;
    size_t ahead_from;
    struct held scouted; /* the next record, if it lies beyond those that have been read */
    bool has_no_next;    /* or it is known that there is none */
    int64_t spacing;     /* between its last two records */

    int64_t last_seen; /* the time of the latest record that a replay of records has read */

    bool sought;                           /* by a search of the timeline */
    bool settled;                          /* it needs no search */
    const struct metric_result *in_record; /* while a record is being widened */
    struct gathering *gathering;           /* NULL until it has gathered anything */
};

enum { BINDINGS = 8 };

/* All zeros, and then tracks_open. It must not move. */
struct tracks {
    struct query_index index;
    struct metric_arena arena;
    struct table names;
    METRIC_VECTOR(struct track *) all;
    /* What descriptors become in the catalog; NULL leaves them as they are. */
    struct metric_desc (*convert)(const struct metric_desc *desc, const struct metric_window *window);
    const struct metric_window *window;

    struct metric_catalog *catalog; /* NULL when it is out of date */
    struct track **entries;         /* for each of its descriptors; NULL for an unknown name */

    /* The tracks of the catalogs that recent records have had. */
    struct binding {
        struct metric_catalog *catalog;
        struct track **tracks;
    } bindings[BINDINGS];
    size_t bound;
};

void tracks_open(struct tracks *tracks, const struct metric_query *query);
/* Makes a track for each metric that the query takes. Some that are only outside the times may be left out. */
void tracks_discover(struct tracks *tracks, struct timeline *timeline, int64_t from, int64_t to);
void tracks_close(struct tracks *tracks);

/* Makes it if need be. */
struct track *tracks_find(struct tracks *tracks, const struct metric_desc *desc);
/* The track of each result of a record, until the next call. An unknown name, which only a record_maker gives, has
 * NULL. */
struct track *const *tracks_bind(struct tracks *tracks, const struct metric_sample *record);
const struct metric_catalog *tracks_catalog(struct tracks *tracks);
/* Makes sure that the catalog describes the track as this result does. */
void tracks_adopt(struct tracks *tracks, struct track *track, const struct metric_result *result);
/* A sample of the catalog in which only unknown names are filled in. It keeps `base`, which may be NULL, alive. */
struct metric_sample *tracks_sample(struct tracks *tracks, const struct metric_sample *base) METRIC_NEVER_NULL;
/* Gives result `index` of such a sample copies of those values of `from` that its selector takes. */
void tracks_copy(const struct tracks *tracks, struct metric_sample *sample, size_t index,
                 const struct metric_result *from);

/* A filter for the tracks that are sought. */
struct filter tracks_sought(const struct tracks *tracks);
/* Sets `previous`, in each track that is not settled, to its last record before `position`, which is at about `time`.
 * Returns the gap, if one comes after them all. */
struct metric_sample *tracks_look_back(struct tracks *tracks, struct timeline *timeline, uint64_t position,
                                       int64_t time);
/* Sets `scouted`, in each track that is sought, to its first record from `position` on, where a record at `time` has
 * just been. It does not look past a gap, a step of the clock, or LONGEST_LINK. */
void tracks_look_ahead(struct tracks *tracks, struct timeline *timeline, uint64_t position, int64_t time);

/* Takes a new reference. */
void held_set(struct held *held, struct metric_sample *sample, const struct metric_result *result);
void held_release(struct held *held);
/* Whether two records of a metric make a link. Either may be none. */
bool held_are_linked(const struct held *from, const struct held *to);
/* Makes the record, whose reference it takes, the track's `previous`. */
void track_advance(struct track *track, struct held record);
/* The record after `previous`, or none if that is not known. */
const struct held *track_next(const struct track *track);
/* Releases all but `previous`. */
void track_forget_ahead(struct track *track);

#endif
