/* A figure as a picture. */
#ifndef PMCHART_PICTURE_H
#define PMCHART_PICTURE_H

#include "figure.h"
#include "sheet.h"

enum { DEFAULT_PICTURE_WIDTH = 1200, LEAST_PICTURE_SIDE = 200, MOST_PICTURE_WIDTH = 8000, MOST_PICTURE_HEIGHT = 32000 };

struct picture {
    enum sheet_format format;
    int width, height; /* a height of 0 is whatever the panels need */
    bool dark;
};

/* How many columns of a figure suit it. */
size_t picture_resolution(const struct picture *picture, size_t sources);
/* Appends the file's contents to `bytes`. Fails if the panels do not fit. */
int picture_draw(const struct picture *picture, const struct figure *figure, struct metric_buffer *bytes,
                 struct metric_error *err);

#endif
