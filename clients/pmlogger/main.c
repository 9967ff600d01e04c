/* pmlogger: records metrics into archives. */
#include "supervise.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static struct logger_job job;
static const char *config, *log_file, *limit, *finish;
static const char *file_limit, *keep[KEEP_LIMITS], *sync_period, *interval;
static bool check, ignored;

// clang-format off
static const struct cli_option options[] = {
    {'c', "config",    "FILE",    "what to record, in YAML or in PCP's syntax", CLI_TEXT, &config},
    {'C', "check",     NULL,      "check the configuration, say what its limits would delete, and stop", CLI_FLAG, &check},
    {'t', "interval",  "TIME",    "the default interval (10s; 1m with PCP's syntax)", CLI_TEXT, &interval},
    {'s', "size",      "LIMIT",   "stop after so many samples, bytes (10MB) or so long (1hour)", CLI_TEXT, &limit},
    {'T', "finish",    "TIME",    "stop at this time: 10m or @13:07", CLI_TEXT, &finish},
    {'v', "volsize",   "LIMIT",   "begin a new file after that (default: a day)", CLI_TEXT, &file_limit},
    {0,   "keep-age",  "AGE",     "delete what is older, such as 2w or 3months (at first 14d; 0 is never)", CLI_TEXT, &keep[KEEP_AGE]},
    {0,   "keep-size", "SIZE",    "delete the oldest to stay within this (at first 1GiB; 0 is no limit)", CLI_TEXT, &keep[KEEP_SIZE]},
    {0,   "keep-free", "PERCENT", "stop growing when less of the disk is free (at first 5); the folder remembers all three", CLI_TEXT, &keep[KEEP_FREE]},
    {0,   "sync",      "TIME",    "the most that a power cut may lose (default 10s; 0 syncs each sample)", CLI_TEXT, &sync_period},
    {'l', "log",       "FILE",    "append messages to this file, and not to standard error", CLI_OUTPUT, &log_file},
    {'r', "report",    NULL,      "at the end, say how fast the archive grew", CLI_FLAG, &job.report_growth},
    {'u', "unbuffered", NULL,     NULL, CLI_FLAG, &ignored}, /* PCP's, and always so */
    {'P', "primary",   NULL,      NULL, CLI_FLAG, &ignored},
    {0},
};
// clang-format on

static const struct cli_program program = {
    "pmlogger",
    "FOLDER [METRIC[[INSTANCE,...]]...]",
    "Records metrics in a folder, or carries on there. With no metrics and no -c, it records the whole system.",
    "pmlogger history                        the system every 10 s and processes every minute, for 14 days\n"
    "pmlogger -t 1 -T 10m run1 kernel disk   ten minutes of two subtrees\n"
    "pmlogger -h web1 -h web2 fleet          two hosts, into fleet/web1 and fleet/web2\n"
    "pmval -a history -S -1h mem.freemem     then replay it with any client\n",
    options,
    CLI_HOST | CLI_MANY | CLI_WAITS | CLI_ALL | CLI_DERIVED,
};

/* A plain number counts samples. As in PCP, "10M" is bytes and "10min" is time. */
static int parse_extent(const char *text, struct amount *extent, struct metric_error *err)
{
    struct metric_error unused;

    if (!metric_span_u64(metric_span_of(text), &extent->rows) &&
        (text[strlen(text) ? strlen(text) - 1 : 0] == 'm' || metric_size_parse(text, &extent->bytes, &unused) < 0))
        metric_interval_parse(text, &extent->time, &unused);
    return extent->rows || extent->bytes || extent->time
               ? 0
               : metric_fail(err, -EINVAL,
                             "\"%s\" is not a number of samples, a size such as 10MB or a time such as 1hour", text);
}

static int apply_options(struct settings *settings, struct metric_error *err)
{
    struct metric_writer_options *writer = &settings->writer;
    struct amount file = {0};

    if (interval &&
        (metric_interval_parse(interval, &settings->interval, err) < 0 || check_interval(settings->interval, err) < 0))
        return metric_wrap(err, "-t");
    if (limit && parse_extent(limit, &job.limit, err) < 0)
        return metric_wrap(err, "-s");
    if (file_limit && parse_extent(file_limit, &file, err) < 0)
        return metric_wrap(err, "-v");
    for (enum keep_limit i = 0; i < KEEP_LIMITS; i++)
        if (keep[i] && keep_parse(&settings->keep, i, keep[i], err) < 0)
            return metric_wrap(err, "--keep-%s", keep_names[i]);
    if (sync_period && metric_interval_parse(sync_period, &writer->sync_period, err) < 0)
        return metric_wrap(err, "--sync");
    writer->sync_period += sync_period && !writer->sync_period;
    writer->file_size = file.bytes;
    writer->file_span = file.time;
    job.rows_a_file = file.rows;
    return 0;
}

/* PCP's pmlogger reads its configuration from standard input. A terminal or a silent pipe is not waited for. */
static bool has_piped_config(void)
{
    struct pollfd input = {STDIN_FILENO, POLLIN};
    struct stat status;

    if (fstat(STDIN_FILENO, &status) < 0)
        return false;
    return S_ISREG(status.st_mode) ? status.st_size > 0
                                   : S_ISFIFO(status.st_mode) && poll(&input, 1, 250) > 0 && (input.revents & POLLIN);
}

static int configure(struct cli *cli, struct settings *settings, struct metric_error *err)
{
    if (cli->operands.count == 0 && !check)
        return metric_fail(err, -EINVAL, "it needs a folder to record in; see --help");
    job.folder = cli->operands.count ? cli->operands.items[0] : NULL;
    config = !config && cli->operands.count <= 1 && has_piped_config() ? "-" : config;
    if (config && settings_read(settings, config, err) < 0)
        return err->code;
    for (size_t i = 1; i < cli->operands.count; i++)
        if (settings_add_metric(settings, cli->operands.items[i], (struct rule){.place = ""}, err) < 0)
            return err->code;
    if (apply_options(settings, err) < 0)
        return err->code;
    settings->all = cli->all;
    settings_finish(settings);
    settings->hosts_apart = cli->origins.count == 0 && settings->hosts.count;
    for (size_t i = 0; settings->hosts_apart && i < settings->hosts.count; i++)
        cli_add_origin(cli, (struct metric_origin){METRIC_ORIGIN_HOST, settings->hosts.items[i].text});
    return 0;
}

static void check_hosts(const struct cli *cli, const struct settings *settings)
{
    for (size_t i = 0; i < cli->contexts.count; i++) {
        struct metric_catalog *catalog;
        struct metric_error err;

        if (recorder_describe(cli->contexts.items[i], &catalog, &err) < 0) {
            cli_note(cli, "%s; its metrics' names are not checked", err.text);
            continue;
        }
        recorder_check(cli, settings, cli->contexts.items[i], catalog);
        metric_catalog_unref(catalog);
    }
}

static int preview_limits(const struct cli *cli, const struct settings *settings, struct metric_error *err)
{
    int rc = 0;

    if (!job.folder)
        return keep_preview(cli, NULL, settings->keep, err);
    for (size_t i = 0; rc == 0 && i < cli->contexts.count; i++) {
        char *folder = folder_of_host(cli, settings, job.folder, i);

        rc = keep_preview(cli, folder, settings->keep, err);
        free(folder);
    }
    return rc;
}

static int redirect_log(struct metric_error *err)
{
    int fd = open(log_file, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0640);

    if (fd < 0)
        return metric_fail_errno(err, "-l: %s", log_file);
    dup2(fd, STDERR_FILENO);
    close(fd);
    return 0;
}

static int run(struct cli *cli, struct settings *settings, struct metric_error *err)
{
    if (configure(cli, settings, err) < 0)
        return err->code;
    job.signals = check ? -1 : catch_signals();
    cli->window_options.finish = finish;
    if (cli_open(cli, err) < 0)
        return err->code;
    if (check) {
        check_hosts(cli, settings);
        return preview_limits(cli, settings, err);
    }

    int64_t span = cli->window.end ? cli->window.end - cli->window.start + 1 : 0;
    job.limit.time = span && (!job.limit.time || span < job.limit.time) ? span : job.limit.time;
    if (log_file && strcmp(log_file, "-") != 0 && redirect_log(err) < 0)
        return err->code;
    return supervise(cli, settings, &job, err);
}

int main(int argc, char **argv)
{
    struct cli cli;
    struct settings settings = {0};
    struct metric_error err;

    cli_parse(&cli, &program, argc, argv);
    int status = cli_finish(&cli, run(&cli, &settings, &err), &err);
    settings_free(&settings);
    return status;
}
