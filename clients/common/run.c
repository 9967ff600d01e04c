/* A client's run: opening its sources, watching them, and finishing. */
#include "cli.h"

#include "print.h"

#include <errno.h>
#include <malloc.h>
#include <metric/archive.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MOST_SOURCES = 10000, FEW_SOURCES = 200 };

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

void cli_archive_notes(const struct cli *cli)
{
    for (size_t i = 0; i < cli->contexts.count; i++)
        for (const struct metric_note *note; (note = metric_archive_note(cli->contexts.items[i]));) {
            size_t length = strlen(note->text);

            /* A long list of lost metrics gives way to the times after it. */
            if (length > 600)
                cli_note(cli, "%.450s ...%s; pmlogcheck lists them all", note->text, note->text + length - 76);
            else
                cli_note(cli, "%s", note->text);
        }
}

size_t cli_add_origin(struct cli *cli, struct metric_origin origin)
{
    for (size_t i = 0; i < cli->origins.count && i <= MOST_SOURCES; i++) {
        const struct metric_origin *known = &cli->origins.items[i];

        if (known->kind == origin.kind && strcmp(known->text ? known->text : "", origin.text ? origin.text : "") == 0)
            return i;
    }
    METRIC_PUSH(cli->origins, origin);
    return cli->origins.count - 1;
}

static int open_origin(struct cli *cli, const struct metric_origin *origin, struct metric_error *err)
{
    unsigned features = cli->program->features;
    struct metric_context *context;
    int rc = metric_context_open(&context, origin,
                                 cli->origins.count > 1 || (features & CLI_WAITS) ? METRIC_NO_WAIT : 0, err);

    if (origin->kind == METRIC_ORIGIN_DEFAULT && (rc == -ENOENT || rc == -ECONNREFUSED)) {
        if (features & CLI_NEEDS_DAEMON)
            return metric_fail(err, rc, "no daemon is running on this machine; start metricd, or name one with -h");
        cli_note(cli, "no daemon is running on this machine, so the agents run in this process");
        rc = metric_context_open(&context, &(struct metric_origin){METRIC_ORIGIN_LOCAL}, 0, err);
    }
    /* Each block's memory would else go back to the kernel, only to be faulted in again for the next. */
    if (origin->kind == METRIC_ORIGIN_ARCHIVE) {
        mallopt(M_MMAP_THRESHOLD, 4 << 20);
        mallopt(M_TRIM_THRESHOLD, 16 << 20);
    }
    /* An archive that has only just been begun is waited for, if it is to be followed. */
    while (rc == 0 && cli->follow && origin->kind == METRIC_ORIGIN_ARCHIVE && !metric_context_about(context)->last) {
        metric_context_close(context);
        usleep(100000);
        rc = metric_context_open(&context, origin, 0, err);
    }
    if (rc != 0)
        return rc;
    METRIC_PUSH(cli->contexts, context);
    return cli_derive(cli, context, err);
}

static int set_zone(struct cli *cli, struct metric_error *err)
{
    const struct metric_about *about = metric_context_about(cli->contexts.items[0]);
    int64_t deadline = metric_time_monotonic() + 3 * METRIC_SECOND;

    if (cli->zone && cli->host_zone)
        return metric_fail(err, -EINVAL, "give either -z or -Z, not both");
    if (!cli->zone && !cli->host_zone)
        return 0;
    while (cli->host_zone && about->live && !about->zone && metric_time_monotonic() < deadline)
        metric_context_wait(cli->contexts.items, cli->contexts.count, -1, deadline);
    if (cli->host_zone && !about->zone)
        return metric_fail(err, METRIC_ETIMEOUT, "-z: %s has not told its time zone", about->origin);
    if (metric_zone_set(cli->zone ? cli->zone : about->zone, err) < 0)
        return metric_wrap(err, cli->zone ? "-Z" : "-z");
    if (cli->format == CLI_TEXT_FORMAT && !(cli->program->features & CLI_NO_ZONE_NOTE)) {
        printf("Note: timezone set to %s\"", cli->zone ? "" : "local timezone of host ");
        print_visible(cli->zone ? cli->zone : about->hostname);
        printf("\"%s\n\n", cli->zone || about->live ? "" : " from archive");
    }
    return 0;
}

static int set_window(struct cli *cli, struct metric_error *err)
{
    int64_t first = METRIC_NEVER, last = 0;

    cli->window.flags |= (cli->follow ? METRIC_FOLLOW : 0) | (cli->paced ? METRIC_PACED : 0);
    for (size_t i = 0; i < cli->contexts.count; i++) {
        const struct metric_about *about = metric_context_about(cli->contexts.items[i]);

        if (about->live && (cli->window.replay || cli->follow || cli->paced))
            return metric_fail(err, -EINVAL, "--reduce, --records, --follow and --real-time need an archive, with -a");
        if (!about->live && !about->last && !(cli->program->features & CLI_EMPTY_ARCHIVE))
            return metric_fail(err, -ENODATA, "%s holds no samples", about->origin);
        if (about->live)
            return metric_window_resolve(&cli->window, &cli->window_options, metric_time_now(), METRIC_NEVER, err);
        first = about->first < first ? about->first : first;
        last = about->last > last ? about->last : last;
    }
    return metric_window_resolve(&cli->window, &cli->window_options, first, last, err);
}

int cli_open(struct cli *cli, struct metric_error *err)
{
    struct rlimit files;

    if (cli->origins.count == 0)
        cli_add_origin(cli, (struct metric_origin){METRIC_ORIGIN_DEFAULT});
    if (cli->origins.count > 1 && !(cli->program->features & CLI_MANY))
        return metric_fail(err, -EINVAL, "it reads one source, and %zu were given", cli->origins.count);
    if (cli->origins.count > MOST_SOURCES)
        return metric_fail(err, -E2BIG, "more than the limit of %d sources", MOST_SOURCES);
    if (cli->origins.count > FEW_SOURCES && getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    for (size_t i = 0; i < cli->origins.count; i++)
        if (open_origin(cli, &cli->origins.items[i], err) < 0)
            return err->code;
    return set_zone(cli, err) < 0 ? err->code : set_window(cli, err);
}

int cli_open_archive(struct cli *cli, struct metric_error *err)
{
    if (cli->origins.count == 0 && cli->operands.count == 0)
        return metric_fail(err, -EINVAL, "it needs an archive; see --help");
    if (cli->origins.count == 0) {
        cli_add_origin(cli, (struct metric_origin){METRIC_ORIGIN_ARCHIVE, cli->operands.items[0]});
        memmove(cli->operands.items, cli->operands.items + 1, --cli->operands.count * sizeof *cli->operands.items);
    }
    return cli_open(cli, err);
}

int cli_query_instances(struct cli *cli, unsigned flags, struct metric_query *query, struct metric_error *err)
{
    struct metric_origin origin;

    *query = cli_query(cli, flags);
    for (size_t i = 0; i < cli->operands.count; i++) {
        const char *text = cli->operands.items[i];

        if (metric_spec_parse(text, &origin, (struct metric_selector *)&query->selectors[i], &cli->arena, err) < 0)
            return err->code;
        if (origin.kind != METRIC_ORIGIN_DEFAULT)
            return metric_fail(err, -EINVAL, "\"%s\" should be METRIC or METRIC[INSTANCE,...]", text);
    }
    return 0;
}

struct metric_query cli_query(struct cli *cli, unsigned flags)
{
    size_t count = cli->operands.count ? cli->operands.count : 1;
    struct metric_selector *selectors = metric_arena_alloc(&cli->arena, count, sizeof *selectors);

    for (size_t i = 0; i < count; i++)
        selectors[i].name = cli->operands.count ? cli->operands.items[i] : "";
    return (struct metric_query){count, selectors, flags | (cli->all ? METRIC_QUERY_ALL : 0)};
}

int cli_unknown_metric(struct metric_context *context, const char *name, struct metric_error *err)
{
    char *suggestion = metric_name_is_glob(name) ? NULL : metric_context_suggest(context, name);
    int rc = metric_fail(err, METRIC_ENAME, "%.255s: %s%s%s%s", name, metric_strerror(METRIC_ENAME),
                         suggestion ? "; did you mean " : "", suggestion ? suggestion : "", suggestion ? "?" : "");

    free(suggestion);
    return rc;
}

static int flush(struct metric_error *err)
{
    errno = EIO;
    return fflush(stdout) != 0 || ferror(stdout) ? metric_fail_errno(err, "cannot write the output") : 0;
}

int cli_watch(struct cli *cli, const struct metric_query *query, unsigned sampler_flags,
              int (*print)(void *state, const struct metric_round *round, struct metric_error *err), void *state,
              struct metric_error *err)
{
    struct metric_sampler *sampler = NULL;
    const struct metric_round *round;
    int rc = metric_sampler_open(&sampler, cli->contexts.items, cli->contexts.count, query, &cli->window, sampler_flags,
                                 err);
    bool waits = metric_context_about(cli->contexts.items[0])->live || cli->follow || cli->paced;

    while (rc == 0 && (!(waits || ferror_unlocked(stdout)) || (rc = flush(err)) == 0) &&
           (rc = metric_sampler_next(sampler, -1, &round, err)) == 0) {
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
    metric_derived_free(cli->derived);
    free(cli->contexts.items);
    free(cli->origins.items);
    free(cli->operands.items);
    metric_arena_free(&cli->arena);
    return rc < 0 || cli->failed;
}
