/* YAML text to a tree of nodes. It is built from libyaml's events, so the limits hold while it grows. */
#include "tree.h"

#include "base/utf8.h"

#include <errno.h>
#include <metric-private/text.h>
#include <metric/text.h>
#include <stdlib.h>
#include <unistd.h>
#include <yaml.h>

enum { LARGEST_FILE = 1 << 20, DEEPEST = 32, MOST_NODES = 100000, MOST_KEYS = 10000, MOST_ANCHORS = 1000 };

struct anchor {
    const char *name;
    struct metric_node node;
    size_t size; /* in nodes, which each use of it counts again */
};

struct loader {
    yaml_parser_t parser;
    yaml_event_t event;
    struct metric_config *config;
    const char *file, *text;
    METRIC_VECTOR(struct anchor) anchors;
    size_t nodes;
    struct metric_error *err;
};

/* Counting from 0; empty past the end. */
static struct metric_span line_of(const char *text, size_t number)
{
    struct metric_span rest = metric_span_of(text), line;

    while (metric_span_line(&rest, &line))
        if (number-- == 0)
            return line;
    return metric_span_of("");
}

/* libyaml says what it expected, which is seldom what the writer must mend. */
static int explain(const struct loader *loader)
{
    const yaml_parser_t *parser = &loader->parser;
    const char *problem = parser->problem ? parser->problem : "not YAML";
    size_t number = parser->problem_mark.line;

    if (parser->error == YAML_READER_ERROR) {
        number = 0;
        for (size_t i = 0; i < parser->problem_offset && loader->text[i]; i++)
            number += loader->text[i] == '\n';
    }
    struct metric_span line = line_of(loader->text, number);
    if (line.start[strspn(line.start, " ")] == '\t')
        problem = "YAML is indented with spaces, and this line has a tab";

    metric_fail(loader->err, -EINVAL, "%s:%zu: %s", loader->file, number + 1, problem);

    /* A key that is not taken for one is noticed only on the line after it, so the line before may be at fault. */
    for (size_t suspect = number > 0 ? number - 1 : 0; suspect <= number; suspect++) {
        uint32_t character = utf8_first_beyond_ascii(line_of(loader->text, suspect));

        if (character)
            metric_fail(loader->err, -EINVAL, "%s; line %zu holds " UTF8_NOT_ASCII, loader->err->text, suspect + 1,
                        character);
    }
    return -EINVAL;
}

static int advance(struct loader *loader)
{
    yaml_event_delete(&loader->event);
    return yaml_parser_parse(&loader->parser, &loader->event) ? 0 : explain(loader);
}

static int load_node(struct loader *loader, struct metric_node *node, int depth);

static int load_entry(struct loader *loader, const struct metric_node *siblings, size_t count,
                      struct metric_node *entry, int depth)
{
    struct metric_node key;

    if (load_node(loader, &key, depth) < 0)
        return loader->err->code;
    if (key.kind != METRIC_NODE_TEXT)
        return metric_node_fail(&key, loader->err, "a key must be plain text");
    if (count >= MOST_KEYS)
        return metric_node_fail(&key, loader->err, "more than the limit of %d keys", MOST_KEYS);
    for (size_t i = 0; i < count; i++)
        if (strcmp(siblings[i].key, key.text) == 0)
            return metric_node_fail(&key, loader->err, "\"%s\" was already given on line %u", key.text,
                                    siblings[i].line);
    if (advance(loader) < 0 || load_node(loader, entry, depth) < 0)
        return loader->err->code;
    entry->key = key.text;
    entry->line = key.line;
    return 0;
}

static bool is_end_of_items(const yaml_event_t *event)
{
    return event->type == YAML_SEQUENCE_END_EVENT || event->type == YAML_MAPPING_END_EVENT;
}

static int load_items(struct loader *loader, struct metric_node *node, int depth)
{
    METRIC_VECTOR(struct metric_node) items = {0};
    int rc = advance(loader);

    while (rc == 0 && !is_end_of_items(&loader->event)) {
        struct metric_node item = {0};

        if (node->kind == METRIC_NODE_MAP)
            rc = load_entry(loader, items.items, items.count, &item, depth + 1);
        else
            rc = load_node(loader, &item, depth + 1);
        if (rc != 0)
            break;
        METRIC_PUSH(items, item);
        rc = advance(loader);
    }
    node->count = items.count;
    node->items = (void *)metric_arena_copy(&loader->config->arena, items.items, items.count * sizeof *items.items);
    free(items.items);
    return rc;
}

static int load_alias(struct loader *loader, struct metric_node *node)
{
    const char *name = (const char *)loader->event.data.alias.anchor;

    for (size_t i = loader->anchors.count; i-- > 0;)
        if (strcmp(loader->anchors.items[i].name, name) == 0) {
            *node = loader->anchors.items[i].node;
            loader->nodes += loader->anchors.items[i].size;
            return 0;
        }
    return metric_node_fail(node, loader->err, "no anchor is called \"%s\"; put text that starts with * in quotes",
                            name);
}

static int load_scalar(struct loader *loader, struct metric_node *node)
{
    struct metric_span text = {(const char *)loader->event.data.scalar.value, loader->event.data.scalar.length};
    bool plain = loader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;

    if (plain && (text.length == 0 || metric_span_is(text, "~") || metric_span_is(text, "null")))
        return 0;
    if (strlen(text.start) != text.length)
        return metric_node_fail(node, loader->err, "text cannot hold a NUL");
    node->kind = METRIC_NODE_TEXT;
    node->text = metric_arena_copy(&loader->config->arena, text.start, text.length);
    return 0;
}

static int load_node(struct loader *loader, struct metric_node *node, int depth)
{
    const yaml_event_t *event = &loader->event;
    size_t nodes_before = loader->nodes++;

    *node = (struct metric_node){
        .file = loader->file, .line = (unsigned)event->start_mark.line + 1, .config = loader->config};
    if (depth > DEEPEST)
        return metric_node_fail(node, loader->err, "nested deeper than the limit of %d", DEEPEST);
    if (loader->nodes > MOST_NODES || loader->anchors.count > MOST_ANCHORS)
        return metric_node_fail(node, loader->err, "past the limit of %d values or %d anchors", MOST_NODES,
                                MOST_ANCHORS);
    if (event->type == YAML_ALIAS_EVENT)
        return load_alias(loader, node);

    /* Every kind of node has its anchor first in its event. */
    const char *anchor = metric_arena_strdup(&loader->config->arena, (const char *)event->data.scalar.anchor);
    if (event->type != YAML_SCALAR_EVENT)
        node->kind = event->type == YAML_MAPPING_START_EVENT ? METRIC_NODE_MAP : METRIC_NODE_LIST;
    int rc = event->type == YAML_SCALAR_EVENT ? load_scalar(loader, node) : load_items(loader, node, depth);
    if (rc == 0 && anchor)
        METRIC_PUSH(loader->anchors, (struct anchor){anchor, *node, loader->nodes - nodes_before});
    return rc;
}

static int load_stream(struct loader *loader)
{
    struct metric_node *root = &loader->config->root;

    *root = (struct metric_node){.file = loader->file, .line = 1, .config = loader->config};
    while (advance(loader) == 0) {
        struct metric_node document;

        if (loader->event.type == YAML_STREAM_END_EVENT)
            return 0;
        if (loader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (advance(loader) < 0 || load_node(loader, &document, 1) < 0)
            break;
        if (document.kind != METRIC_NODE_EMPTY && root->kind != METRIC_NODE_EMPTY)
            return metric_node_fail(&document, loader->err, "a second document; only one is read");
        if (document.kind != METRIC_NODE_EMPTY)
            *root = document;
    }
    return loader->err->code;
}

static const char *folder_of(const char *name, struct metric_arena *arena)
{
    const char *slash = strrchr(name, '/');
    int length = slash ? (int)(slash - name) : 0;

    if (name[0] == '/')
        return metric_arena_copy(arena, name, (size_t)length);
    char *current = getcwd(NULL, 0);
    const char *folder =
        metric_arena_format(arena, "%s%s%.*s", current ? current : ".", slash ? "/" : "", length, name);
    free(current);
    return folder;
}

int metric_config_parse(struct metric_config **out, const char *name, const char *text, struct metric_error *err)
{
    struct metric_span decoded = metric_span_of(text);

    if (metricd_text_decode(&decoded, name, err) < 0)
        return err->code;

    struct metric_config *config = metric_alloc(1, sizeof *config);
    struct loader loader = {.config = config, .text = decoded.start, .err = err};

    loader.file = metric_arena_strdup(&config->arena, name);
    config->folder = folder_of(name, &config->arena);
    yaml_parser_initialize(&loader.parser);
    yaml_parser_set_encoding(&loader.parser, YAML_UTF8_ENCODING);
    yaml_parser_set_input_string(&loader.parser, (const unsigned char *)decoded.start, decoded.length);
    int rc = load_stream(&loader);
    yaml_event_delete(&loader.event);
    yaml_parser_delete(&loader.parser);
    free(loader.anchors.items);
    if (rc < 0)
        metric_config_close(config);
    else
        *out = config;
    return rc;
}

int metric_config_open(struct metric_config **out, const char *path, struct metric_error *err)
{
    struct metric_buffer text = {0};
    int rc = metric_text_read(&text, path, LARGEST_FILE, err);

    if (rc == 0)
        rc = metric_config_parse(out, path, metric_buffer_text(&text), err);
    metric_buffer_free(&text);
    return rc;
}

const struct metric_node *metric_config_root(const struct metric_config *config)
{
    return &config->root;
}

void metric_config_close(struct metric_config *config)
{
    if (config)
        metric_arena_free(&config->arena);
    free(config);
}
