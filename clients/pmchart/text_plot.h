/* The axes and values of one panel, in characters. */
#ifndef PMCHART_TEXT_PLOT_H
#define PMCHART_TEXT_PLOT_H

#include "canvas.h"

enum { AXIS_WIDTH = 11 };

struct box {
    int x, y, width, height;
};

struct text_drawing {
    struct canvas *canvas;
    const struct figure *figure;
    const struct panel *panel;
    struct box plot;
    struct axis axis;
    uint8_t *dots; /* for each character of the plot */
    struct metric_arena arena;
};

/* Draws the panel within `plot`, and its axes to the left of that and below it. */
void draw_plot(struct text_drawing *drawing);
/* A line down the plot at that time. Call it after draw_plot. */
void draw_cursor(struct text_drawing *drawing, int64_t cursor);
/* The nearest column, if the time is outside the grid. */
size_t column_at(const struct figure *figure, int64_t time);
/* What tells the lines of a stack apart where there are no colours. */
wchar_t shade_of(size_t line);

#endif
