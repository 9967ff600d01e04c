/* Printing the label, descriptors, labels, help and index. */
#include "pmdumplog.h"

#include "describe.h"
#include "print.h"

#include <inttypes.h>

static void dump_label(const struct dump *dump)
{
    const struct metric_about *about = metric_context_about(dump->archive);

    if (dump->cli->format == CLI_JSON) {
        printf("{\"format\":\"%s\"", archive_format(dump->archive));
        print_json_member("host", about->hostname);
        print_json_member("zone", about->zone);
        print_json_member("first", metric_time_format_iso(about->first).text);
        print_json_member("last", metric_time_format_iso(about->last).text);
        puts("}");
        return;
    }
    print_label(dump->archive, about->first, about->last, "    ", "%f");
    if (dump->zone) {
        fputs("Archive timezone: ", stdout);
        print_lines(about->zone ? about->zone : "unknown");
    }
}

static void print_json_desc(const struct dump *dump, const struct metric_desc *desc)
{
    putchar('{');
    print_desc_json(desc);
    print_json_member("indom", desc->indom);
    print_json_member("help", dump->help ? desc->help : NULL);
    print_json_member("long_help", dump->help ? desc->long_help : NULL);
    if (dump->labels) {
        fputs(",\"labels\":", stdout);
        print_labels(metric_context_about(dump->archive)->labels, desc, NULL);
    }
    puts("}");
}

static void print_help(const struct metric_desc *desc)
{
    if (desc->help) {
        printf("%s [", desc->name);
        print_visible(desc->help);
        puts("]");
    }
    print_lines(desc->long_help ? desc->long_help : "");
}

static void print_text_descs(const struct dump *dump, const struct metric_catalog *catalog)
{
    const struct metric_desc *desc, *end = catalog->descs + catalog->count;

    fputs(dump->descs ? "\nDescriptions for Metrics in the Log ...\n" : "", stdout);
    for (desc = catalog->descs; dump->descs && desc < end; desc++)
        if (desc->type != METRIC_NO_TYPE) {
            puts(desc->name);
            print_desc(desc);
        }
    if (dump->labels) {
        fputs("\nMetric Labels in the Log ...\n    Host labels: ", stdout);
        print_labels(metric_context_about(dump->archive)->labels, &(struct metric_desc){0}, NULL);
        putchar('\n');
    }
    for (desc = catalog->descs; dump->labels && desc < end; desc++)
        if (desc->labels) {
            printf("    %s labels: ", desc->name);
            print_labels(NULL, desc, NULL);
            putchar('\n');
        }
    fputs(dump->help ? "\nMetric Help Text in the Log ...\n" : "", stdout);
    for (desc = catalog->descs; dump->help && desc < end; desc++)
        print_help(desc);
}

static int print_block(const struct metric_block *block, void *argument)
{
    const struct dump *dump = argument;

    if (dump->cli->format == CLI_JSON) {
        printf("{\"first\":\"%s\",\"last\":\"%s\",\"rows\":%" PRIu64 ",\"offset\":%" PRIu64 ",\"size\":%" PRIu64,
               dump_time(dump, block->first).text, dump_time(dump, block->last).text, block->rows, block->offset,
               block->size);
        print_json_member("file", block->file);
        puts("}");
        return 0;
    }
    printf("%s to %s %6" PRIu64 " rows %9" PRIu64 " bytes at %10" PRIu64 " of ", dump_time(dump, block->first).text,
           dump_time(dump, block->last).text, block->rows, block->size, block->offset);
    print_lines(block->file);
    return 0;
}

int dump_metadata(const struct dump *dump, struct metric_error *err)
{
    bool json = dump->cli->format == CLI_JSON;

    if (dump->label)
        dump_label(dump);
    if (dump->descs || dump->labels || dump->help) {
        struct metric_query query = {dump->query.count, dump->query.selectors, METRIC_QUERY_HELP};
        struct metric_catalog *catalog;

        if (metric_context_describe(dump->archive, &query, &catalog, err) < 0)
            return err->code;
        for (size_t i = 0; json && i < catalog->count; i++)
            if (catalog->descs[i].type != METRIC_NO_TYPE)
                print_json_desc(dump, &catalog->descs[i]);
        if (!json)
            print_text_descs(dump, catalog);
        metric_catalog_unref(catalog);
    }
    if (!dump->index)
        return 0;
    fputs(json ? "" : "\nTemporal Index\n", stdout);
    return metric_archive_blocks(dump->archive, &dump->cli->window, false, print_block, (void *)dump, err);
}
