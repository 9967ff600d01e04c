/* pmlogger's file, in YAML or in PCP's syntax, and the plan that it makes. A second part is what any %include finds. */
#include "fuzz.h"

#include "clients/pmlogger/plan.h"

static const char *main_file;

/* The linker sends pmlogger's reads here, so that no input chooses a file to read. */
__typeof__(metric_text_read) __real_metric_text_read, __wrap_metric_text_read; /* NOLINT: the linker's names */

int __wrap_metric_text_read(struct metric_buffer *buffer, const char *path, size_t limit, /* NOLINT */
                            struct metric_error *err)
{
    return __real_metric_text_read(buffer, path == main_file ? path : fuzz_path("more"), limit, err);
}

static void plan(const struct settings *settings)
{
    static struct metric_sample *everything;
    struct metric_error err;

    EXPECT(everything || metric_context_fetch(fuzz_host(0), &(struct metric_query){1, &(struct metric_selector){""}}, 0,
                                              &everything, &err) == 0);
    for (size_t i = 0; i < everything->count; i++) {
        const struct metric_desc *desc = everything->results[i].desc;
        int64_t interval = recording_of(settings, desc).interval;
        struct sample_filter filter = {0};
        bool asked = false;

        if (!interval)
            continue;
        struct metric_query query = plan_query(settings, everything->catalog, interval, &fuzz_arena);
        for (size_t j = 0; j < query.count; j++)
            asked = asked || metric_selector_takes(&query.selectors[j], query.flags, desc);
        EXPECT(asked);

        struct metric_sample *kept = sample_filter_apply(&filter, settings, interval, metric_sample_ref(everything));
        EXPECT(metric_sample_find(kept, desc->name));
        metric_sample_unref(kept);
        sample_filter_clear(&filter);
    }
}

void fuzz_one(struct metric_span input)
{
    struct settings settings = {0};
    struct metric_error err;

    main_file = fuzz_file("pmlogger", fuzz_part(&input));
    fuzz_file("more", input);
    if (fuzz_ok(settings_read(&settings, main_file, &err), &err)) {
        settings_finish(&settings);
        plan(&settings);
    }
    settings_free(&settings);
}
