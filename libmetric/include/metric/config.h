/* YAML files as trees whose nodes know their file and line, and a table-driven way to read them.
 *
 * Limits: 1 MiB a file, 32 levels, 100000 nodes. Anchors and aliases work; a key may appear once. */
#ifndef METRIC_CONFIG_H
#define METRIC_CONFIG_H

#include <metric/memory.h>
#include <stdbool.h>
#include <stdint.h>

enum metric_node_kind { METRIC_NODE_EMPTY, METRIC_NODE_TEXT, METRIC_NODE_LIST, METRIC_NODE_MAP };

struct metric_node {
    enum metric_node_kind kind;
    const char *key;  /* in a map; else NULL */
    const char *text; /* of METRIC_NODE_TEXT; else NULL */
    size_t count;
    const struct metric_node *items; /* of a list or a map, in the file's order */
    const char *file;
    unsigned line;
    struct metric_config *config;
    const struct metric_setting *taken; /* NULL, or keys that someone else reads from this map; for suggestions */
};

/* Owns its nodes, and all that is bound from them. Not for use by two threads at once. */
struct metric_config;

int metric_config_open(struct metric_config **out, const char *path, struct metric_error *err);
/* The same from memory; `name` stands for the file in messages and relative paths. */
int metric_config_parse(struct metric_config **out, const char *name, const char *text, struct metric_error *err);
const struct metric_node *metric_config_root(const struct metric_config *config);
void metric_config_close(struct metric_config *config);

/* The entry of a map, or NULL. */
const struct metric_node *metric_node_get(const struct metric_node *map, const char *key);
/* Whether two trees say the same, wherever they stand. */
bool metric_node_equal(const struct metric_node *a, const struct metric_node *b);
/* Fails with -EINVAL and "FILE:LINE: message". */
int metric_node_fail(const struct metric_node *node, struct metric_error *err, const char *format, ...)
    METRIC_PRINTF(3, 4);

struct metric_node_list {
    size_t count;
    const struct metric_node *items;
};

enum metric_setting_kind {
    METRIC_SET_TEXT,     /* const char * */
    METRIC_SET_PATH,     /* const char *, made absolute from the file's folder */
    METRIC_SET_BOOL,     /* bool */
    METRIC_SET_NUMBER,   /* uint64_t */
    METRIC_SET_SIZE,     /* uint64_t, in bytes, from "100 MB" */
    METRIC_SET_INTERVAL, /* int64_t, in nanoseconds, from "2s" */
    METRIC_SET_LIST,     /* struct metric_node_list; any other single node counts as a list of one */
    METRIC_SET_TEXTS,    /* the same, and each item is text */
    METRIC_SET_MAP,      /* struct metric_node_list, whose items have keys */
    METRIC_SET_NODE,     /* const struct metric_node *, as it is */
};

/* One key that a map may have. A table of them ends with {0}. */
struct metric_setting {
    const char *key;
    enum metric_setting_kind kind;
    size_t offset; /* of its field in the target */
    bool required;
    uint64_t least, most; /* for numbers, sizes and intervals; a `most` of 0 is no limit */
};

/* Fills the fields of `target` for the keys that the map has, and leaves the others. An empty node is an empty map.
 * An unknown key or a wrong value is an error with file, line and a suggestion. */
int metric_node_bind(const struct metric_node *map, const struct metric_setting *settings, void *target,
                     struct metric_error *err);
/* `path` made absolute from the folder of the node's file. */
const char *metric_node_path(const struct metric_node *node, const char *path);

#endif
