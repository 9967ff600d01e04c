/* The commands that look at the open agent. */
#include "commands.h"

#include "check.h"
#include "describe.h"
#include "pminfo.h"
#include "print.h"

#include <errno.h>
#include <stdlib.h>

enum { USUAL_FETCHES = 100, MOST_FETCHES = 1000000 };

static int make_query(struct metric_query *query, const char *const *names, size_t count, struct metric_arena *arena,
                      struct metric_error *err)
{
    int rc = cli_parse_query(query, names, count, arena, err);

    query->flags = METRIC_QUERY_ALL;
    return rc;
}

/* Without `fetch`, the sample is just its descriptors. An unknown name is an error. */
static int take_sample(struct shell *shell, const struct metric_query *query, bool fetch, struct metric_sample **sample,
                       struct metric_error *err)
{
    struct metric_context *context = shell->subject.context;

    if ((fetch ? metric_context_fetch(context, query, 0, sample, err) : cli_describe(context, query, sample, err)) != 0)
        return err->code;
    for (size_t i = 0; i < (*sample)->count; i++) {
        const struct metric_desc *desc = (*sample)->results[i].desc;

        if (desc->type == METRIC_NO_TYPE) {
            cli_unknown_metric(context, desc->name, err);
            metric_sample_unref(*sample);
            return METRIC_ENAME;
        }
    }
    return 0;
}

static int show_metrics(struct shell *shell, const struct words *words, struct show show, struct metric_error *err)
{
    enum cli_format format = shell->cli->format;
    struct metric_sample *sample;
    struct metric_query query;

    if (make_query(&query, words->items, words->count, words->arena, err) < 0)
        return err->code;
    query.flags |= METRIC_QUERY_HELP;
    if (take_sample(shell, &query, show.values || show.labels, &sample, err) != 0)
        return err->code;
    if (format == CLI_CSV)
        show_csv_header(&show);
    for (size_t i = 0; i < sample->count; i++)
        (format == CLI_JSON ? show_json : format == CLI_CSV ? show_csv : show_text)(&show, &sample->results[i]);
    metric_sample_unref(sample);
    return 0;
}

int command_list(struct shell *shell, const struct words *words, struct metric_error *err)
{
    return show_metrics(shell, words, (struct show){.oneline = true}, err);
}

int command_desc(struct shell *shell, const struct words *words, struct metric_error *err)
{
    return show_metrics(shell, words, (struct show){.desc = true}, err);
}

int command_text(struct shell *shell, const struct words *words, struct metric_error *err)
{
    return show_metrics(shell, words, (struct show){.help = true}, err);
}

int command_label(struct shell *shell, const struct words *words, struct metric_error *err)
{
    return show_metrics(shell, words, (struct show){.labels = true}, err);
}

int command_fetch(struct shell *shell, const struct words *words, struct metric_error *err)
{
    return show_metrics(shell, words, (struct show){.values = true}, err);
}

int command_children(struct shell *shell, const struct words *words, struct metric_error *err)
{
    const char *subtree = words->count ? words->items[0] : "";
    struct metric_span last = metric_span_of("");
    struct metric_sample *sample;

    if (metric_name_is_glob(subtree))
        return metric_fail(err, -EINVAL, "children takes a subtree, and \"%s\" is a glob", subtree);
    if (take_sample(shell, &(struct metric_query){1, &(struct metric_selector){subtree}, METRIC_QUERY_ALL}, false,
                    &sample, err) != 0)
        return err->code;
    for (size_t i = 0; i < sample->count; i++) {
        struct metric_span rest = metric_span_of(sample->results[i].desc->name + strlen(subtree));
        struct metric_span child = metric_span_word(&rest, ".");

        if (child.length != last.length || memcmp(child.start, last.start, child.length) != 0)
            printf("%8s %.*s\n", rest.length ? "non-leaf" : "leaf", METRIC_SPAN_ARGS(child));
        last = child;
    }
    metric_sample_unref(sample);
    return 0;
}

/* The metrics of that instance domain; or else that very metric. */
static int choose_by_indom(struct shell *shell, const struct words *words, struct metric_query *query,
                           struct metric_error *err)
{
    struct metric_sample *all;

    if (make_query(query, NULL, 0, words->arena, err) < 0 || take_sample(shell, query, false, &all, err) != 0)
        return err->code;
    struct metric_selector *selectors = metric_arena_alloc(words->arena, all->count, sizeof *selectors);
    *query = (struct metric_query){0, selectors};
    for (size_t i = 0; i < all->count; i++) {
        const struct metric_desc *desc = all->results[i].desc;

        if (desc->indom && (strcmp(desc->indom, words->items[0]) == 0 || strcmp(desc->name, words->items[0]) == 0))
            selectors[query->count++].name = metric_arena_strdup(words->arena, desc->name);
    }
    metric_sample_unref(all);
    return query->count
               ? 0
               : metric_fail(err, -ENOENT, "\"%s\" is no instance domain, nor a metric with one", words->items[0]);
}

int command_instance(struct shell *shell, const struct words *words, struct metric_error *err)
{
    struct metric_sample *sample;
    struct metric_query query;

    if (choose_by_indom(shell, words, &query, err) < 0 || take_sample(shell, &query, true, &sample, err) != 0)
        return err->code;
    for (size_t i = 0; i < sample->count; i++)
        for (size_t j = 0; sample->results[i].instances && j < sample->results[i].instances->count; j++) {
            const struct metric_instance *instance = &sample->results[i].instances->items[j];
            size_t first = 0;

            while (!metric_instances_find(sample->results[first].instances, instance->id))
                first++;
            if (first == i) {
                print_instance(instance);
                putchar('\n');
            }
        }
    metric_sample_unref(sample);
    return 0;
}

int command_store(struct shell *shell, const struct words *words, struct metric_error *err)
{
    struct metric_query query;

    if (make_query(&query, words->items, 1, words->arena, err) < 0)
        return err->code;
    const struct metric_selector *selector = query.selectors;
    for (size_t i = 0; i < selector->instance_count || i == 0; i++)
        if (metric_context_store(shell->subject.context, selector->name,
                                 selector->instance_count ? selector->instances[i] : NULL, words->items[1], err) < 0)
            return metric_wrap(err, "%s", words->items[0]);
    return show_metrics(shell, &(struct words){1, words->items, .arena = words->arena}, (struct show){.values = true},
                        err);
}

static int compare_times(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

int command_time(struct shell *shell, const struct words *words, struct metric_error *err)
{
    uint64_t count = USUAL_FETCHES;
    size_t counted = words->count && metric_span_u64(metric_span_of(words->items[0]), &count), values = 0, failed = 0;
    struct metric_sample *sample;
    struct metric_query query;

    if (count == 0 || count > MOST_FETCHES)
        return metric_fail(err, -ERANGE, "time takes 1 to %d fetches", MOST_FETCHES);
    if (make_query(&query, words->items + counted, words->count - counted, words->arena, err) < 0)
        return err->code;
    int64_t *times = metric_arena_alloc(words->arena, count + 1, sizeof *times);
    for (size_t i = 0; i <= count; i++) {
        int64_t began = metric_time_monotonic();

        if (take_sample(shell, &query, true, &sample, err) != 0)
            return err->code;
        times[i] = metric_time_monotonic() - began;
        for (size_t j = 0; i == count && j < sample->count; j++) {
            values += sample->results[j].count;
            failed += sample->results[j].error != 0;
        }
        metric_sample_unref(sample);
    }
    qsort(times + 1, count, sizeof *times, compare_times); /* the first opens files and sends names */
    int64_t median = times[1 + count / 2];
    printf("%zu values, %zu failed metrics; first fetch %.3f ms; %zu more: least %.3f, median %.3f, most %.3f ms\n",
           values, failed, (double)times[0] / 1e6, (size_t)count, (double)times[1] / 1e6, (double)median / 1e6,
           (double)times[count] / 1e6);
    return 0;
}

int command_check(struct shell *shell, const struct words *words, struct metric_error *err)
{
    struct metric_query query;

    if (make_query(&query, words->items, words->count, words->arena, err) < 0)
        return err->code;
    check_begin(shell->cli);
    shell->cli->failed |= check_subject(&shell->subject, shell->cli, &query) > 0;
    return 0;
}
