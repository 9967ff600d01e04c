/* The routes that give figures: views, and rankings. */
#include "parameters.h"
#include "routes.h"

#include "export.h"
#include "rank.h"

#include <errno.h>
#include <strings.h>

enum { DEFAULT_WIDTH = 600, MOST_WIDTH = 10000, MOST_POINTS = 1000000, MOST_TOP = 200 };

#define PATIENCE (30 * METRIC_SECOND)

static int read_request(struct request *request, struct figure_request *wanted, struct metric_error *err)
{
    const struct chart_source **sources = metric_arena_alloc(&request->arena, MOST_REPEATS, sizeof *sources);
    const char *format = request_parameter(request, "format");
    struct cli_texts names;

    *wanted = (struct figure_request){
        .count = 1,
        .sources = sources,
        .width = DEFAULT_WIDTH,
        .most_columns = MOST_WIDTH,
        .most_cells = MOST_POINTS,
        .patience = PATIENCE,
        .public_only = request->public_only,
    };
    if (parameter_list(request, "source", &names, err) < 0)
        return err->code;
    *sources = request->proxy->sources.items;
    for (size_t i = 0; i < names.count; i++)
        if (find_source(request, names.items[i], &sources[i], err) < 0)
            return err->code;
    if (names.count)
        wanted->count = names.count;

    if (parameter_window(request, *sources, "from", "to", &wanted->from, &wanted->to, err) < 0 ||
        parameter_interval(request, "step", &wanted->step, err) < 0 ||
        parameter_number(request, "width", 1, MOST_WIDTH, &wanted->width, err) < 0 ||
        parameter_number(request, "top", 1, MOST_TOP, &wanted->top, err) < 0)
        return err->code;
    if (format && strcmp(format, "json") != 0 && strcmp(format, "csv") != 0)
        return metric_fail(err, -EINVAL, "format: \"%.100s\" is neither json nor csv", format);
    return 0;
}

static bool wants_csv(const struct request *request)
{
    const char *format = request_parameter(request, "format");

    return format && strcmp(format, "csv") == 0;
}

static void respond_with(const struct request *request, struct response *response, const struct figure *figure)
{
    struct record_writer out = {wants_csv(request) ? CLI_CSV : CLI_JSON, &response->body};

    if (out.format == CLI_CSV) {
        response->type = "text/csv; charset=utf-8";
        response->download = "metrics.csv";
    }
    export_figure(&out, figure);
    record_writer_free(&out);
}

static int choose_view(struct request *request, struct view *own, const struct view **view, struct metric_error *err)
{
    const char *name = request_parameter(request, "view");
    const char *style_name = request_parameter(request, "style");
    enum style style = STYLE_LINE;
    struct metric_query unused;
    struct cli_texts specs;

    if (parameter_query(request, &unused, err) < 0 || parameter_list(request, "metric", &specs, err) < 0)
        return err->code;
    if (style_name && style_parse(style_name, &style, err) < 0)
        return err->code;
    if (!name == !specs.count)
        return metric_fail(err, -EINVAL, "give either a view or metrics");
    *view = own;
    if (!name)
        return view_add_metrics(own, specs.items, specs.count, style, err);
    for (size_t i = 0; i < request->proxy->views.count; i++) {
        *view = &request->proxy->views.items[i];
        if (strcasecmp((*view)->name, name) == 0)
            return 0;
    }
    return metric_fail(err, -ENOENT, "no view is called \"%.200s\"; /api/v1/views lists them", name);
}

int answer_charts(struct request *request, struct response *response, struct metric_error *err)
{
    struct figure_request wanted;
    struct figure figure = {0};
    struct view own = {0};
    const struct view *view = &own;
    int rc = read_request(request, &wanted, err);

    if (rc == 0)
        rc = choose_view(request, &own, &view, err);
    if (rc == 0)
        rc = figure_of_view(&figure, view, &wanted, err);
    view_free(&own);
    if (rc == 0)
        respond_with(request, response, &figure);
    figure_free(&figure);
    return rc;
}

static int answer_ranking(struct request *request, struct response *response, enum ranking ranking,
                          struct metric_error *err)
{
    const char *pivot = request_parameter(request, "pivot");
    struct rank_request wanted = {0};
    struct figure figure;
    size_t per_unit = 0;

    if (read_request(request, &wanted.figure, err) < 0 || parameter_query(request, &wanted.query, err) < 0 ||
        parameter_number(request, "per_unit", 0, 1, &per_unit, err) < 0 ||
        parameter_source(request, "baseline", &wanted.baseline, err) < 0)
        return err->code;

    const struct chart_source *baseline = wanted.baseline ? wanted.baseline : *wanted.figure.sources;
    if (parameter_window(request, baseline, "baseline_from", "baseline_to", &wanted.baseline_from, &wanted.baseline_to,
                         err) < 0)
        return err->code;
    if (wanted.figure.count > 1)
        return metric_fail(err, -EINVAL, "it searches one source, and %zu were given", wanted.figure.count);
    if (ranking == BY_CORRELATION && (!pivot || selector_parse(pivot, &wanted.pivot, &request->arena, err) < 0))
        return metric_fail(err, -EINVAL, "pivot: it needs METRIC or METRIC[INSTANCE]");
    wanted.per_unit = per_unit;
    wanted.fold = !wants_csv(request);

    int rc = figure_of_ranking(&figure, ranking, &wanted, err);
    if (rc == 0)
        respond_with(request, response, &figure);
    figure_free(&figure);
    return rc;
}

int answer_interesting(struct request *request, struct response *response, struct metric_error *err)
{
    return answer_ranking(request, response, BY_INTEREST, err);
}

int answer_pivot(struct request *request, struct response *response, struct metric_error *err)
{
    return answer_ranking(request, response, BY_CORRELATION, err);
}

int answer_compare(struct request *request, struct response *response, struct metric_error *err)
{
    return answer_ranking(request, response, BY_CHANGE, err);
}
