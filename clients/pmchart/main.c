/* pmchart: charts in the terminal and in files. */
#include "browse.h"
#include "options.h"
#include "screen.h"

#include <errno.h>
#include <locale.h>
#include <signal.h>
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

        if ((rc = view_load_ready(&view, *name, err)) == 0)
            printf("%-12s %s\n", *name, view.description);
        view_free(&view);
    }
    return rc;
}

static int load_view(struct view *view, struct cli *cli, const struct options *options, struct metric_error *err)
{
    for (size_t i = 0; i < options->views.count; i++)
        if (view_load(view, options->views.items[i], err) < 0)
            return err->code;
    if (options->views.count + !!cli->operands.count > 1)
        view->title = NULL;
    if (cli->operands.count ? view_add_metrics(view, cli->operands.items, cli->operands.count, STYLE_LINE, err) < 0
                            : !options->views.count && view_load_ready(view, "overview", err) < 0)
        return err->code;
    for (size_t i = 0; options->style != STYLE_COUNT && i < view->charts.count; i++)
        view->charts.items[i].style = options->style;
    view->title = options->title ? options->title : view->title;
    return 0;
}

/* A single source has answered by now, so a name that it lacks is a mistake and not a matter of time. */
static int check_names(const struct view *view, struct metric_context *context, struct metric_error *err)
{
    for (const struct chart *chart = view->charts.items; chart < view->charts.items + view->charts.count; chart++)
        for (const struct plot *plot = chart->plots.items; plot < chart->plots.items + chart->plots.count; plot++) {
            const struct metric_query query = {1, &plot->selector};
            struct metric_catalog *catalog = NULL;
            bool lacking = !plot->optional && metric_context_describe(context, &query, &catalog, err) == 0 &&
                           (!catalog->count || catalog->descs->type == METRIC_NO_TYPE);

            metric_catalog_unref(catalog);
            if (lacking)
                return cli_unknown_metric(context, plot->selector.name, err);
        }
    return 0;
}

/* Hosts that the view names are added to those of the command line, unless that has archives. */
static int open_sources(struct sources *sources, struct subject *subject, struct cli *cli, struct metric_error *err)
{
    const struct view *view = &subject->view;
    bool all_named = view->plot_count > 0;

    for (size_t i = 0; i < view->charts.count; i++)
        for (size_t j = 0; j < view->charts.items[i].plots.count; j++)
            all_named &= view->charts.items[i].plots.items[j].host != NULL;
    if (cli->origins.count == 0 && !all_named)
        cli_add_origin(cli, (struct metric_origin){METRIC_ORIGIN_DEFAULT});

    size_t listed = cli->origins.count;
    subject->live = !listed || cli->origins.items->kind != METRIC_ORIGIN_ARCHIVE;
    for (size_t i = 0; subject->live && i < view->charts.count; i++)
        for (size_t j = 0; j < view->charts.items[i].plots.count; j++)
            if (view->charts.items[i].plots.items[j].host)
                cli_add_origin(cli,
                               (struct metric_origin){METRIC_ORIGIN_HOST, view->charts.items[i].plots.items[j].host});
    if (cli_open(cli, err) < 0)
        return err->code;
    if (cli->contexts.count == 1 && check_names(view, *cli->contexts.items, err) < 0)
        return err->code;
    if (sources_open(sources, cli, MEMORY, err) < 0)
        return err->code;

    const struct source **list = metric_arena_alloc(&cli->arena, sources->count, sizeof *list);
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
static int resolve(const struct metric_window_options *options, const struct source *source, int64_t *from, int64_t *to,
                   struct metric_error *err)
{
    struct source_state state = source_state(source);
    struct metric_window window = {0};
    int rc = metric_window_resolve(&window, options, state.first, state.last, err);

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
    if (dots)
        earlier = (struct metric_window_options){
            dots > baseline ? metric_arena_copy(&cli->arena, baseline, (size_t)(dots - baseline)) : NULL,
            dots[2] ? dots + 2 : NULL};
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

static int plan(struct subject *subject, struct cli *cli, const struct options *options, struct metric_error *err)
{
    struct rank_request *request = &subject->request;
    struct figure_request *figure = &request->figure;
    enum form form = options->output.form;
    uint64_t samples = cli->window.samples ? cli->window.samples : form == AS_ANY ? SAMPLES_ON_SCREEN : SAMPLES_IN_FILE;

    subject->interval = cli->window.interval;
    if (samples > (uint64_t)(INT64_MAX / 8 / subject->interval))
        return metric_fail(err, -ERANGE, "-s: that is more than 36 years");
    figure->top = options->top                        ? (size_t)options->top
                  : form != AS_CSV && form != AS_JSON ? 0
                  : options->ranking                  ? MOST_SERIES
                                                      : MOST_LINES;
    if (subject->live) {
        figure->from = cli->window.end ? cli->window.start - cli->window.end : -(int64_t)samples * subject->interval;
        for (size_t i = 0; form != AS_ANY && -figure->from > MEMORY && i < figure->count; i++)
            if (!figure->sources[i]->archive)
                return metric_fail(err, -ERANGE,
                                   "%s is more than the limit of %s that is kept of a host; record it with pmlogger",
                                   span_label(-figure->from).text, span_label(MEMORY).text);
        return 0;
    }
    figure->step = cli->interval_given ? subject->interval : 0;
    figure->from = cli->window.start < cli->window.end ? cli->window.start : cli->window.end - subject->interval;
    figure->to = cli->window.samples          ? figure->from + (int64_t)samples * subject->interval
                 : cli->window_options.finish ? cli->window.end
                                              : 0;
    if (!subject->ranking)
        return 0;
    request->fold = form != AS_CSV && form != AS_JSON;
    request->per_unit = options->per_unit;
    if (cli_query_instances(cli, 0, &request->query, err) < 0 ||
        (options->pivot && selector_parse(options->pivot, &request->pivot, &cli->arena, err) < 0))
        return err->code;
    return options->compare ? plan_comparison(request, cli, options->baseline, err) : 0;
}

/* Sleeps until a wall time; false if the user would rather have what there is. */
static bool sleep_until(int64_t time)
{
    sigset_t endings;
    int64_t wait;

    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    while ((wait = time - metric_time_now()) > 0)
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
static void gather(struct subject *subject, const struct sources *sources, struct cli *cli)
{
    struct figure_request *request = &subject->request.figure;
    int64_t interval = subject->interval, span = -request->from, limit = metric_time_now() + GRACE;
    bool whole = true;

    screen_claim_signals(true);
    while (whole && !all_heard(sources) && metric_time_now() < limit)
        whole = sleep_until(metric_time_now() + 10 * METRIC_MILLISECOND);

    int64_t now = metric_time_now(),
            start = metric_time_align(cli->window.start > now ? cli->window.start : now, interval);
    if (span > 3 * METRIC_SECOND && isatty(STDERR_FILENO))
        cli_note(cli, "sampling for %s; Ctrl-C draws what there is", span_label(span).text);
    whole = whole && sleep_until(start + span +
                                 (interval < METRIC_SECOND ? 200 * METRIC_MILLISECOND : 400 * METRIC_MILLISECOND));
    request->to = whole ? start + span : metric_time_now() / interval * interval;
    request->from = request->to > start + interval ? start + interval : request->to - interval;
}

static int write_once(struct subject *subject, const struct sources *sources, struct cli *cli,
                      const struct options *options, struct metric_error *err)
{
    const struct figure_request *request = &subject->request.figure;
    struct metric_arena arena = {0};
    struct figure figure;
    const char *warning;

    if (subject->live)
        gather(subject, sources, cli);
    int rc = subject_figure(subject, request->from, request->to, request->step,
                            output_resolution(&options->output, sources->count), &figure, err);
    figure.title = options->title ? options->title : figure.title;
    for (size_t i = 0; rc == 0 && (warning = figure_warning(&figure, i, &arena)); i++)
        cli_note(cli, "%s", warning);
    if (rc == 0 && figure.unknown.count)
        rc = metric_fail(err, METRIC_ENAME, "%s: %s", *figure.unknown.items, metric_strerror(METRIC_ENAME));

    size_t drawn = 0;
    for (size_t i = 0; rc == 0 && i < figure.panels.count; i++) {
        const struct panel *panel = &figure.panels.items[i];

        drawn += panel->count;
        /* A table has no place to say that series are left out, or the like. */
        if (panel->note && !figure.ranking && options->output.form == AS_CSV)
            cli_note(cli, "%s: %s", panel->title, panel->note);
        if (panel->problem)
            cli_note(cli, "%s%s%s", strstr(panel->problem, panel->title) ? "" : panel->title,
                     strstr(panel->problem, panel->title) ? "" : ": ", panel->problem);
    }
    if (rc == 0 && !drawn && !figure.ranking)
        rc = metric_fail(err, -ENODATA, "there is nothing to draw: none of the metrics has values in that time");
    if (rc == 0)
        rc = output_write(&options->output, &figure, err);
    figure_free(&figure);
    metric_arena_free(&arena);
    return rc;
}

int main(int argc, char **argv)
{
    struct cli cli;
    struct metric_error err;
    const struct options *options = options_parse(&cli, argc, argv);
    struct subject subject = {.ranking = options->ranking};
    struct sources sources = {0};
    bool interactive = options->output.form == AS_ANY;

    if (options->list)
        return cli_finish(&cli, list_views(&err), &err);
    setlocale(LC_CTYPE, "");

    int rc = subject.ranking ? 0 : load_view(&subject.view, &cli, options, &err);
    if (rc == 0 && !options->check) {
        if ((rc = open_sources(&sources, &subject, &cli, &err)) == 0 && (rc = plan(&subject, &cli, options, &err)) == 0)
            rc = interactive ? browse(&subject, &err) : write_once(&subject, &sources, &cli, options, &err);
    }
    sources_close(&sources);
    view_free(&subject.view);
    return cli_finish(&cli, rc, &err);
}
