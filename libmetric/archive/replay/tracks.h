/* Tracks: what a replay remembers of each metric, and the catalog that its samples have. */
#ifndef ARCHIVE_TRACKS_H
#define ARCHIVE_TRACKS_H

#include "read/cursor.h"

/* Nothing is interpolated between records that are further apart, so a search for a neighbour can end there. */
#define LONGEST_REACH (25 * 3600 * METRIC_SECOND)

/* One metric's result in a record, with a reference to that. All zeros is none. */
struct held {
    struct metric_sample *sample;
    const struct metric_result *result;
};

struct track {
    struct metric_desc desc;
    struct held previous; /* the latest record that is not after the time being replayed */
    METRIC_VECTOR(struct held) ahead;
    size_t ahead_from;
    struct held scouted; /* the next record, if it lies beyond those that have been read */
    bool barren;         /* or it is known that there is none */
    bool sought;
    int64_t spacing; /* between its last two records */
    struct tally *tally;
};

enum { BINDINGS = 8 };

struct tracks {
    struct metric_query query;
    struct metric_arena arena;
    struct table names;
    METRIC_VECTOR(struct track *) all;
    /* What descriptors become in the catalog; NULL leaves them as they are. */
    struct metric_desc (*convert)(const struct metric_desc *desc, const struct metric_window *window);
    const struct metric_window *window;

    struct metric_catalog *catalog; /* NULL when it is out of date */
    struct track **entries;         /* for each of its descriptors; NULL for an unknown name */
    struct {
        struct metric_catalog *catalog;
        struct track **tracks;
    } bindings[BINDINGS];
    size_t bound;
};

/* Begins with a track for each metric that the query takes. Some that are only outside the times may be left out. */
void tracks_open(struct tracks *tracks, struct timeline *timeline, const struct metric_query *query, int64_t from,
                 int64_t to);
/* The track of each result of a record, until the next call. Makes tracks for new metrics. An unknown name, which
 * only a record_maker gives, has NULL. */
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
/* Sets each track's `previous` to its last record before `position`. Returns the gap, if one comes after them all. */
struct metric_sample *tracks_look_back(struct tracks *tracks, struct timeline *timeline, uint64_t position,
                                       int64_t time);
void tracks_close(struct tracks *tracks);

void hold(struct held *held, struct metric_sample *sample, const struct metric_result *result);
void release(struct held *held);
/* Releases all but `previous`. */
void track_forget_ahead(struct track *track);

#endif
