/* Named reports, in the syntax of PCP's pmrep.conf: `[name]`, and then lines of `key = value`. */
#include "pmrep.h"

#include "print.h"

#include <errno.h>
#include <limits.h>
#include <metric-private/embed.h>
#include <stdlib.h>
#include <strings.h>

enum { LARGEST_FILE = 1 << 20 };

/* conf/pmrep/reports.conf, with a NUL after it. */
METRICD_EMBED(ready_reports, READY_REPORTS);

/* One line of `key = value`. The lines of a section share one string for its name, and those of a file likewise. */
struct report_line {
    const char *section, *key, *value, *file;
    unsigned line;
};

struct report_lines {
    METRIC_VECTOR(struct report_line) all;
};

static const char *trimmed(struct metric_arena *arena, const char *start, size_t length)
{
    struct metric_span span = metric_span_trim((struct metric_span){start, length});

    return metric_arena_copy(arena, span.start, span.length);
}

static int parse(struct report_lines *entries, const char *file, const char *text, struct metric_arena *arena,
                 struct metric_error *err)
{
    struct metric_span rest = metric_span_of(text);
    struct metric_span line;
    const char *section = NULL;

    for (unsigned number = 1; metric_span_line(&rest, &line); number++) {
        line = metric_span_trim(line);
        if (line.length == 0 || line.start[0] == '#' || line.start[0] == ';')
            continue;

        const char *end = line.start + line.length;
        if (line.start[0] == '[' && end[-1] == ']') {
            section = trimmed(arena, line.start + 1, line.length - 2);
            continue;
        }

        const char *equals = memchr(line.start, '=', line.length);
        if (!section || !equals)
            return metric_fail(err, -EINVAL, "%s:%u: expected %s, but found \"%.*s\"", file, number,
                               section ? "key = value" : "[name]", METRIC_SPAN_ARGS(line));

        const char *key = trimmed(arena, line.start, (size_t)(equals - line.start));
        const char *value = trimmed(arena, equals + 1, (size_t)(end - equals - 1));
        METRIC_PUSH(entries->all, (struct report_line){section, key, value, file, number});
    }
    return 0;
}

/* The user's files come first, so that their reports hide the ready ones of the same name. */
static int load(struct report_lines *entries, const struct report *report, struct metric_error *err)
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

/* YES_SETS and NO_SETS say which answer turns the flag on. */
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
    {"samples", SAMPLES, .most = LONG_MAX},
    {"derived", DERIVED},
    {"help", IGNORED},
    {"globals", IGNORED},
    {"version", IGNORED},
};

static int parse_number(const struct report_option *option, const char *value, int64_t *number,
                        struct metric_error *err)
{
    if (!metric_span_i64(metric_span_of(value), number) || *number < option->least || *number > option->most)
        return metric_fail(err, -EINVAL, "%s: \"%s\" is not a number in range", option->key, value);
    return 0;
}

static int set_number(long *target, const struct report_option *option, const char *value, struct metric_error *err)
{
    long not_given = option->least < 0 ? 0 : UNSET; /* for a rank, -1 is a value like any other */
    int64_t number;

    if (parse_number(option, value, &number, err) < 0)
        return err->code;
    if (*target == not_given)
        *target = (long)number;
    return 0;
}

static int set_samples(struct metric_window *window, const struct report_option *option, const char *value,
                       struct metric_error *err)
{
    int64_t number;

    if (parse_number(option, value, &number, err) < 0)
        return err->code;
    if (window->samples == 0)
        window->samples = (uint64_t)number;
    return 0;
}

static int set_flag(bool *target, const struct report_option *option, const char *value, struct metric_error *err)
{
    bool yes = strcasecmp(value, "yes") == 0 || strcasecmp(value, "true") == 0;
    bool no = strcasecmp(value, "no") == 0 || strcasecmp(value, "false") == 0;

    if (!yes && !no)
        return metric_fail(err, -EINVAL, "%s: \"%s\" is neither yes nor no", option->key, value);
    if (option->kind == YES_SETS ? yes : no)
        *target = true;
    return 0;
}

static void set_text(const char **target, const char *value, struct metric_arena *arena)
{
    size_t length = strlen(value);
    bool is_quoted = value[0] == '"' && length > 1;

    if (!*target)
        *target = is_quoted ? metric_arena_copy(arena, value + 1, length - 2) : value;
}

/* What the command line or an earlier line has set stays as it is. */
static int set_option(struct report *report, const struct report_option *option, const char *value,
                      struct metric_error *err)
{
    struct cli *cli = report->cli;
    void *target = (char *)report + option->offset;

    switch (option->kind) {
    case TEXT:
        set_text(target, value, &cli->arena);
        return 0;
    case NUMBER:
        return set_number(target, option, value, err);
    case YES_SETS:
    case NO_SETS:
        return set_flag(target, option, value, err);
    case INTERVAL:
        return cli->interval_given ? 0 : metric_interval_parse(value, &cli->window.interval, err);
    case SAMPLES:
        return set_samples(&cli->window, option, value, err);
    case DERIVED:
        return cli_define(cli, value, err);
    default:
        return 0;
    }
}

/* The latest field with this alias, or NULL. */
static struct report_field *find_alias(const struct report *report, struct metric_span alias)
{
    for (size_t i = report->fields.count; i > 0; i--) {
        struct report_field *field = &report->fields.items[i - 1];

        if (field->alias && metric_span_is(alias, field->alias))
            return field;
    }
    return NULL;
}

/* A key is an option; `alias.detail`; a metric, with its details as the value; or an alias for the metric given. */
static int use_entry(struct report *report, const struct report_line *entry, struct metric_error *err)
{
    const char *dot = strrchr(entry->key, '.');
    struct metric_suggestion suggestion = {entry->key};

    for (size_t i = 0; i < METRIC_COUNT(options); i++) {
        if (strcmp(options[i].key, entry->key) == 0)
            return set_option(report, &options[i], entry->value, err);
        metric_suggestion_offer(&suggestion, options[i].key);
    }
    if (dot) {
        struct report_field *field = find_alias(report, (struct metric_span){entry->key, (size_t)(dot - entry->key)});

        if (field)
            return field_set(report, field, dot + 1, entry->value, err);
        return field_add(report, metric_span_of(entry->key), entry->value, err);
    }

    bool names_metric = strchr(entry->value, '.') != NULL;
    if (!names_metric && suggestion.best)
        return metric_fail(err, -EINVAL, "unknown option \"%s\"; did you mean %s", entry->key, suggestion.best);
    if (!names_metric)
        return metric_fail(err, -EINVAL, "unknown option \"%s\"", entry->key);
    if (field_add(report, metric_span_of(entry->value), entry->key, err) < 0)
        return err->code;
    report->fields.items[report->fields.count - 1].alias = entry->key;
    return 0;
}

/* Returns whether there is such a section, or an error. */
static int use_section(struct report *report, const struct report_lines *entries, const char *name,
                       struct metric_error *err)
{
    const char *file = NULL;

    for (size_t i = 0; i < entries->all.count; i++) {
        const struct report_line *entry = &entries->all.items[i];

        if (strcmp(entry->section, name) != 0 || (file && entry->file != file))
            continue;
        file = entry->file;
        if (use_entry(report, entry, err) < 0)
            return metric_wrap(err, "%s:%u", entry->file, entry->line);
    }
    return file != NULL;
}

static int fail_unknown_report(const struct report_lines *entries, const char *name, struct metric_error *err)
{
    struct metric_suggestion suggestion = {name};

    for (size_t i = 0; i < entries->all.count; i++)
        metric_suggestion_offer(&suggestion, entries->all.items[i].section);
    if (suggestion.best)
        return metric_fail(err, -ENOENT, "no report is called :%s; did you mean :%s?", name, suggestion.best);
    return metric_fail(err, -ENOENT, "no report is called :%s; --list shows them", name);
}

static int use_report(struct report *report, const struct report_lines *entries, const char *name,
                      struct metric_error *err)
{
    int found = use_section(report, entries, name, err);

    if (found < 0)
        return found;
    if (!found)
        return fail_unknown_report(entries, name, err);
    return use_section(report, entries, "options", err) < 0 ? err->code : 0;
}

int reports_use(struct report *report, const char *name, struct metric_error *err)
{
    struct report_lines entries = {0};
    int rc = load(&entries, report, err);

    if (rc == 0)
        rc = use_report(report, &entries, name, err);
    report->named = true;
    free(entries.all.items);
    return rc;
}

int reports_list(const struct report *report, struct metric_error *err)
{
    struct report_lines entries = {0};
    const char *help = "";
    int rc = load(&entries, report, err);

    for (size_t i = 0; rc == 0 && i < entries.all.count; i++) {
        const struct report_line *entry = &entries.all.items[i];
        bool ends_section = i + 1 == entries.all.count || entry[1].section != entry->section;

        if (strcmp(entry->key, "help") == 0)
            help = entry->value;
        if (!ends_section)
            continue;
        if (strcmp(entry->section, "options") != 0) {
            putchar(':');
            print_padded(entry->section, -14);
            putchar(' ');
            print_lines(help[0] ? help : " ");
        }
        help = "";
    }
    free(entries.all.items);
    return rc;
}
