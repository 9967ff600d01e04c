/* Naming things: metrics, subtrees, globs, instances, and where they come from. */
#ifndef METRIC_QUERY_H
#define METRIC_QUERY_H

#include <metric/model.h>

#define METRIC_DEFAULT_PORT 44421

/* Dotted parts, each a letter and then letters, digits or underscores; at most METRIC_MAX_NAME bytes. */
bool metric_name_valid(const char *name);
/* Whether `name` is `subtree` or lies below it. The empty subtree is the whole tree. */
bool metric_name_within(const char *name, const char *subtree);
/* Whether the pattern holds a * (any run of characters, dots too) or a ? (any one). */
bool metric_name_is_glob(const char *pattern);
/* Whether the name is within the subtree, or within one that matches the glob. */
bool metric_name_matches(const char *name, const char *pattern);

struct metric_selector {
    const char *name; /* a metric, a subtree or a glob; "" is everything */
    size_t instance_count;
    const char *const *instances; /* none means all */
};

enum metric_query_flags {
    METRIC_QUERY_ALL = 1 << 0,  /* subtrees and globs take in costly metrics too */
    METRIC_QUERY_HELP = 1 << 1, /* descriptors come with their help and labels */
};

/* A selector that matches nothing gives one descriptor of METRIC_NO_TYPE, whose results have METRIC_ENAME. */
struct metric_query {
    size_t count;
    const struct metric_selector *selectors;
    unsigned flags;
};

/* A copy that lives in `arena`. */
struct metric_query metric_query_copy(const struct metric_query *query, struct metric_arena *arena);
bool metric_query_equal(const struct metric_query *a, const struct metric_query *b);
/* Whether a selector of a query with these flags takes the metric. */
bool metric_selector_takes(const struct metric_selector *selector, unsigned flags, const struct metric_desc *desc);
/* Whether `text` is the instance's name, or that up to its first space; leading zeros of a number may be left out.
 * A process, such as "001234 /usr/bin/sshd", also answers to its program, with or without the folder. */
bool metric_instance_matches(const struct metric_instance *instance, const char *text);
/* Whether the selector names the instance, or names none. */
bool metric_selector_takes_instance(const struct metric_selector *selector, const struct metric_instance *instance);
/* Appends the instances of `a,b "c d"` to the selector. */
int metric_selector_add_instances(struct metric_selector *selector, const char *text, struct metric_arena *arena,
                                  struct metric_error *err);

enum metric_origin_kind {
    METRIC_ORIGIN_DEFAULT, /* the daemon on this machine's socket; no text */
    METRIC_ORIGIN_HOST,    /* HOST[:PORT[,PORT]], [IPV6]:PORT, tls://HOST, pcp://HOST, unix:[PATH] or local: */
    METRIC_ORIGIN_LOCAL,   /* agents in this process: a configuration file, or NULL for the default ones */
    METRIC_ORIGIN_ARCHIVE, /* a path */
};

struct metric_origin {
    enum metric_origin_kind kind;
    const char *text;
};

/* Reads `metric[inst,...]`, led by `host:`, `host:port:` or `archive/` or by none (METRIC_ORIGIN_DEFAULT). */
int metric_spec_parse(const char *text, struct metric_origin *origin, struct metric_selector *selector,
                      struct metric_arena *arena, struct metric_error *err);

#endif
