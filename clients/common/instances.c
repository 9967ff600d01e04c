/* Checking that the instances which the user named exist.
 *
 * A name that matches nothing is nearly always a typing mistake, and would else give rows without values for ever. But
 * an instance may rightly have no value at first: a counter has no rate yet, or a process starts later in a recording.
 * So we look at what exists, and not at the first row. A live source lists its instances with any fetch. A recording
 * is read until every name has been seen: first in the window, where they are likely to be, and then all through. */
#include "cli.h"

/* The names of one selector, or of several selectors that share them. */
struct name_list {
    const struct metric_selector *selector; /* the first that has them */
    size_t selector_count;
    bool has_metric, has_domain; /* among those selectors: a known metric, and one with instances */
    bool has_answer;             /* a source could say which instances there are */
    bool *found;                 /* for each name */
};

struct instance_search {
    struct metric_query query; /* only the selectors that name instances */
    struct name_list **list_of_selector;
    size_t names_left;
    struct metric_arena arena;
};

static struct name_list *list_for(struct instance_search *search, const struct metric_selector *selector)
{
    for (size_t i = 0; i < search->query.count; i++)
        if (search->query.selectors[i].instances == selector->instances)
            return search->list_of_selector[i];

    struct name_list *list = metric_arena_alloc(&search->arena, 1, sizeof *list);
    list->selector = selector;
    list->found = metric_arena_alloc(&search->arena, selector->instance_count, sizeof *list->found);
    search->names_left += selector->instance_count;
    return list;
}

static void begin_search(struct instance_search *search, const struct metric_query *query)
{
    struct metric_selector *selectors = metric_arena_alloc(&search->arena, query->count, sizeof *selectors);

    search->query = (struct metric_query){0, selectors, query->flags & METRIC_QUERY_ALL};
    search->list_of_selector = metric_arena_alloc(&search->arena, query->count, sizeof(struct name_list *));
    for (size_t i = 0; i < query->count; i++) {
        if (query->selectors[i].instance_count == 0)
            continue;

        struct name_list *list = list_for(search, &query->selectors[i]);
        list->selector_count++;
        search->list_of_selector[search->query.count] = list;
        selectors[search->query.count++] = query->selectors[i];
    }
}

/* NULL if the source gave a selector that we did not ask for. */
static struct name_list *list_of(const struct instance_search *search, const struct metric_desc *desc)
{
    return desc->selector < search->query.count ? search->list_of_selector[desc->selector] : NULL;
}

static void take_instance(struct instance_search *search, struct name_list *list,
                          const struct metric_instance *instance)
{
    for (size_t i = 0; i < list->selector->instance_count; i++)
        if (!list->found[i] && metric_instance_matches(instance, list->selector->instances[i])) {
            list->found[i] = true;
            search->names_left--;
        }
}

/* Notes which selectors have metrics, and which of those have instances. Returns whether any has. */
static bool take_catalog(struct instance_search *search, const struct metric_catalog *catalog, bool is_recorded)
{
    bool any_domain = false;

    for (size_t i = 0; i < catalog->count; i++) {
        const struct metric_desc *desc = &catalog->descs[i];
        struct name_list *list = list_of(search, desc);

        if (!list || desc->type == METRIC_NO_TYPE)
            continue;
        list->has_metric = true;
        if (!desc->indom)
            continue;
        list->has_domain = true;
        any_domain = true;
        if (is_recorded)
            list->has_answer = true;
    }
    return any_domain;
}

static int search_present(struct instance_search *search, struct metric_context *context, struct metric_error *err)
{
    struct metric_sample *sample;

    if (metric_context_fetch(context, &search->query, 0, &sample, err) < 0)
        return err->code;
    for (size_t i = 0; i < sample->count && !sample->error; i++) {
        const struct metric_result *result = &sample->results[i];
        struct name_list *list = list_of(search, result->desc);

        if (!list || !result->desc->indom || result->error)
            continue;
        list->has_answer = true;
        for (size_t j = 0; result->instances && j < result->instances->count; j++)
            take_instance(search, list, &result->instances->items[j]);
    }
    metric_sample_unref(sample);
    return 0;
}

static void take_record(struct instance_search *search, const struct metric_sample *record)
{
    for (size_t i = 0; i < record->count; i++) {
        const struct metric_result *result = &record->results[i];
        struct name_list *list = list_of(search, result->desc);

        for (size_t j = 0; list && result->desc->indom && j < result->count; j++)
            take_instance(search, list, result->values[j].instance);
    }
}

/* A start or an end of 0 is that of the recording. */
static int search_records(struct instance_search *search, struct metric_context *context, int64_t start, int64_t end,
                          struct metric_error *err)
{
    const struct metric_window window = {.start = start, .end = end, .replay = METRIC_REPLAY_RECORDS};
    struct metric_stream *stream = NULL;
    int rc = metric_stream_open(&stream, context, &search->query, &window, err);

    while (rc == 0 && search->names_left) {
        struct metric_sample *record;

        rc = metric_stream_next(stream, &record, err);
        if (rc == 0) {
            take_record(search, record);
            metric_sample_unref(record);
        }
    }
    metric_stream_close(stream);
    return rc == METRIC_EEND ? 0 : rc;
}

static int search_source(struct instance_search *search, const struct cli *cli, struct metric_context *context,
                         struct metric_error *err)
{
    bool is_recorded = cli_recording_name(context) != NULL;
    const struct metric_window_options *options = &cli->window_options;
    bool starts_late = options->start || options->origin;
    struct metric_catalog *catalog;

    if (metric_context_describe(context, &search->query, &catalog, err) < 0)
        return err->code;
    bool any_domain = take_catalog(search, catalog, is_recorded);
    metric_catalog_unref(catalog);

    if (!any_domain)
        return 0;
    if (!is_recorded)
        return search_present(search, context, err);
    if (starts_late && search_records(search, context, cli->window.start, 0, err) < 0)
        return err->code;
    return search->names_left ? search_records(search, context, 0, 0, err) : 0;
}

static int judge(const struct name_list *list, bool is_recorded, struct metric_error *err)
{
    const struct metric_selector *selector = list->selector;
    const char *lister = is_recorded ? "pmdumplog -i" : "pmprobe -I";
    bool is_shared = list->selector_count > 1;

    if (list->has_metric && !list->has_domain) {
        if (is_shared)
            return metric_fail(err, METRIC_EINSTANCE, "none of the metrics has instances");
        return metric_fail(err, METRIC_EINSTANCE, "%s has no instances", selector->name);
    }
    for (size_t i = 0; list->has_answer && i < selector->instance_count; i++) {
        if (list->found[i])
            continue;
        if (is_shared)
            return metric_fail(err, METRIC_EINSTANCE,
                               "there is no instance \"%s\" in any of the metrics; %s lists them",
                               selector->instances[i], lister);
        return metric_fail(err, METRIC_EINSTANCE, "%s has no instance \"%s\"; %s lists them", selector->name,
                           selector->instances[i], lister);
    }
    return 0;
}

int cli_check_instances(const struct cli *cli, struct metric_context *const *contexts, size_t count,
                        const struct metric_query *query, struct metric_error *err)
{
    struct instance_search search = {0};
    int rc = 0;

    begin_search(&search, query);
    for (size_t i = 0; rc == 0 && search.names_left && i < count; i++)
        rc = search_source(&search, cli, contexts[i], err);
    for (size_t i = 0; rc == 0 && i < search.query.count; i++)
        rc = judge(search.list_of_selector[i], cli_recording_name(contexts[0]) != NULL, err);
    metric_arena_free(&search.arena);
    return rc;
}
