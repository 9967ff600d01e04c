/* pmlogsummary: averages, extremes and percentiles of an archive's records. */
#include "summary.h"

#include <errno.h>

static struct columns columns = {.precision = 3};
static bool all, both, label, commas, tabs, ignored;

static int take_percentiles(struct cli *cli __attribute__((unused)), const char *text, struct metric_error *err)
{
    struct metric_span rest = metric_span_of(text);
    struct metric_span word = metric_span_word(&rest, ", ");
    double percent;

    do {
        if (!metric_span_double(word, &percent) || !(percent > 0 && percent <= 100))
            return metric_fail(err, -EINVAL,
                               "\"%s\" is not a list such as 50,95,99.9, of numbers above 0 and up to 100", text);
        if (columns.percentile_count == MOST_PERCENTILES)
            return metric_fail(err, -E2BIG, "more than %d percentiles", MOST_PERCENTILES);
        columns.percentiles[columns.percentile_count++] = percent;
        word = metric_span_word(&rest, ", ");
    } while (word.length);
    return 0;
}

// clang-format off
static const struct cli_option options[] = {
    {'a', "all",         NULL,   "the same as -blmMy", CLI_FLAG, &all},
    {'x', "mean",        NULL,   "the plain mean, in place of the average over time", CLI_FLAG, &columns.mean},
    {'b', "both",        NULL,   "the plain mean, and the average over time", CLI_FLAG, &both},
    {'s', "sum",         NULL,   "in place of averages, the sum; of a counter, its increase", CLI_FLAG, &columns.sum},
    {'m', "minimum",     NULL,   "the minimum", CLI_FLAG, &columns.least},
    {'i', "mintime",     NULL,   "its time", CLI_FLAG, &columns.least_time},
    {'M', "maximum",     NULL,   "the maximum", CLI_FLAG, &columns.most},
    {'I', "maxtime",     NULL,   "its time", CLI_FLAG, &columns.most_time},
    {'y', "samples",     NULL,   "the number of values, a counter's intervals or a histogram's observations", CLI_FLAG, &columns.count},
    {'P', "percentiles", "LIST", "these percentiles, such as 50,95,99", CLI_CALL, .call = take_percentiles},
    {'B', "bins",        "N",    "how the values spread over N bins", CLI_NUMBER, &columns.bins, 0, 1000},
    {'l', "label",       NULL,   "first print the host and the window", CLI_FLAG, &label},
    {'H', "header",      NULL,   "first print the columns' names", CLI_FLAG, &columns.header},
    {'F', "commas",      NULL,   "separate the columns with commas", CLI_FLAG, &commas},
    {'f', "tabs",        NULL,   "separate the columns with tabs", CLI_FLAG, &tabs},
    {'p', "precision",   "N",    "digits after the point (default 3)", CLI_NUMBER, &columns.precision, 0, 20},
    {'N', "quiet",       NULL,   NULL, CLI_FLAG, &ignored}, /* PCP's default */
    {0},
};
// clang-format on

static const struct cli_program program = {
    "pmlogsummary",
    "ARCHIVE [METRIC[[INSTANCE,...]]...]",
    "Sums up each number and histogram of an archive, with counters as rates.",
    "pmlogsummary history disk.dev                averages over time\n"
    "pmlogsummary -HMI -S -1d history kernel.all  the last day's peaks, and when they were\n"
    "pmlogsummary -H -P 50,99 history mem.util    percentiles\n"
    "pmlogsummary -Hy -P 50,99 history erlang     a histogram's mean, count and percentiles too\n",
    options,
    CLI_SPAN | CLI_ZONE | CLI_FORMAT | CLI_DERIVED,
};

/* Text is no surprise, unless it was asked for by name. */
static void report_text(const struct cli *cli, const struct metric_query *query, const struct metric_catalog *catalog)
{
    for (const struct metric_desc *desc = catalog->descs; desc < catalog->descs + catalog->count; desc++)
        if (desc->type == METRIC_STRING && strcmp(desc->name, query->selectors[desc->selector].name) == 0)
            cli_note(cli, "%s is text, and is left out", desc->name);
}

static int run(struct cli *cli, struct metric_error *err)
{
    struct summary summary = {cli, columns.percentile_count > 0, (size_t)columns.bins};
    struct metric_query query;
    struct metric_catalog *catalog;

    if (all)
        both = label = columns.least = columns.most = columns.count = true;
    columns.time_average = both || !(columns.mean || columns.sum);
    columns.mean |= both;
    columns.separator = tabs ? '\t' : ' ';
    if (commas || cli->format == CLI_CSV)
        columns.separator = ',';
    if (columns.sum && (columns.mean || columns.least || columns.most || columns.bins || columns.percentile_count))
        return metric_fail(err, -EINVAL, "-s stands alone: a counter's other figures are rates, in other units");
    if (cli_open_archive(cli, err) < 0 || cli_query_instances(cli, 0, &query, err) < 0 ||
        metric_context_describe(cli->contexts.items[0], &query, &catalog, err) < 0)
        return err->code;
    report_unknown_names(cli, &query);
    report_text(cli, &query, catalog);

    int rc = summary_take(&summary, &query, err);
    if (rc == 0 && label && cli->format == CLI_TEXT_FORMAT)
        print_label(cli->contexts.items[0], cli->window.start, cli->window.end, "  ", "%L");
    if (rc == 0)
        summary_print(&summary, &query, &columns);
    cli->failed |= cli_archive_notes(cli);
    summary_free(&summary);
    metric_catalog_unref(catalog);
    return rc;
}

int main(int argc, char **argv)
{
    struct cli cli;
    struct metric_error err;

    cli_parse(&cli, &program, argc, argv);
    return cli_finish(&cli, run(&cli, &err), &err);
}
