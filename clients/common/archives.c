/* Progress, labels and unknown names. */
#include "archives.h"

#include "print.h"

#include <unistd.h>

#define QUIET_AT_FIRST (500 * METRIC_MILLISECOND)
#define REDRAW_PERIOD (100 * METRIC_MILLISECOND)

void progress_show(struct progress *progress, int64_t time)
{
    if (!progress->due)
        progress->due = isatty(STDERR_FILENO) ? metric_time_monotonic() + QUIET_AT_FIRST : METRIC_NEVER;
    if (progress->due == METRIC_NEVER || metric_time_monotonic() < progress->due || progress->last <= progress->first)
        return;

    double share = (double)(time - progress->first) / (double)(progress->last - progress->first);
    fprintf(stderr, "\r%s: %3d%%  %s\033[K", progress->cli->program->name,
            share < 0   ? 0
            : share > 1 ? 100
                        : (int)(share * 100),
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
    return 1;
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

static bool is_known(struct metric_context *archive, const struct metric_selector *selector)
{
    struct metric_catalog *catalog = NULL;
    struct metric_error unused;
    bool known = metric_context_describe(archive, &(struct metric_query){1, selector}, &catalog, &unused) == 0 &&
                 catalog->count && catalog->descs[0].type != METRIC_NO_TYPE;

    metric_catalog_unref(catalog);
    return known;
}

void report_unknown_names(struct cli *cli, const struct metric_query *query)
{
    for (size_t i = 0; i < query->count; i++) {
        bool known = !*query->selectors[i].name;
        struct metric_error err;

        for (size_t j = 0; !known && j < cli->contexts.count; j++)
            known = is_known(cli->contexts.items[j], &query->selectors[i]);
        if (known)
            continue;
        cli_unknown_metric(cli->contexts.items[0], query->selectors[i].name, &err);
        cli_note(cli, "%s", err.text);
        cli->failed = true;
    }
}
