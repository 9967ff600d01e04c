/* From operands to a query, and from a query to one sample. */
#include "cli.h"

#include <errno.h>
#include <stdlib.h>

/* With no names, a query has one selector, for the whole tree. */
static struct metric_selector *new_selectors(struct metric_query *query, size_t names, struct metric_arena *arena)
{
    size_t count = names ? names : 1;
    struct metric_selector *selectors = metric_arena_alloc(arena, count, sizeof *selectors);

    selectors[0].name = "";
    *query = (struct metric_query){count, selectors};
    return selectors;
}

static unsigned query_flags(const struct cli *cli, unsigned flags)
{
    return cli->all ? flags | METRIC_QUERY_ALL : flags;
}

struct metric_query cli_query(struct cli *cli, unsigned flags)
{
    struct metric_query query;
    struct metric_selector *selectors = new_selectors(&query, cli->operands.count, &cli->arena);

    for (size_t i = 0; i < cli->operands.count; i++)
        selectors[i].name = cli->operands.items[i];
    query.flags = query_flags(cli, flags);
    return query;
}

int cli_parse_query(struct metric_query *query, const char *const *texts, size_t count, struct metric_arena *arena,
                    struct metric_error *err)
{
    struct metric_selector *selectors = new_selectors(query, count, arena);
    struct metric_origin origin;

    for (size_t i = 0; i < count; i++) {
        if (metric_spec_parse(texts[i], &origin, &selectors[i], arena, err) < 0)
            return err->code;
        if (origin.kind != METRIC_ORIGIN_DEFAULT)
            return metric_fail(err, -EINVAL, "\"%s\" should be METRIC or METRIC[INSTANCE,...]", texts[i]);
    }
    return 0;
}

int cli_parse_metric(struct cli *cli, const char *text, const struct cli_texts *instances,
                     struct metric_selector *selector, size_t *source, struct metric_error *err)
{
    struct metric_origin origin;

    if (metric_spec_parse(text, &origin, selector, &cli->arena, err) < 0)
        return err->code;
    for (size_t i = 0; i < instances->count; i++)
        if (metric_selector_add_instances(selector, instances->items[i], &cli->arena, err) < 0)
            return err->code;
    if (origin.kind == METRIC_ORIGIN_DEFAULT)
        return 0;
    *source = cli_add_origin(cli, origin);
    return 1;
}

int cli_query_instances(struct cli *cli, unsigned flags, struct metric_query *query, struct metric_error *err)
{
    int rc = cli_parse_query(query, cli->operands.items, cli->operands.count, &cli->arena, err);

    query->flags = query_flags(cli, flags);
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
    const char *cause = metric_strerror(METRIC_ENAME);

    if (suggestion)
        metric_fail(err, METRIC_ENAME, "%.255s: %s; did you mean %s?", name, cause, suggestion);
    else
        metric_fail(err, METRIC_ENAME, "%.255s: %s", name, cause);
    free(suggestion);
    return METRIC_ENAME;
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
