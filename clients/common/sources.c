/* Opening a client's sources, and taking its zone and window from them. */
#include "cli.h"

#include "print.h"

#include <assert.h>
#include <errno.h>
#include <malloc.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MOST_SOURCES = 10000, FEW_SOURCES = 200 };

#define DAY (86400 * METRIC_SECOND)
#define ZONE_TIMEOUT (3 * METRIC_SECOND)

static bool is_same_origin(const struct metric_origin *a, const struct metric_origin *b)
{
    const char *a_text = a->text ? a->text : "";
    const char *b_text = b->text ? b->text : "";

    return a->kind == b->kind && strcmp(a_text, b_text) == 0;
}

size_t cli_add_origin(struct cli *cli, struct metric_origin origin)
{
    /* Past the limit, cli_open fails anyway, and a huge list must not take quadratic time to get there. */
    for (size_t i = 0; i < cli->origins.count && i <= MOST_SOURCES; i++)
        if (is_same_origin(&cli->origins.items[i], &origin))
            return i;
    METRIC_PUSH(cli->origins, origin);
    return cli->origins.count - 1;
}

bool cli_names_recording(const struct metric_origin *origin)
{
    return origin->kind == METRIC_ORIGIN_ARCHIVE;
}

bool cli_names_this_machine(const struct metric_origin *origin)
{
    return origin->kind == METRIC_ORIGIN_DEFAULT || origin->kind == METRIC_ORIGIN_LOCAL;
}

const char *cli_recording_name(const struct metric_context *context)
{
    const struct metric_about *about = metric_context_about(context);

    return about->live ? NULL : about->origin;
}

bool cli_has_history(const struct cli *cli)
{
    assert(cli->contexts.count > 0);
    return !metric_context_about(cli->contexts.items[0])->live;
}

bool cli_waits_for_samples(const struct cli *cli)
{
    return !cli_has_history(cli) || cli->follow || cli->paced;
}

/* Opening */

static int open_archive(const struct cli *cli, const struct metric_origin *origin, struct metric_context **context,
                        struct metric_error *err)
{
    /* Each block's memory would else go back to the kernel, only to be faulted in again for the next. */
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 16 << 20);

    int rc = metric_context_open(context, origin, 0, err);
    /* An archive that has only just been begun is waited for, if it is to be followed. */
    while (rc == 0 && cli->follow && !metric_context_about(*context)->last) {
        metric_context_close(*context);
        usleep(100000);
        rc = metric_context_open(context, origin, 0, err);
    }
    return rc;
}

static int open_live(const struct cli *cli, const struct metric_origin *origin, struct metric_context **context,
                     struct metric_error *err)
{
    unsigned features = cli->program->features;
    bool may_be_down = cli->origins.count > 1 || (features & CLI_WAITS);
    int rc = metric_context_open(context, origin, may_be_down ? METRIC_NO_WAIT : 0, err);
    bool found_no_daemon = origin->kind == METRIC_ORIGIN_DEFAULT && (rc == -ENOENT || rc == -ECONNREFUSED);

    if (!found_no_daemon)
        return rc;
    if (features & CLI_NEEDS_DAEMON)
        return metric_fail(err, rc, "no daemon is running on this machine; start metricd, or name one with -h");
    cli_note(cli, "no daemon is running on this machine, so the agents run in this process");
    return metric_context_open(context, &(struct metric_origin){METRIC_ORIGIN_LOCAL}, 0, err);
}

static int open_origin(struct cli *cli, const struct metric_origin *origin, struct metric_error *err)
{
    struct metric_context *context;
    int rc;

    if (cli_names_recording(origin))
        rc = open_archive(cli, origin, &context, err);
    else
        rc = open_live(cli, origin, &context, err);
    if (rc != 0)
        return rc;
    METRIC_PUSH(cli->contexts, context);
    return cli_derive(cli, context, err);
}

/* The zone */

static int use_host_zone(const struct cli *cli, struct metric_error *err)
{
    const struct metric_about *about = metric_context_about(cli->contexts.items[0]);
    int64_t deadline = metric_time_monotonic() + ZONE_TIMEOUT;

    while (about->live && !about->zone && metric_time_monotonic() < deadline)
        metric_context_wait(cli->contexts.items, cli->contexts.count, -1, deadline);
    if (!about->zone)
        return metric_fail(err, METRIC_ETIMEOUT, "-z: %s has not told its time zone", about->origin);
    if (metric_zone_set(about->zone, err) < 0)
        return metric_wrap(err, "-z");
    return 0;
}

/* In PCP's words. */
static void print_zone_note(const struct cli *cli)
{
    if (cli->zone) {
        fputs("Note: timezone set to \"", stdout);
        print_visible(cli->zone);
        fputs("\"\n\n", stdout);
        return;
    }
    fputs("Note: timezone set to local timezone of host \"", stdout);
    print_visible(metric_context_about(cli->contexts.items[0])->hostname);
    fputs(cli_has_history(cli) ? "\" from archive\n\n" : "\"\n\n", stdout);
}

static int set_zone(const struct cli *cli, struct metric_error *err)
{
    if (!cli->zone && !cli->host_zone)
        return 0;
    if (cli->zone && cli->host_zone)
        return metric_fail(err, -EINVAL, "give either -z or -Z, not both");
    if (cli->zone && metric_zone_set(cli->zone, err) < 0)
        return metric_wrap(err, "-Z");
    if (cli->host_zone && use_host_zone(cli, err) < 0)
        return err->code;
    if (cli->format == CLI_TEXT_FORMAT && !(cli->program->features & CLI_NO_ZONE_NOTE))
        print_zone_note(cli);
    return 0;
}

/* The window */

/* Widens `all` to take in an archive's times. */
static void take_in_times(struct metric_about *all, const struct metric_about *archive)
{
    all->first = MIN(all->first, archive->first);
    all->earliest = MIN(all->earliest, archive->earliest);
    all->last = MAX(all->last, archive->last);
    all->latest = MAX(all->latest, archive->latest);
}

static int set_live_window(struct cli *cli, struct metric_error *err)
{
    if (cli->window.replay || cli->follow || cli->paced)
        return metric_fail(err, -EINVAL, "--reduce, --records, --follow and --real-time need an archive, with -a");
    return metric_window_resolve(&cli->window, &cli->window_options, metric_time_now(), METRIC_NEVER, err);
}

static int set_window(struct cli *cli, struct metric_error *err)
{
    struct metric_about all = {.first = METRIC_NEVER, .earliest = METRIC_NEVER};

    for (size_t i = 0; i < cli->contexts.count; i++) {
        const struct metric_about *about = metric_context_about(cli->contexts.items[i]);

        if (about->live)
            return set_live_window(cli, err);
        if (!about->last && !(cli->program->features & CLI_EMPTY_ARCHIVE))
            return metric_fail(err, -ENODATA, "%s holds no samples", about->origin);
        take_in_times(&all, about);
    }
    if (cli->follow)
        cli->window.flags |= METRIC_FOLLOW;
    if (cli->paced)
        cli->window.flags |= METRIC_PACED;
    if (cli->program->replay_interval && !cli->interval_given)
        cli->window.interval = cli->program->replay_interval;
    if (metric_window_resolve_in(&cli->window, &cli->window_options, &all, err) < 0)
        return err->code;
    cli->needs_dates = all.latest - all.earliest >= DAY;
    return 0;
}

static void allow_many_files(void)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) < 0)
        return;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

int cli_open(struct cli *cli, struct metric_error *err)
{
    if (cli->origins.count == 0)
        cli_add_origin(cli, (struct metric_origin){METRIC_ORIGIN_DEFAULT});
    if (cli->origins.count > 1 && !(cli->program->features & CLI_MANY))
        return metric_fail(err, -EINVAL, "it reads one source, and %zu were given", cli->origins.count);
    if (cli->origins.count > MOST_SOURCES)
        return metric_fail(err, -E2BIG, "more than the limit of %d sources", MOST_SOURCES);
    if (cli->origins.count > FEW_SOURCES)
        allow_many_files();
    for (size_t i = 0; i < cli->origins.count; i++)
        if (open_origin(cli, &cli->origins.items[i], err) < 0)
            return err->code;
    if (set_zone(cli, err) < 0)
        return err->code;
    return set_window(cli, err);
}

int cli_open_archive(struct cli *cli, struct metric_error *err)
{
    if (cli->origins.count == 0 && cli->operands.count == 0)
        return metric_fail(err, -EINVAL, "it needs an archive; see --help");
    if (cli->origins.count == 0) {
        cli_add_origin(cli, (struct metric_origin){METRIC_ORIGIN_ARCHIVE, cli->operands.items[0]});
        cli->operands.count--;
        memmove(cli->operands.items, cli->operands.items + 1, cli->operands.count * sizeof *cli->operands.items);
    }
    return cli_open(cli, err);
}
