/* pmdumplog: prints an archive as it was recorded. */
#include "pmdumplog.h"

#include <errno.h>

static struct dump dump;
static bool everything;

// clang-format off
static const struct cli_option options[] = {
    {'a', "all",        NULL, "everything: the same as -Ldiehtm", CLI_FLAG, &everything},
    {'l', "label",      NULL, "the host, and the first and last times", CLI_FLAG, &dump.label},
    {'L', "full-label", NULL, "the same, and the time zone", CLI_FLAG, &dump.zone},
    {'d', "descs",      NULL, "descriptors", CLI_FLAG, &dump.descs},
    {'i', "insts",      NULL, "instances, as they come and are renamed", CLI_FLAG, &dump.instances},
    {'e', "labelsets",  NULL, "labels", CLI_FLAG, &dump.labels},
    {'h', "helptext",   NULL, "help texts", CLI_FLAG, &dump.help},
    {'t', "index",      NULL, "the blocks, and where they are", CLI_FLAG, &dump.index},
    {'m', "metrics",    NULL, "the records (the default)", CLI_FLAG, &dump.records},
    {'M', "markrecs",   NULL, "the gaps", CLI_FLAG, &dump.marks},
    {'r', "reverse",    NULL, "records from the last to the first", CLI_FLAG, &dump.backward},
    {'x', "dates",      NULL, "times with their dates", CLI_FLAG, &dump.dates},
    {0,   "follow",     NULL, "at the end, wait for more records", CLI_FLAG, &dump.follow},
    {0},
};
// clang-format on

static const struct cli_program program = {
    "pmdumplog",
    "ARCHIVE [METRIC[[INSTANCE,...]]...]",
    "Prints an archive's records as they were written, and its metadata.",
    "pmdumplog -L history                       which host, and when\n"
    "pmdumplog -S @13:00 -T 1m history disk     a minute of raw values\n"
    "pmdumplog -Mx history                      when and why nothing was recorded\n"
    "pmdumplog --format csv history mem.util    for a spreadsheet\n",
    options,
    CLI_SPAN | CLI_ZONE | CLI_FORMAT,
};

static void choose_everything(void)
{
    dump.zone = true;
    dump.descs = true;
    dump.instances = true;
    dump.labels = true;
    dump.help = true;
    dump.index = true;
    dump.records = true;
}

static int run(struct cli *cli, struct metric_error *err)
{
    if (everything)
        choose_everything();
    if (dump.zone)
        dump.label = true;

    bool metadata = dump.label || dump.descs || dump.instances || dump.labels || dump.help || dump.index;
    if (!metadata && !dump.marks)
        dump.records = true;
    if (metadata && cli->format == CLI_CSV)
        return metric_fail(err, -EINVAL, "CSV holds only records; use --format json for metadata");

    dump.cli = cli;
    cli->follow = dump.follow;
    if (cli_open_archive(cli, err) < 0 || cli_query_instances(cli, 0, &dump.query, err) < 0)
        return err->code;
    dump.archive = cli->contexts.items[0];
    report_unknown_names(cli, &dump.query);
    if (dump_metadata(&dump, err) < 0)
        return err->code;
    if (dump.instances && dump_instances(&dump, err) < 0)
        return err->code;
    if (dump.records || dump.marks)
        return dump_records(&dump, err);
    return 0;
}

int main(int argc, char **argv)
{
    struct cli cli;
    struct metric_error err;

    cli_parse(&cli, &program, argc, argv);
    return cli_finish(&cli, run(&cli, &err), &err);
}
