/* Definitions of derived metrics: parsed, checked and evaluated on an archive. */
#include "fuzz.h"

#include "expr/definitions.h"

enum { MOST_SAMPLES = 6 };

static void report(void *unused, const char *text)
{
    (void)unused;
    EXPECT(strlen(text) > 0);
}

static void evaluate(const struct metric_derived *derived)
{
    struct metric_origin origin = {METRIC_ORIGIN_ARCHIVE, metric_context_about(fuzz_host(0))->origin};
    struct metric_selector *selectors = metric_arena_alloc(&fuzz_arena, derived->definitions.count, sizeof *selectors);
    struct metric_query query = {derived->definitions.count, selectors, METRIC_QUERY_HELP};
    struct metric_context *context;
    struct metric_stream *stream;
    struct metric_sample *sample;
    struct metric_error err;

    for (size_t i = 0; i < query.count; i++)
        selectors[i].name = derived->definitions.items[i].name;
    EXPECT(metric_context_open(&context, &origin, 0, &err) == 0);
    metric_context_derive(context, derived);
    if (fuzz_ok(metric_stream_open(&stream, context, &query, &(struct metric_window){.interval = METRIC_SECOND}, &err),
                &err)) {
        for (int i = 0; i < MOST_SAMPLES && metric_stream_next(stream, &sample, &err) == 0; i++) {
            fuzz_check_catalog(sample->catalog);
            fuzz_check_sample(sample);
            metric_sample_unref(sample);
        }
        metric_stream_close(stream);
    }
    metric_context_close(context);
}

void fuzz_one(struct metric_span input)
{
    struct metric_derived *derived = metric_derived_new(report, NULL);
    struct metric_error err;

    if (fuzz_ok(metric_derived_add_text(derived, "input", fuzz_text(input), &err), &err) && derived->definitions.count)
        evaluate(derived);
    metric_derived_free(derived);
}
