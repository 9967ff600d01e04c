/* The options that clients have in common. */
#include "cli.h"

#include <errno.h>

enum { LARGEST_HOST_LIST = 1 << 20, REPLAYS = CLI_ARCHIVE | CLI_STEPS };

static int take_host(struct cli *cli, const char *text, struct metric_error *err)
{
    (void)err;
    cli_add_origin(cli, (struct metric_origin){METRIC_ORIGIN_HOST, text});
    return 0;
}

static int take_archive(struct cli *cli, const char *text, struct metric_error *err)
{
    (void)err;
    cli_add_origin(cli, (struct metric_origin){METRIC_ORIGIN_ARCHIVE, text});
    return 0;
}

static int take_local(struct cli *cli, const char *path, struct metric_error *err)
{
    (void)err;
    cli_add_origin(cli, (struct metric_origin){METRIC_ORIGIN_LOCAL, path});
    return 0;
}

/* Returns how many hosts the line names before its end or a comment. */
static size_t take_line_of_hosts(struct cli *cli, struct metric_span line)
{
    for (size_t count = 0;; count++) {
        struct metric_span word = metric_span_word(&line, " \t\r");
        if (word.length == 0 || word.start[0] == '#')
            return count;

        const char *host = metric_arena_copy(&cli->arena, word.start, word.length);
        cli_add_origin(cli, (struct metric_origin){METRIC_ORIGIN_HOST, host});
    }
}

static int take_host_list(struct cli *cli, const char *path, struct metric_error *err)
{
    struct metric_buffer text = {0};
    struct metric_span line;
    size_t listed = 0;

    if (metric_text_read(&text, path, LARGEST_HOST_LIST, err) < 0)
        return err->code;

    struct metric_span rest = metric_span_of(metric_buffer_text(&text));
    while (metric_span_line(&rest, &line))
        listed += take_line_of_hosts(cli, line);
    metric_buffer_free(&text);
    return listed ? 0 : metric_fail(err, -EINVAL, "%s lists no host", path);
}

static int take_interval(struct cli *cli, const char *text, struct metric_error *err)
{
    if (metric_interval_parse(text, &cli->window.interval, err) < 0)
        return err->code;
    if (cli->window.interval <= 0)
        return metric_fail(err, -ERANGE, "the interval \"%s\" must be more than zero", text);
    cli->interval_given = true;
    return 0;
}

static int take_samples(struct cli *cli, const char *text, struct metric_error *err)
{
    if (!metric_span_u64(metric_span_of(text), &cli->window.samples) || cli->window.samples == 0)
        return metric_fail(err, -EINVAL, "\"%s\" is not a number of samples, 1 or more", text);
    return 0;
}

static int take_format(struct cli *cli, const char *text, struct metric_error *err)
{
    static const char *const names[] = {[CLI_TEXT_FORMAT] = "text", [CLI_CSV] = "csv", [CLI_JSON] = "json"};

    for (size_t i = 0; i < METRIC_COUNT(names); i++)
        if (strcmp(text, names[i]) == 0) {
            cli_set_format(cli, (enum cli_format)i);
            return 0;
        }
    return metric_fail(err, -EINVAL, "\"%s\" is not one of text, csv and json", text);
}

static int set_replay(struct cli *cli, enum metric_replay replay, struct metric_error *err)
{
    if (cli->window.replay && cli->window.replay != replay)
        return metric_fail(err, -EINVAL, "give either --records or one --reduce");
    cli->window.replay = (uint16_t)replay;
    return 0;
}

static int take_reduce(struct cli *cli, const char *text, struct metric_error *err)
{
    static const char *const names[] = {"min", "max", "mean"};

    for (size_t i = 0; i < METRIC_COUNT(names); i++)
        if (strcmp(text, names[i]) == 0)
            return set_replay(cli, METRIC_REPLAY_MIN + i, err);
    return metric_fail(err, -EINVAL, "\"%s\" is not one of min, max and mean", text);
}

int cli_take_records(struct cli *cli, const char *archive, struct metric_error *err)
{
    if (archive)
        take_archive(cli, archive, err);
    return set_replay(cli, METRIC_REPLAY_RECORDS, err);
}

const struct cli_shared_option *cli_shared_options(struct cli *cli)
{
    struct metric_window_options *window = &cli->window_options;
    struct metric_credentials *credentials = &cli->credentials;
    const char *interval_help =
        metric_arena_format(&cli->arena, "time between samples, such as 500ms or 2m (default %s)",
                            metric_interval_format(cli->program->interval).text);
    // clang-format off
    const struct cli_shared_option options[] = {
        {CLI_HOST,            {'h', "host",      "HOST",      "the daemon: HOST[:PORT], tls://HOST[:PORT] or unix:PATH", CLI_CALL, .call = take_host}},
        {CLI_HOST | CLI_MANY, {'H', "hostsfile", "FILE",      "the daemons listed in a file", CLI_CALL, .call = take_host_list}},
        {CLI_HOST,            {'L', "local",     "[=CONFIG]", "run the agents in this process, with no daemon", CLI_CALL, .call = take_local}},
        {CLI_HOST,            {0,   "token-file", "FILE",     "with tls://, the token to show", CLI_TEXT, &credentials->token_file}},
        {CLI_HOST,            {0,   "ca-file",   "FILE",      "with tls://, the authorities to trust, not the system's", CLI_TEXT, &credentials->ca_file}},
        {CLI_HOST,            {0,   "cert-file", "FILE",      "with tls://, the certificate to show", CLI_TEXT, &credentials->cert_file}},
        {CLI_HOST,            {0,   "key-file",  "FILE",      "the key of that certificate", CLI_TEXT, &credentials->key_file}},
        {CLI_HOST,            {0,   "no-verify", NULL,        "with tls://, take any certificate; not safe", CLI_FLAG, &credentials->no_verify}},
        {CLI_ARCHIVE,         {'a', "archive",   "ARCHIVE",   "read a recording", CLI_CALL, .call = take_archive}},
        {CLI_STEPS,           {'t', "interval",  "TIME",      interval_help, CLI_CALL, .call = take_interval}},
        {CLI_STEPS,           {'s', "samples",   "N",         "stop after N samples", CLI_CALL, .call = take_samples}},
        {CLI_SPAN,            {'S', "start",     "TIME",      "start of the window: 10m, -10m or @13:07", CLI_TEXT, &window->start}},
        {CLI_SPAN,            {'T', "finish",    "TIME",      "end of the window", CLI_TEXT, &window->finish}},
        {CLI_ORIGIN,          {'O', "origin",    "TIME",      "time of the first sample", CLI_TEXT, &window->origin}},
        {CLI_STEPS,           {'A', "align",     "TIME",      "start at a multiple of this interval", CLI_TEXT, &window->align}},
        {REPLAYS,             {0,   "reduce",    "HOW",       "from an archive, each step's min, max or mean", CLI_CALL, .call = take_reduce}},
        {REPLAYS,             {0,   "records",   NULL,        "from an archive, the records themselves and not even steps", CLI_CALL, .call = cli_take_records}},
        {REPLAYS,             {0,   "follow",    NULL,        "at the end of an archive, wait for more", CLI_FLAG, &cli->follow}},
        {REPLAYS,             {0,   "real-time", NULL,        "replay an archive at the pace of -t", CLI_FLAG, &cli->paced}},
        {CLI_ZONE,            {'z', "hostzone",  NULL,        "use the time zone of the host or archive", CLI_FLAG, &cli->host_zone}},
        {CLI_ZONE,            {'Z', "timezone",  "ZONE",      "use this zone: UTC, Asia/Tokyo or +05:30", CLI_TEXT, &cli->zone}},
        {CLI_ALL,             {0,   "all",       NULL,        "take in costly metrics, which subtrees leave out", CLI_FLAG, &cli->all}},
        {CLI_DERIVED,         {0,   "derived",   "FILE",      "define derived metrics from a file or a folder", CLI_CALL, .call = cli_take_derived}},
        {CLI_FORMAT,          {0,   "format",    "FORMAT",    "text, csv, or json (one object a line)", CLI_CALL, .call = take_format}},
        {0,                   {'V', "version",   NULL,        "print the version"}},
        {0,                   {'?', "help",      NULL,        "print this"}},
        {0},
    };
    // clang-format on

    return memcpy(metric_arena_alloc(&cli->arena, 1, sizeof options), options, sizeof options);
}
