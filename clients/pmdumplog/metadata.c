/* Printing the label, descriptors, labels, help and index. */
#include "pmdumplog.h"

#include "describe.h"
#include "print.h"

#include <inttypes.h>

static void dump_label(const struct dump *dump)
{
    const struct metric_about *about = metric_context_about(dump->archive);
    struct record_writer *out = &dump->cli->out;

    if (out->format != CLI_TEXT_FORMAT) {
        record_begin(out);
        record_word(out, "format", archive_format(dump->archive));
        record_optional_text(out, "host", about->hostname);
        record_optional_text(out, "zone", about->zone);
        record_time(out, "first", about->first);
        record_time(out, "last", about->last);
        record_end(out);
        return;
    }
    print_label(dump->archive, about->first, about->last, "    ", "%f");
    if (dump->zone) {
        fputs("Archive timezone: ", stdout);
        print_lines(about->zone ? about->zone : "unknown");
    }
}

static void write_desc(const struct dump *dump, const struct metric_desc *desc)
{
    struct record_writer *out = &dump->cli->out;

    record_begin(out);
    record_desc(out, desc);
    record_optional_text(out, "indom", desc->indom);
    if (dump->help) {
        record_optional_text(out, "help", desc->help);
        record_optional_text(out, "long_help", desc->long_help);
    }
    if (dump->labels)
        describe_labels(out, metric_context_about(dump->archive)->labels, desc, NULL);
    record_end(out);
}

static void print_all_descs(const struct metric_catalog *catalog)
{
    puts("\nDescriptions for Metrics in the Log ...");
    for (size_t i = 0; i < catalog->count; i++) {
        const struct metric_desc *desc = &catalog->descs[i];

        if (desc->type == METRIC_NO_TYPE)
            continue;
        puts(desc->name);
        print_desc(desc);
    }
}

static void print_all_labels(const struct metric_catalog *catalog, const char *host_labels)
{
    const struct metric_desc no_metric = {0};

    fputs("\nMetric Labels in the Log ...\n    Host labels: ", stdout);
    print_labels(host_labels, &no_metric, NULL);
    putchar('\n');
    for (size_t i = 0; i < catalog->count; i++) {
        const struct metric_desc *desc = &catalog->descs[i];

        if (!desc->labels)
            continue;
        printf("    %s labels: ", desc->name);
        print_labels(NULL, desc, NULL);
        putchar('\n');
    }
}

static void print_all_help(const struct metric_catalog *catalog)
{
    puts("\nMetric Help Text in the Log ...");
    for (size_t i = 0; i < catalog->count; i++) {
        const struct metric_desc *desc = &catalog->descs[i];

        if (desc->help) {
            printf("%s [", desc->name);
            print_visible(desc->help);
            puts("]");
        }
        if (desc->long_help)
            print_lines(desc->long_help);
    }
}

/* The text has a section for each of descriptors, labels and help. JSON has them together, in a line for each metric.
 */
static int dump_metrics(const struct dump *dump, struct metric_error *err)
{
    const struct metric_query query = {dump->query.count, dump->query.selectors, METRIC_QUERY_HELP};
    struct metric_catalog *catalog;

    if (metric_context_describe(dump->archive, &query, &catalog, err) < 0)
        return err->code;
    if (dump->cli->format == CLI_TEXT_FORMAT) {
        if (dump->descs)
            print_all_descs(catalog);
        if (dump->labels)
            print_all_labels(catalog, metric_context_about(dump->archive)->labels);
        if (dump->help)
            print_all_help(catalog);
    } else {
        for (size_t i = 0; i < catalog->count; i++)
            if (catalog->descs[i].type != METRIC_NO_TYPE)
                write_desc(dump, &catalog->descs[i]);
    }
    metric_catalog_unref(catalog);
    return 0;
}

static int dump_block(const struct metric_block *block, void *argument)
{
    const struct dump *dump = argument;
    struct record_writer *out = &dump->cli->out;

    if (out->format != CLI_TEXT_FORMAT) {
        record_begin(out);
        record_time(out, "first", block->first);
        record_time(out, "last", block->last);
        record_u64(out, "rows", block->rows);
        record_u64(out, "offset", block->offset);
        record_u64(out, "size", block->size);
        record_optional_text(out, "file", block->file);
        record_end(out);
        return 0;
    }
    printf("%s to %s %6" PRIu64 " rows %9" PRIu64 " bytes at %10" PRIu64 " of ", dump_time(dump, block->first).text,
           dump_time(dump, block->last).text, block->rows, block->size, block->offset);
    print_lines(block->file);
    return 0;
}

int dump_metadata(const struct dump *dump, struct metric_error *err)
{
    bool wants_metrics = dump->descs || dump->labels || dump->help;

    if (dump->label)
        dump_label(dump);
    if (wants_metrics && dump_metrics(dump, err) < 0)
        return err->code;
    if (!dump->index)
        return 0;
    if (dump->cli->format == CLI_TEXT_FORMAT)
        puts("\nTemporal Index");
    return metric_archive_blocks(dump->archive, &dump->cli->window, false, dump_block, (void *)dump, err);
}
