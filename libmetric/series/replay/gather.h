/* What each instance of a track has done within the step that is being made, and the results that come of it. */
#ifndef SERIES_GATHER_H
#define SERIES_GATHER_H

#include "replay.h"

/* The descriptor that a metric has in a replay that reduces. */
struct metric_desc reduced_desc(const struct metric_desc *desc, const struct metric_window *window);

/* Call it just before `record` becomes the track's `previous`; or with NULL, just before that is released. */
void gather_record(const struct replay *replay, struct track *track, const struct held *record);
/* Takes in the part of the link after `previous` that lies in the step. Call it once, when the step is complete. */
void gather_finish(const struct replay *replay, struct track *track);
/* After that: fills in result `index` of a sample of the tracks. */
void gather_result(const struct replay *replay, struct metric_sample *sample, size_t index);
/* Whether any of its records or links lay in the step. */
bool gather_has_anything(const struct track *track);
/* Begins the next step. */
void gather_clear(struct track *track);
void gather_free(struct track *track);

#endif
