/* The two readers of <metric-private/series.h>, apart from where their slabs come from. */
#ifndef SERIES_READERS_H
#define SERIES_READERS_H

#include "change.h"
#include "source/slab.h"

struct columns;

struct columns *columns_open(const struct series_columns_reader *reader) METRIC_NEVER_NULL;
/* A slab_fn, whose state is that. Besides those within the grid, it needs each metric's records on either side. */
int columns_add(const struct slab *slab, void *state);
/* Takes one row of a replay of REPLAY_TOTALS over the same grid. */
int columns_add_step(struct columns *columns, const struct metric_sample *step);
/* `last` is the time at which the recording ends. */
void columns_close(struct columns *columns, int64_t last);

struct figures;

/* The window is from `start` to `end`, with both. */
struct figures *figures_open(const struct series_figures_reader *reader, int64_t start, int64_t end) METRIC_NEVER_NULL;
/* A slab_fn. It needs the records up to LARGEST_SLACK outside the window too. */
int figures_add(const struct slab *slab, void *state);
void figures_close(struct figures *figures, int64_t last);

#endif
