/* /metrics, for Prometheus and its kind. */
#include "parameters.h"
#include "routes.h"

#include <errno.h>
#include <prometheus/exposition.h>
#include <prometheus/points.h>
#include <stdlib.h>

enum { LARGEST_PAGE = 64 << 20 };

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct metric_selector *)a)->name, ((const struct metric_selector *)b)->name);
}

/* Names each metric that will be shown, once, so that the daemon reads nothing else. */
static int narrow(struct request *request, struct metric_context *context, struct metric_query *query,
                  struct metric_error *err)
{
    bool chosen = request_parameter(request, "metric") != NULL;
    struct metric_catalog *catalog;
    size_t count = 0;

    if (metric_context_describe(context, query, &catalog, err) < 0)
        return err->code;

    struct metric_selector *selectors = metric_arena_alloc(&request->arena, catalog->count, sizeof *selectors);
    for (const struct metric_desc *desc = catalog->descs; desc < catalog->descs + catalog->count; desc++)
        if (desc->type != METRIC_NO_TYPE && (chosen || !prom_is_per_process(desc)) &&
            (!request->public_only || prom_is_public(desc))) {
            selectors[count] = query->selectors[desc->selector];
            selectors[count++].name = metric_arena_strdup(&request->arena, desc->name);
        }
    /* A subtree may be empty for a while, as when its agent starts, and must not cost the others their scrape. */
    int rc = count == 0 && catalog->count && catalog->descs->type == METRIC_NO_TYPE && chosen
                 ? cli_unknown_metric(context, catalog->descs->name, err)
                 : 0;
    metric_catalog_unref(catalog);

    qsort(selectors, count, sizeof *selectors, compare_names);
    *query = (struct metric_query){0, selectors, METRIC_QUERY_HELP};
    for (size_t i = 0; i < count; i++)
        if (i == 0 || compare_names(&selectors[i], &selectors[query->count - 1]) != 0)
            selectors[query->count++] = selectors[i];
        else /* better too many instances than too few */
            selectors[query->count - 1].instance_count = 0;
    return rc;
}

int answer_scrape(struct request *request, struct response *response, struct metric_error *err)
{
    const char *accepted = request_header(request, "Accept");
    double weight = header_weight(accepted, "application/openmetrics-text");
    const struct prom_exposition how = {weight > 0 && weight >= header_weight(accepted, "text/plain"),
                                        !request->public_only, LARGEST_PAGE};
    struct metric_context *context = NULL;
    struct metric_sample *sample = NULL;
    struct metric_query query;

    if (parameter_query(request, &query, err) < 0 || parameter_connect(request, false, &context, err) < 0)
        return err->code;

    const struct metric_about *about = metric_context_about(context);
    int rc = narrow(request, context, &query, err);
    if (rc == 0)
        rc = metric_context_fetch(context, &query, about->last, &sample, err);
    if (rc == 0 && sample->error)
        rc = metric_fail(err, -EHOSTDOWN, "%s", sample->message);
    if (rc == 0)
        rc = prom_expose(&response->body, &how, about, sample, err);
    response->type = how.openmetrics ? "application/openmetrics-text; version=1.0.0; charset=utf-8"
                                     : "text/plain; version=0.0.4; charset=utf-8";
    metric_sample_unref(sample);
    metric_context_close(context);
    return rc;
}
