/* Progress, labels and unknown names. */
#include "archives.h"

#include "print.h"

#include <math.h>
#include <unistd.h>

#define QUIET_AT_FIRST (500 * METRIC_MILLISECOND)
#define REDRAW_PERIOD (100 * METRIC_MILLISECOND)

void progress_show(struct progress *progress, int64_t time)
{
    if (!progress->due)
        progress->due = isatty(STDERR_FILENO) ? metric_time_monotonic() + QUIET_AT_FIRST : METRIC_NEVER;
    if (progress->due == METRIC_NEVER || progress->last <= progress->first)
        return;
    if (metric_time_monotonic() < progress->due)
        return;

    double share = (double)(time - progress->first) / (double)(progress->last - progress->first);
    int percent = (int)(100 * fmin(fmax(share, 0), 1));
    fprintf(stderr, "\r%s: %3d%%  %s\033[K", progress->cli->program->name, percent,
            metric_time_format(time, "%F %T").text);
    progress->due = metric_time_monotonic() + REDRAW_PERIOD;
    progress->shown = true;
}

void progress_hide(struct progress *progress)
{
    if (progress->shown)
        fputs("\r\033[K", stderr);
    progress->shown = false;
}

static int take_format(const struct metric_block *block, void *format)
{
    *(const char **)format = block->format;
    return 1; /* one block is enough */
}

const char *archive_format(struct metric_context *archive)
{
    const char *format = "metricd 1";
    struct metric_error unused;

    metric_archive_blocks(archive, NULL, false, take_format, &format, &unused);
    return format;
}

void print_label(struct metric_context *archive, int64_t first, int64_t last, const char *indent, const char *fraction)
{
    const char *format = archive_format(archive);
    char pattern[32];

    snprintf(pattern, sizeof pattern, "%%a %%b %%e %%T.%s %%Y", fraction);
    printf("Log Label (Log Format Version %s)\nPerformance metrics from host ",
           strncmp(format, "PCP ", 4) == 0 ? format + 4 : format);
    print_lines(metric_context_about(archive)->hostname);
    printf("%scommencing %s\n", indent, metric_time_format(first, pattern).text);
    printf("%sending     %s\n", indent, metric_time_format(last, pattern).text);
}

static bool has_metric(struct metric_context *archive, const struct metric_selector *selector)
{
    const struct metric_query query = {1, selector};
    struct metric_catalog *catalog;
    struct metric_error unused;

    if (metric_context_describe(archive, &query, &catalog, &unused) < 0)
        return false;

    bool known = catalog->count && catalog->descs[0].type != METRIC_NO_TYPE;
    metric_catalog_unref(catalog);
    return known;
}

static int check_selector(const struct cli *cli, const struct metric_selector *selector, unsigned flags,
                          struct metric_error *err)
{
    const struct metric_query query = {1, selector, flags};
    bool known = selector->name[0] == '\0';

    for (size_t i = 0; !known && i < cli->contexts.count; i++)
        known = has_metric(cli->contexts.items[i], selector);
    if (!known)
        return cli_unknown_metric(cli->contexts.items[0], selector->name, err);
    return cli_check_instances(cli, cli->contexts.items, cli->contexts.count, &query, err);
}

void report_unknown_names(struct cli *cli, const struct metric_query *query)
{
    for (size_t i = 0; i < query->count; i++) {
        struct metric_error err;

        if (check_selector(cli, &query->selectors[i], query->flags, &err) < 0) {
            cli_note(cli, "%s", err.text);
            cli->failed = true;
        }
    }
}
