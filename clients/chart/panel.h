/* What the makers of figures share. */
#ifndef CHART_PANEL_H
#define CHART_PANEL_H

#include "figure.h"

uint32_t palette_color(size_t position);
/* With all its values NaN. */
struct line line_new(struct figure *figure);
/* A copy of a series' columns. With `per`, each is divided by that series' own. */
struct line line_of(struct figure *figure, const struct series *series, const struct series *per, double factor);
/* The units of a series, or of a quotient; and what its values must be multiplied by to be in them. */
struct unit unit_of_quotient(const struct identity *is, const struct identity *per, enum dimensionless dimensionless,
                             double *factor);
/* METRIC[INSTANCE], and its percentile. */
const char *identity_name(const struct identity *is, struct metric_arena *arena);
/* Works out a stack's peak, and the ends of the axis that are not fixed. */
void panel_measure(struct panel *panel, struct figure *figure);

/* Gives the figure the readers' states, and its own times as the request asks. */
int figure_begin(struct figure *figure, const struct reader *readers, size_t count, int64_t from, int64_t to,
                 struct metric_error *err);
void figure_take_notes(struct figure *figure, struct reader *reader);
/* A step that gives at most `width` columns, and is no finer than values that are `spacing` apart. */
int64_t step_for(int64_t span, size_t width, int64_t spacing);
int check_steps(const struct figure_request *request, int64_t span, int64_t step, struct metric_error *err);

#endif
