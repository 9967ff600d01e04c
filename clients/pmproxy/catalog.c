/* What there is: sources, views, metrics and their present values. */
#include "parameters.h"
#include "routes.h"

#include "export.h"

#include <errno.h>
#include <math.h>

enum { MOST_VALUES = 20000, LARGEST_VALUES = 16 << 20 };

int answer_sources(struct request *request, struct response *response, struct metric_error *err)
{
    const struct sources *sources = &request->proxy->sources;
    struct metric_buffer *out = &response->body;

    (void)err;
    metric_buffer_add_text(out, "{\"version\":");
    metric_buffer_add_json(out, metric_version());
    json_time(out, "interval", request->proxy->cli->window.interval);
    metric_buffer_add_text(out, ",\"sources\":[");
    for (const struct source *source = sources->items; source < sources->items + sources->count; source++) {
        struct source_state state = source_state(source);

        metric_buffer_add_text(out, source > sources->items ? ",{" : "{");
        json_source(out, source->name, &state);
        json_text(out, "kind", source->live ? "host" : "archive");
        metric_buffer_printf(out, ",\"recorded\":%s}", source->archive ? "true" : "false");
    }
    metric_buffer_add_text(out, "]}\n");
    return 0;
}

int answer_views(struct request *request, struct response *response, struct metric_error *err)
{
    struct metric_buffer *out = &response->body;

    (void)err;
    metric_buffer_add_text(out, "{\"views\":[");
    for (size_t i = 0; i < request->proxy->views.count; i++) {
        const struct view *view = &request->proxy->views.items[i];

        metric_buffer_add_text(out, i ? ",{\"name\":" : "{\"name\":");
        metric_buffer_add_json(out, view->name);
        json_text(out, "title", view->title);
        json_text(out, "description", view->description);
        metric_buffer_add_text(out, "}");
    }
    metric_buffer_add_text(out, "]}\n");
    return 0;
}

static void add_desc(struct metric_buffer *out, const struct metric_desc *desc, bool first)
{
    metric_buffer_add_text(out, first ? "{\"name\":" : ",{\"name\":");
    metric_buffer_add_json(out, desc->name);
    json_text(out, "type", metric_type_name(desc->type));
    json_text(out, "semantics", metric_semantics_name(desc->semantics));
    json_text(out, "units", metric_units_format(desc->units).text);
    json_text(out, "indom", desc->indom);
}

static int check_known(struct metric_context *context, const struct metric_catalog *catalog, struct metric_error *err)
{
    for (size_t i = 0; i < catalog->count; i++)
        if (catalog->descs[i].type == METRIC_NO_TYPE && *catalog->descs[i].name)
            return cli_unknown_metric(context, catalog->descs[i].name, err);
    return 0;
}

int answer_metrics(struct request *request, struct response *response, struct metric_error *err)
{
    struct metric_buffer *out = &response->body;
    struct metric_context *context = NULL;
    struct metric_catalog *catalog = NULL;
    struct metric_query query;

    if (parameter_query(request, &query, err) < 0 || parameter_connect(request, true, &context, err) < 0)
        return err->code;
    query.flags = METRIC_QUERY_ALL | METRIC_QUERY_HELP;

    int rc = metric_context_describe(context, &query, &catalog, err);
    rc = rc < 0 ? rc : check_known(context, catalog, err);
    metric_buffer_add_text(out, "{\"metrics\":[");
    for (size_t i = 0, shown = 0; rc == 0 && i < catalog->count; i++) {
        const struct metric_desc *desc = &catalog->descs[i];

        if (desc->type == METRIC_NO_TYPE || (request->public_only && is_restricted(desc, NULL)))
            continue;
        add_desc(out, desc, shown++ == 0);
        json_text(out, "help", desc->help);
        json_text(out, "long_help", desc->long_help);
        metric_buffer_add_text(out, "}");
    }
    metric_buffer_add_text(out, "]}\n");
    metric_catalog_unref(catalog);
    metric_context_close(context);
    return rc;
}

static void add_datum(struct metric_buffer *out, enum metric_type type, union metric_datum datum)
{
    if (type == METRIC_STRING) {
        json_text(out, "value", datum.s);
    } else if (type == METRIC_HISTOGRAM) {
        json_number(out, "count", (double)metric_histogram_count(datum.h));
        json_number(out, "sum", datum.h->sum);
    } else if (isfinite(metric_datum_double(type, datum))) {
        metric_buffer_add_text(out, ",\"value\":");
        metric_buffer_add_datum(out, type, datum);
    } else {
        json_text(out, "value", NULL);
    }
}

static int add_results(struct request *request, struct metric_buffer *out, const struct metric_sample *sample,
                       struct metric_error *err)
{
    size_t total = 0;

    metric_buffer_add_text(out, "{\"metrics\":[");
    for (const struct metric_result *result = sample->results; result < sample->results + sample->count; result++) {
        bool refused = request->public_only && is_restricted(result->desc, NULL);

        add_desc(out, result->desc, result == sample->results);
        if (refused || result->error)
            json_text(out, "error",
                      refused           ? "it is not public"
                      : result->message ? result->message
                                        : metric_strerror(result->error));
        metric_buffer_add_text(out, ",\"values\":[");
        for (size_t i = 0, shown = 0; i < result->count; i++) {
            const struct metric_value *value = &result->values[i];

            if (request->public_only && is_restricted(result->desc, value->instance))
                continue;
            if (++total > MOST_VALUES || out->length > LARGEST_VALUES)
                return metric_fail(err, -E2BIG, "more than the limit of %d values, or of %d MiB", MOST_VALUES,
                                   LARGEST_VALUES >> 20);
            metric_buffer_printf(out, "%s{\"instance\":%s", shown++ ? "," : "", value->instance ? "" : "null");
            if (value->instance)
                metric_buffer_add_json(out, value->instance->name);
            add_datum(out, result->desc->type, value->datum);
            metric_buffer_add_text(out, "}");
        }
        metric_buffer_add_text(out, "]}");
    }
    metric_buffer_add_text(out, "]");
    json_time(out, "time", sample->time);
    metric_buffer_add_text(out, "}\n");
    return 0;
}

int answer_values(struct request *request, struct response *response, struct metric_error *err)
{
    const struct source *source = request->proxy->sources.items;
    struct metric_context *context = NULL;
    struct metric_sample *sample = NULL;
    struct metric_query query;
    int64_t time = 0;

    if (!request_parameter(request, "metric"))
        return metric_fail(err, -EINVAL, "it needs a metric");
    if (parameter_query(request, &query, err) < 0 || parameter_time(request, "time", &time, err) < 0 ||
        parameter_source(request, "source", &source, err) < 0)
        return err->code;
    /* A daemon has only the present to give. */
    if ((time && source->live ? source_open_archive(source, &context, err)
                              : parameter_connect(request, false, &context, err)) < 0)
        return err->code;

    int rc = metric_context_fetch(context, &query, time > 0 ? time : metric_context_about(context)->last + time,
                                  &sample, err);
    /* The daemon takes pmproxy for a local user, and old recordings were not masked. */
    if (rc == 0 && (request->public_only || !metric_context_about(context)->live)) {
        struct metric_redactor redactor = {request_redaction(request)};

        sample = metricd_redact(&redactor, sample);
        metricd_redactor_clear(&redactor);
    }
    if (rc == 0 && sample->catalog)
        rc = check_known(context, sample->catalog, err);
    if (rc == 0)
        rc = sample->error ? metric_fail(err, -ENODATA, "%s", sample->message)
                           : add_results(request, &response->body, sample, err);
    metric_sample_unref(sample);
    metric_context_close(context);
    return rc;
}
