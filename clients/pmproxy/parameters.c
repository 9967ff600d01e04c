/* The kinds of parameter that routes take. */
#include "parameters.h"

#include <errno.h>

#define YEAR (METRIC_SECOND * 86400 * 366)

int parameter_list(struct request *request, const char *name, struct cli_texts *list, struct metric_error *err)
{
    *list = (struct cli_texts){0, metric_arena_alloc(&request->arena, MOST_REPEATS, sizeof *list->items)};
    for (size_t i = 0; i < request->parameters.count; i++) {
        if (strcmp(request->parameters.items[i].name, name) != 0)
            continue;
        if (list->count == MOST_REPEATS)
            return metric_fail(err, -E2BIG, "%s: more than the limit of %d", name, MOST_REPEATS);
        list->items[list->count++] = request->parameters.items[i].value;
    }
    return 0;
}

int parameter_number(const struct request *request, const char *name, size_t least, size_t most, size_t *number,
                     struct metric_error *err)
{
    const char *text = request_parameter(request, name);
    uint64_t value;

    if (!text)
        return 0;
    if (!metric_span_u64(metric_span_of(text), &value) || value < least || value > most)
        return metric_fail(err, -ERANGE, "%s: \"%.100s\" is not a number from %zu to the limit of %zu", name, text,
                           least, most);
    *number = value;
    return 0;
}

int parameter_interval(const struct request *request, const char *name, int64_t *interval, struct metric_error *err)
{
    const char *text = request_parameter(request, name);

    if (!text)
        return 0;
    if (metric_interval_parse(text, interval, err) < 0 || *interval < METRIC_MILLISECOND || *interval > YEAR)
        return metric_fail(err, -EINVAL, "%s: \"%.100s\" is not a time from 1ms to 366d", name, text);
    return 0;
}

/* `*is_partial` says that it leaves out the date or the year, which are then taken from the present. */
static int parse_time(const char *name, const char *text, int64_t *time, bool *is_partial, struct metric_error *err)
{
    int64_t now = metric_time_now();
    int64_t long_ago;

    if (*text == '-' && metric_interval_parse(text + 1, time, err) == 0) {
        *time = -*time;
        return 0;
    }
    if (*text == '-' || metric_time_parse(text, now, time, err) < 0 || *time <= 0)
        return metric_fail(err, -EINVAL, "%s: \"%.100s\" is not seconds since 1970, a date and time, or such as -10m",
                           name, text);
    *is_partial = metric_time_parse(text, now - 2 * YEAR, &long_ago, err) < 0 || long_ago != *time;
    return 0;
}

int parameter_window(struct request *request, const struct chart_source *source, const char *from_name,
                     const char *to_name, int64_t *from, int64_t *to, struct metric_error *err)
{
    const char *from_text = request_parameter(request, from_name);
    const char *to_text = to_name ? request_parameter(request, to_name) : NULL;
    struct metric_window_options options = {0};
    struct metric_window window;
    bool from_is_partial = false;
    bool to_is_partial = false;

    if (from_text && parse_time(from_name, from_text, from, &from_is_partial, err) < 0)
        return err->code;
    if (to_text && parse_time(to_name, to_text, to, &to_is_partial, err) < 0)
        return err->code;
    if (!from_is_partial && !to_is_partial)
        return 0;

    if (*from > 0)
        options.start = metric_arena_format(&request->arena, "@%s", from_text);
    if (to_is_partial)
        options.finish = metric_arena_format(&request->arena, "@%s", to_text);
    if (source_resolve(source, &options, &window, err) < 0)
        return metric_wrap(err, "%s", from_is_partial ? from_name : to_name);
    if (from_is_partial)
        *from = window.start;
    if (to_is_partial)
        *to = window.end;
    return 0;
}

int find_source(const struct request *request, const char *name, const struct chart_source **source,
                struct metric_error *err)
{
    *source = sources_find(&request->proxy->sources, name);
    if (!*source)
        return metric_fail(err, -ENOENT, "no source is called \"%.200s\"; /api/v1/sources lists them", name);
    return 0;
}

int parameter_source(const struct request *request, const char *name, const struct chart_source **source,
                     struct metric_error *err)
{
    const char *text = request_parameter(request, name);

    return text ? find_source(request, text, source, err) : 0;
}

int parameter_query(struct request *request, struct metric_query *query, struct metric_error *err)
{
    struct cli_texts specs;

    if (parameter_list(request, "metric", &specs, err) < 0)
        return err->code;

    struct metric_selector *selectors = metric_arena_alloc(&request->arena, specs.count + 1, sizeof *selectors);
    selectors->name = "";
    *query = (struct metric_query){specs.count ? specs.count : 1, selectors};
    for (size_t i = 0; i < specs.count; i++)
        if (selector_parse(specs.items[i], &selectors[i], &request->arena, err) < 0)
            return metric_fail(err, -EINVAL,
                               "metric: \"%.200s\" should be a name, a subtree or a glob, and perhaps [INSTANCE,...]",
                               specs.items[i]);
    return 0;
}

int parameter_connect(struct request *request, bool recorded, struct metric_context **out, struct metric_error *err)
{
    const struct chart_source *source = request->proxy->sources.items;

    if (parameter_source(request, "source", &source, err) < 0)
        return err->code;

    int rc;
    if (source_check_up(source, err) == 0)
        rc = source_connect(source, out, err);
    else if (recorded && source->archive)
        rc = source_open_archive(source, out, err);
    else
        return err->code;
    if (rc < 0)
        err->code = -EHOSTDOWN;
    return rc < 0 ? err->code : 0;
}
