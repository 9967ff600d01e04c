/* A figure is everything that there is to draw, and is the same for a terminal, a file and a page.
 *
 * It is a list of panels, each of which has one pair of axes and some lines. A view makes one here, and a ranking makes
 * one in rank.h. */
#ifndef CHART_FIGURE_H
#define CHART_FIGURE_H

#include "scale.h"
#include "source.h"
#include "view.h"

enum { MOST_PANELS = 400, MOST_ALIKE = 8, MOST_FIGURE_POINTS = 16000000 };

/* Each array has a value for every column of the figure's grid, and NaN in a gap. */
struct line {
    const char *label;
    const char *metric, *instance; /* NULL for the sum of the lines that were left out */
    const char *per;               /* the metric that it was divided by, or NULL */
    const char *minus;             /* the metric that was taken off it, or NULL */
    const char *source;
    unsigned percentile;
    uint32_t color;
    double *min, *mean, *max;
};

enum ranking { NO_RANKING, BY_INTEREST, BY_CORRELATION, BY_CHANGE };

/* Why a ranking chose a series. */
struct finding {
    size_t rank; /* from 1; 0 in a panel that is not of a ranking */
    const char *metric, *instance;
    unsigned percentile;
    double score;
    struct unit unit;
    double min, mean, max, deviation; /* BY_INTEREST */
    double correlation, slope;        /* BY_CORRELATION */
    struct unit slope_unit;
    double before, after;          /* BY_CHANGE; NaN where the series was missing */
    size_t alike_count;            /* series that have the same values, and so were given no panel */
    const char *alike[MOST_ALIKE]; /* the names of the first of them */
};

struct panel {
    const char *title, *source;
    size_t row; /* panels that differ only in their source have the same */
    enum style style;
    struct unit unit;
    double low, high; /* what the axis must take in; the same along a row */
    bool fixed_low, fixed_high, legend;
    size_t count;
    struct line *lines;
    double *peak;        /* of a stack: a height that its total is known to have reached in each column */
    const char *note;    /* NULL, or a few words to go beside the title */
    const char *problem; /* NULL, or why there is nothing to see */
    struct finding finding;
};

struct figure_source {
    const char *name;
    struct source_state state;
};

/* All zeros is an empty figure. */
struct figure {
    const char *title;
    struct series_grid grid;
    int64_t from, to;
    METRIC_VECTOR(struct panel) panels;
    METRIC_VECTOR(struct figure_source) sources;
    METRIC_VECTOR(const char *) notes;   /* such as damage in an archive */
    METRIC_VECTOR(const char *) unknown; /* metrics that the view needs and no source has */
    bool pending;                        /* a host has yet to give its first values */
    enum ranking ranking;
    size_t examined, ranked; /* series */
    struct line pivot;       /* the horizontal axis of STYLE_SCATTER */
    struct unit pivot_unit;
    int64_t before_from, before_to, after_from, after_to; /* of BY_CHANGE, whose grid is the time since those began */
    struct metric_arena arena;
};

struct figure_request {
    size_t count;
    const struct chart_source *const *sources;
    /* 0 is the sources' first, or last, moment. A `from` below 0 counts back from `to`, and a `to` from the last. */
    int64_t from, to;
    int64_t step;        /* or 0, and then it follows from `width` and from how often there are values */
    size_t width;        /* the most columns */
    size_t top;          /* the most lines in a panel, or panels of a ranking; 0 is the default */
    size_t most_columns; /* 0 is MOST_COLUMNS */
    size_t most_cells;   /* in all lines together; 0 is MOST_FIGURE_POINTS */
    int64_t patience;    /* for reading archives; 0 is no limit */
    bool public_only;    /* leave out what a daemon shows only to some users */
};

/* The figure needs figure_free even after a failure, and borrows from neither the view nor the request. */
int figure_of_view(struct figure *figure, const struct view *view, const struct figure_request *request,
                   struct metric_error *err);
void figure_free(struct figure *figure);

/* Starts sampling a view's metrics on a host, and keeps on whether anyone asks for them or not. */
int figure_keep_sampling(const struct view *view, const struct chart_source *source, struct metric_error *err);

static inline bool panel_is_stacked(const struct panel *panel)
{
    return style_is_stacked(panel->style);
}

/* The sum of the first `count` lines in a column; NaN if no line of the panel has a value there. */
double panel_height(const struct panel *panel, size_t count, size_t column);
/* Over all columns: the least minimum, the mean, and the greatest maximum. */
struct value_summary line_summary(const struct line *line, size_t columns);
/* The last value, if it is in one of the last few columns; else NaN. */
double line_latest(const struct line *line, size_t columns);
/* The time for which any of its sources may have values. If none has, `last` is 0. */
struct figure_extent {
    int64_t first, last;
    bool growing;
};

struct figure_extent figure_extent(const struct figure *figure);
/* The axis for a scatter's pivot. */
struct axis figure_pivot_axis(const struct figure *figure, size_t marks);
/* Such as "2026-03-04 13:00:00 to 14:00:00 UTC, in steps of 10s". */
void figure_describe_time(const struct figure *figure, struct metric_buffer *text);

#endif
