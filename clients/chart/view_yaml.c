/* Views in YAML. */
#include "view.h"

#include <errno.h>
#include <math.h>
#include <metric/config.h>

struct view_keys {
    const char *title, *description;
    bool optional;
    struct metric_node_list charts;
};

struct chart_keys {
    const char *title, *style, *units, *min, *max, *per;
    bool legend, optional, hide_zeros;
    uint64_t top;
    struct metric_node_list plots;
};

struct plot_keys {
    const char *metric, *legend, *color, *host, *per, *minus, *matching, *not_matching;
    bool optional;
    uint64_t percentile;
    struct metric_node_list instances;
};

#define KEY(keys, field, kind, ...)                                                                                    \
    {                                                                                                                  \
#field, METRIC_SET_##kind, offsetof(struct keys, field), __VA_ARGS__                                           \
    }

// clang-format off
static const struct metric_setting view_settings[] = {
    KEY(view_keys, title, TEXT), KEY(view_keys, description, TEXT), KEY(view_keys, optional, BOOL),
    KEY(view_keys, charts, LIST, true), {0}};
static const struct metric_setting chart_settings[] = {
    KEY(chart_keys, title, TEXT), KEY(chart_keys, style, TEXT), KEY(chart_keys, units, TEXT),
    KEY(chart_keys, min, TEXT), KEY(chart_keys, max, TEXT), KEY(chart_keys, per, TEXT), KEY(chart_keys, legend, BOOL),
    KEY(chart_keys, optional, BOOL), KEY(chart_keys, top, NUMBER, false, 1, MOST_LINES),
    KEY(chart_keys, hide_zeros, BOOL), KEY(chart_keys, plots, LIST, true), {0}};
static const struct metric_setting plot_settings[] = {
    KEY(plot_keys, metric, TEXT, true), KEY(plot_keys, instances, TEXTS), KEY(plot_keys, matching, TEXT),
    KEY(plot_keys, not_matching, TEXT), KEY(plot_keys, legend, TEXT), KEY(plot_keys, color, TEXT),
    KEY(plot_keys, host, TEXT), KEY(plot_keys, per, TEXT), KEY(plot_keys, percentile, NUMBER),
    KEY(plot_keys, minus, TEXT), KEY(plot_keys, optional, BOOL), {0}};
// clang-format on

static int fill_plot(struct view *view, const struct plot_keys *keys, struct metric_error *err)
{
    struct metric_arena *arena = &view->arena;
    struct plot *plot = view_add_plot(view, err);

    if (!plot || selector_parse(keys->metric, &plot->selector, arena, err) < 0)
        return err->code;
    if (keys->color && color_parse(keys->color, &plot->color, err) < 0)
        return err->code;
    if (keys->matching && view_compile(view, keys->matching, &plot->matching, err) < 0)
        return err->code;
    if (keys->not_matching && view_compile(view, keys->not_matching, &plot->not_matching, err) < 0)
        return err->code;
    if (keys->percentile && keys->percentile != 50 && keys->percentile != 90 && keys->percentile != 99)
        return metric_fail(err, -EINVAL, "the percentile must be 50, 90 or 99");
    if (keys->per && !metric_name_valid(keys->per))
        return metric_fail(err, -EINVAL, "per: \"%s\" is not the name of a metric", keys->per);
    if (keys->minus && !metric_name_valid(keys->minus))
        return metric_fail(err, -EINVAL, "minus: \"%s\" is not the name of a metric", keys->minus);
    if (keys->instances.count && plot->selector.instance_count)
        return metric_fail(err, -EINVAL, "give instances either in [ ] or with the key, not both");
    if (keys->instances.count) {
        const char **names = metric_arena_alloc(arena, keys->instances.count, sizeof *names);

        for (size_t i = 0; i < keys->instances.count; i++)
            names[i] = metric_arena_strdup(arena, keys->instances.items[i].text);
        plot->selector = (struct metric_selector){plot->selector.name, keys->instances.count, names};
    }
    plot->legend = metric_arena_strdup(arena, keys->legend);
    plot->host = metric_arena_strdup(arena, keys->host);
    plot->per = metric_arena_strdup(arena, keys->per);
    plot->minus = metric_arena_strdup(arena, keys->minus);
    plot->percentile = (unsigned)keys->percentile;
    plot->optional = keys->optional;
    return 0;
}

/* A number in base units, or one with units, such as "2 GiB" or "50 ms". */
static int parse_limit(const char *text, double *limit, struct metric_error *err)
{
    struct metric_units units;

    if (!text)
        return 0;
    if (metric_span_double(metric_span_of(text), limit) && isfinite(*limit))
        return 0;
    if (metric_units_parse(text, &units, limit, err) < 0)
        return metric_fail(err, -EINVAL, "\"%s\" is not a number, with or without units", text);
    *limit *= metric_units_factor(units, metric_units_base(units));
    return 0;
}

static int fill_chart(struct view *view, const struct chart_keys *keys, struct metric_error *err)
{
    struct chart *chart = view_add_chart(view, err);

    if (!chart)
        return err->code;
    if (keys->style && style_parse(keys->style, &chart->style, err) < 0)
        return err->code;
    if (parse_limit(keys->min, &chart->low, err) < 0 || parse_limit(keys->max, &chart->high, err) < 0)
        return err->code;
    if (chart->low >= chart->high)
        return metric_fail(err, -EINVAL, "min must be less than max");
    if (keys->units && strcmp(keys->units, "percent") != 0 && strcmp(keys->units, "none") != 0)
        return metric_fail(err, -EINVAL, "units may be percent or none; all others come from the metrics");
    if (keys->plots.count == 0)
        return metric_fail(err, -EINVAL, "a chart needs at least one plot");
    if (keys->units)
        chart->dimensionless = strcmp(keys->units, "percent") == 0 ? AS_PERCENT : AS_NUMBER;
    chart->title = metric_arena_strdup(&view->arena, keys->title);
    chart->legend = keys->legend;
    chart->hide_zeros = keys->hide_zeros;
    chart->top = keys->top;
    return 0;
}

static int take_chart(struct view *view, const struct metric_node *node, bool optional, struct metric_error *err)
{
    struct chart_keys keys = {.legend = true, .optional = optional};

    if (metric_node_bind(node, chart_settings, &keys, err) < 0)
        return err->code;
    if (fill_chart(view, &keys, err) < 0)
        return metric_node_fail(node, err, "%s", err->text);
    for (const struct metric_node *item = keys.plots.items; item < keys.plots.items + keys.plots.count; item++) {
        struct plot_keys plot = {item->text, .per = keys.per, .optional = keys.optional};

        if (!item->text && metric_node_bind(item, plot_settings, &plot, err) < 0)
            return err->code;
        if (fill_plot(view, &plot, err) < 0)
            return metric_node_fail(item, err, "%s", err->text);
    }
    return 0;
}

int view_parse_yaml(struct view *view, const char *file, const char *text, struct metric_error *err)
{
    struct metric_config *config = NULL;
    struct view_keys keys = {0};
    int rc = metric_config_parse(&config, file, text, err);

    if (rc == 0)
        rc = metric_node_bind(metric_config_root(config), view_settings, &keys, err);
    for (size_t i = 0; rc == 0 && i < keys.charts.count; i++)
        rc = take_chart(view, &keys.charts.items[i], keys.optional, err);
    if (rc == 0 && !view->title) {
        view->title = metric_arena_strdup(&view->arena, keys.title);
        view->description = metric_arena_strdup(&view->arena, keys.description);
    }
    metric_config_close(config);
    return rc;
}
