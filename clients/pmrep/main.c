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

/* An operand's details begin at its first comma that is not among its instances, within [ ]. */
static int add_operand(const char *text, struct metric_error *err)
{
    const char *name_end = text + strcspn(text, "[,");
    const char *closing = *name_end == '[' ? strrchr(name_end, ']') : NULL;
    const char *from = closing ? closing : text;
    const char *end = from + strcspn(from, ",");

    if (text[0] == ':')
        return reports_use(&report, text + 1, err);
    return field_add(&report, (struct metric_span){text, (size_t)(end - text)}, *end ? end + 1 : "", err);
}

static int read_operands(struct metric_query *query, struct metric_error *err)
{
    struct metric_selector for_all = {0};

    if (cli.operands.count == 0)
        return metric_fail(err, -EINVAL, "it needs a metric, or a report such as :vmstat; see --help and --list");
    for (size_t i = 0; i < cli.operands.count; i++)
        if (add_operand(cli.operands.items[i], err) < 0)
            return err->code;
    for (size_t i = 0; i < report.instances.count; i++)
        if (metric_selector_add_instances(&for_all, report.instances.items[i], &cli.arena, err) < 0)
            return err->code;

    /* The instances of -i are for the fields that have none of their own. */
    struct metric_selector *selectors = metric_arena_alloc(&cli.arena, report.fields.count, sizeof *selectors);
    for (size_t i = 0; i < report.fields.count; i++) {
        selectors[i] = report.fields.items[i].selector;
        if (selectors[i].instance_count == 0) {
            selectors[i].instance_count = for_all.instance_count;
            selectors[i].instances = for_all.instances;
        }
    }
    *query = (struct metric_query){report.fields.count, selectors, cli.all ? METRIC_QUERY_ALL : 0};
    return 0;
}

static bool has_metric(const struct metric_catalog *catalog, const char *name)
{
    for (size_t i = 0; i < catalog->count; i++)
        if (strcmp(catalog->descs[i].name, name) == 0)
            return true;
    return false;
}

/* A named report does without what an old recording lacks, if it has anything at all. */
static int check_names(const struct metric_query *query, struct metric_error *err)
{
    const char *unknown = NULL;
    bool any_known = false;
    struct metric_catalog *catalog;

    if (metric_context_describe(cli.contexts.items[0], query, &catalog, err) < 0)
        return err->code;
    report.catalog = catalog;
    for (size_t i = 0; i < catalog->count; i++) {
        if (catalog->descs[i].type != METRIC_NO_TYPE)
            any_known = true;
        else if (!unknown)
            unknown = catalog->descs[i].name;
    }

    bool may_leave_out = any_known && !report.check && (report.ignore_unknown || report.named);
    if (unknown && !may_leave_out)
        return cli_unknown_metric(cli.contexts.items[0], unknown, err);
    if (unknown && !report.ignore_unknown)
        cli_note(&cli, "leaving out what this source lacks, such as %s", unknown);
    if (!any_known)
        return metric_fail(err, -ENODATA, "there is nothing to report; costly metrics need --all, or their full names");
    if (report.sort_metric && !has_metric(catalog, report.sort_metric))
        return metric_fail(err, -EINVAL, "the sort metric %s is not in the report", report.sort_metric);
    return cli_check_instances(&cli, cli.contexts.items, cli.contexts.count, query, err);
}

static void write_series(struct record_writer *out, const struct metric_reading *reading,
                         const struct report_series *series)
{
    const struct metric_result *result = series->result;

    record_begin(out);
    record_time(out, "time", reading->sample->time);
    record_optional_text(out, "host", metric_context_about(reading->context)->hostname);
    record_text(out, "name", result->desc->name);
    record_optional_text(out, "label", series->field->label);
    record_optional_text(out, "statistic", series->statistic);
    record_optional_text(out, "units", series->units);
    if (result->error) {
        record_text(out, "error", result_problem(result));
    } else {
        record_optional_text(out, "error", reading->sample->message);
        record_optional_text(out, "warning", result->message);
    }
    record_begin_list(out, "values");
    for (size_t i = 0; i < series_size(series); i++) {
        const struct metric_instance *instance = series_instance(series, i);
        union metric_datum datum;
        enum metric_type type = series_value(series, instance, &datum);

        if (type == METRIC_NO_TYPE)
            continue;
        record_begin_object(out, NULL);
        record_text(out, "instance", instance ? instance->name : NULL);
        record_datum(out, "value", type, datum);
        record_end_object(out);
    }
    record_end_list(out);
    record_end(out);
}

struct report_printer {
    struct report_table *table;
    bool skips_empty_start;
    uint64_t rounds_left; /* 0 is no limit */
};

/* A gap has no values, but it has a cause to show. */
static bool is_empty(const struct report_view *view)
{
    for (size_t i = 0; i < view->count; i++)
        if (view->series[i].result->count)
            return false;
    return !view->sample->error;
}

/* Returns METRIC_EEND after the last one. */
static int print_view(struct report_printer *printing, const struct metric_round *round, struct report_view *view)
{
    if (report.check) /* making one view has checked the units */
        return METRIC_EEND;
    if (round->number == 0 && printing->skips_empty_start && is_empty(view))
        return 0;
    if (cli.format == CLI_JSON) {
        for (size_t i = 0; i < view->count; i++)
            write_series(&cli.out, round->readings, &view->series[i]);
    } else {
        table_print(printing->table, view);
    }
    if (printing->rounds_left == 0)
        return 0;
    printing->rounds_left--;
    return printing->rounds_left ? 0 : METRIC_EEND;
}

static int print_round(void *printing, const struct metric_round *round, struct metric_error *err)
{
    struct report_view view;
    int rc = view_make(&view, &report, round->readings, err);

    if (rc == 0)
        rc = print_view(printing, round, &view);
    metric_arena_free(&view.arena);
    return rc;
}

/* A recording's first row may come before the first values of some metrics, which would then have no column. */
static void expect_first_values(struct report_table *table, const struct metric_query *query)
{
    struct metric_context *archive = cli.contexts.items[0];
    int64_t time = (cli.window.flags & METRIC_FROM_FIRST_VALUE) ? 0 : cli.window.start;
    struct metric_error unused;
    struct metric_sample *sample;
    struct report_view view;

    if (metric_context_fetch(archive, query, time, &sample, &unused) < 0)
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
    struct report_printer printing = {
        .table = table_new(&report),
        .skips_empty_start = (report.rank || report.named) && !report.check,
        .rounds_left = cli.window.samples,
    };
    unsigned flags = 0;

    if (report.raw)
        flags |= METRIC_RAW;
    if (printing.skips_empty_start)
        flags |= METRIC_PRIMED;
    cli.window.samples = 0; /* we count them, since a skipped one must not count */
    if (cli.format == CLI_CSV && !report.rank && cli_has_history(&cli))
        expect_first_values(printing.table, query);

    int rc = cli_watch(&cli, query, flags, print_round, &printing, err);
    table_free(printing.table);
    return rc;
}

static int archive_round(void *writer, const struct metric_round *round, struct metric_error *err)
{
    struct metric_redactor redactor = {METRIC_MASK_SECRETS};
    struct metric_sample *masked = metricd_redact(&redactor, metric_sample_ref(round->readings->raw));
    int rc = metric_writer_add(writer, metric_context_about(round->readings->context), masked, err);

    metric_sample_unref(masked);
    metricd_redactor_clear(&redactor);
    return rc;
}

static int write_archive(struct metric_query query, struct metric_error *err)
{
    const struct metric_writer_options new_only = {METRIC_WRITER_NEW};
    struct metric_writer *writer;
    struct metric_error later;

    if (!report.output_file)
        return metric_fail(err, -EINVAL, "-o archive needs a new folder, with -F");
    if (metric_writer_open(&writer, report.output_file, &new_only, err) < 0)
        return err->code;
    query.flags |= METRIC_QUERY_HELP;
    int rc = cli_watch(&cli, &query, METRIC_RAW, archive_round, writer, err);
    int closed = metric_writer_close(writer, rc < 0 ? &later : err);
    return rc < 0 ? rc : closed;
}

static bool is_output(const char *name)
{
    return report.output && strcmp(report.output, name) == 0;
}

static int run(struct metric_error *err)
{
    struct metric_query query = {0};

    if (report.list)
        return reports_list(&report, err);
    if (read_operands(&query, err) != 0 || cli_open(&cli, err) < 0 || check_names(&query, err) < 0)
        return err->code;

    if (is_output("csv"))
        cli_set_format(&cli, CLI_CSV);
    else if (is_output("json"))
        cli_set_format(&cli, CLI_JSON);
    else if (report.output && !is_output("stdout") && !is_output("text") && !is_output("archive"))
        return metric_fail(err, -EINVAL, "-o: \"%s\" is not one of stdout, csv, json and archive", report.output);

    if (report.check) {
        cli_set_format(&cli, CLI_TEXT_FORMAT);
        return print_all(&query, err);
    }
    if (is_output("archive"))
        return write_archive(query, err);
    if (report.output_file && !freopen(report.output_file, "w", stdout))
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
