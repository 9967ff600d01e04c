/* Characters with colours, on which charts are drawn without a terminal. */
#ifndef PMCHART_CANVAS_H
#define PMCHART_CANVAS_H

#include "layout.h"

#include "terminal.h"

#include <stdio.h>
#include <wchar.h>

struct glyph {
    wchar_t character;          /* 0 in the second half of a wide one */
    uint32_t color, background; /* NO_COLOR is the terminal's own */
    enum terminal_emphasis emphasis;
};

struct canvas {
    int width, height;
    bool unicode, colors; /* what it will be shown on has */
    struct glyph *glyphs; /* row by row; for free() */
};

/* Blank. The locale says whether it has Unicode. */
struct canvas canvas_new(int width, int height, bool colors);
/* NULL outside the canvas. */
struct glyph *canvas_at(const struct canvas *canvas, int x, int y);
/* What lies outside the canvas is dropped. */
void canvas_put(struct canvas *canvas, int x, int y, struct glyph glyph);
/* Writes UTF-8 that is harmless to print, cut to `room` columns, and returns how many it took. */
int canvas_write(struct canvas *canvas, int x, int y, int room, const char *text, uint32_t color,
                 enum terminal_emphasis emphasis);
/* In the columns of a terminal. */
int text_width(const char *text);
/* Without colours, and without the spaces at the ends of lines. */
void canvas_print(const struct canvas *canvas, FILE *file);

enum { LEAST_PANEL_HEIGHT = 9, LEAST_PANEL_WIDTH = 48 };

/* How many columns of a figure suit a canvas of this width. */
size_t canvas_resolution(int width, size_t sources);
/* The height at which all of a figure shows well. */
int canvas_height_for(const struct figure *figure, int width);

struct viewpoint {
    size_t first_row;        /* of panels */
    int64_t cursor;          /* the time whose values the legends show, or 0 for the latest */
    size_t rows, shown_rows; /* set by canvas_draw, which also keeps `first_row` within them */
};

/* Draws on the first `height` rows. */
void canvas_draw(struct canvas *canvas, const struct figure *figure, int height, struct viewpoint *viewpoint);

#endif
