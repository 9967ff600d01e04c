/* Views in the syntax of PCP's pmchart: a line for each chart, and one for each of its plots. */
#include "view.h"

#include <errno.h>
#include <math.h>
#include <strings.h>

struct pcp_view_parser {
    struct view *view;
    struct metric_span rest; /* of the line */
    bool in_chart;
    struct metric_error *err;
};

static bool is_keyword(const char *word, const char *keyword)
{
    return word && strcasecmp(word, keyword) == 0;
}

/* A word, or text in quotes; NULL at the end of the line. */
static const char *next_word(struct pcp_view_parser *parser)
{
    struct metric_span *rest = &parser->rest;
    struct metric_span word;

    *rest = metric_span_trim(*rest);
    if (rest->length == 0)
        return NULL;
    if (metric_span_skip(rest, "\"")) {
        const char *end = memchr(rest->start, '"', rest->length);

        word = (struct metric_span){rest->start, end ? (size_t)(end - rest->start) : rest->length};
        *rest = (struct metric_span){word.start + word.length, rest->length - word.length};
        metric_span_skip(rest, "\"");
    } else {
        word = metric_span_word(rest, " \t");
    }
    return metric_arena_copy(&parser->view->arena, word.start, word.length);
}

static bool at_curly_quote(const struct pcp_view_parser *parser)
{
    struct metric_span rest = metric_span_trim(parser->rest);

    return metric_span_skip(&rest, "\u201c");
}

static int take_value(struct pcp_view_parser *parser, const char *keyword, const char **value)
{
    bool curly = at_curly_quote(parser);

    *value = next_word(parser);
    if (curly)
        return metric_fail(parser->err, -EINVAL, "%s \"%s\": use straight quotes", keyword, *value);
    return *value ? 0 : metric_fail(parser->err, -EINVAL, "\"%s\" needs a value", keyword);
}

static int take_limit(struct pcp_view_parser *parser, const char *word, const char *filler, double *limit)
{
    if (is_keyword(word, filler))
        word = next_word(parser);
    if (!word || !metric_span_double(metric_span_of(word), limit) || !isfinite(*limit))
        return metric_fail(parser->err, -EINVAL, "expected scale [from] MIN [to] MAX");
    return 0;
}

static int take_chart_option(struct pcp_view_parser *parser, struct chart *chart, const char *word, const char *value)
{
    if (is_keyword(word, "title")) {
        chart->title = value;
    } else if (is_keyword(word, "style")) {
        return style_parse(value, &chart->style, parser->err);
    } else if (is_keyword(word, "scale")) {
        if (take_limit(parser, value, "from", &chart->low) < 0 ||
            take_limit(parser, next_word(parser), "to", &chart->high) < 0)
            return parser->err->code;
        if (chart->low >= chart->high) /* PCP's way to say that it follows the values */
            chart->low = chart->high = NAN;
    } else if (is_keyword(word, "legend")) {
        chart->legend = !is_keyword(value, "off");
    } else if (!is_keyword(word, "antialiasing") && !is_keyword(word, "rate") && !is_keyword(word, "scheme")) {
        return metric_fail(parser->err, -EINVAL, "expected title, style, scale or legend, and not \"%s\"", word);
    }
    return 0;
}

static int take_chart(struct pcp_view_parser *parser)
{
    struct chart *chart = view_add_chart(parser->view, parser->err);

    if (!chart)
        return parser->err->code;
    parser->in_chart = true;
    for (const char *word = next_word(parser); word; word = next_word(parser)) {
        const char *value;

        if (take_value(parser, word, &value) < 0 || take_chart_option(parser, chart, word, value) < 0)
            return parser->err->code;
    }
    return 0;
}

/* Without quotes, an instance or a pattern is all the rest of the line. */
static int take_instances(struct pcp_view_parser *parser, struct plot *plot, const char *keyword)
{
    struct view *view = parser->view;
    const char **text = metric_arena_alloc(&view->arena, 1, sizeof *text);

    parser->rest = metric_span_trim(parser->rest);
    if (parser->rest.length && parser->rest.start[0] != '"' && !at_curly_quote(parser)) {
        *text = metric_arena_copy(&view->arena, parser->rest.start, parser->rest.length);
        parser->rest.length = 0;
    } else if (take_value(parser, keyword, text) < 0) {
        return parser->err->code;
    }
    if (!is_keyword(keyword, "instance"))
        return view_compile(view, *text, is_keyword(keyword, "matching") ? &plot->matching : &plot->not_matching,
                            parser->err);
    plot->selector.instance_count = 1;
    plot->selector.instances = text;
    return 0;
}

static int take_plot_option(struct pcp_view_parser *parser, struct plot *plot, const char *word)
{
    struct metric_error unused;
    const char *value;

    if (is_keyword(word, "instance") || is_keyword(word, "matching") || is_keyword(word, "not-matching"))
        return take_instances(parser, plot, word);
    if (take_value(parser, word, &value) < 0)
        return parser->err->code;
    if (is_keyword(word, "legend") || is_keyword(word, "title"))
        plot->legend = value;
    else if (is_keyword(word,
                        "color")) /* #-cycle, a scheme, or a name that only Qt knows, takes the next of our colours */
        color_parse(value, &plot->color, &unused);
    else if (is_keyword(word, "host"))
        plot->host = strcmp(value, "*") == 0 ? NULL : value;
    else if (!is_keyword(word, "metric"))
        return metric_fail(parser->err, -EINVAL, "expected legend, color, host or metric, and not \"%s\"", word);
    else if (metric_name_valid(value))
        plot->selector.name = value;
    else
        return metric_fail(parser->err, -EINVAL, "\"%s\" is not the name of a metric", value);
    return 0;
}

static int take_plot(struct pcp_view_parser *parser, bool optional)
{
    if (!parser->in_chart)
        return metric_fail(parser->err, -EINVAL, "a plot must follow a chart");

    struct plot *plot = view_add_plot(parser->view, parser->err);
    if (!plot)
        return parser->err->code;
    plot->optional = optional;
    for (const char *word = next_word(parser); word; word = next_word(parser))
        if (take_plot_option(parser, plot, word) < 0)
            return parser->err->code;
    return plot->selector.name ? 0 : metric_fail(parser->err, -EINVAL, "a plot needs a metric");
}

static int take_line(struct pcp_view_parser *parser)
{
    static const char *const about_the_window[] = {"version", "global", "scheme", "tab", "view"};
    const char *word = next_word(parser);

    if (!word || *word == '#')
        return 0;
    if (is_keyword(word, "chart"))
        return take_chart(parser);
    if (is_keyword(word, "plot") || is_keyword(word, "optional-plot"))
        return take_plot(parser, !is_keyword(word, "plot"));
    for (size_t i = 0; i < METRIC_COUNT(about_the_window); i++)
        if (is_keyword(word, about_the_window[i]))
            return 0;
    return metric_fail(parser->err, -EINVAL, "expected chart, plot or optional-plot, and not \"%s\"", word);
}

int view_parse_pcp(struct view *view, const char *file, const char *text, struct metric_error *err)
{
    struct metric_span rest = metric_span_of(text);
    struct pcp_view_parser parser = {view, .err = err};

    for (unsigned line = 1; metric_span_line(&rest, &parser.rest); line++)
        if (take_line(&parser) < 0)
            return metric_wrap(err, "%s:%u", file, line);
    return 0;
}
