/* Opening a client's sources, and taking its zone and window from them. */
#include "cli.h"

#include "print.h"

#include <errno.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MOST_SOURCES = 10000, FEW_SOURCES = 200 };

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

/* Widens `all` to take in an archive's times. */
static void take_in_times(struct metric_about *all, const struct metric_about *archive)
{
    all->first = archive->first < all->first ? archive->first : all->first;
    all->earliest = archive->earliest < all->earliest ? archive->earliest : all->earliest;
    all->last = archive->last > all->last ? archive->last : all->last;
    all->latest = archive->latest > all->latest ? archive->latest : all->latest;
}

static int set_window(struct cli *cli, struct metric_error *err)
{
    struct metric_about all = {.first = METRIC_NEVER, .earliest = METRIC_NEVER};

    cli->window.flags |= (cli->follow ? METRIC_FOLLOW : 0) | (cli->paced ? METRIC_PACED : 0);
    for (size_t i = 0; i < cli->contexts.count; i++) {
        const struct metric_about *about = metric_context_about(cli->contexts.items[i]);

        if (about->live && (cli->window.replay || cli->follow || cli->paced))
            return metric_fail(err, -EINVAL, "--reduce, --records, --follow and --real-time need an archive, with -a");
        if (!about->live && !about->last && !(cli->program->features & CLI_EMPTY_ARCHIVE))
            return metric_fail(err, -ENODATA, "%s holds no samples", about->origin);
        if (about->live)
            return metric_window_resolve(&cli->window, &cli->window_options, metric_time_now(), METRIC_NEVER, err);
        take_in_times(&all, about);
    }
    return metric_window_resolve_in(&cli->window, &cli->window_options, &all, err);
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
