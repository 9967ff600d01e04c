/* pmrep's file of reports: the one called r is read, and printed from an archive as text or CSV. */
#include "fuzz.h"

#include "clients/pmrep/pmrep.h"

#include <getopt.h>

struct printing {
    const struct report *report;
    struct report_table *table;
};

static int print_round(void *state, const struct metric_round *round, struct metric_error *err)
{
    const struct printing *printing = state;
    struct report_view view;
    int rc = view_make(&view, printing->report, round->readings, err);

    if (rc == 0)
        table_print(printing->table, &view);
    metric_arena_free(&view.arena);
    return rc;
}

static int print(struct report *report, struct metric_error *err)
{
    struct metric_selector *selectors = metric_arena_alloc(&fuzz_arena, report->fields.count, sizeof *selectors);
    struct metric_query query = {report->fields.count, selectors};

    for (size_t i = 0; i < query.count; i++)
        selectors[i] = report->fields.items[i].selector;
    if (cli_open(report->cli, err) < 0 ||
        metric_context_describe(report->cli->contexts.items[0], &query, &report->catalog, err) < 0)
        return err->code;

    struct printing printing = {report, table_new(report)};
    int rc = cli_watch(report->cli, &query, 0, print_round, &printing, err);
    table_free(printing.table);
    metric_catalog_unref(report->catalog);
    return rc;
}

void fuzz_one(struct metric_span input)
{
    static const struct cli_option no_options[] = {{0}};
    static const struct cli_program program = {"pmrep", .options = no_options, CLI_SOURCE | CLI_WINDOW, METRIC_SECOND};
    char *arguments[] = {"pmrep", "-s", "3", "-a", (char *)metric_context_about(fuzz_host(0))->origin, NULL};
    const char *file = fuzz_file("pmrep.conf", input);
    struct cli cli = {0};
    struct report report = {&cli, .configs = {1, &file}, .precision = UNSET, .width = UNSET, .repeat_header = UNSET};
    struct metric_error err;

    optind = 0;
    cli_parse(&cli, &program, METRIC_COUNT(arguments) - 1, arguments);
    cli_set_format(&cli, input.length % 2 ? CLI_CSV : CLI_TEXT_FORMAT);
    if (fuzz_ok(reports_use(&report, "r", &err), &err))
        fuzz_ok(print(&report, &err), &err);
    else
        fuzz_ok(reports_list(&report, &err), &err);
    free(report.fields.items);
    cli_finish(&cli, 0, &err);
}
