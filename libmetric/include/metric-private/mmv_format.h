/* The file that libmetric-mmv writes and the mmv agent reads: a header, then records that are only ever appended.
 * Numbers are in the host's byte order. While the writer lives it holds a write lock (F_OFD_SETLK) on the file. */
#ifndef METRIC_PRIVATE_MMV_FORMAT_H
#define METRIC_PRIVATE_MMV_FORMAT_H

#include <stdint.h>

#define MMV_MAGIC "MDMV"
#define MMV_DIRECTORY "/run/metricd/mmv"
#define MMV_DIRECTORY_VARIABLE "METRICD_MMV_DIRECTORY"

enum {
    MMV_VERSION = 1,
    MMV_LINE = 64, /* records and their cells begin on a cache line, so that threads do not contend by chance */
    MMV_MOST_BYTES = 16 << 20,
    MMV_MOST_NAMES = 10000,
    MMV_MOST_VALUES = 100000, /* a histogram counts as its buckets */
    MMV_MOST_BUCKETS = 1024,
    MMV_LONGEST_NAME = 180,
    MMV_LONGEST_INSTANCE = 255,
    MMV_LONGEST_UNITS = 63,
    MMV_LONGEST_HELP = 4095,
};

enum { MMV_KEPT = 1 << 0 };

struct mmv_header {
    char magic[4]; /* MMV_MAGIC, without its NUL */
    uint32_t version;
    uint64_t generation; /* differs from one file of this name to the next */
    uint32_t flags, pid;
    uint64_t used; /* where the records end; it moves once a record is whole */
    char reserved[32];
};

enum mmv_kind { MMV_COUNTER = 1, MMV_GAUGE, MMV_HISTOGRAM };

/* One value. Four strings follow, each with a NUL: name, instance, units and help. Only a name's first record has
 * the last two. A reader skips a kind that it does not know. */
struct mmv_record {
    uint32_t size;  /* up to the next record */
    uint32_t cells; /* where its u64, its double or its mmv_buckets is, from the start of the record */
    uint32_t first; /* where its name's first record is, from the start of the file */
    uint8_t kind, has_instance;
    uint16_t reserved;
    uint32_t links[2]; /* the writer's own */
    char strings[];
};

/* `count` bounds, of which the last is infinity, and then as many u64 counts. */
struct mmv_buckets {
    double sum;
    uint64_t count;
    double bounds[];
};

#endif
