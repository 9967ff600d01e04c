/* From operands to a query, and from a query to one sample. */
#include "cli.h"

#include <errno.h>
#include <stdlib.h>

struct metric_query cli_query(struct cli *cli, unsigned flags)
{
    size_t count = cli->operands.count ? cli->operands.count : 1;
    struct metric_selector *selectors = metric_arena_alloc(&cli->arena, count, sizeof *selectors);

    for (size_t i = 0; i < count; i++)
        selectors[i].name = cli->operands.count ? cli->operands.items[i] : "";
    return (struct metric_query){count, selectors, flags | (cli->all ? METRIC_QUERY_ALL : 0)};
}

int cli_parse_query(struct metric_query *query, const char *const *texts, size_t count, struct metric_arena *arena,
                    struct metric_error *err)
{
    struct metric_selector *selectors = metric_arena_alloc(arena, count + 1, sizeof *selectors);
    struct metric_origin origin;

    selectors[0].name = "";
    *query = (struct metric_query){count ? count : 1, selectors};
    for (size_t i = 0; i < count; i++) {
        if (metric_spec_parse(texts[i], &origin, &selectors[i], arena, err) < 0)
            return err->code;
        if (origin.kind != METRIC_ORIGIN_DEFAULT)
            return metric_fail(err, -EINVAL, "\"%s\" should be METRIC or METRIC[INSTANCE,...]", texts[i]);
    }
    return 0;
}

int cli_query_instances(struct cli *cli, unsigned flags, struct metric_query *query, struct metric_error *err)
{
    int rc = cli_parse_query(query, cli->operands.items, cli->operands.count, &cli->arena, err);

    query->flags = flags | (cli->all ? METRIC_QUERY_ALL : 0);
    return rc;
}

int cli_fetch(struct cli *cli, const struct metric_query *query, struct metric_sample **sample,
              struct metric_error *err)
{
    int64_t time = cli->window_options.origin ? cli->window.start : 0;

    return metric_context_fetch(cli->contexts.items[0], query, time, sample, err);
}

int cli_describe(struct metric_context *context, const struct metric_query *query, struct metric_sample **sample,
                 struct metric_error *err)
{
    struct metric_catalog *catalog;

    if (metric_context_describe(context, query, &catalog, err) < 0)
        return err->code;
    *sample = metric_sample_new(catalog);
    metric_catalog_unref(catalog);
    return 0;
}

int cli_unknown_metric(struct metric_context *context, const char *name, struct metric_error *err)
{
    char *suggestion = metric_name_is_glob(name) ? NULL : metric_context_suggest(context, name);
    int rc = metric_fail(err, METRIC_ENAME, "%.255s: %s%s%s%s", name, metric_strerror(METRIC_ENAME),
                         suggestion ? "; did you mean " : "", suggestion ? suggestion : "", suggestion ? "?" : "");

    free(suggestion);
    return rc;
}

int cli_check_single(struct metric_context *context, const char *name, const struct metric_result *first,
                     struct metric_error *err)
{
    if (first && first->desc->type == METRIC_NO_TYPE)
        return cli_unknown_metric(context, name, err);
    if (!first || strcmp(first->desc->name, name) != 0)
        return metric_fail(err, METRIC_ELEAF, "%s is not a single metric; pminfo lists what it holds", name);
    return 0;
}
