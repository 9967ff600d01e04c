/* What the makers of figures share. */
#ifndef CHART_PANEL_H
#define CHART_PANEL_H

#include "figure.h"

enum { PALETTE_SIZE = 12 };

/* The colours begin again after PALETTE_SIZE. */
uint32_t palette_color(size_t position);
/* A line whose values are all NaN. It is of the series `is`, divided by `per`; each may be NULL. */
struct line line_new(struct figure *figure, const struct identity *is, const struct identity *per);
void line_set(struct line *line, size_t column, struct value_summary value);
/* Multiplies by `factor`, and unless `per` is NULL divides by that series' value in the column. */
struct value_summary summary_scaled(struct value_summary value, const struct chart_series *per, size_t column,
                                    double factor);
/* A series' columns, each scaled in that way. */
struct line line_of(struct figure *figure, const struct chart_series *series, const struct chart_series *per,
                    double factor);
/* The units of a series, or of a quotient; and what its values must be multiplied by to be in them. */
struct unit unit_of_quotient(const struct identity *is, const struct identity *per, enum dimensionless dimensionless,
                             double *factor);
/* METRIC[INSTANCE], and its percentile. */
const char *identity_name(const struct identity *is, struct metric_arena *arena);
/* Works out a stack's peak, and the ends of the axis that are not fixed. */
void panel_measure(struct panel *panel, struct figure *figure);

/* Gives the figure the readers' states, and its own times as the request asks. */
int figure_begin(struct figure *figure, const struct open_source *readers, size_t count, int64_t from, int64_t to,
                 struct metric_error *err);
/* Takes over what the reader has to tell of damage and the like. */
void figure_take_notes(struct figure *figure, struct open_source *reader);
/* A step that gives at most `width` columns, and is no finer than values that are `spacing` apart. */
int64_t step_for(int64_t span, size_t width, int64_t spacing);
/* Fails if the request does not allow so many columns. */
int check_steps(const struct figure_request *request, int64_t span, int64_t step, struct metric_error *err);
/* The monotonic time by which reading must end, if it begins now. */
int64_t request_deadline(const struct figure_request *request);

#endif
