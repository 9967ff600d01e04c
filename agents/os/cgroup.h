/* Control groups. cgroup_walk.c visits each one; cgroup.c and cgroup_v1.c have the rows. */
#ifndef OS_CGROUP_H
#define OS_CGROUP_H

#include "block_stack.h"
#include "repeats.h"

/* A tree of cgroups, and the instance domains that are read from it. */
struct cgroup_tree {
    const char *controller; /* of version 1, or NULL */
    bool also_v2;           /* without that controller, the unified tree is read */
    struct metric_indom groups;
    struct metric_indom parts; /* a group's share of a device or a CPU; may have no name */
};

extern const struct cgroup_tree os_unified, os_memory, os_cpuacct, os_cpusched, os_cpuset, os_blkio, os_netclass;

/* One read of the source, at one group. */
struct cgroup_visit {
    struct metric_batch *batch;
    bool v2;
    const char *name;
    uint32_t inode;
    struct metric_member *member; /* NULL unless rows of whole groups are wanted */
    struct block_devices *devices;
    bool has_devices;         /* they are up to date for this read */
    struct block_stack stack; /* of those devices */
};

struct cgroup_place {
    const char *file; /* "" if none need be read; NULL if this version does not have the figure */
    const char *key;  /* NULL for the whole file */
};

/* A row's from.data. */
struct cgroup_origin {
    void (*put)(struct cgroup_visit *visit, struct metric_slot *slot, struct metric_span text, const char *key);
    struct cgroup_place v1, v2;
};

/* The device with numbers like "8:0", or NULL if /proc/diskstats does not list it. */
const struct block_device *os_cgroup_find_device(struct cgroup_visit *visit, struct metric_span numbers);
/* The member for the group's share of a device, from "8:0". */
struct metric_member *os_cgroup_device(struct cgroup_visit *visit, const struct metric_indom *indom,
                                       struct metric_span numbers);
/* The member "GROUP::part". */
struct metric_member *os_cgroup_part(struct cgroup_visit *visit, const struct metric_indom *indom,
                                     struct metric_span part);

/* Word number from.field after the key, or all that follows it for a string. */
void os_cgroup_put_word(struct cgroup_visit *visit, struct metric_slot *slot, struct metric_span text, const char *key);

extern const struct metric_source os_cgroups;

// clang-format off
#define CGROUP_ROW(name, type, semantics, units, help, indom, word, ...) \
    {"cgroup." name, METRIC_##type, METRIC_##semantics, units, help, \
     {&os_cgroups, .field = word, .data = &(const struct cgroup_origin){__VA_ARGS__}}, &indom}
// clang-format on

#endif
