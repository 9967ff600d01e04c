/* Views: which charts to draw, and what goes into each. */
#ifndef CHART_VIEW_H
#define CHART_VIEW_H

#include <metric/metric.h>

enum { MOST_CHARTS = 100, MOST_PLOTS = 1000, MOST_LINES = 1000, DEFAULT_TOP = 12 };

enum style {
    STYLE_LINE,
    STYLE_AREA,        /* lines that are filled, and overlap */
    STYLE_STACK,       /* areas on top of each other */
    STYLE_BAR,         /* bars on top of each other */
    STYLE_UTILISATION, /* a stack, scaled to 100% */
    STYLE_SCATTER,     /* against another series and not against time; only for pivots */
    STYLE_COUNT,
};

extern const char *const style_names[STYLE_COUNT];

static inline bool style_is_stacked(enum style style)
{
    return style == STYLE_STACK || style == STYLE_BAR || style == STYLE_UTILISATION;
}

/* How to show values that have no dimension. Left alone, those that are a share of something become percentages. */
enum dimensionless { AS_FITS, AS_PERCENT, AS_NUMBER };

#define NO_COLOR UINT32_MAX

struct plot {
    struct metric_selector selector;
    const char *legend, *host; /* each may be NULL */
    const char *per, *minus;   /* metrics to divide by and to subtract; each may be NULL */
    struct instance_pattern *matching, *not_matching;
    unsigned percentile; /* of a histogram; 0 is all that are kept */
    uint32_t color;      /* 0xrrggbb */
    bool optional;
};

struct chart {
    const char *title; /* may be NULL */
    enum style style;
    enum dimensionless dimensionless;
    double low, high; /* of the axis; NaN follows the values */
    bool legend;
    bool hide_zeros; /* leave out instances that stay at zero, unless all do */
    bool by_metric;  /* one panel for each metric that has instances, and one for each family of those that have none */
    size_t top;      /* how many lines at most; 0 is the default */
    METRIC_VECTOR(struct plot) plots;
};

/* All zeros is an empty view. Threads may share one that is complete. */
struct view {
    const char *name, *title, *description;
    METRIC_VECTOR(struct chart) charts;
    METRIC_VECTOR(struct instance_pattern *) patterns;
    size_t plot_count;
    struct metric_arena arena;
};

/* These add charts to the view. After a failure it is good only for view_free. */

/* A file, if there is one of that name, and else a ready view. */
int view_load(struct view *view, const char *name, struct metric_error *err);
/* YAML, or the syntax of PCP's pmchart. `file` stands for it in messages. */
int view_parse(struct view *view, const char *file, const char *text, struct metric_error *err);
/* Charts for metrics, subtrees or globs, each perhaps with [instances]. */
int view_add_metrics(struct view *view, const char *const *specs, size_t count, enum style style,
                     struct metric_error *err);
void view_free(struct view *view);

/* The names of the ready views in the order of a menu, and then NULL. */
extern const char *const ready_view_names[];
int view_load_ready(struct view *view, const char *name, struct metric_error *err);

/* Whether the plot takes an instance of its metrics. NULL, for a single value, is always taken. */
bool plot_takes_instance(const struct plot *plot, const char *instance);
bool plot_takes(const struct plot *plot, const char *metric, const char *instance);
/* Whether it cannot be drawn unless the source has the metric that it is divided by. */
bool plot_needs_divisor(const struct plot *plot);
/* Takes PCP's names for styles too. */
int style_parse(const char *text, enum style *style, struct metric_error *err);
/* Reads METRIC or METRIC[INSTANCE,...]. */
int selector_parse(const char *text, struct metric_selector *selector, struct metric_arena *arena,
                   struct metric_error *err);

/* The rest is for the parsers. What is returned lasts until the next of its kind is added; NULL is a failure. */
struct chart *view_add_chart(struct view *view, struct metric_error *err);
struct plot *view_add_plot(struct view *view, struct metric_error *err);
/* The pattern lasts as long as the view. */
int view_compile(struct view *view, const char *text, struct instance_pattern **out, struct metric_error *err);
/* Reads #rrggbb or a name. */
int color_parse(const char *text, uint32_t *color, struct metric_error *err);
int view_parse_yaml(struct view *view, const char *file, const char *text, struct metric_error *err);
int view_parse_pcp(struct view *view, const char *file, const char *text, struct metric_error *err);

#endif
