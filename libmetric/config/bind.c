/* Reading nodes into structs, by a table of settings. */
#include "tree.h"

#include "base/shared.h"
#include "base/utf8.h"

#include <errno.h>
#include <inttypes.h>
#include <metric/text.h>
#include <metric/time.h>
#include <metric/units.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

const struct metric_node *metric_node_get(const struct metric_node *map, const char *key)
{
    for (size_t i = 0; map && map->kind == METRIC_NODE_MAP && i < map->count; i++)
        if (strcmp(map->items[i].key, key) == 0)
            return &map->items[i];
    return NULL;
}

bool metric_node_equal(const struct metric_node *a, const struct metric_node *b)
{
    if (!a || !b)
        return a == b;
    if (a->kind != b->kind || a->count != b->count || !same_text(a->text, b->text))
        return false;
    for (size_t i = 0; i < a->count; i++) {
        const struct metric_node *other =
            a->kind == METRIC_NODE_MAP ? metric_node_get(b, a->items[i].key) : &b->items[i];

        if (!metric_node_equal(&a->items[i], other))
            return false;
    }
    return true;
}

int(metric_node_fail)(const struct metric_node *node, struct metric_error *err, const char *format, ...)
{
    char text[sizeof err->text];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    metric_fail(err, -EINVAL, "%s", text);

    uint32_t character = node->text ? utf8_first_beyond_ascii(metric_span_of(node->text)) : 0;
    if (character && !strstr(err->text, "U+"))
        metric_fail(err, -EINVAL, "%s; it holds " UTF8_NOT_ASCII, text, character);
    metric_wrap(err, "%s:%u", node->file, node->line);
    return -EINVAL;
}

const char *metric_node_path(const struct metric_node *node, const char *path)
{
    struct metric_config *config = node->config;

    if (path[0] == '/')
        return path;
    return metric_arena_format(&config->arena, "%s/%s", config->folder, path + (strncmp(path, "./", 2) == 0 ? 2 : 0));
}

static int parse_bool(const char *text, bool *value, struct metric_error *err)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};

    for (size_t i = 0; i < METRIC_COUNT(words); i++)
        if (strcasecmp(text, words[i]) == 0) {
            *value = i % 2;
            return 0;
        }
    return metric_fail(err, -EINVAL, "\"%s\" is neither true nor false", text);
}

static struct metric_time_text spell(const struct metric_setting *setting, uint64_t amount)
{
    struct metric_time_text out;

    if (setting->kind == METRIC_SET_INTERVAL)
        return metric_interval_format((int64_t)amount);
    snprintf(out.text, sizeof out.text, "%" PRIu64 "%s", amount, setting->kind == METRIC_SET_SIZE ? " bytes" : "");
    return out;
}

static int parse_amount(const char *text, const struct metric_setting *setting, void *field, struct metric_error *err)
{
    uint64_t amount = 0;
    int rc = 0;

    if (setting->kind == METRIC_SET_INTERVAL)
        rc = metric_interval_parse(text, (int64_t *)&amount, err);
    else if (setting->kind == METRIC_SET_SIZE)
        rc = metric_size_parse(text, &amount, err);
    else if (!metric_span_u64(metric_span_of(text), &amount))
        rc = metric_fail(err, -EINVAL, "\"%s\" is not a whole number", text);
    if (rc < 0)
        return rc;
    if (amount < setting->least)
        return metric_fail(err, -ERANGE, "%s is below the limit of %s", text, spell(setting, setting->least).text);
    if (setting->most && amount > setting->most)
        return metric_fail(err, -ERANGE, "%s is above the limit of %s", text, spell(setting, setting->most).text);
    memcpy(field, &amount, sizeof amount);
    return 0;
}

static int bind_text(const struct metric_node *node, const struct metric_setting *setting, void *field,
                     struct metric_error *err)
{
    if (node->kind != METRIC_NODE_TEXT)
        return metric_fail(err, -EINVAL, "needs %s", node->kind == METRIC_NODE_EMPTY ? "a value" : "a single value");
    if (setting->kind == METRIC_SET_BOOL)
        return parse_bool(node->text, field, err);
    if (setting->kind != METRIC_SET_TEXT && setting->kind != METRIC_SET_PATH)
        return parse_amount(node->text, setting, field, err);
    *(const char **)field = setting->kind == METRIC_SET_PATH ? metric_node_path(node, node->text) : node->text;
    return 0;
}

static int bind_items(const struct metric_node *node, const struct metric_setting *setting,
                      struct metric_node_list *list, struct metric_error *err)
{
    enum metric_node_kind plural = setting->kind == METRIC_SET_MAP ? METRIC_NODE_MAP : METRIC_NODE_LIST;

    if (node->kind == plural || node->kind == METRIC_NODE_EMPTY)
        *list = (struct metric_node_list){node->count, node->items};
    else if (plural == METRIC_NODE_MAP)
        return metric_fail(err, -EINVAL, "needs entries of the form \"name: value\"");
    else
        *list = (struct metric_node_list){1, node};
    for (size_t i = 0; setting->kind == METRIC_SET_TEXTS && i < list->count; i++)
        if (list->items[i].kind != METRIC_NODE_TEXT)
            return metric_fail(err, -EINVAL, "each item must be text; put one that has [ ] or \": \" in quotes");
    return 0;
}

static int bind_value(const struct metric_node *node, const struct metric_setting *setting, void *field,
                      struct metric_error *err)
{
    switch (setting->kind) {
    case METRIC_SET_NODE:
        *(const struct metric_node **)field = node;
        return 0;
    case METRIC_SET_LIST:
    case METRIC_SET_TEXTS:
    case METRIC_SET_MAP:
        return bind_items(node, setting, field, err);
    default:
        return bind_text(node, setting, field, err);
    }
}

static int fail_unknown(const struct metric_node *map, const struct metric_node *entry,
                        const struct metric_setting *settings, struct metric_error *err)
{
    const struct metric_setting *tables[] = {settings, map->taken};
    struct metric_suggestion suggestion = {entry->key};
    struct metric_buffer keys = {0};

    for (size_t i = 0; i < METRIC_COUNT(tables); i++)
        for (const struct metric_setting *setting = tables[i]; setting && setting->key; setting++) {
            metric_suggestion_offer(&suggestion, setting->key);
            metric_buffer_printf(&keys, "%s%s", keys.length ? ", " : "; the keys here are ", setting->key);
        }
    if (suggestion.best)
        metric_node_fail(entry, err, "unknown key \"%s\"; did you mean \"%s\"?", entry->key, suggestion.best);
    else
        metric_node_fail(entry, err, "unknown key \"%s\"%s", entry->key, metric_buffer_text(&keys));
    metric_buffer_free(&keys);
    return err->code;
}

int metric_node_bind(const struct metric_node *map, const struct metric_setting *settings, void *target,
                     struct metric_error *err)
{
    if (map->kind != METRIC_NODE_MAP && map->kind != METRIC_NODE_EMPTY)
        return metric_node_fail(map, err, "expected entries of the form \"key: value\"");
    for (size_t i = 0; i < map->count; i++) {
        const struct metric_node *entry = &map->items[i];
        const struct metric_setting *setting = settings;

        while (setting->key && strcmp(setting->key, entry->key) != 0)
            setting++;
        if (!setting->key)
            return fail_unknown(map, entry, settings, err);
        if (bind_value(entry, setting, (char *)target + setting->offset, err) < 0)
            return metric_node_fail(entry, err, "%s: %s", entry->key, err->text);
    }
    for (const struct metric_setting *setting = settings; setting->key; setting++)
        if (setting->required && !metric_node_get(map, setting->key))
            return metric_node_fail(map, err, "the key \"%s\" is missing", setting->key);
    return 0;
}
