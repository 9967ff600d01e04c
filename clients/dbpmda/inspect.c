/* The commands that look at the open agent. */
#include "commands.h"

#include "check.h"
#include "describe.h"
#include "print.h"

#include <errno.h>
#include <stdlib.h>

enum { USUAL_FETCHES = 100, MOST_FETCHES = 1000000 };

/* Costly metrics are included. With no names it is for the whole tree. */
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
    struct metric_context *context = shell->process.context;
    int rc = fetch ? metric_context_fetch(context, query, 0, sample, err) : cli_describe(context, query, sample, err);

    if (rc != 0)
        return rc;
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

static int show_metrics(struct shell *shell, const struct command_words *words, struct describe_options show,
                        struct metric_error *err)
{
    struct cli *cli = shell->cli;
    struct metric_sample *sample;
    struct metric_query query;

    if (make_query(&query, words->items, words->count, words->arena, err) < 0)
        return err->code;
    if (cli_check_instances(cli, &shell->process.context, 1, &query, err) < 0)
        return err->code;
    query.flags |= METRIC_QUERY_HELP;
    if (take_sample(shell, &query, show.values || show.labels, &sample, err) != 0)
        return err->code;
    describe_begin(&cli->out, &show, &cli->arena);
    for (size_t i = 0; i < sample->count; i++)
        describe_metric(&cli->out, &show, &sample->results[i]);
    metric_sample_unref(sample);
    return 0;
}

int command_list(struct shell *shell, const struct command_words *words, struct metric_error *err)
{
    return show_metrics(shell, words, (struct describe_options){.oneline = true}, err);
}

int command_desc(struct shell *shell, const struct command_words *words, struct metric_error *err)
{
    return show_metrics(shell, words, (struct describe_options){.desc = true}, err);
}

int command_text(struct shell *shell, const struct command_words *words, struct metric_error *err)
{
    return show_metrics(shell, words, (struct describe_options){.help = true}, err);
}

int command_label(struct shell *shell, const struct command_words *words, struct metric_error *err)
{
    return show_metrics(shell, words, (struct describe_options){.labels = true}, err);
}

int command_fetch(struct shell *shell, const struct command_words *words, struct metric_error *err)
{
    return show_metrics(shell, words, (struct describe_options){.values = true}, err);
}

int command_children(struct shell *shell, const struct command_words *words, struct metric_error *err)
{
    const char *subtree = words->count ? words->items[0] : "";
    const struct metric_selector selector = {subtree};
    const struct metric_query query = {1, &selector, METRIC_QUERY_ALL};
    struct metric_span last = metric_span_of("");
    struct metric_sample *sample;

    if (metric_name_is_glob(subtree))
        return metric_fail(err, -EINVAL, "children takes a subtree, and \"%s\" is a glob", subtree);
    if (take_sample(shell, &query, false, &sample, err) != 0)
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
static int choose_by_indom(struct shell *shell, const struct command_words *words, struct metric_query *query,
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
    if (query->count == 0)
        return metric_fail(err, -ENOENT, "\"%s\" is no instance domain, nor a metric with one", words->items[0]);
    return 0;
}

static bool is_in_earlier_result(const struct metric_sample *sample, size_t position, uint64_t id)
{
    for (size_t i = 0; i < position; i++)
        if (metric_instances_find(sample->results[i].instances, id))
            return true;
    return false;
}

int command_instance(struct shell *shell, const struct command_words *words, struct metric_error *err)
{
    struct metric_sample *sample;
    struct metric_query query;

    if (choose_by_indom(shell, words, &query, err) < 0 || take_sample(shell, &query, true, &sample, err) != 0)
        return err->code;
    for (size_t i = 0; i < sample->count; i++) {
        const struct metric_instances *instances = sample->results[i].instances;

        for (size_t j = 0; instances && j < instances->count; j++) {
            if (is_in_earlier_result(sample, i, instances->items[j].id))
                continue;
            print_instance(&instances->items[j]);
            putchar('\n');
        }
    }
    metric_sample_unref(sample);
    return 0;
}

static int store(struct metric_context *context, const struct metric_selector *selector, const char *value,
                 struct metric_error *err)
{
    if (selector->instance_count == 0)
        return metric_context_store(context, selector->name, NULL, value, err);
    for (size_t i = 0; i < selector->instance_count; i++)
        if (metric_context_store(context, selector->name, selector->instances[i], value, err) < 0)
            return err->code;
    return 0;
}

int command_store(struct shell *shell, const struct command_words *words, struct metric_error *err)
{
    const struct command_words metric_only = {1, words->items, .arena = words->arena};
    struct metric_query query;

    if (make_query(&query, words->items, 1, words->arena, err) < 0)
        return err->code;
    if (store(shell->process.context, query.selectors, words->items[1], err) < 0)
        return metric_wrap(err, "%s", words->items[0]);
    return command_fetch(shell, &metric_only, err);
}

struct timed_fetch {
    double milliseconds;
    size_t values, failed_metrics;
};

static int time_fetch(struct shell *shell, const struct metric_query *query, struct timed_fetch *fetch,
                      struct metric_error *err)
{
    int64_t began = metric_time_monotonic();
    struct metric_sample *sample;

    if (take_sample(shell, query, true, &sample, err) != 0)
        return err->code;
    *fetch = (struct timed_fetch){(double)(metric_time_monotonic() - began) / METRIC_MILLISECOND};
    for (size_t i = 0; i < sample->count; i++) {
        fetch->values += sample->results[i].count;
        if (sample->results[i].error)
            fetch->failed_metrics++;
    }
    metric_sample_unref(sample);
    return 0;
}

static int compare_doubles(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;

    return (x > y) - (x < y);
}

int command_time(struct shell *shell, const struct command_words *words, struct metric_error *err)
{
    uint64_t count = USUAL_FETCHES;
    bool has_count = words->count && metric_span_u64(metric_span_of(words->items[0]), &count);
    size_t first_name = has_count ? 1 : 0;
    struct timed_fetch first = {0}, last = {0};
    struct metric_query query;

    if (count == 0 || count > MOST_FETCHES)
        return metric_fail(err, -ERANGE, "time takes 1 to %d fetches", MOST_FETCHES);
    if (make_query(&query, words->items + first_name, words->count - first_name, words->arena, err) < 0)
        return err->code;
    /* The first opens files and sends names, so it is shown apart. */
    if (time_fetch(shell, &query, &first, err) < 0)
        return err->code;
    if (cli_check_instances(shell->cli, &shell->process.context, 1, &query, err) < 0)
        return err->code;

    double *times = metric_arena_alloc(words->arena, count, sizeof *times);
    for (size_t i = 0; i < count; i++) {
        if (time_fetch(shell, &query, &last, err) < 0)
            return err->code;
        times[i] = last.milliseconds;
    }
    qsort(times, count, sizeof *times, compare_doubles);
    printf("%zu values, %zu failed metrics; first fetch %.3f ms; %zu more: least %.3f, median %.3f, most %.3f ms\n",
           last.values, last.failed_metrics, first.milliseconds, (size_t)count, times[0], times[count / 2],
           times[count - 1]);
    return 0;
}

int command_check(struct shell *shell, const struct command_words *words, struct metric_error *err)
{
    struct metric_query query;

    if (make_query(&query, words->items, words->count, words->arena, err) < 0)
        return err->code;
    if (cli_check_instances(shell->cli, &shell->process.context, 1, &query, err) < 0)
        return err->code;
    check_begin(shell->cli);
    if (check_agent(&shell->process, shell->cli, &query) > 0)
        shell->cli->failed = true;
    return 0;
}
