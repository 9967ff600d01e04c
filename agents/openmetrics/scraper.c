/* Scraping one source. */
#include "scraper.h"

#include "textfiles.h"

static const int64_t pump = 10 * METRIC_MILLISECOND, retry = 5 * METRIC_SECOND;
/* A source that is too slow is waited for this many timeouts, between reads. */
enum { PATIENCE = 5 };

static void tend(struct metric_target *target, void *argument);

/* The rest of the timeout is for parsing. */
static int64_t time_allowed(const struct scraper *scraper)
{
    return metric_agent_timeout(scraper->agent) / 5 * 4;
}

static int64_t pause_of(const struct scraper *scraper)
{
    return scraper->failure.code && scraper->rescan > retry ? retry : scraper->rescan;
}

static void set_timer(struct scraper *scraper)
{
    metric_target_every(scraper->target, scraper->download.active ? pump : pause_of(scraper) / 4, tend, scraper);
}

static void fail_slow(struct scraper *scraper)
{
    scraper->slow = true;
    metric_fail(&scraper->failure, METRIC_ETIMEOUT, "it did not answer within %s; the agent's \"timeout\" sets that",
                metric_interval_format(time_allowed(scraper)).text);
}

static void take_exposition(struct scraper *scraper)
{
    struct exposition *exposition = &scraper->exposition;

    exposition_finish(exposition);
    scraper->warning = exposition->skipped;
    roster_set(&scraper->roster, exposition->rows.items, exposition->rows.count, &scraper->warning);
    scraper->restarted |= scraper->started != exposition->started;
    scraper->started = exposition->started;
}

/* When it fails, its metrics stay, so that clients are told why they have no values. */
static void finish(struct scraper *scraper, int rc, const struct metric_error *err)
{
    bool was_failing = scraper->failure.code != 0;

    scraper->ended_at = metric_time_monotonic();
    scraper->failure = rc < 0 ? *err : (struct metric_error){0};
    scraper->restarted |= rc < 0; /* whatever it was may have started again by the time it answers */
    if (rc == 0)
        take_exposition(scraper);
    if (scraper->slow)
        fail_slow(scraper);
    if (scraper->failure.code || scraper->warning.code)
        metric_agent_log(scraper->agent, "%s: %s", scraper->name,
                         scraper->failure.code ? scraper->failure.text : scraper->warning.text);
    if (was_failing != (scraper->failure.code != 0))
        set_timer(scraper);
    latch_arrive(&scraper->first_scrape);
}

static void await_download(struct scraper *scraper, int64_t deadline)
{
    struct download *download = &scraper->download;
    struct metric_error err;
    int rc = download_wait(download, deadline, &err);

    scraper->slow =
        metric_time_monotonic() - scraper->began_at >= time_allowed(scraper) || (download->active && scraper->slow);
    if (download->active && scraper->slow) {
        fail_slow(scraper);
        latch_arrive(&scraper->first_scrape);
    }
    if (download->active)
        return;
    if (rc == 0)
        rc = exposition_add(&scraper->exposition,
                            (struct metric_span){metric_buffer_text(&download->body), download->body.length}, NULL,
                            &err);
    finish(scraper, rc, &err);
}

/* It may leave a download under way. */
static void scrape(struct scraper *scraper, int64_t patience)
{
    struct metric_error err;

    scraper->began_at = metric_time_monotonic();
    exposition_clear(&scraper->exposition);
    if (scraper->path)
        finish(scraper, textfiles_add(&scraper->exposition, scraper->path, &err), &err);
    else if (download_begin(&scraper->download, PATIENCE * metric_agent_timeout(scraper->agent), &err) < 0)
        finish(scraper, err.code, &err);
    else
        await_download(scraper, scraper->began_at + patience);
}

static void tend(struct metric_target *target, void *argument)
{
    struct scraper *scraper = argument;
    bool was_active = scraper->download.active;

    (void)target;
    if (was_active)
        await_download(scraper, metric_time_monotonic() + pump / 2);
    else if (!scraper->began_at || metric_time_monotonic() - scraper->ended_at >= pause_of(scraper))
        scrape(scraper, 0);
    if (was_active != scraper->download.active)
        set_timer(scraper);
}

void scraper_refresh(struct scraper *scraper, int64_t age)
{
    bool was_active = scraper->download.active;

    if (!scraper->slow && (!scraper->ended_at || metric_time_monotonic() - scraper->ended_at >= age))
        scrape(scraper, time_allowed(scraper));
    if (was_active != scraper->download.active)
        set_timer(scraper);
}

static void read_scraper(struct metric_batch *batch)
{
    struct scraper *scraper = metric_target_state(metric_batch_target(batch));

    scraper_refresh(scraper, 0);
    if (scraper->restarted)
        metric_batch_restart(batch);
    scraper->restarted = false;
    if (scraper->failure.code)
        metric_batch_fail(batch, scraper->failure.code, "%s: %s", scraper->name, scraper->failure.text);
    else
        exposition_read(&scraper->exposition, batch);
    if (!scraper->failure.code && scraper->exposition.skipped.code)
        metric_batch_warn(batch, "%s: %s", scraper->name, scraper->exposition.skipped.text);
}

static void close_scraper(void *state)
{
    struct scraper *scraper = state;

    download_close(&scraper->download);
    exposition_clear(&scraper->exposition);
    roster_free(&scraper->roster);
}

void scraper_serve(struct scraper *scraper, struct metric_agent *agent, const struct metric_source *status)
{
    const struct metric_source *const sources[] = {&scraper->source, status, NULL};

    scraper->agent = agent;
    scraper->source = (struct metric_source){.read = read_scraper, .flags = METRIC_PER_TARGET};
    scraper->roster = (struct roster){agent, &scraper->source};
    scraper->target =
        metric_agent_add_target(agent, &(struct metric_target_def){scraper->name, sources, scraper, close_scraper});
    set_timer(scraper);
}
