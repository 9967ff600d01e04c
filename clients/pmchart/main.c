/* pmchart: charts in the terminal and in files. */
#include "browse.h"
#include "layout.h"
#include "options.h"

#include "terminal.h"

#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define MEMORY (6 * 3600 * METRIC_SECOND)
#define GRACE (3 * METRIC_SECOND) /* for the first answer */

enum { SAMPLES_ON_SCREEN = 120, SAMPLES_IN_FILE = 10 };

static int list_views(struct metric_error *err)
{
    int rc = 0;

    for (const char *const *name = ready_view_names; rc == 0 && *name; name++) {
        struct view view = {0};

        rc = view_load_ready(&view, *name, err);
        if (rc == 0)
            printf("%-12s %s\n", *name, view.description);
        view_free(&view);
    }
    return rc;
}

static int load_view(struct view *view, struct cli *cli, const struct chart_options *options, struct metric_error *err)
{
    for (size_t i = 0; i < options->views.count; i++)
        if (view_load(view, options->views.items[i], err) < 0)
            return err->code;
    if (options->views.count + !!cli->operands.count > 1)
        view->title = NULL;
    if (cli->operands.count && view_add_metrics(view, cli->operands.items, cli->operands.count, STYLE_LINE, err) < 0)
        return err->code;
    if (view->charts.count == 0 && view_load_ready(view, "overview", err) < 0)
        return err->code;
    for (size_t i = 0; options->style != STYLE_COUNT && i < view->charts.count; i++)
        view->charts.items[i].style = options->style;
    if (options->title)
        view->title = options->title;
    return 0;
}

/* A single source has answered by now, so a name that it lacks is a mistake and not a matter of time. */
static int check_names(const struct view *view, const struct cli *cli, struct metric_error *err)
{
    struct metric_context *context = cli->contexts.items[0];
    METRIC_VECTOR(struct metric_selector) needed = {0};
    struct metric_catalog *catalog = NULL;
    int rc = 0;

    for (size_t i = 0; i < view->charts.count; i++)
        for (size_t j = 0; j < view->charts.items[i].plots.count; j++)
            if (!view->charts.items[i].plots.items[j].optional)
                METRIC_PUSH(needed, view->charts.items[i].plots.items[j].selector);
    if (needed.count)
        metric_context_describe(context, &(struct metric_query){needed.count, needed.items}, &catalog, err);
    for (size_t i = 0; rc == 0 && catalog && i < catalog->count; i++)
        if (catalog->descs[i].type == METRIC_NO_TYPE)
            rc = cli_unknown_metric(context, catalog->descs[i].name, err);
    if (rc == 0 && catalog)
        rc = cli_check_instances(cli, &context, 1, &(struct metric_query){needed.count, needed.items}, err);
    metric_catalog_unref(catalog);
    free(needed.items);
    return rc;
}

static bool every_plot_names_a_host(const struct view *view)
{
    for (size_t i = 0; i < view->charts.count; i++)
        for (size_t j = 0; j < view->charts.items[i].plots.count; j++)
            if (!view->charts.items[i].plots.items[j].host)
                return false;
    return view->plot_count > 0;
}

static void add_named_hosts(struct cli *cli, const struct view *view)
{
    for (size_t i = 0; i < view->charts.count; i++) {
        for (size_t j = 0; j < view->charts.items[i].plots.count; j++) {
            const char *host = view->charts.items[i].plots.items[j].host;

            if (host)
                cli_add_origin(cli, (struct metric_origin){METRIC_ORIGIN_HOST, host});
        }
    }
}

/* Hosts that the view names are added to those of the command line, unless that has archives. */
static int open_sources(struct sources *sources, struct subject *subject, struct cli *cli, struct metric_error *err)
{
    const struct view *view = &subject->view;

    if (cli->origins.count == 0 && !every_plot_names_a_host(view))
        cli_add_origin(cli, (struct metric_origin){METRIC_ORIGIN_DEFAULT});

    size_t listed = cli->origins.count;
    if (subject->live)
        add_named_hosts(cli, view);
    if (cli_open(cli, err) < 0)
        return err->code;
    if (cli->contexts.count == 1 && check_names(view, cli, err) < 0)
        return err->code;
    if (sources_open(sources, cli, MEMORY, err) < 0)
        return err->code;

    const struct chart_source **list = metric_arena_alloc(&cli->arena, sources->count, sizeof *list);
    for (size_t i = 0; i < sources->count; i++) {
        sources->items[i].only_by_name = i >= listed;
        list[i] = &sources->items[i];
        if (figure_keep_sampling(view, list[i], err) < 0)
            return err->code;
    }
    subject->request.figure.count = sources->count;
    subject->request.figure.sources = list;
    return 0;
}

/* -S and -T count from each archive's own ends. */
static int resolve(const struct metric_window_options *options, const struct chart_source *source, int64_t *from,
                   int64_t *to, struct metric_error *err)
{
    struct metric_window window;
    int rc = source_resolve(source, options, &window, err);

    *from = window.start;
    *to = window.end;
    return rc;
}

static int plan_comparison(struct rank_request *request, struct cli *cli, const char *baseline,
                           struct metric_error *err)
{
    struct metric_window_options earlier = cli->window_options;
    const char *dots = baseline ? strstr(baseline, "..") : NULL;

    request->baseline = *request->figure.sources;
    if (baseline && !dots)
        return metric_fail(err, -EINVAL, "--baseline: \"%s\" should be FROM..TO, such as @09:00..@10:00", baseline);
    if (dots) {
        earlier = (struct metric_window_options){0};
        if (dots > baseline)
            earlier.start = metric_arena_copy(&cli->arena, baseline, (size_t)(dots - baseline));
        if (dots[2])
            earlier.finish = dots + 2;
    }
    if ((dots || request->figure.count == 2) &&
        resolve(&earlier, request->baseline, &request->baseline_from, &request->baseline_to, err) < 0)
        return metric_wrap(err, "%s", dots ? "--baseline" : request->baseline->name);
    if (request->figure.count == 2) {
        request->figure = (struct figure_request){1, request->figure.sources + 1, .step = request->figure.step,
                                                  .top = request->figure.top};
        return resolve(&cli->window_options, *request->figure.sources, &request->figure.from, &request->figure.to, err);
    }
    /* What is compared with a baseline is what came after it, unless the user says otherwise. */
    if (dots && !cli->window_options.start && request->baseline_to < cli->window.end)
        request->figure.from = request->baseline_to;
    return 0;
}

/* 0 leaves it to the view or the ranking. Data has everything, as far as the limits go. */
static size_t top_for(const struct chart_options *options, bool is_data)
{
    if (options->top || !is_data)
        return (size_t)options->top;
    return options->ranking ? MOST_FINDINGS : MOST_LINES;
}

/* `span` is that of the samples that were asked for. */
static int plan_live_window(struct figure_request *figure, const struct cli *cli, int64_t span, bool is_interactive,
                            struct metric_error *err)
{
    if (cli->window.end)
        span = cli->window.end - cli->window.start;
    figure->from = -span;
    for (size_t i = 0; !is_interactive && span > MEMORY && i < figure->count; i++)
        if (!figure->sources[i]->archive)
            return metric_fail(err, -ERANGE,
                               "%s is more than the limit of %s that is kept of a host; record it with pmlogger",
                               span_label(span).text, span_label(MEMORY).text);
    return 0;
}

static void plan_recorded_window(struct figure_request *figure, const struct cli *cli, int64_t span)
{
    const struct metric_window *window = &cli->window;
    int64_t last = 0;

    for (size_t i = 0; i < cli->contexts.count; i++)
        if (metric_context_about(cli->contexts.items[i])->last > last)
            last = metric_context_about(cli->contexts.items[i])->last;
    figure->step = cli->interval_given ? window->interval : 0;
    figure->from = window->start < window->end ? window->start : window->end - window->interval;
    if (window->samples)
        figure->to = figure->from + span;
    else if (cli->window_options.finish || window->end > last) /* the latter was recorded under a wrong clock */
        figure->to = window->end;
}

static int plan(struct subject *subject, struct cli *cli, const struct chart_options *options, struct metric_error *err)
{
    struct rank_request *request = &subject->request;
    bool is_interactive = options->output.form == AS_ANY;
    bool is_data = options->output.form == AS_CSV || options->output.form == AS_JSON;
    uint64_t samples = cli->window.samples;

    if (!samples)
        samples = is_interactive ? SAMPLES_ON_SCREEN : SAMPLES_IN_FILE;
    subject->interval = cli->window.interval;
    if (samples > (uint64_t)(INT64_MAX / 8 / subject->interval))
        return metric_fail(err, -ERANGE, "-s: that is more than 36 years");

    int64_t span = (int64_t)samples * subject->interval;
    request->figure.top = top_for(options, is_data);
    if (subject->live)
        return plan_live_window(&request->figure, cli, span, is_interactive, err);
    plan_recorded_window(&request->figure, cli, span);
    if (!subject->ranking)
        return 0;

    request->fold = !is_data;
    request->without_values = output_is_table_of_findings(&options->output);
    request->per_unit = options->per_unit;
    if (cli_query_instances(cli, 0, &request->query, err) < 0)
        return err->code;
    if (cli_check_instances(cli, cli->contexts.items, cli->contexts.count, &request->query, err) < 0)
        return err->code;
    if (options->pivot && selector_parse(options->pivot, &request->pivot, &cli->arena, err) < 0)
        return err->code;
    return options->compare ? plan_comparison(request, cli, options->baseline, err) : 0;
}

/* Sleeps until a wall time; false if the user would rather have what there is. */
static bool sleep_until(int64_t time)
{
    sigset_t endings;

    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    for (int64_t wait = time - metric_time_now(); wait > 0; wait = time - metric_time_now())
        if (sigtimedwait(&endings, NULL, &(struct timespec){wait / METRIC_SECOND, wait % METRIC_SECOND}) > 0)
            return false;
    return true;
}

static bool all_heard(const struct sources *sources)
{
    for (size_t i = 0; i < sources->count; i++)
        if (!followed_state(sources->items[i].live).heard)
            return false;
    return true;
}

/* Lets the samples of a live figure come in, and gives the request their times. */
static void wait_for_samples(struct subject *subject, const struct sources *sources, struct cli *cli)
{
    struct figure_request *request = &subject->request.figure;
    int64_t interval = subject->interval;
    int64_t span = -request->from;
    int64_t limit = metric_time_now() + GRACE;
    int64_t delay = (interval < METRIC_SECOND ? 200 : 400) * METRIC_MILLISECOND; /* for the last sample to arrive */
    bool is_complete = true;

    terminal_block_signals(true);
    while (is_complete && !all_heard(sources) && metric_time_now() < limit)
        is_complete = sleep_until(metric_time_now() + 10 * METRIC_MILLISECOND);

    int64_t now = metric_time_now();
    int64_t start = metric_time_align(cli->window.start > now ? cli->window.start : now, interval);
    if (span > 3 * METRIC_SECOND && isatty(STDERR_FILENO))
        cli_note(cli, "sampling for %s; Ctrl-C draws what there is", span_label(span).text);
    if (is_complete)
        is_complete = sleep_until(start + span + delay);
    request->to = is_complete ? start + span : metric_time_now() / interval * interval;
    request->from = request->to > start + interval ? start + interval : request->to - interval;
}

static void tell_warnings(const struct cli *cli, const struct figure *figure)
{
    struct metric_arena arena = {0};

    for (size_t i = 0; figure_warning(figure, i, &arena); i++)
        cli_note(cli, "%s", figure_warning(figure, i, &arena));
    metric_arena_free(&arena);
}

/* Says what the figure lacks, and fails if it is not worth writing. */
static int check_figure(const struct cli *cli, const struct figure *figure, enum form form, struct metric_error *err)
{
    size_t lines = 0;

    tell_warnings(cli, figure);
    if (figure->unknown.count)
        return metric_fail(err, METRIC_ENAME, "%s: %s", *figure->unknown.items, metric_strerror(METRIC_ENAME));
    if (figure->ranking)
        return 0;
    for (size_t i = 0; i < figure->panels.count; i++) {
        const struct panel *panel = &figure->panels.items[i];

        lines += panel->count;
        /* A table has no place to say that series are left out, or the like. */
        if (panel->note && form == AS_CSV)
            cli_note(cli, "%s: %s", panel->title, panel->note);
        if (panel->problem && strstr(panel->problem, panel->title))
            cli_note(cli, "%s", panel->problem);
        else if (panel->problem)
            cli_note(cli, "%s: %s", panel->title, panel->problem);
    }
    if (lines == 0)
        return metric_fail(err, -ENODATA, "there is nothing to draw: none of the metrics has values in that time");
    return 0;
}

static int write_once(struct subject *subject, const struct sources *sources, struct cli *cli,
                      const struct chart_options *options, struct metric_error *err)
{
    const struct figure_request *request = &subject->request.figure;
    size_t width = output_resolution(&options->output, sources->count);
    struct figure figure;

    if (subject->live)
        wait_for_samples(subject, sources, cli);

    int rc = subject_figure(subject, request->from, request->to, request->step, width, &figure, err);
    if (options->title)
        figure.title = options->title;
    if (rc == 0)
        rc = check_figure(cli, &figure, options->output.form, err);
    if (rc == 0)
        rc = output_write(&options->output, &figure, err);
    figure_free(&figure);
    return rc;
}

static int run(struct subject *subject, struct sources *sources, struct cli *cli, const struct chart_options *options,
               struct metric_error *err)
{
    if (!subject->ranking && load_view(&subject->view, cli, options, err) < 0)
        return err->code;
    if (options->check)
        return 0;
    if (open_sources(sources, subject, cli, err) < 0 || plan(subject, cli, options, err) < 0)
        return err->code;
    if (options->output.form == AS_ANY)
        return browse(subject, err);
    return write_once(subject, sources, cli, options, err);
}

int main(int argc, char **argv)
{
    struct cli cli;
    struct metric_error err;
    const struct chart_options *options = options_parse(&cli, argc, argv);
    struct subject subject = {.ranking = options->ranking, .live = !options->has_archives};
    struct sources sources = {0};

    if (options->list)
        return cli_finish(&cli, list_views(&err), &err);
    setlocale(LC_CTYPE, "");

    int rc = run(&subject, &sources, &cli, options, &err);
    sources_close(&sources);
    view_free(&subject.view);
    return cli_finish(&cli, rc, &err);
}
