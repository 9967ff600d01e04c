/* Turning a group of picks into the lines of a panel, with their labels and colours. */
#ifndef CHART_LINES_H
#define CHART_LINES_H

#include "select.h"

/* Gives the panel its lines, and a title if it has none. The group must show at least one pick. */
void panel_fill(struct panel *panel, struct figure *figure, const struct pick_group *group, bool name_sources);
/* Replaces %h with the source; and unless `is` is NULL, %m with its metric and %i with its instance. */
const char *expand_text(const char *text, const char *source, const struct identity *is, struct metric_arena *arena);

#endif
