/* A PNG, SVG or PDF file that is being drawn with cairo. */
#ifndef PMCHART_SHEET_H
#define PMCHART_SHEET_H

#include <cairo.h>
#include <metric/metric.h>

enum sheet_format { SHEET_PNG, SHEET_SVG, SHEET_PDF };

struct sheet {
    cairo_t *cairo;
    enum sheet_format format;
    struct metric_buffer *bytes;
    struct metric_buffer texts; /* SVG's <text> elements */
};

struct font {
    double size;
    bool bold;
    uint32_t color;
};

/* The file's contents go to `bytes`. */
void sheet_open(struct sheet *sheet, enum sheet_format format, int width, int height, struct metric_buffer *bytes);
/* Completes the file, and tells of any failure since it was opened. */
int sheet_close(struct sheet *sheet, struct metric_error *err);

void sheet_color(struct sheet *sheet, uint32_t color, double opacity);
/* These take UTF-8 that is harmless to print. */
double sheet_measure(struct sheet *sheet, const struct font *font, const char *text);
/* `align` is 0 for text that starts at x, 0.5 for its middle and 1 for its end. It is cut to `room`, and its width is
 * returned. */
double sheet_write(struct sheet *sheet, const struct font *font, double x, double y, double align, double room,
                   const char *text);

#endif
