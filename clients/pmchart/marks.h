/* The values of one panel, as shapes. */
#ifndef PMCHART_MARKS_H
#define PMCHART_MARKS_H

#include "layout.h"
#include "sheet.h"

struct frame {
    double x, y, width, height;
    struct axis up, across; /* the latter only for a scatter */
};

void draw_marks(struct sheet *sheet, const struct figure *figure, const struct panel *panel, const struct frame *frame,
                uint32_t ink);

#endif
