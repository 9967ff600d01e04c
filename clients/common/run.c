/* A client's run: its messages, watching its sources, and finishing. */
#include "cli.h"

#include <errno.h>
#include <metric/archive.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void cli_note(const struct cli *cli, const char *format, ...)
{
    struct metric_buffer line = {0};
    char text[2048];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    metric_buffer_add_visible(&line, text);
    fflush(stdout);
    fprintf(stderr, "%s: %s\n", cli->program->name, line.bytes);
    metric_buffer_free(&line);
}

void cli_set_format(struct cli *cli, enum cli_format format)
{
    cli->format = format;
    cli->out.format = format;
}

static bool may_be_in_window(const struct cli *cli, const struct metric_note *note)
{
    bool ends_before = cli->window_options.start && note->last && note->last < cli->window.start;
    bool begins_after = cli->window_options.finish && note->first > cli->window.end;

    return !ends_before && !begins_after;
}

/* A long list of lost metrics gives way to the times after it. */
static void print_archive_note(const struct cli *cli, const char *text)
{
    enum { LONGEST = 600, KEPT_AT_START = 450, KEPT_AT_END = 76 };
    size_t length = strlen(text);

    if (length > LONGEST)
        cli_note(cli, "%.*s ...%s; pmlogcheck lists them all", KEPT_AT_START, text, text + length - KEPT_AT_END);
    else
        cli_note(cli, "%s", text);
}

bool cli_archive_notes(const struct cli *cli)
{
    bool damaged = false;

    for (size_t i = 0; i < cli->contexts.count; i++) {
        struct metric_context *context = cli->contexts.items[i];

        for (const struct metric_note *note = metric_archive_note(context); note; note = metric_archive_note(context)) {
            print_archive_note(cli, note->text);
            if (note->damage && may_be_in_window(cli, note))
                damaged = true;
        }
    }
    return damaged;
}

static int flush(struct metric_error *err)
{
    errno = EIO; /* for an earlier failure, which fflush does not repeat */
    if (fflush(stdout) != 0 || ferror(stdout))
        return metric_fail_errno(err, "cannot write the output");
    return 0;
}

int cli_watch(struct cli *cli, const struct metric_query *query, unsigned sampler_flags,
              int (*print)(void *state, const struct metric_round *round, struct metric_error *err), void *state,
              struct metric_error *err)
{
    struct metric_sampler *sampler = NULL;
    bool waits = cli_waits_for_samples(cli);
    int rc = metric_sampler_open(&sampler, cli->contexts.items, cli->contexts.count, query, &cli->window, sampler_flags,
                                 err);

    while (rc == 0) {
        const struct metric_round *round;

        /* A replay at full speed leaves flushing to stdio, unless a write has failed. */
        if (waits || ferror_unlocked(stdout))
            rc = flush(err);
        if (rc == 0)
            rc = metric_sampler_next(sampler, -1, &round, err);
        if (rc != 0)
            break;
        cli_archive_notes(cli);
        rc = print(state, round, err);
    }
    metric_sampler_close(sampler);
    return rc == METRIC_EEND ? 0 : rc;
}

int cli_finish(struct cli *cli, int rc, struct metric_error *err)
{
    cli_archive_notes(cli);
    if (rc >= 0)
        rc = flush(err);
    if (rc < 0)
        cli_note(cli, "%s", err->text);
    for (size_t i = 0; i < cli->contexts.count; i++)
        metric_context_close(cli->contexts.items[i]);
    record_writer_free(&cli->out);
    metric_derived_free(cli->derived);
    free(cli->contexts.items);
    free(cli->origins.items);
    free(cli->operands.items);
    free(cli->values.items);
    metric_arena_free(&cli->arena);
    return rc < 0 || cli->failed;
}
