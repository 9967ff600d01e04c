/* Reading what a field is: `metric,label,instances,unit,width,precision`. */
#include "pmrep.h"

#include <errno.h>

enum { MOST_DETAILS = 7 };

static bool is_statistic(const char *text)
{
    double percent;

    if (strcmp(text, "count") == 0 || strcmp(text, "sum") == 0 || strcmp(text, "mean") == 0)
        return true;
    if (text[0] != 'p' || !metric_span_double(metric_span_of(text + 1), &percent))
        return false;
    return percent >= 0 && percent <= 100;
}

static int set_number(long *number, const char *key, const char *value, long most, struct metric_error *err)
{
    uint64_t parsed;

    if (!metric_span_u64(metric_span_of(value), &parsed) || parsed > (uint64_t)most)
        return metric_fail(err, -EINVAL, "the %s \"%s\" is not a number from 0 to %ld", key, value, most);
    *number = (long)parsed;
    return 0;
}

int field_set(struct report *report, struct report_field *field, const char *key, const char *value,
              struct metric_error *err)
{
    if (!*value)
        return 0;
    if (strcmp(key, "label") == 0)
        field->label = value;
    else if (strcmp(key, "unit") == 0)
        field->unit = value;
    else if (strcmp(key, "type") == 0 && strcmp(value, "raw") == 0)
        field->raw = true;
    else if (strcmp(key, "instances") == 0)
        return metric_selector_add_instances(&field->selector, value, &report->cli->arena, err);
    else if (strcmp(key, "width") == 0)
        return set_number(&field->width, key, value, 200, err);
    else if (strcmp(key, "precision") == 0)
        return set_number(&field->precision, key, value, 20, err);
    else if (strcmp(key, "formula") == 0)
        return cli_define(report->cli, metric_arena_format(&report->cli->arena, "%s = %s", field->selector.name, value),
                          err);
    else
        return metric_fail(err, -EINVAL, "a metric has no %s \"%s\"", key, value);
    return 0;
}

static bool is_quote(char character)
{
    return character == '"' || character == '\'';
}

/* A detail ends at a comma, but not at one within quotes or between two quoted instances. */
static const char *end_of_detail(const char *start)
{
    const char *at = start;
    char open_quote = '\0';

    for (; *at; at++) {
        bool is_between_quotes = at > start && is_quote(at[-1]) && at[1] == at[-1];

        if (*at == open_quote)
            open_quote = '\0';
        else if (open_quote)
            continue;
        else if (is_quote(*at))
            open_quote = *at;
        else if (*at == ',' && !is_between_quotes)
            break;
    }
    return at;
}

/* Returns how many parts there are, which is one more than MOST_DETAILS if there are too many. */
static size_t split(const char *text, const char *parts[MOST_DETAILS + 1], struct metric_arena *arena)
{
    size_t count = 0;

    while (count <= MOST_DETAILS) {
        const char *end = end_of_detail(text);
        struct metric_span part = metric_span_trim((struct metric_span){text, (size_t)(end - text)});

        parts[count++] = metric_arena_copy(arena, part.start, part.length);
        if (*end == '\0')
            break;
        text = end + 1;
    }
    return count;
}

static int set_details(struct report *report, struct report_field *field, const char *details, struct metric_error *err)
{
    /* PCP's longer form has a type, "raw" or nothing, before the width. */
    static const char *const short_form[] = {"label", "instances", "unit", "width", "precision", NULL};
    static const char *const long_form[] = {"label", "instances", "unit", "type", "width", "precision", NULL};
    const char *parts[MOST_DETAILS + 1];
    size_t count = split(details, parts, &report->cli->arena);
    bool has_type = count > 3 && (parts[3][0] == '\0' || strcmp(parts[3], "raw") == 0);
    const char *const *keys = has_type ? long_form : short_form;

    for (size_t i = 0; i < count; i++) {
        if (!keys[i])
            return metric_fail(err, -EINVAL, "expected at most label,instances,unit,width,precision");
        if (field_set(report, field, keys[i], parts[i], err) < 0)
            return err->code;
    }
    return 0;
}

int field_add(struct report *report, struct metric_span text, const char *details, struct metric_error *err)
{
    struct metric_arena *arena = &report->cli->arena;
    struct report_field field = {.width = UNSET, .precision = UNSET};
    char *name = metric_arena_copy(arena, text.start, text.length);
    char *colon = strrchr(name, ':');
    struct metric_origin origin;

    if (report->fields.count == MOST_FIELDS)
        return metric_fail(err, -E2BIG, "more than the limit of %d metrics", MOST_FIELDS);
    if (colon && is_statistic(colon + 1)) {
        *colon = '\0';
        field.statistic = colon + 1;
    }
    if (metric_spec_parse(name, &origin, &field.selector, arena, err) < 0)
        return err->code;
    if (origin.text) /* what stands before the colon was taken for a host */
        return metric_fail(err, -EINVAL, "%s: after a colon comes count, sum, mean or a percentile such as p99", name);
    if (set_details(report, &field, details, err) < 0)
        return metric_wrap(err, "%s", name);
    METRIC_PUSH(report->fields, field);
    return 0;
}
