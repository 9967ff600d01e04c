/* Scraping one source.
 *
 * A read scrapes the source and waits for the answer, for most of the agent's timeout. If that is not enough, the
 * source is marked slow. The download then goes on between reads, driven by a timer, and reads fail at once until one
 * download has ended in time. The same timer scrapes a source that nobody reads, to learn of new metrics. */
#include "scraper.h"

#include "textfiles.h"

static const int64_t poll_interval = 10 * METRIC_MILLISECOND;
static const int64_t retry_interval = 5 * METRIC_SECOND;
/* A source that is too slow is waited for this many timeouts, between reads. */
enum { TIMEOUTS_FOR_A_SLOW_SOURCE = 5 };

static void on_timer(struct metric_target *target, void *argument);

/* The rest of the timeout is for parsing. */
static int64_t time_allowed(const struct source_scraper *scraper)
{
    return metric_agent_timeout(scraper->agent) / 5 * 4;
}

static int64_t pause_between_scrapes(const struct source_scraper *scraper)
{
    return scraper->failure.code && scraper->rescan > retry_interval ? retry_interval : scraper->rescan;
}

static void set_timer(struct source_scraper *scraper)
{
    int64_t interval = scraper->download.active ? poll_interval : pause_between_scrapes(scraper) / 4;

    metric_target_every(scraper->target, interval, on_timer, scraper);
}

static void fail_slow(struct source_scraper *scraper)
{
    scraper->slow = true;
    metric_fail(&scraper->failure, METRIC_ETIMEOUT, "it did not answer within %s; the agent's \"timeout\" sets that",
                metric_interval_format(time_allowed(scraper)).text);
}

static void take_exposition(struct source_scraper *scraper)
{
    struct exposition *exposition = &scraper->exposition;

    exposition_finish(exposition);
    scraper->warning = exposition->skipped;
    dynamic_table_set(&scraper->table, exposition->rows.items, exposition->rows.count, &scraper->warning);
    if (scraper->started != exposition->started)
        scraper->restarted = true;
    scraper->started = exposition->started;
}

/* When it fails, its metrics stay, so that clients are told why they have no values. */
static void finish(struct source_scraper *scraper, int rc, const struct metric_error *err)
{
    bool was_failing = scraper->failure.code != 0;

    scraper->ended_at = metric_time_monotonic();
    if (rc < 0) {
        scraper->failure = *err;
        scraper->restarted = true; /* whatever it was may have started again by the time it answers */
    } else {
        scraper->failure = (struct metric_error){0};
        take_exposition(scraper);
    }
    if (scraper->slow)
        fail_slow(scraper);

    bool is_failing = scraper->failure.code != 0;
    const struct metric_error *problem = is_failing ? &scraper->failure : &scraper->warning;
    if (problem->code)
        metric_agent_log(scraper->agent, "%s: %s", scraper->name, problem->text);
    if (was_failing != is_failing)
        set_timer(scraper);
    startup_report_done(&scraper->first_scrape);
}

static void await_download(struct source_scraper *scraper, int64_t deadline)
{
    struct download *download = &scraper->download;
    struct metric_error err;
    int rc = download_wait(download, deadline, &err);
    bool overdue = metric_time_monotonic() - scraper->began_at >= time_allowed(scraper);

    if (download->active) {
        if (overdue || scraper->slow) {
            fail_slow(scraper);
            startup_report_done(&scraper->first_scrape);
        }
        return;
    }
    scraper->slow = overdue;
    if (rc == 0) {
        struct metric_span body = {metric_buffer_text(&download->body), download->body.length};

        rc = exposition_add(&scraper->exposition, body, NULL, &err);
    }
    finish(scraper, rc, &err);
}

/* It may leave a download under way. */
static void scrape(struct source_scraper *scraper, int64_t time_limit)
{
    struct metric_error err;

    scraper->began_at = metric_time_monotonic();
    exposition_clear(&scraper->exposition);
    if (scraper->path) {
        int rc = textfiles_add(&scraper->exposition, scraper->path, &err);

        finish(scraper, rc, &err);
        return;
    }
    int64_t longest = TIMEOUTS_FOR_A_SLOW_SOURCE * metric_agent_timeout(scraper->agent);
    if (download_begin(&scraper->download, longest, &err) < 0)
        finish(scraper, err.code, &err);
    else
        await_download(scraper, scraper->began_at + time_limit);
}

static void on_timer(struct metric_target *target, void *argument)
{
    struct source_scraper *scraper = argument;
    bool was_active = scraper->download.active;

    (void)target;
    if (was_active)
        await_download(scraper, metric_time_monotonic() + poll_interval / 2);
    else if (!scraper->began_at || metric_time_monotonic() - scraper->ended_at >= pause_between_scrapes(scraper))
        scrape(scraper, 0);
    if (was_active != scraper->download.active)
        set_timer(scraper);
}

void scraper_refresh(struct source_scraper *scraper, int64_t age)
{
    bool was_active = scraper->download.active;

    if (!scraper->slow && (!scraper->ended_at || metric_time_monotonic() - scraper->ended_at >= age))
        scrape(scraper, time_allowed(scraper));
    if (was_active != scraper->download.active)
        set_timer(scraper);
}

static void read_scraper(struct metric_batch *batch)
{
    struct source_scraper *scraper = metric_target_state(metric_batch_target(batch));

    scraper_refresh(scraper, 0);
    if (scraper->restarted)
        metric_batch_restart(batch);
    scraper->restarted = false;
    if (scraper->failure.code) {
        metric_batch_fail(batch, scraper->failure.code, "%s: %s", scraper->name, scraper->failure.text);
        return;
    }
    exposition_read(&scraper->exposition, batch);
    if (scraper->exposition.skipped.code)
        metric_batch_warn(batch, "%s: %s", scraper->name, scraper->exposition.skipped.text);
}

static void close_scraper(void *state)
{
    struct source_scraper *scraper = state;

    download_close(&scraper->download);
    exposition_clear(&scraper->exposition);
    dynamic_table_free(&scraper->table);
}

void scraper_serve(struct source_scraper *scraper, struct metric_agent *agent, const struct metric_source *status)
{
    const struct metric_source *const sources[] = {&scraper->source, status, NULL};

    scraper->agent = agent;
    scraper->source = (struct metric_source){.read = read_scraper, .flags = METRIC_PER_TARGET};
    scraper->table = (struct dynamic_table){agent, &scraper->source};
    scraper->target =
        metric_agent_add_target(agent, &(struct metric_target_def){scraper->name, sources, scraper, close_scraper});
    set_timer(scraper);
}
