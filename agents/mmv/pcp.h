/* The records of PCP's MMV files, versions 1 to 3. Offsets count from the start of the file, and 0 is none. */
#ifndef MMV_PCP_H
#define MMV_PCP_H

#include <stdint.h>

enum { PCP_NO_PREFIX = 1, PCP_PROCESS = 2, PCP_SENTINEL = 4 };
enum { PCP_INDOMS = 1, PCP_INSTANCES, PCP_METRICS, PCP_VALUES, PCP_STRINGS, PCP_LABELS, PCP_SECTIONS };
enum { PCP_OF_INDOM = 4, PCP_OF_FILE = 8, PCP_OF_METRIC = 16, PCP_OF_INSTANCE = 32, PCP_OPTIONAL = 128 };
enum { PCP_ELAPSED = 9 }; /* a type */
enum { PCP_COUNTER = 1, PCP_INSTANT = 3, PCP_DISCRETE = 4 };

/* Version 1 has a name itself where later ones have its offset. */
enum { PCP_NAME_BYTES = 64 };

struct pcp_header {
    char magic[4];
    uint32_t version;
    uint64_t generation, generation_again;
    uint32_t sections, flags;
    int32_t pid, cluster;
};

struct pcp_section {
    uint32_t type, count;
    uint64_t offset;
};

struct pcp_indom_record {
    uint32_t serial, count;
    uint64_t instances, help, long_help;
};

/* Its name follows. */
struct pcp_instance_record {
    uint64_t indom;
    uint32_t unused, number;
};

/* It follows its name. */
struct pcp_metric_record {
    uint32_t item, type, semantics, units, indom, unused;
    uint64_t help, long_help;
};

struct pcp_value_record {
    union {
        int32_t i32;
        uint32_t u32;
        int64_t i64;
        uint64_t u64;
        float f;
        double d;
    };
    int64_t extra;
    uint64_t metric, instance;
};

struct pcp_label_record {
    uint32_t flags, identity, instance;
    char json[244];
};

#endif
