/* A client: `client METRIC [HOST]` prints three samples, a second apart, with counters as rates. */
#include <metric/metric.h>
#include <stdio.h>

static void print_sample(const struct metric_sample *sample)
{
    struct metric_buffer text = {0};

    for (const struct metric_result *result = sample->results; result < sample->results + sample->count; result++) {
        if (result->error)
            metric_buffer_printf(&text, "%s: %s\n", result->desc->name, metric_strerror(result->error));
        for (const struct metric_value *value = result->values; value < result->values + result->count; value++) {
            metric_buffer_printf(&text, "%s %s ", metric_time_format(sample->time, "%T").text, result->desc->name);
            metric_buffer_add_visible(&text, value->instance ? value->instance->name : "-"); /* another's text */
            metric_buffer_printf(&text, " %g\n", metric_datum_double(result->desc->type, value->datum));
        }
    }
    fputs(metric_buffer_text(&text), stdout);
    metric_buffer_free(&text);
}

int main(int argc, char **argv)
{
    struct metric_origin origin = {argc > 2 ? METRIC_ORIGIN_HOST : METRIC_ORIGIN_DEFAULT, argc > 2 ? argv[2] : NULL};
    struct metric_selector selector = {argc > 1 ? argv[1] : "kernel.all.load"};
    struct metric_query query = {1, &selector};
    struct metric_window window = {.interval = METRIC_SECOND, .samples = 3};
    struct metric_context *context = NULL;
    struct metric_sampler *sampler = NULL;
    const struct metric_round *round;
    struct metric_error err;

    int rc = metric_context_open(&context, &origin, 0, &err);
    if (rc == 0)
        rc = metric_sampler_open(&sampler, &context, 1, &query, &window, METRIC_PRIMED, &err);
    while (rc == 0 && (rc = metric_sampler_next(sampler, -1, &round, &err)) == 0)
        print_sample(round->readings[0].sample);
    metric_sampler_close(sampler);
    metric_context_close(context);
    if (rc != METRIC_EEND)
        fprintf(stderr, "client: %s\n", err.text);
    return rc != METRIC_EEND;
}
