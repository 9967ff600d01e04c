/* pmlogcheck: reads every byte of an archive, and says what is damaged. */
#include "archives.h"
#include "print.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

static bool label, verbose, metadata_only, ignored;

// clang-format off
static const struct cli_option options[] = {
    {'l', "label",        NULL, "also print the host, and the first and last times", CLI_FLAG, &label},
    {'m', "metadataonly", NULL, "check only the files' headers and indexes, which is quick", CLI_FLAG, &metadata_only},
    {'v', "verbose",      NULL, "list each block as it is checked", CLI_FLAG, &verbose},
    {'w', "nowrap",       NULL, NULL, CLI_FLAG, &ignored}, /* a counter that falls is no damage */
    {0},
};
// clang-format on

static const struct cli_program program = {
    "pmlogcheck",
    "ARCHIVE",
    "Checks an archive, and says which metrics and times are damaged. It exits 1 if any are.",
    "pmlogcheck history            all of it\n"
    "pmlogcheck -S -1d history     the last day\n",
    options,
    CLI_ARCHIVE | CLI_SPAN | CLI_ZONE | CLI_FORMAT | CLI_EMPTY_ARCHIVE,
};

struct archive_check {
    struct cli *cli;
    struct progress progress;
    uint64_t blocks, rows, bytes, faults;
};

/* 0 and METRIC_NEVER stand for an unknown time. */
static void write_time(struct record_writer *out, const char *name, int64_t time)
{
    if (time && time != METRIC_NEVER)
        record_text(out, name, metric_time_format_iso(time).text);
}

static void print_finding(struct cli *cli, const char *kind, const char *text, int64_t first, int64_t last)
{
    struct record_writer *out = &cli->out;

    record_begin(out);
    if (out->format != CLI_TEXT_FORMAT) { /* the text says all that */
        record_word(out, "kind", kind);
        write_time(out, "first", first);
        write_time(out, "last", last);
    }
    record_text(out, "text", text);
    record_end(out);
}

static void print_notes(struct archive_check *check)
{
    struct metric_context *archive = check->cli->contexts.items[0];

    for (const struct metric_note *note = metric_archive_note(archive); note; note = metric_archive_note(archive)) {
        progress_hide(&check->progress);
        print_finding(check->cli, note->damage ? "damage" : "note", note->text, note->first, note->last);
        if (note->damage)
            check->faults++;
    }
}

static void print_block(struct cli *cli, const struct metric_block *block)
{
    char *text = metric_format("%s: %" PRIu64 " rows at byte %" PRIu64 ", from %s to %s", block->file, block->rows,
                               block->offset, metric_time_format_iso(block->first).text,
                               metric_time_format_iso(block->last).text);

    print_finding(cli, "block", text, block->first, block->last);
    free(text);
}

static int count_block(const struct metric_block *block, void *argument)
{
    struct archive_check *check = argument;

    check->blocks++;
    check->rows += block->rows;
    check->bytes += block->size;
    if (verbose)
        print_block(check->cli, block);
    else
        progress_show(&check->progress, block->last);
    print_notes(check);
    return 0;
}

static void print_summary(const struct archive_check *check, const char *archive)
{
    const char *verdict = check->faults ? "damaged" : "no damage";
    char *text = metric_format("%s: %s; %" PRIu64 " rows in %" PRIu64 " block%s of %" PRIu64 " bytes", archive, verdict,
                               check->rows, check->blocks, check->blocks == 1 ? "" : "s", check->bytes);

    print_finding(check->cli, "summary", text, check->cli->window.start, check->cli->window.end);
    free(text);
}

static int run(struct cli *cli, struct metric_error *err)
{
    if (cli_open_archive(cli, err) < 0)
        return err->code;
    if (cli->operands.count)
        return metric_fail(err, -EINVAL, "it checks one archive, but was also given \"%s\"", cli->operands.items[0]);

    struct metric_context *archive = cli->contexts.items[0];
    const struct metric_about *about = metric_context_about(archive);
    struct archive_check check = {.cli = cli, .progress = {cli, cli->window.start, cli->window.end}};

    if (label && cli->format == CLI_TEXT_FORMAT)
        print_label(archive, about->first, about->last, "  ", "%L");
    record_columns(&cli->out, "kind,first,last,text");
    if (metric_archive_blocks(archive, &cli->window, !metadata_only, count_block, &check, err) < 0)
        return err->code;
    print_notes(&check);
    progress_hide(&check.progress);
    print_summary(&check, about->origin);
    return check.faults ? metric_fail(err, -EBADMSG, "%s is damaged", about->origin) : 0;
}

int main(int argc, char **argv)
{
    struct cli cli;
    struct metric_error err;

    cli_parse(&cli, &program, argc, argv);
    return cli_finish(&cli, run(&cli, &err), &err);
}
