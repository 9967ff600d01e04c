/* pmlogextract: cuts, filters, merges, converts and thins out archives. */
#include "extract.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

enum { LARGEST_LIST = 1 << 20 };

static const char *list_file, *interval;
static struct cli_texts metrics;
static long limit;

// clang-format off
static const struct cli_option options[] = {
    {'c', "config",   "FILE",   "keep the metrics that the file lists, one a line, with any [instances]", CLI_TEXT, &list_file},
    {0,   "metric",   "METRIC", "keep this metric, subtree or glob; may be repeated", CLI_TEXTS, &metrics},
    {'t', "interval", "TIME",   "thin out to one record of each metric in this time", CLI_TEXT, &interval},
    {'s', "samples",  "N",      "stop after N records", CLI_NUMBER, &limit, 1, LONG_MAX},
    {0},
};
// clang-format on

static const struct cli_program program = {
    "pmlogextract",
    "ARCHIVE... FOLDER",
    "Copies archives of one host, ours or PCP's, into a new one, in the order of time.",
    "pmlogextract /var/log/pcp/pmlogger/web1 web1        convert all of PCP's history\n"
    "pmlogextract -S @13:00 -T 1h history incident       cut out an hour\n"
    "pmlogextract --metric disk -t 5m history disks      one subtree, thinned out\n",
    options,
    CLI_MANY | CLI_SPAN | CLI_ZONE | CLI_NO_ZONE_NOTE,
};

/* A line's instances may run on over the next lines. */
static int read_list(struct cli *cli, struct metric_error *err)
{
    struct metric_buffer file = {0}, entry = {0};
    size_t before = cli->operands.count;

    if (metric_text_read(&file, list_file, LARGEST_LIST, err) < 0)
        return err->code;
    for (struct metric_span rest = {metric_buffer_text(&file), file.length}, line; metric_span_line(&rest, &line);) {
        bool quoted = false;
        size_t length = 0;

        for (; length < line.length && (quoted || line.start[length] != '#'); length++)
            quoted ^= line.start[length] == '"';
        line = metric_span_trim((struct metric_span){line.start, length});
        metric_buffer_printf(&entry, "%s%.*s", entry.length ? " " : "", METRIC_SPAN_ARGS(line));
        if (entry.length && (!strchr(entry.bytes, '[') || strchr(entry.bytes, ']') || !rest.length)) {
            METRIC_PUSH(cli->operands, metric_arena_strdup(&cli->arena, entry.bytes));
            metric_buffer_clear(&entry);
        }
    }
    metric_buffer_free(&file);
    metric_buffer_free(&entry);
    return cli->operands.count > before ? 0 : metric_fail(err, -EINVAL, "%s lists no metric", list_file);
}

static int check_hosts(const struct cli *cli, struct metric_error *err)
{
    const struct metric_about *first = metric_context_about(cli->contexts.items[0]);

    for (size_t i = 1; i < cli->contexts.count; i++) {
        const struct metric_about *other = metric_context_about(cli->contexts.items[i]);

        if (strcmp(first->hostname, other->hostname) != 0)
            return metric_fail(err, -EINVAL, "%s is from %s, but %s is from %s", first->origin, first->hostname,
                               other->origin, other->hostname);
    }
    return 0;
}

static int run(struct cli *cli, struct metric_error *err)
{
    struct extract extract = {cli, .limit = (uint64_t)limit};
    struct metric_error closing;

    if (cli->operands.count < 2)
        return metric_fail(err, -EINVAL, "it needs an archive to read, and a folder to write; see --help");
    if (interval && metric_interval_parse(interval, &extract.interval, err) < 0)
        return metric_wrap(err, "-t");

    const char *folder = cli->operands.items[cli->operands.count - 1];
    for (size_t i = 0; i + 1 < cli->operands.count; i++)
        cli_add_origin(cli, (struct metric_origin){METRIC_ORIGIN_ARCHIVE, cli->operands.items[i]});
    cli->operands.count = 0;
    for (size_t i = 0; i < metrics.count; i++)
        METRIC_PUSH(cli->operands, metrics.items[i]);
    if ((list_file && read_list(cli, err) < 0) ||
        cli_query_instances(cli, METRIC_QUERY_HELP, &extract.query, err) < 0 || cli_open(cli, err) < 0 ||
        check_hosts(cli, err) < 0)
        return err->code;
    report_unknown_names(cli, &extract.query);
    if (cli->failed)
        return 0;
    if (metric_writer_open(&extract.writer, folder,
                           &(struct metric_writer_options){METRIC_WRITER_NEW | METRIC_WRITER_BULK}, err) < 0)
        return err->code;

    int rc = extract_merge(&extract, err);
    if (metric_writer_close(extract.writer, &closing) < 0 && rc == 0) {
        *err = closing;
        rc = closing.code;
    }
    cli->failed |= cli_archive_notes(cli);
    if (rc == 0 && !extract.written)
        return metric_fail(err, -ENODATA, "no record of those metrics lies in that time");
    return rc;
}

int main(int argc, char **argv)
{
    struct cli cli;
    struct metric_error err;

    cli_parse(&cli, &program, argc, argv);
    return cli_finish(&cli, run(&cli, &err), &err);
}
