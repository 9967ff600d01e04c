/* Which series of a table go into a chart, and what they are called there. */
#ifndef CHART_SELECT_H
#define CHART_SELECT_H

#include "figure.h"

struct pick {
    const struct plot *plot;
    const struct series *series, *per;
    const char *source;
    struct unit unit;
    double factor, size;
    const char *family; /* in a chart by_metric, those of one family share a panel; else "" */
    size_t position;
    bool placed;
};

typedef METRIC_VECTOR(struct pick) picks;

/* Appends the series that have values and that the plot takes. */
void pick_series(picks *all, const struct chart *chart, const struct plot *plot, struct table *table,
                 const char *source, struct metric_arena *arena);
/* Takes out the instances that stay at zero, unless every pick does. */
void hide_zeros(picks *all);
/* Moves the next picks that belong in one panel from `all` to `group`: the largest `top` in the view's order, and
 * then the rest. False if none are left. */
bool pick_group(picks *all, picks *group, size_t top);
/* Gives the panel its lines, and a title if it has none. */
void panel_fill(struct panel *panel, struct figure *figure, const picks *group, size_t top, bool name_sources);
/* Replaces %h with the source; and unless `is` is NULL, %m with its metric and %i with its instance. */
const char *expand_text(const char *text, const char *source, const struct identity *is, struct metric_arena *arena);

#endif
