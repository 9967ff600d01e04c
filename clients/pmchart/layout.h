/* What drawing in a terminal and drawing in a file have in common. */
#ifndef PMCHART_LAYOUT_H
#define PMCHART_LAYOUT_H

#include "figure.h"

struct panel_place {
    size_t row, column;
};

struct panel_layout {
    size_t rows, columns;
    struct panel_place *places; /* one for each panel; for free() */
};

/* Several sources get a column each if there is room for `most` columns. Else there are `usual` at most. */
struct panel_layout layout_of(const struct figure *figure, size_t usual, size_t most);

/* These are harmless to print, and last as long as `arena`. */
const char *visible(const char *text, struct metric_arena *arena);
/* "", or a remark on the series that a finding stands for too. */
const char *alike_of(const struct panel *panel, struct metric_arena *arena);
/* A panel's title, with its rank or its source if that tells it from others. */
const char *panel_heading(const struct figure *figure, const struct panel *panel, struct metric_arena *arena);
const char *figure_heading(const struct figure *figure, struct metric_arena *arena);
const char *figure_period(const struct figure *figure, struct metric_arena *arena);
/* Sources that are down, and then the figure's notes; NULL after the last. */
const char *figure_warning(const struct figure *figure, size_t number, struct metric_arena *arena);
/* Why there are no panels. */
const char *figure_emptiness(const struct figure *figure);

/* Where a time lies across a panel, from 0 to 1 if it is within it. */
static inline double time_share(const struct figure *figure, int64_t time)
{
    return (double)(time - figure->from) / (double)(figure->to - figure->from);
}

/* The same for a value, kept from straying far outside. */
double axis_share(const struct axis *axis, double value);
/* The straight line that fits a scatter best, at a value of the pivot. */
double scatter_trend(const struct figure *figure, const struct panel *panel, double pivot);

#endif
