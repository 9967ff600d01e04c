/* Scanning derived metrics. They have no columns in the archive, so each value is a run of its own. */
#include "derivation.h"

static int give_runs(const struct metric_sample *sample, metric_run_fn *fn, void *argument)
{
    int rc = sample->error ? fn(&(struct metric_run){.count = 1, .time = &sample->time}, argument) : 0;

    for (const struct metric_result *result = sample->results; result < sample->results + sample->count; result++)
        for (size_t i = 0; rc == 0 && i < result->count && metric_type_is_numeric(result->desc->type); i++)
            rc = fn(&(struct metric_run){result->desc, result->values[i].instance, result->epoch, 1, &sample->time,
                                         &sample->monotonic, &result->values[i].datum},
                    argument);
    return rc;
}

int derivation_scan(struct metric_context *context, const struct metric_query *query,
                    const struct metric_window *window, metric_run_fn *fn, void *argument, struct metric_error *err)
{
    struct metric_window records = {window ? window->start : 0, window ? window->end : 0,
                                    .replay = METRIC_REPLAY_RECORDS};
    struct metric_stream *stream = NULL;
    struct metric_sample *sample;
    int rc = derivation_stream_open(&stream, context, query, &records, err), verdict = 0;

    while (rc == 0 && verdict == 0 && (rc = metric_stream_next(stream, &sample, err)) == 0) {
        verdict = give_runs(sample, fn, argument);
        metric_sample_unref(sample);
    }
    metric_stream_close(stream);
    return rc == 0 || rc == METRIC_EEND ? verdict : rc;
}
