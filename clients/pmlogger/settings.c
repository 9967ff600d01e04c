/* The defaults, and the YAML file. */
#include "settings.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#define MINUTE (60 * METRIC_SECOND)
#define DAY (1440 * MINUTE)

enum { LARGEST_FILE = 1 << 20 };

void settings_free(struct settings *settings)
{
    free(settings->rules.items);
    metric_config_close(settings->config);
    metric_arena_free(&settings->arena);
}

int check_interval(int64_t interval, struct metric_error *err)
{
    return interval >= METRIC_MILLISECOND && interval <= DAY
               ? 0
               : metric_fail(err, -ERANGE, "the interval must be from 1ms to 1d");
}

int settings_add_metric(struct settings *settings, const char *text, struct rule rule, struct metric_error *err)
{
    struct metric_origin origin;

    if (metric_spec_parse(text, &origin, &rule.selector, &settings->arena, err) < 0)
        return err->code;
    if (origin.kind != METRIC_ORIGIN_DEFAULT ||
        !(metric_name_valid(rule.selector.name) || metric_name_is_glob(rule.selector.name)))
        return metric_fail(err, -EINVAL, "\"%s\" is not a metric, a subtree or a glob", text);
    METRIC_PUSH(settings->rules, rule);
    return 0;
}

static int add_metrics(struct settings *settings, struct metric_node_list list, struct rule rule,
                       struct metric_error *err)
{
    for (const struct metric_node *node = list.items; node && node < list.items + list.count; node++) {
        rule.place = metric_arena_format(&settings->arena, "%s:%u", node->file, node->line);
        if (settings_add_metric(settings, node->text, rule, err) < 0)
            return metric_wrap(err, "%s", rule.place);
    }
    return 0;
}

static int read_group(struct settings *settings, const struct metric_node *node, struct metric_error *err)
{
    struct group_keys {
        const char *interval;
        struct metric_node_list metrics, exclude;
    } group = {0};
    static const struct metric_setting keys[] = {
        {"interval", METRIC_SET_TEXT, offsetof(struct group_keys, interval)},
        {"metrics", METRIC_SET_TEXTS, offsetof(struct group_keys, metrics), true},
        {"exclude", METRIC_SET_TEXTS, offsetof(struct group_keys, exclude)},
        {0},
    };
    int64_t interval = USUAL_INTERVAL;

    if (metric_node_bind(node, keys, &group, err) < 0)
        return err->code;
    if (group.interval && strcmp(group.interval, "once") == 0)
        interval = ONCE;
    else if (group.interval &&
             (metric_interval_parse(group.interval, &interval, err) < 0 || check_interval(interval, err) < 0))
        return metric_node_fail(metric_node_get(node, "interval"), err, "%s", err->text);
    for (size_t i = 0; i < group.exclude.count; i++)
        if (strchr(group.exclude.items[i].text, '['))
            return metric_node_fail(&group.exclude.items[i], err, "only the top-level exclude can name instances");
    return add_metrics(settings, group.metrics, (struct rule){.interval = interval, .except = group.exclude}, err);
}

static int read_yaml(struct settings *settings, const char *path, const char *text, struct metric_error *err)
{
    struct file {
        struct metric_node_list hosts, groups, exclude;
        int64_t interval, sync;
        const struct metric_node *keep;
    } file = {0};
    static const struct metric_setting keys[] = {
        {"hosts", METRIC_SET_TEXTS, offsetof(struct file, hosts)},
        {"interval", METRIC_SET_INTERVAL, offsetof(struct file, interval), .least = METRIC_MILLISECOND, .most = DAY},
        {"groups", METRIC_SET_LIST, offsetof(struct file, groups)},
        {"exclude", METRIC_SET_TEXTS, offsetof(struct file, exclude)},
        {"keep", METRIC_SET_NODE, offsetof(struct file, keep)},
        {"sync", METRIC_SET_INTERVAL, offsetof(struct file, sync), .most = DAY},
        {0},
    };

    if (metric_config_parse(&settings->config, path, text, err) < 0)
        return err->code;
    const struct metric_node *root = metric_config_root(settings->config);
    if (metric_node_bind(root, keys, &file, err) < 0 || (file.keep && keep_read(&settings->keep, file.keep, err) < 0))
        return err->code;
    settings->hosts = file.hosts;
    settings->interval = file.interval;
    settings->writer.sync_period = file.sync;
    if (file.sync == 0 && metric_node_get(root, "sync"))
        settings->writer.sync_period = 1; /* after every row; to the writer, 0 means its default */
    for (size_t i = 0; i < file.groups.count; i++)
        if (read_group(settings, &file.groups.items[i], err) < 0)
            return err->code;
    return add_metrics(settings, file.exclude, (struct rule){.state = RULE_OFF, .mandatory = true}, err);
}

/* PCP's files begin with one of a few words, none of which is a key of ours. */
static bool is_pcp_syntax(const char *text)
{
    static const char *const openers[] = {"log", "mandatory", "advisory", "on", "off", "[access]", "/*"};
    struct metric_span rest = metric_span_of(text), line;

    while (metric_span_line(&rest, &line)) {
        struct metric_span word = metric_span_word(&line, " \t");

        if (!word.length || word.start[0] == '#')
            continue;
        for (size_t i = 0; i < METRIC_COUNT(openers); i++)
            if (metric_span_is(word, openers[i]))
                return true;
        return word.start[0] == '%' && !metric_span_is(word, "%YAML");
    }
    return false;
}

int settings_read(struct settings *settings, const char *path, struct metric_error *err)
{
    struct metric_buffer file = {0};

    if (metric_text_read(&file, path, LARGEST_FILE, err) < 0)
        return err->code;

    const char *text = metric_buffer_text(&file), *name = strcmp(path, "-") == 0 ? "standard input" : path;
    bool pcp = is_pcp_syntax(text);
    int rc = pcp ? settings_parse_pcp(settings, name, text, err) : read_yaml(settings, name, text, err);

    if (pcp)
        settings->interval = MINUTE;
    metric_buffer_free(&file);
    return rc;
}

void settings_finish(struct settings *settings)
{
    static const struct metric_node processes = {METRIC_NODE_TEXT, .text = "proc"};

    if (!settings->interval)
        settings->interval = 10 * METRIC_SECOND;
    for (size_t i = 0; i < settings->rules.count; i++)
        if (settings->rules.items[i].state == RULE_ON)
            return;
    METRIC_PUSH(settings->rules, (struct rule){{""}, .except = {1, &processes}});
    METRIC_PUSH(settings->rules,
                (struct rule){{"proc"}, .interval = settings->interval > MINUTE ? settings->interval : MINUTE});
}
