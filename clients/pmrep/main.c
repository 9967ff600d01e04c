/* pmrep: many metrics as one table. */
#include "pmrep.h"

#include "print.h"

#include <errno.h>
#include <metric-private/secrets.h>
#include <metric/archive.h>
#include <stdlib.h>

static struct report report = {.precision = UNSET, .width = UNSET, .repeat_header = UNSET};
static struct cli cli;

// clang-format off
static const struct cli_option options[] = {
    {'c', "config",           "FILE",    "read named reports from this file too", CLI_TEXTS, &report.configs},
    {0,   "list",             NULL,      "list the named reports", CLI_FLAG, &report.list},
    {'C', "check",            NULL,      "check the report and its metrics, and exit", CLI_FLAG, &report.check},
    {'e', "define",           "TEXT",    "a derived metric: 'name = expression'", CLI_CALL, .call = cli_define},
    {'o', "output",           "TARGET",  "stdout, csv, json or archive", CLI_TEXT, &report.output},
    {'F', "output-file",      "FILE",    "write here; for an archive, its folder", CLI_OUTPUT, &report.output_file},
    {'X', "colxrow",          "TITLE",   "a row for each instance, under this title", CLI_TEXT, &report.rows_title},
    {'i', "instances",        "NAMES",   "only these instances, separated by commas", CLI_TEXTS, &report.instances},
    {'J', "rank",             "N",       "only the N highest instances; -N for the lowest", CLI_NUMBER, &report.rank, -METRIC_MAX_INSTANCES, METRIC_MAX_INSTANCES},
    {'6', "sort-metric",      "METRIC",  "rank and sort instances by this metric of the report", CLI_TEXT, &report.sort_metric},
    {'N', "predicate",        "METRIC",  NULL, CLI_TEXT, &report.sort_metric},
    {'v', "omit-flat",        NULL,      "leave out metrics that have no instances", CLI_FLAG, &report.omit_flat},
    {'5', "ignore-unknown",   NULL,      "leave out metrics that the source lacks", CLI_FLAG, &report.ignore_unknown},
    {'r', "raw",              NULL,      "show counters as they are, and not as rates", CLI_FLAG, &report.raw},
    {'u', "no-interpol",      NULL,      "the same as --records", CLI_CALL, .call = cli_take_records},
    {'d', "delay",            NULL,      "the same as --real-time", CLI_FLAG, &cli.paced},
    {'b', "space-scale",      "UNIT",    "show sizes in this unit, such as MB", CLI_TEXT, &report.space_scale},
    {'y', "time-scale",       "UNIT",    "show times in this unit, such as ms", CLI_TEXT, &report.time_scale},
    {'q', "count-scale",      "UNIT",    "show counts in this unit, such as 'count x 10^3'", CLI_TEXT, &report.count_scale},
    {'P', "precision",        "N",       "digits after the point (default 3)", CLI_NUMBER, &report.precision, 0, 20},
    {'w', "width",            "N",       "least width of a column", CLI_NUMBER, &report.width, 1, 200},
    {'l', "delimiter",        "TEXT",    "what goes between columns", CLI_TEXT, &report.delimiter},
    {'p', "timestamps",       NULL,      "start each row with the time", CLI_FLAG, &report.timestamps},
    {'f', "timestamp-format", "FORMAT",  "the same, in this strftime format", CLI_TEXT, &report.time_format},
    {'H', "no-header",        NULL,      "print no heading", CLI_FLAG, &report.no_header},
    {'U', "no-unit-info",     NULL,      "leave the units out of the heading", CLI_FLAG, &report.no_units},
    {'E', "repeat-header",    "N",       "print the heading every N rows; 0 for never", CLI_NUMBER, &report.repeat_header, 0, INT32_MAX},
    {'1', "dynamic-header",   NULL,      "in CSV too, print a new heading for new instances", CLI_FLAG, &report.dynamic},
    {0},
};
// clang-format on

static const struct cli_program program = {
    "pmrep",
    "METRIC[,LABEL,INSTANCES,UNIT,WIDTH]|:REPORT...",
    "Reports many metrics as one table, with counters as rates.",
    "pmrep -p kernel.all.load mem.util.free,free,,GB   columns, with times\n"
    "pmrep -X disk disk.dev.read disk.dev.write         a row for each disk\n"
    "pmrep -X process -J 5 -b MB proc.psinfo.rss        the five largest processes\n"
    "pmrep :iostat                                      a named report; --list shows them\n"
    "pmrep -a FOLDER -t 1m -o csv :vmstat               a recording, for a spreadsheet\n",
    options,
    CLI_SOURCE | CLI_WINDOW | CLI_ALL | CLI_FORMAT | CLI_NO_ZONE_NOTE,
    METRIC_SECOND,
};

static int read_operands(struct metric_query *query, struct metric_error *err)
{
    if (cli.operands.count == 0)
        return metric_fail(err, -EINVAL, "it needs a metric, or a report such as :vmstat; see --help and --list");
    for (size_t i = 0; i < cli.operands.count; i++) {
        const char *text = cli.operands.items[i], *bracket = text + strcspn(text, "[,");
        const char *end = *bracket == '[' && strrchr(bracket, ']') ? strrchr(bracket, ']') : text;
        size_t length = (size_t)(end - text) + strcspn(end, ",");

        if ((text[0] == ':' ? reports_use(&report, text + 1, err)
                            : field_add(&report, (struct metric_span){text, length},
                                        text + length + (text[length] != 0), err)) < 0)
            return err->code;
    }

    struct metric_selector *selectors = metric_arena_alloc(&cli.arena, report.fields.count, sizeof *selectors);
    for (size_t i = 0; i < report.fields.count; i++) {
        selectors[i] = report.fields.items[i].selector;
        for (size_t j = 0; j < report.instances.count && !report.fields.items[i].selector.instance_count; j++)
            if (metric_selector_add_instances(&selectors[i], report.instances.items[j], &cli.arena, err) < 0)
                return err->code;
    }
    *query = (struct metric_query){report.fields.count, selectors, cli.all ? METRIC_QUERY_ALL : 0};
    return 0;
}

/* A named report does without what an old recording lacks, if it has anything at all. */
static int check_names(const struct metric_query *query, struct metric_error *err)
{
    const char *unknown = NULL;
    bool any = false, has_sort_metric = !report.sort_metric;
    struct metric_catalog *catalog;
    int rc = metric_context_describe(cli.contexts.items[0], query, &catalog, err);

    if (rc < 0)
        return rc;
    report.catalog = catalog;
    for (const struct metric_desc *desc = report.catalog->descs; desc < report.catalog->descs + report.catalog->count;
         desc++) {
        any = any || desc->type != METRIC_NO_TYPE;
        unknown = !unknown && desc->type == METRIC_NO_TYPE ? desc->name : unknown;
        has_sort_metric = has_sort_metric || strcmp(desc->name, report.sort_metric) == 0;
    }
    if (unknown && (!any || report.check || !(report.ignore_unknown || report.named)))
        return cli_unknown_metric(cli.contexts.items[0], unknown, err);
    if (unknown && !report.ignore_unknown)
        cli_note(&cli, "leaving out what this source lacks, such as %s", unknown);
    if (!any)
        return metric_fail(err, -ENODATA, "there is nothing to report; costly metrics need --all, or their full names");
    return has_sort_metric ? 0
                           : metric_fail(err, -EINVAL, "the sort metric %s is not in the report", report.sort_metric);
}

static void print_series(const struct metric_reading *reading, const struct series *series)
{
    const struct metric_result *result = series->result;
    const char *separator = "";

    printf("{\"time\":\"%s\"", metric_time_format_iso(reading->sample->time).text);
    print_json_member("host", metric_context_about(reading->context)->hostname);
    print_json_member("name", result->desc->name);
    print_json_member("label", series->field->label);
    print_json_member("statistic", series->statistic);
    print_json_member("units", series->units);
    print_json_member("error", result->error ? result_problem(result) : reading->sample->message);
    print_json_member("warning", result->error ? NULL : result->message);
    fputs(",\"values\":[", stdout);
    for (size_t i = 0; i < series_size(series); i++) {
        const struct metric_instance *instance = series_instance(series, i);
        union metric_datum datum;
        enum metric_type type = series_value(series, instance, &datum);

        if (type == METRIC_NO_TYPE)
            continue;
        printf("%s{\"instance\":", separator);
        print_json(instance ? instance->name : NULL);
        fputs(",\"value\":", stdout);
        print_datum_json(type, datum);
        putchar('}');
        separator = ",";
    }
    puts("]}");
}

struct printing {
    struct table *table;
    bool skips_empty_start;
    uint64_t rows_left; /* 0 is no limit */
};

static bool has_values(const struct view *view)
{
    for (size_t i = 0; i < view->count; i++)
        if (view->series[i].result->count)
            return true;
    return view->sample->error != 0;
}

static int print_round(void *state, const struct metric_round *round, struct metric_error *err)
{
    struct printing *printing = state;
    struct view view;
    int rc = view_make(&view, &report, round->readings, err);
    bool shown = rc == 0 && !report.check && (round->number || !printing->skips_empty_start || has_values(&view));

    for (size_t i = 0; shown && cli.format == CLI_JSON && i < view.count; i++)
        print_series(round->readings, &view.series[i]);
    if (shown && cli.format != CLI_JSON)
        table_print(printing->table, &view);
    metric_arena_free(&view.arena);
    return rc == 0 && (report.check || (shown && printing->rows_left && --printing->rows_left == 0)) ? METRIC_EEND : rc;
}

/* A recording's first row may come before the first values of some metrics, which would then have no column. */
static void expect_first_values(struct table *table, const struct metric_query *query)
{
    struct metric_context *archive = cli.contexts.items[0];
    struct metric_error unused;
    struct metric_sample *sample;
    struct view view;

    if (metric_context_fetch(archive, query, cli.window.flags & METRIC_FROM_FIRST_VALUE ? 0 : cli.window.start, &sample,
                             &unused) < 0)
        return;
    if (view_make(&view, &report, &(struct metric_reading){archive, sample, sample}, &unused) == 0)
        table_expect(table, &view);
    metric_arena_free(&view.arena);
    metric_sample_unref(sample);
}

/* PCP spends the first row on N/A. With no rates there is nothing to rank, though, and named reports read better
 * without it. The sampler knows of counters, but not of derived metrics that take a difference. */
static int print_all(const struct metric_query *query, struct metric_error *err)
{
    struct printing printing = {table_new(&report), (report.rank || report.named) && !report.check, cli.window.samples};
    unsigned flags = (report.raw ? METRIC_RAW : 0) | (printing.skips_empty_start ? METRIC_PRIMED : 0);

    cli.window.samples = 0;
    if (cli.format == CLI_CSV && !report.rank && !metric_context_about(cli.contexts.items[0])->live)
        expect_first_values(printing.table, query);
    int rc = cli_watch(&cli, query, flags, print_round, &printing, err);
    table_free(printing.table);
    return rc;
}

static int record_round(void *writer, const struct metric_round *round, struct metric_error *err)
{
    struct metric_redactor redactor = {METRIC_MASK_SECRETS};
    struct metric_sample *masked = metricd_redact(&redactor, metric_sample_ref(round->readings->raw));
    int rc = metric_writer_add(writer, metric_context_about(round->readings->context), masked, err);

    metric_sample_unref(masked);
    metricd_redactor_clear(&redactor);
    return rc;
}

static int record(struct metric_query query, struct metric_error *err)
{
    struct metric_writer *writer;
    struct metric_error later;

    if (!report.output_file)
        return metric_fail(err, -EINVAL, "-o archive needs a new folder, with -F");
    if (metric_writer_open(&writer, report.output_file, &(struct metric_writer_options){METRIC_WRITER_NEW}, err) < 0)
        return err->code;
    query.flags |= METRIC_QUERY_HELP;
    int rc = cli_watch(&cli, &query, METRIC_RAW, record_round, writer, err);
    int closed = metric_writer_close(writer, rc < 0 ? &later : err);
    return rc < 0 ? rc : closed;
}

static int run(struct metric_error *err)
{
    const char *output;
    struct metric_query query = {0};

    if (report.list)
        return reports_list(&report, err);
    if (read_operands(&query, err) != 0 || cli_open(&cli, err) < 0 || check_names(&query, err) < 0)
        return err->code;
    output = report.output ? report.output : "stdout";
    if (strcmp(output, "archive") == 0 && !report.check)
        return record(query, err);
    if (strcmp(output, "csv") == 0 || strcmp(output, "json") == 0)
        cli.format = output[0] == 'c' ? CLI_CSV : CLI_JSON;
    else if (strcmp(output, "stdout") != 0 && strcmp(output, "text") != 0 && strcmp(output, "archive") != 0)
        return metric_fail(err, -EINVAL, "-o: \"%s\" is not one of stdout, csv, json and archive", output);
    if (report.check)
        cli.format = CLI_TEXT_FORMAT;
    else if (report.output_file && !freopen(report.output_file, "w", stdout))
        return metric_fail_errno(err, "%s", report.output_file);
    return print_all(&query, err);
}

int main(int argc, char **argv)
{
    struct metric_error err;

    cli_parse(&cli, &program, argc, argv);
    report.cli = &cli;
    int rc = run(&err);
    metric_catalog_unref(report.catalog);
    free(report.fields.items);
    return cli_finish(&cli, rc, &err);
}
