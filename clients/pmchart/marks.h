/* The values of one panel, as shapes. */
#ifndef PMCHART_MARKS_H
#define PMCHART_MARKS_H

#include "layout.h"
#include "sheet.h"

struct plot_frame {
    double x, y, width, height;
    struct axis up, across; /* the latter only for a scatter */
};

/* Draws within the frame. `ink` is for what belongs to no line: the peaks of a stack, and the trend of a scatter. */
void draw_marks(struct sheet *sheet, const struct figure *figure, const struct panel *panel,
                const struct plot_frame *frame, uint32_t ink);

#endif
