/* The openmetrics agent: Prometheus text, from files and from the exporters that the configuration names. */
#include "scraper.h"

#include <metric-private/curl.h>
#include <metric/query.h>

enum { MOST_SOURCES = 256 };

struct openmetrics {
    struct metric_node_list listed;
    struct source_scraper *scrapers;
    sem_t first_scrapes;
    struct metric_arena arena;
};

static const struct metric_setting keys[] = {
    {"sources", METRIC_SET_LIST, offsetof(struct openmetrics, listed)},
    {0},
};

static const struct metric_setting source_keys[] = {
    {"name", METRIC_SET_TEXT, offsetof(struct source_scraper, name), .required = true},
    {"url", METRIC_SET_TEXT, offsetof(struct source_scraper, download.url)},
    {"path", METRIC_SET_PATH, offsetof(struct source_scraper, path)},
    {"token_file", METRIC_SET_PATH, offsetof(struct source_scraper, download.token_file)},
    {"ca_file", METRIC_SET_PATH, offsetof(struct source_scraper, download.ca_file)},
    {"rescan", METRIC_SET_INTERVAL, offsetof(struct source_scraper, rescan), .least = 10 * METRIC_MILLISECOND},
    {0},
};

static const struct metric_indom source_indom = {"openmetrics_source", "Sources of Prometheus text", .label = "source"};

enum { UP, SAMPLES, DURATION, FIELDS };

/* A fetch that wants a source's metrics too is spared a second scrape. */
static void read_status(struct metric_batch *batch)
{
    struct source_scraper *scraper = metric_target_state(metric_batch_target(batch));
    struct metric_member *member = metric_batch_member(batch, &source_indom, metric_span_of(scraper->name));

    scraper_refresh(scraper, METRIC_SECOND / 2);
    bool up = !scraper->failure.code;
    const struct metric_error *problem = up ? &scraper->warning : &scraper->failure;
    uint64_t fields[FIELDS] = {[UP] = up, [SAMPLES] = METRIC_UNKNOWN, [DURATION] = METRIC_UNKNOWN};

    if (up && !scraper->download.active) {
        fields[SAMPLES] = scraper->exposition.samples;
        fields[DURATION] = scraper->ended_at - scraper->began_at;
    }
    metric_batch_fields(batch, member, fields, FIELDS);
    metric_slot_string(metricd_slot(batch, "problem"), member, metric_span_of(problem->code ? problem->text : ""));
}

static const struct metric_source status = {.read = read_status, .flags = METRIC_PER_TARGET};

// clang-format off
static const struct metric_def rows[] = {
    {"openmetrics.control.up",       METRIC_U32,    METRIC_INSTANT, "",      "1 if the last scrape succeeded; else 0", {&status, .field = UP}, &source_indom},
    {"openmetrics.control.problem",  METRIC_STRING, METRIC_INSTANT, "",      "Why the last scrape failed, or a part of it is left out; else empty", {&status, "problem"}, &source_indom},
    {"openmetrics.control.samples",  METRIC_U32,    METRIC_INSTANT, "count", "Sample lines in the last scrape", {&status, .field = SAMPLES}, &source_indom},
    {"openmetrics.control.duration", METRIC_DOUBLE, METRIC_INSTANT, "sec",   "How long the last scrape took", {&status, .field = DURATION, .units = "ns"}, &source_indom},
};
// clang-format on

static int configure_source(struct openmetrics *state, size_t position, struct metric_error *err)
{
    const struct metric_node *node = &state->listed.items[position];
    struct source_scraper *scraper = &state->scrapers[position];
    const struct download *download = &scraper->download;

    if (metric_node_bind(node, source_keys, scraper, err) < 0)
        return err->code;
    if (!metric_name_valid(scraper->name) || strchr(scraper->name, '.') || strcmp(scraper->name, "control") == 0)
        return metric_node_fail(node, err,
                                "a source cannot be called \"%s\": use a letter, then letters, digits or _, "
                                "other than \"control\"",
                                scraper->name);
    for (size_t i = 0; i < position; i++)
        if (strcmp(state->scrapers[i].name, scraper->name) == 0)
            return metric_node_fail(node, err, "two sources are called %s", scraper->name);
    if ((scraper->path && download->url) || (!scraper->path && !download->url))
        return metric_node_fail(node, err, "give source %s either a \"url\" or a \"path\"", scraper->name);
    if (scraper->path && (download->token_file || download->ca_file))
        return metric_node_fail(node, err, "\"token_file\" and \"ca_file\" need a \"url\"");
    if (download->url && !download_url_valid(download->url))
        return metric_node_fail(node, err, "the url of %s should be like http://127.0.0.1:9100/metrics", scraper->name);
    if (!scraper->rescan)
        scraper->rescan = (scraper->path ? 5 : 60) * METRIC_SECOND;
    scraper->exposition.prefix = metric_arena_format(&state->arena, "openmetrics.%s", scraper->name);
    return 0;
}

static int configure(struct metric_agent *agent, const struct metric_node *config, struct metric_error *err)
{
    struct openmetrics *state = metric_agent_state(agent);

    metricd_curl_start();
    sem_init(&state->first_scrapes, 0, 0);
    if (metric_node_bind(config, keys, state, err) < 0)
        return err->code;
    if (state->listed.count > MOST_SOURCES)
        return metric_node_fail(state->listed.items, err, "more than the limit of %d sources", MOST_SOURCES);
    state->scrapers = metric_arena_alloc(&state->arena, state->listed.count, sizeof *state->scrapers);
    for (size_t i = 0; i < state->listed.count; i++)
        if (configure_source(state, i, err) < 0)
            return err->code;
    return 0;
}

static int open_sources(struct metric_agent *agent, struct metric_error *err)
{
    struct openmetrics *state = metric_agent_state(agent);

    (void)err;
    for (size_t i = 0; i < state->listed.count; i++) {
        state->scrapers[i].first_scrape.reports = &state->first_scrapes;
        scraper_serve(&state->scrapers[i], agent, &status);
    }
    startup_wait(&state->first_scrapes, state->listed.count, metric_agent_timeout(agent) / 10 * 9);
    return 0;
}

static void close_sources(struct metric_agent *agent)
{
    struct openmetrics *state = metric_agent_state(agent);

    sem_destroy(&state->first_scrapes);
    metric_arena_free(&state->arena);
}

METRIC_AGENT("openmetrics", rows, .isolate = true, .state_size = sizeof(struct openmetrics), .configure = configure,
             .open = open_sources, .close = close_sources);
