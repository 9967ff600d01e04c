/* What the YAML loader and the binder share. */
#ifndef CONFIG_TREE_H
#define CONFIG_TREE_H

#include <metric/config.h>

struct metric_config {
    struct metric_arena arena;
    struct metric_node root;
    const char *folder; /* absolute */
};

#endif
