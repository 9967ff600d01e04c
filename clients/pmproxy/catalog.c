/* What there is: sources, views, metrics and their present values. */
#include "parameters.h"
#include "routes.h"

#include "export.h"

#include <errno.h>

enum { MOST_VALUES = 20000, LARGEST_VALUES = 16 << 20 };

int answer_sources(struct request *request, struct response *response, struct metric_error *err)
{
    const struct sources *sources = &request->proxy->sources;
    struct record_writer out = {CLI_JSON, &response->body};

    (void)err;
    record_begin(&out);
    record_text(&out, "version", metric_version());
    record_seconds(&out, "interval", request->proxy->cli->window.interval);
    record_begin_list(&out, "sources");
    for (const struct chart_source *source = sources->items; source < sources->items + sources->count; source++) {
        struct source_state state = source_state(source);

        record_begin_object(&out, NULL);
        export_source(&out, source->name, &state);
        record_word(&out, "kind", source->live ? "host" : "archive");
        record_bool(&out, "recorded", source->archive != NULL);
        record_end_object(&out);
    }
    record_end_list(&out);
    record_end(&out);
    return 0;
}

int answer_views(struct request *request, struct response *response, struct metric_error *err)
{
    struct record_writer out = {CLI_JSON, &response->body};

    (void)err;
    record_begin(&out);
    record_begin_list(&out, "views");
    for (size_t i = 0; i < request->proxy->views.count; i++) {
        const struct view *view = &request->proxy->views.items[i];

        record_begin_object(&out, NULL);
        record_text(&out, "name", view->name);
        record_text(&out, "title", view->title);
        record_text(&out, "description", view->description);
        record_end_object(&out);
    }
    record_end_list(&out);
    record_end(&out);
    return 0;
}

static void write_desc(struct record_writer *out, const struct metric_desc *desc)
{
    record_desc(out, desc);
    record_text(out, "indom", desc->indom);
}

/* `instance` may be NULL. */
static bool is_withheld(const struct request *request, const struct metric_desc *desc,
                        const struct metric_instance *instance)
{
    return request->public_only && is_restricted(desc, instance);
}

static int check_known(struct metric_context *context, const struct metric_catalog *catalog, struct metric_error *err)
{
    for (size_t i = 0; i < catalog->count; i++)
        if (catalog->descs[i].type == METRIC_NO_TYPE && *catalog->descs[i].name)
            return cli_unknown_metric(context, catalog->descs[i].name, err);
    return 0;
}

static void write_catalog(const struct request *request, struct record_writer *out,
                          const struct metric_catalog *catalog)
{
    record_begin(out);
    record_begin_list(out, "metrics");
    for (size_t i = 0; i < catalog->count; i++) {
        const struct metric_desc *desc = &catalog->descs[i];

        if (desc->type == METRIC_NO_TYPE || is_withheld(request, desc, NULL))
            continue;
        record_begin_object(out, NULL);
        write_desc(out, desc);
        record_text(out, "help", desc->help);
        record_text(out, "long_help", desc->long_help);
        record_end_object(out);
    }
    record_end_list(out);
    record_end(out);
}

int answer_metrics(struct request *request, struct response *response, struct metric_error *err)
{
    struct record_writer out = {CLI_JSON, &response->body};
    struct metric_context *context = NULL;
    struct metric_catalog *catalog = NULL;
    struct metric_query query;

    if (parameter_query(request, &query, err) < 0 || parameter_connect(request, true, &context, err) < 0)
        return err->code;
    query.flags = METRIC_QUERY_ALL | METRIC_QUERY_HELP;

    int rc = metric_context_describe(context, &query, &catalog, err);
    if (rc == 0)
        rc = check_known(context, catalog, err);
    if (rc == 0)
        write_catalog(request, &out, catalog);
    metric_catalog_unref(catalog);
    metric_context_close(context);
    return rc;
}

static void write_value(struct record_writer *out, enum metric_type type, const struct metric_value *value)
{
    record_begin_object(out, NULL);
    record_text(out, "instance", value->instance ? value->instance->name : NULL);
    if (type == METRIC_HISTOGRAM) {
        record_u64(out, "count", metric_histogram_count(value->datum.h));
        record_rounded(out, "sum", value->datum.h->sum);
    } else {
        record_datum(out, "value", type, value->datum);
    }
    record_end_object(out);
}

/* `*total` counts the values of the whole reply. */
static int write_result(const struct request *request, struct record_writer *out, const struct metric_result *result,
                        size_t *total, struct metric_error *err)
{
    record_begin_object(out, NULL);
    write_desc(out, result->desc);
    if (is_withheld(request, result->desc, NULL))
        record_text(out, "error", "it is not public");
    else if (result->error)
        record_text(out, "error", result->message ? result->message : metric_strerror(result->error));
    record_begin_list(out, "values");
    for (size_t i = 0; i < result->count; i++) {
        if (is_withheld(request, result->desc, result->values[i].instance))
            continue;
        if (*total == MOST_VALUES || out->buffer->length > LARGEST_VALUES)
            return metric_fail(err, -E2BIG, "more than the limit of %d values, or of %d MiB", MOST_VALUES,
                               LARGEST_VALUES >> 20);
        write_value(out, result->desc->type, &result->values[i]);
        (*total)++;
    }
    record_end_list(out);
    record_end_object(out);
    return 0;
}

static int write_sample(const struct request *request, struct response *response, const struct metric_sample *sample,
                        struct metric_error *err)
{
    struct record_writer out = {CLI_JSON, &response->body};
    size_t total = 0;

    if (sample->error)
        return metric_fail(err, -ENODATA, "%s", sample->message);
    record_begin(&out);
    record_begin_list(&out, "metrics");
    for (size_t i = 0; i < sample->count; i++)
        if (write_result(request, &out, &sample->results[i], &total, err) < 0)
            return err->code;
    record_end_list(&out);
    record_seconds(&out, "time", sample->time);
    record_end(&out);
    return 0;
}

int answer_values(struct request *request, struct response *response, struct metric_error *err)
{
    const struct chart_source *source = request->proxy->sources.items;
    struct metric_context *context = NULL;
    struct metric_sample *sample = NULL;
    struct metric_query query;
    int64_t time = 0;

    if (!request_parameter(request, "metric"))
        return metric_fail(err, -EINVAL, "it needs a metric");
    if (parameter_query(request, &query, err) < 0 || parameter_source(request, "source", &source, err) < 0 ||
        parameter_window(request, source, "time", NULL, &time, NULL, err) < 0)
        return err->code;

    /* Only a recording has the past to give. */
    int rc = time ? source_open_archive(source, &context, err) : parameter_connect(request, false, &context, err);
    if (rc < 0)
        return rc;
    if (time <= 0)
        time += metric_context_about(context)->last;
    rc = metric_context_fetch(context, &query, time, &sample, err);

    /* The daemon takes pmproxy for a local user, and old recordings were not masked. */
    if (rc == 0 && (request->public_only || !metric_context_about(context)->live)) {
        struct metric_redactor redactor = {request_redaction(request)};

        sample = metricd_redact(&redactor, sample);
        metricd_redactor_clear(&redactor);
    }
    if (rc == 0 && sample->catalog)
        rc = check_known(context, sample->catalog, err);
    if (rc == 0)
        rc = write_sample(request, response, sample, err);
    metric_sample_unref(sample);
    metric_context_close(context);
    return rc;
}
