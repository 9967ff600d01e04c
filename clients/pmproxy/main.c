/* pmproxy: a web page and a read-only JSON API over some hosts and archives. */
#include "http.h"
#include "listen.h"
#include "routes.h"

#include "figure.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <strings.h>

static struct proxy proxy = {.listen = DEFAULT_LISTEN};
static struct cli_texts view_files;
static int64_t memory = 3600 * METRIC_SECOND;

static int take_memory(struct cli *cli, const char *text, struct metric_error *err)
{
    (void)cli;
    if (metric_interval_parse(text, &memory, err) < 0)
        return err->code;
    if (memory < 60 * METRIC_SECOND || memory > 86400 * METRIC_SECOND)
        return metric_fail(err, -ERANGE, "\"%s\" is not from 1m to 1d", text);
    return 0;
}

// clang-format off
static const struct cli_option options[] = {
    {0,   "listen",            "ADDR:PORT", "where to listen (default " DEFAULT_LISTEN ")", CLI_TEXT, &proxy.listen},
    {0,   "server-name",       "NAME",      "answer to this name too, as behind a reverse proxy", CLI_TEXTS, &proxy.server_names},
    {0,   "tls-cert-file",     "FILE",      "serve HTTPS, with this certificate", CLI_TEXT, &proxy.guard.cert_file},
    {0,   "tls-key-file",      "FILE",      "the key of that certificate", CLI_TEXT, &proxy.guard.key_file},
    {0,   "client-token-file", "FILE",      "a token with which clients see what is not public too", CLI_TEXTS, &proxy.guard.token_files},
    {0,   "require-token",     NULL,        "serve nothing without a token", CLI_FLAG, &proxy.guard.token_required},
    {0,   "show-restricted",   NULL,        "serve what the daemon shows only to owners and admins too", CLI_FLAG, &proxy.show_restricted},
    {'c', "view",              "FILE",      "offer this view too, in YAML or PCP's syntax", CLI_TEXTS, &view_files},
    {'t', "interval",          "TIME",      "time between samples of hosts (default 1s)", CLI_CALL, .call = sources_take_interval},
    {0,   "memory",            "TIME",      "how much of each host's past to keep in memory (default 1h)", CLI_CALL, .call = take_memory},
    SOURCE_HISTORY_OPTION,
    {0},
};
// clang-format on

static const struct cli_program program = {
    "pmproxy",
    NULL,
    "Serve charts in a browser, a read-only JSON API and Prometheus's /metrics, for the given hosts and archives.",
    "pmproxy                                   # this machine, on http://127.0.0.1:44422/\n"
    "pmproxy --history /var/log/metricd        # the same, with its past from a recording\n"
    "pmproxy -h web1 -h web2 -h db1            # several hosts side by side\n"
    "pmproxy -a before -a after --listen 8080  # two runs of a load test\n",
    options,
    CLI_SOURCE | CLI_MANY | CLI_WAITS | CLI_EMPTY_ARCHIVE,
    METRIC_SECOND,
};

/* A file takes the place of the ready view of its name. */
static int load_views(struct metric_error *err)
{
    for (const char *const *name = ready_view_names; *name; name++) {
        METRIC_PUSH(proxy.views, (struct view){0});
        if (view_load_ready(&proxy.views.items[proxy.views.count - 1], *name, err) < 0)
            return err->code;
    }
    for (size_t i = 0; i < view_files.count; i++) {
        struct view view = {0};
        size_t place = 0;

        if (view_load(&view, view_files.items[i], err) < 0) {
            view_free(&view);
            return err->code;
        }
        while (place < proxy.views.count && strcasecmp(proxy.views.items[place].name, view.name) != 0)
            place++;
        if (place == proxy.views.count)
            METRIC_PUSH(proxy.views, (struct view){0});
        view_free(&proxy.views.items[place]);
        proxy.views.items[place] = view;
    }
    return 0;
}

/* The overview is always sampled, so that it has a past when someone comes to look. */
static int open_sources(struct cli *cli, struct metric_error *err)
{
    if (cli_open(cli, err) < 0 || sources_open(&proxy.sources, cli, memory, err) < 0)
        return err->code;
    for (const struct chart_source *source = proxy.sources.items; source < proxy.sources.items + proxy.sources.count;
         source++) {
        struct open_source reader;

        if (figure_keep_sampling(proxy.views.items, source, err) < 0)
            return err->code;
        reader_open(&reader, source);
        if (reader.trouble.code)
            cli_note(cli, "--history: %s; it will be read once it is there", reader.trouble.text);
        reader_close(&reader);
    }
    return 0;
}

/* Returns when one of the signals has come. */
static int serve(struct cli *cli, const sigset_t *endings, struct metric_error *err)
{
    struct http *http;

    if (guard_open(&proxy.guard, cli, err) < 0 || load_views(err) < 0 || open_sources(cli, err) < 0)
        return err->code;
    if (http_start(&http, &proxy, err) != 0)
        return err->code;
    if (!http_is_on_loopback(http) && !proxy.guard.token_required)
        cli_note(cli, "anyone who can reach this address can read the metrics");
    cli_note(cli, "ready on %s", http_address(http));
    sigwait(endings, &(int){0});
    http_stop(http);
    return 0;
}

int main(int argc, char **argv)
{
    struct cli cli;
    struct metric_error err;
    sigset_t endings;

    cli_parse(&cli, &program, argc, argv);
    proxy.cli = &cli;
    proxy.scrapers = scrapers_new();
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    signal(SIGPIPE, SIG_IGN);

    int rc = serve(&cli, &endings, &err);
    scrapers_free(proxy.scrapers);
    guard_close(&proxy.guard);
    sources_close(&proxy.sources);
    while (proxy.views.count)
        view_free(&proxy.views.items[--proxy.views.count]);
    free(proxy.views.items);
    return cli_finish(&cli, rc, &err);
}
