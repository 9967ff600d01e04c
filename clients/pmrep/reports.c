/* Named reports, in the syntax of PCP's pmrep.conf: `[name]`, and then lines of `key = value`. */
#include "pmrep.h"

#include "print.h"

#include <errno.h>
#include <metric-private/embed.h>
#include <stdlib.h>
#include <strings.h>

enum { LARGEST_FILE = 1 << 20 };

/* conf/pmrep/reports.conf, with a NUL after it. */
METRICD_EMBED(ready_reports, READY_REPORTS);

struct entry {
    const char *section, *key, *value, *file;
    unsigned line;
};

struct entries {
    METRIC_VECTOR(struct entry) all;
};

static const char *trimmed(struct metric_arena *arena, const char *start, size_t length)
{
    struct metric_span span = metric_span_trim((struct metric_span){start, length});

    return metric_arena_copy(arena, span.start, span.length);
}

static int parse(struct entries *entries, const char *file, const char *text, struct metric_arena *arena,
                 struct metric_error *err)
{
    struct metric_span rest = metric_span_of(text), line;
    const char *section = NULL;

    for (unsigned number = 1; metric_span_line(&rest, &line); number++) {
        line = metric_span_trim(line);
        if (line.length == 0 || line.start[0] == '#' || line.start[0] == ';')
            continue;
        const char *equals = memchr(line.start, '=', line.length), *end = line.start + line.length;

        if (line.start[0] == '[' && end[-1] == ']')
            section = trimmed(arena, line.start + 1, line.length - 2);
        else if (!section || !equals)
            return metric_fail(err, -EINVAL, "%s:%u: expected %s, but found \"%.*s\"", file, number,
                               section ? "key = value" : "[name]", METRIC_SPAN_ARGS(line));
        else
            METRIC_PUSH(entries->all,
                        (struct entry){section, trimmed(arena, line.start, (size_t)(equals - line.start)),
                                       trimmed(arena, equals + 1, (size_t)(end - equals - 1)), file, number});
    }
    return 0;
}

/* The user's files come first, so that their reports hide the ready ones of the same name. */
static int load(struct entries *entries, const struct report *report, struct metric_error *err)
{
    int rc = 0;

    for (size_t i = 0; i < report->configs.count && rc == 0; i++) {
        struct metric_buffer text = {0};

        rc = metric_text_read(&text, report->configs.items[i], LARGEST_FILE, err);
        if (rc == 0)
            rc = parse(entries, report->configs.items[i], metric_buffer_text(&text), &report->cli->arena, err);
        metric_buffer_free(&text);
    }
    return rc < 0 ? rc : parse(entries, "the ready reports", ready_reports, &report->cli->arena, err);
}

enum option_kind { TEXT, NUMBER, YES_SETS, NO_SETS, INTERVAL, SAMPLES, DERIVED, IGNORED };

#define AT(field) offsetof(struct report, field)

static const struct report_option {
    const char *key;
    enum option_kind kind;
    size_t offset;
    long least, most;
} options[] = {
    {"colxrow", TEXT, AT(rows_title)},
    {"timefmt", TEXT, AT(time_format)},
    {"delimiter", TEXT, AT(delimiter)},
    {"output", TEXT, AT(output)},
    {"sort_metric", TEXT, AT(sort_metric)},
    {"space_scale", TEXT, AT(space_scale)},
    {"time_scale", TEXT, AT(time_scale)},
    {"count_scale", TEXT, AT(count_scale)},
    {"precision", NUMBER, AT(precision), 0, 20},
    {"width", NUMBER, AT(width), 1, 200},
    {"rank", NUMBER, AT(rank), -METRIC_MAX_INSTANCES, METRIC_MAX_INSTANCES},
    {"repeat_header", NUMBER, AT(repeat_header), 0, INT32_MAX},
    {"timestamp", YES_SETS, AT(timestamps)},
    {"dynamic_header", YES_SETS, AT(dynamic)},
    {"omit_flat", YES_SETS, AT(omit_flat)},
    {"ignore_unknown", YES_SETS, AT(ignore_unknown)},
    {"header", NO_SETS, AT(no_header)},
    {"unitinfo", NO_SETS, AT(no_units)},
    {"instinfo", NO_SETS, AT(no_instances)},
    {"interval", INTERVAL},
    {"samples", SAMPLES},
    {"derived", DERIVED},
    {"help", IGNORED},
    {"globals", IGNORED},
    {"version", IGNORED},
};

static int set_option(struct report *report, const struct report_option *option, const char *value,
                      struct metric_error *err)
{
    void *target = (char *)report + option->offset;
    struct metric_window *window = &report->cli->window;
    bool yes = !strcasecmp(value, "yes") || !strcasecmp(value, "true");
    int64_t number = 0;

    if ((option->kind == NUMBER || option->kind == SAMPLES) &&
        (!metric_span_i64(metric_span_of(value), &number) || number < option->least ||
         (option->most && number > option->most)))
        return metric_fail(err, -EINVAL, "%s: \"%s\" is not a number in range", option->key, value);
    if ((option->kind == YES_SETS || option->kind == NO_SETS) && !yes && strcasecmp(value, "no") != 0 &&
        strcasecmp(value, "false") != 0)
        return metric_fail(err, -EINVAL, "%s: \"%s\" is neither yes nor no", option->key, value);

    if (option->kind == DERIVED)
        return cli_define(report->cli, value, err);
    if (option->kind == TEXT && !*(const char **)target)
        *(const char **)target = value[0] == '"' && strlen(value) > 1
                                     ? metric_arena_copy(&report->cli->arena, value + 1, strlen(value) - 2)
                                     : value;
    if (option->kind == NUMBER && *(long *)target == (option->least < 0 ? 0 : UNSET))
        *(long *)target = (long)number;
    if ((option->kind == YES_SETS && yes) || (option->kind == NO_SETS && !yes))
        *(bool *)target = true;
    if (option->kind == SAMPLES && !window->samples)
        window->samples = (uint64_t)number;
    return option->kind == INTERVAL && !report->cli->interval_given
               ? metric_interval_parse(value, &window->interval, err)
               : 0;
}

/* A key is an option; `alias.detail`; a metric, with its details as the value; or an alias for the metric given. */
static int use_entry(struct report *report, const struct entry *entry, struct metric_error *err)
{
    const char *dot = strrchr(entry->key, '.');
    struct metric_suggestion suggestion = {entry->key};

    for (size_t i = 0; i < METRIC_COUNT(options); i++) {
        if (strcmp(options[i].key, entry->key) == 0)
            return set_option(report, &options[i], entry->value, err);
        metric_suggestion_offer(&suggestion, options[i].key);
    }
    for (size_t i = report->fields.count; dot && i-- > 0;) {
        struct field *field = &report->fields.items[i];

        if (field->alias && metric_span_is((struct metric_span){entry->key, (size_t)(dot - entry->key)}, field->alias))
            return field_set(report, field, dot + 1, entry->value, err);
    }
    if (dot)
        return field_add(report, metric_span_of(entry->key), entry->value, err);
    if (!strchr(entry->value, '.'))
        return metric_fail(err, -EINVAL, "unknown option \"%s\"%s%s", entry->key,
                           suggestion.best ? "; did you mean " : "", suggestion.best ? suggestion.best : "");
    if (field_add(report, metric_span_of(entry->value), entry->key, err) < 0)
        return err->code;
    report->fields.items[report->fields.count - 1].alias = entry->key;
    return 0;
}

/* Returns whether there is such a section, or an error. */
static int use_section(struct report *report, const struct entries *entries, const char *name, struct metric_error *err)
{
    const char *file = NULL;

    for (size_t i = 0; i < entries->all.count; i++) {
        const struct entry *entry = &entries->all.items[i];

        if (strcmp(entry->section, name) != 0 || (file && entry->file != file))
            continue;
        file = entry->file;
        if (use_entry(report, entry, err) < 0)
            return metric_wrap(err, "%s:%u", entry->file, entry->line);
    }
    return file != NULL;
}

int reports_use(struct report *report, const char *name, struct metric_error *err)
{
    struct entries entries = {0};
    struct metric_suggestion suggestion = {name};
    int rc = load(&entries, report, err);

    if (rc == 0)
        rc = use_section(report, &entries, name, err);
    for (size_t i = 0; rc == 0 && i < entries.all.count; i++)
        metric_suggestion_offer(&suggestion, entries.all.items[i].section);
    if (rc == 0)
        rc = suggestion.best
                 ? metric_fail(err, -ENOENT, "no report is called :%s; did you mean :%s?", name, suggestion.best)
                 : metric_fail(err, -ENOENT, "no report is called :%s; --list shows them", name);
    if (rc > 0)
        rc = use_section(report, &entries, "options", err);
    report->named = true;
    free(entries.all.items);
    return rc < 0 ? rc : 0;
}

int reports_list(const struct report *report, struct metric_error *err)
{
    struct entries entries = {0};
    int rc = load(&entries, report, err);

    for (size_t first = 0, end = 0; rc == 0 && first < entries.all.count; first = end) {
        const struct entry *all = entries.all.items;
        const char *help = " ";

        for (; end < entries.all.count && all[end].section == all[first].section; end++)
            help = strcmp(all[end].key, "help") == 0 && *all[end].value ? all[end].value : help;
        if (strcmp(all[first].section, "options") == 0)
            continue;
        putchar(':');
        print_padded(all[first].section, -14);
        putchar(' ');
        print_lines(help);
    }
    free(entries.all.items);
    return rc;
}
