/* An open file, as the parts of libmetric-mmv share it. */
#ifndef MMV_FILE_H
#define MMV_FILE_H

#include <limits.h>
#include <metric-private/mmv_format.h>
#include <metric/mmv.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

enum { BY_NAME, BY_INSTANCE, INDEXES, CHAINS = 4096 };

/* It is in shared memory, so that the children of a fork can add values too. */
struct metric_mmv {
    char *bytes; /* MMV_MOST_BYTES of addresses, so that handles never move */
    int fd;
    dev_t device;
    ino_t inode;
    pid_t opener;
    char path[PATH_MAX];

    pthread_mutex_t lock; /* for all below */
    uint64_t allocated;
    uint32_t names, values;
    uint32_t chains[INDEXES][CHAINS]; /* where the newest record with each hash is */
};

static inline struct mmv_header *mmv_header_of(const struct metric_mmv *mmv)
{
    return (struct mmv_header *)mmv->bytes;
}

/* Sets errno and the thread's message, and returns NULL. */
__attribute__((visibility("hidden"), format(printf, 2, 3))) void *mmv_fail(int code, const char *format, ...);
/* Makes the file at least this long, with its blocks in place, so that a full disk cannot fault an update. */
__attribute__((visibility("hidden"))) bool mmv_allocate(struct metric_mmv *mmv, uint64_t size);

#endif
