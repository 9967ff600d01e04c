/* /metrics, for Prometheus and its kind. */
#include "parameters.h"
#include "routes.h"

#include <errno.h>
#include <prometheus/exposition.h>
#include <prometheus/points.h>
#include <pthread.h>
#include <stdlib.h>

enum { LARGEST_PAGE = 64 << 20, MOST_KEPT = 64 };

/* After this a scraper connects anew, and so learns of new labels of its host. */
static const int64_t lifetime = 600 * METRIC_SECOND;

/* Preparing and naming the metrics costs as much as reading them, so it is done once for each kind of request. */
struct scraper {
    char *key;
    int64_t born;
    struct metric_context *context;
    struct metric_catalog *listing; /* from which the query was made */
    struct metric_query query;
    struct metric_arena arena;
    struct metric_redactor redactor; /* a scraper records what it gets, so secrets are masked even with a token */
    struct prom_exposition exposition;
};

/* Those that no request is using, oldest first. */
struct scrapers {
    pthread_mutex_t lock;
    size_t count;
    struct scraper *idle[MOST_KEPT];
};

struct scrapers *scrapers_new(void)
{
    struct scrapers *scrapers = metric_alloc(1, sizeof *scrapers);

    pthread_mutex_init(&scrapers->lock, NULL);
    return scrapers;
}

static void scraper_free(struct scraper *scraper)
{
    prom_exposition_clear(&scraper->exposition);
    metricd_redactor_clear(&scraper->redactor);
    metric_catalog_unref(scraper->listing);
    metric_context_close(scraper->context);
    metric_arena_free(&scraper->arena);
    free(scraper->key);
    free(scraper);
}

void scrapers_free(struct scrapers *scrapers)
{
    while (scrapers->count)
        scraper_free(scrapers->idle[--scrapers->count]);
    free(scrapers);
}

/* NULL if none is idle that has this key. */
static struct scraper *take_idle(struct scrapers *scrapers, const char *key)
{
    struct scraper *found = NULL;
    size_t kept = 0;

    pthread_mutex_lock(&scrapers->lock);
    for (size_t i = 0; i < scrapers->count; i++) {
        struct scraper *scraper = scrapers->idle[i];

        if (metric_time_monotonic() - scraper->born > lifetime)
            scraper_free(scraper);
        else if (!found && strcmp(scraper->key, key) == 0)
            found = scraper;
        else
            scrapers->idle[kept++] = scraper;
    }
    scrapers->count = kept;
    pthread_mutex_unlock(&scrapers->lock);
    return found;
}

static void put_idle(struct scrapers *scrapers, struct scraper *scraper)
{
    pthread_mutex_lock(&scrapers->lock);
    if (scrapers->count == MOST_KEPT) {
        scraper_free(scrapers->idle[0]);
        scrapers->count--;
        memmove(scrapers->idle, scrapers->idle + 1, scrapers->count * sizeof scraper);
    }
    scrapers->idle[scrapers->count++] = scraper;
    pthread_mutex_unlock(&scrapers->lock);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct metric_selector *)a)->name, ((const struct metric_selector *)b)->name);
}

/* Names each metric that will be shown, once, so that the daemon reads nothing else. */
static void narrow(struct scraper *scraper, const struct metric_query *asked)
{
    const struct metric_catalog *listing = scraper->listing;
    bool chosen = *asked->selectors->name;
    size_t count = 0;
    size_t kept = 0;

    metric_arena_free(&scraper->arena);
    struct metric_query own = metric_query_copy(asked, &scraper->arena);
    struct metric_selector *selectors = metric_arena_alloc(&scraper->arena, listing->count, sizeof *selectors);
    for (const struct metric_desc *desc = listing->descs; desc < listing->descs + listing->count; desc++) {
        bool is_known = desc->type != METRIC_NO_TYPE && desc->selector < own.count;
        bool is_wanted = chosen || !prom_is_per_process(desc);
        bool is_allowed = scraper->exposition.private_too || prom_is_public(desc);

        if (is_known && is_wanted && is_allowed) {
            selectors[count] = own.selectors[desc->selector];
            selectors[count++].name = desc->name;
        }
    }
    qsort(selectors, count, sizeof *selectors, compare_names);
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || compare_names(&selectors[i], &selectors[kept - 1]) != 0)
            selectors[kept++] = selectors[i];
        else /* better too many instances than too few */
            selectors[kept - 1].instance_count = 0;
    scraper->query = (struct metric_query){kept, selectors, METRIC_QUERY_HELP};
}

static int scrape(struct scraper *scraper, const struct metric_query *asked, struct metric_buffer *page,
                  struct metric_error *err)
{
    const struct metric_about *about = metric_context_about(scraper->context);
    struct metric_catalog *listing;
    struct metric_catalog *before = scraper->listing;
    struct metric_sample *sample;

    if (metric_context_describe(scraper->context, asked, &listing, err) < 0)
        return err->code;
    scraper->listing = listing;
    if (listing != before)
        narrow(scraper, asked);
    metric_catalog_unref(before);
    /* One subtree may be empty for a while, as when its agent starts, and must not cost the others their scrape. */
    if (scraper->query.count == 0 && listing->count && listing->descs->type == METRIC_NO_TYPE)
        return cli_unknown_metric(scraper->context, listing->descs->name, err);
    if (metric_context_fetch(scraper->context, &scraper->query, about->last, &sample, err) < 0)
        return err->code;
    sample = metricd_redact(&scraper->redactor, sample);

    int rc = sample->error ? metric_fail(err, -EHOSTDOWN, "%s", sample->message)
                           : prom_expose(page, &scraper->exposition, about, sample, err);
    metric_sample_unref(sample);
    return rc;
}

static const char *key_of(struct request *request, bool openmetrics)
{
    const char *key = metric_arena_format(&request->arena, "%d %d", openmetrics, request->public_only);

    for (size_t i = 0; i < request->parameters.count; i++) {
        const struct parameter *parameter = &request->parameters.items[i];

        key = metric_arena_format(&request->arena, "%s %s %zu %s", key, parameter->name, strlen(parameter->value),
                                  parameter->value);
    }
    return key;
}

int answer_scrape(struct request *request, struct response *response, struct metric_error *err)
{
    double weight = header_weight(request->accept, "application/openmetrics-text");
    bool openmetrics = weight > 0 && weight >= header_weight(request->accept, "text/plain");
    struct metric_query query;

    response->type = openmetrics ? "application/openmetrics-text; version=1.0.0; charset=utf-8"
                                 : "text/plain; version=0.0.4; charset=utf-8";
    if (parameter_query(request, &query, err) < 0)
        return err->code;

    const char *key = key_of(request, openmetrics);
    struct scraper *scraper = take_idle(request->proxy->scrapers, key);
    int rc = scraper ? scrape(scraper, &query, &response->body, err) : 0;
    /* The daemon may have been restarted since this one was last used. */
    bool is_worth_retrying = rc < 0 && rc != METRIC_ETIMEOUT && response->body.length == 0;
    if (!scraper || is_worth_retrying) {
        if (scraper)
            scraper_free(scraper);
        scraper = metric_alloc(1, sizeof *scraper);
        *scraper =
            (struct scraper){metric_strdup(key), metric_time_monotonic(), .redactor = {request_redaction(request)},
                             .exposition = {openmetrics, !request->public_only, LARGEST_PAGE}};
        rc = parameter_connect(request, false, &scraper->context, err);
        if (rc == 0)
            rc = scrape(scraper, &query, &response->body, err);
    }
    if (rc == 0 && metric_context_about(scraper->context)->live)
        put_idle(request->proxy->scrapers, scraper);
    else
        scraper_free(scraper);
    return rc;
}
