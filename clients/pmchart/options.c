/* The options, and which go together. */
#include "options.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static struct chart_options options = {.style = STYLE_COUNT,
                                       .output = {AS_ANY, .picture.width = DEFAULT_PICTURE_WIDTH}};

static int take_format(struct cli *cli, const char *text, struct metric_error *err)
{
    (void)cli;
    return form_parse(text, &options.output.form, err);
}

static int take_style(struct cli *cli, const char *text, struct metric_error *err)
{
    (void)cli;
    return style_parse(text, &options.style, err);
}

static int take_samples(struct cli *cli, const char *text, struct metric_error *err)
{
    if (!metric_span_u64(metric_span_of(text), &cli->window.samples) || cli->window.samples < 2)
        return metric_fail(err, -EINVAL, "\"%s\" is not a number of samples, 2 or more", text);
    return 0;
}

static bool parse_side(struct metric_span text, uint64_t most, uint64_t *pixels)
{
    return metric_span_u64(text, pixels) && *pixels >= LEAST_PICTURE_SIDE && *pixels <= most;
}

static int take_geometry(struct cli *cli, const char *text, struct metric_error *err)
{
    struct metric_span rest = metric_span_of(text);
    uint64_t width = 0;
    uint64_t height = 0;
    bool is_valid = parse_side(metric_span_word(&rest, "x"), MOST_PICTURE_WIDTH, &width);

    (void)cli;
    if (is_valid && metric_span_skip(&rest, "x"))
        is_valid = parse_side(rest, MOST_PICTURE_HEIGHT, &height);
    if (!is_valid)
        return metric_fail(err, -EINVAL, "\"%s\" should be WIDTH or WIDTHxHEIGHT, from %d to the limit of %dx%d", text,
                           LEAST_PICTURE_SIDE, MOST_PICTURE_WIDTH, MOST_PICTURE_HEIGHT);
    options.output.picture.width = (int)width;
    options.output.picture.height = (int)height;
    return 0;
}

// clang-format off
static const struct cli_option table[] = {
    {'c', "view",        "VIEW",     "a ready view, or a file in YAML or PCP's syntax", CLI_TEXTS, &options.views},
    {0,   "list",        NULL,       "name the ready views", CLI_FLAG, &options.list},
    {'C', "check",       NULL,       "only check the views", CLI_FLAG, &options.check},
    {0,   "style",       "STYLE",    "line, area, stack, bar or utilisation, for every chart", CLI_CALL, .call = take_style},
    {0,   "top",         "N",        "the most lines in a chart (12), or findings (20)", CLI_NUMBER, &options.top, 1, MOST_FINDINGS},
    {0,   "title",       "TEXT",     "the heading", CLI_TEXT, &options.title},
    {'o', "output",      "FILE",     "write a .png, .svg, .pdf, .csv, .json or .txt file", CLI_OUTPUT, &options.output.path},
    {0,   "format",      "FORMAT",   "print once, as text, csv or json; or png, svg or pdf", CLI_CALL, .call = take_format},
    {'g', "geometry",    "W[xH]",    "a picture's size (default 1200 wide)", CLI_CALL, .call = take_geometry},
    {0,   "dark",        NULL,       "give a picture a dark ground", CLI_FLAG, &options.output.picture.dark},
    {0,   "interesting", NULL,       "rank an archive's series by how they vary", CLI_FLAG, &options.interesting},
    {0,   "pivot",       "METRIC",   "rank them by their correlation with this, and draw them against it", CLI_TEXT, &options.pivot},
    {0,   "per-unit",    NULL,       "with --pivot, draw each divided by it", CLI_FLAG, &options.per_unit},
    {0,   "compare",     NULL,       "rank what changed between two archives, or two windows of one", CLI_FLAG, &options.compare},
    {0,   "baseline",    "FROM..TO", "with --compare, the earlier window; -S and -T give the later", CLI_TEXT, &options.baseline},
    {'t', "interval",    "TIME",     "time between samples (default 1s), or an archive's step", CLI_CALL, .call = sources_take_interval},
    {'s', "samples",     "N",        "how many samples to show (default 120, or 10 for a file)", CLI_CALL, .call = take_samples},
    SOURCE_HISTORY_OPTION,
    {0},
};
// clang-format on

static const struct cli_program program = {
    "pmchart",
    "[METRIC[[INSTANCE,...]]...]",
    "Draw metrics in the terminal or in a file, and find what matters in a recording.",
    "pmchart                                        # this machine's overview, live\n"
    "pmchart -c disk -h web1 -h web2                # a ready view, side by side\n"
    "pmchart kernel.all.load 'disk.dev.await[sda]'  # any metrics\n"
    "pmchart -a history -S -1d -c cpu -o cpu.png    # yesterday, for a report\n"
    "pmchart -a history --compare -S -15m           # what changed a quarter of an hour ago?\n"
    "pmchart -a run1 -a run2 --compare              # what differs between two load tests?\n"
    "pmchart -a run1 --pivot ejabberd.sessions      # what grows with the sessions?\n"
    "pmchart -a run1 --interesting -o varying.csv   # only the series that vary\n",
    table,
    CLI_SOURCE | CLI_MANY | CLI_SPAN | CLI_ORIGIN | CLI_ZONE | CLI_NO_ZONE_NOTE,
    METRIC_SECOND,
};

static int choose_form(struct chart_output *output, struct metric_error *err)
{
    const char *dot = output->path ? strrchr(output->path, '.') : NULL;

    if (output->form == AS_ANY && output->path && (!dot || form_parse(dot + 1, &output->form, err) < 0))
        return metric_fail(err, -EINVAL, "-o: %s should end in .png, .svg, .pdf, .csv, .json or .txt; or give --format",
                           output->path);
    if (output->form == AS_ANY && !(isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)))
        output->form = AS_TEXT;

    bool is_binary = output->form == AS_PNG || output->form == AS_PDF;
    bool is_stdout = !output->path || strcmp(output->path, "-") == 0;
    if (is_binary && is_stdout && isatty(STDOUT_FILENO))
        return metric_fail(err, -EINVAL, "a picture cannot go to a terminal; give -o FILE");
    return 0;
}

static int check_options(const struct cli *cli, struct metric_error *err)
{
    size_t archives = 0;

    for (size_t i = 0; i < cli->origins.count; i++)
        archives += cli_names_recording(&cli->origins.items[i]);
    options.has_archives = archives > 0;
    if (options.interesting)
        options.ranking = BY_INTEREST;
    else if (options.pivot)
        options.ranking = BY_CORRELATION;
    else if (options.compare)
        options.ranking = BY_CHANGE;
    if (options.interesting + !!options.pivot + options.compare > 1)
        return metric_fail(err, -EINVAL, "give only one of --interesting, --pivot and --compare");
    if (options.per_unit && !options.pivot)
        return metric_fail(err, -EINVAL, "--per-unit needs --pivot");
    if (options.baseline && !options.compare)
        return metric_fail(err, -EINVAL, "--baseline needs --compare");
    if (archives && archives < cli->origins.count)
        return metric_fail(err, -EINVAL, "give hosts or archives, not both; --history gives a host its past");
    if (options.ranking && options.views.count)
        return metric_fail(err, -EINVAL, "a ranking takes no view; name the metrics to search, or none for all");
    if (options.ranking && (archives == 0 || archives > (options.compare ? 2U : 1U)))
        return metric_fail(err, -EINVAL, "a ranking needs one archive, with -a%s",
                           options.compare ? "; or two, the earlier first" : "");
    if (!options.ranking && options.top > MOST_LINES)
        return metric_fail(err, -E2BIG, "--top: a chart has a limit of %d lines", MOST_LINES);
    return choose_form(&options.output, err);
}

const struct chart_options *options_parse(struct cli *cli, int argc, char **argv)
{
    struct metric_error err;

    cli_parse(cli, &program, argc, argv);
    if (check_options(cli, &err) < 0)
        exit(cli_finish(cli, err.code, &err));
    return &options;
}
