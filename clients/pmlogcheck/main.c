/* pmlogcheck: reads every byte of an archive, and says what is damaged. */
#include "archives.h"
#include "print.h"

#include <errno.h>
#include <inttypes.h>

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

struct check {
    struct cli *cli;
    struct progress progress;
    uint64_t blocks, rows, bytes, faults;
};

static const char *time_or_null(int64_t time, struct metric_time_text *text)
{
    *text = metric_time_format_iso(time);
    return time && time != METRIC_NEVER ? text->text : NULL;
}

static void print_finding(const struct check *check, const char *kind, const char *text, int64_t first, int64_t last)
{
    struct metric_time_text from, to;

    if (check->cli->format == CLI_JSON) {
        printf("{\"kind\":\"%s\"", kind);
        print_json_member("first", time_or_null(first, &from));
        print_json_member("last", time_or_null(last, &to));
        print_json_member("text", text);
        puts("}");
        return;
    }
    if (check->cli->format == CLI_CSV) {
        printf("%s,", kind);
        print_csv(time_or_null(first, &from));
        putchar(',');
        print_csv(time_or_null(last, &to));
        putchar(',');
    }
    (check->cli->format == CLI_CSV ? print_csv : print_visible)(text);
    putchar('\n');
}

static void print_notes(struct check *check)
{
    for (const struct metric_note *note; (note = metric_archive_note(check->cli->contexts.items[0]));) {
        progress_hide(&check->progress);
        print_finding(check, note->damage ? "damage" : "note", note->text, note->first, note->last);
        check->faults += note->damage;
    }
}

static int count_block(const struct metric_block *block, void *argument)
{
    struct check *check = argument;

    check->blocks++;
    check->rows += block->rows;
    check->bytes += block->size;
    if (verbose)
        print_finding(check, "block",
                      metric_arena_format(&check->cli->arena, "%s: %" PRIu64 " rows at byte %" PRIu64 ", from %s to %s",
                                          block->file, block->rows, block->offset,
                                          metric_time_format_iso(block->first).text,
                                          metric_time_format_iso(block->last).text),
                      block->first, block->last);
    else
        progress_show(&check->progress, block->last);
    print_notes(check);
    return 0;
}

static int run(struct cli *cli, struct metric_error *err)
{
    if (cli_open_archive(cli, err) < 0)
        return err->code;
    if (cli->operands.count)
        return metric_fail(err, -EINVAL, "it checks one archive, but was also given \"%s\"", cli->operands.items[0]);

    struct metric_context *archive = cli->contexts.items[0];
    const struct metric_about *about = metric_context_about(archive);
    struct check check = {cli, {cli, cli->window.start, cli->window.end}};
    if (label && cli->format == CLI_TEXT_FORMAT)
        print_label(archive, about->first, about->last, "  ", "%L");
    if (cli->format == CLI_CSV)
        puts("kind,first,last,text");
    if (metric_archive_blocks(archive, &cli->window, !metadata_only, count_block, &check, err) < 0)
        return err->code;
    print_notes(&check);
    progress_hide(&check.progress);
    print_finding(&check, "summary",
                  metric_arena_format(&cli->arena,
                                      "%s: %s; %" PRIu64 " rows in %" PRIu64 " block%s of %" PRIu64 " bytes",
                                      about->origin, check.faults ? "damaged" : "no damage", check.rows, check.blocks,
                                      check.blocks == 1 ? "" : "s", check.bytes),
                  cli->window.start, cli->window.end);
    return check.faults ? metric_fail(err, -EBADMSG, "%s is damaged", about->origin) : 0;
}

int main(int argc, char **argv)
{
    struct cli cli;
    struct metric_error err;

    cli_parse(&cli, &program, argc, argv);
    return cli_finish(&cli, run(&cli, &err), &err);
}
