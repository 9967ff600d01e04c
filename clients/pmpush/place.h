/* How far an archive has been sent, in a small file that outlives the program. */
#ifndef PMPUSH_PLACE_H
#define PMPUSH_PLACE_H

#include <metric/error.h>
#include <stdint.h>

/* A point between records. Those of different groups can be a little out of order, so it takes more than a time. */
struct record_mark {
    int64_t time;    /* of the record before it; 0 for the beginning */
    int64_t repeats; /* how many records in a row had that time */
    int64_t newest;  /* the latest time of all before it */
};

struct saved_place {
    int fd;                  /* -1 if it is not kept */
    struct record_mark done; /* the store has answered for all before this */
    struct record_mark sent; /* and may have got all before this */
};

/* Opens or makes the file for `key` in `folder`, and locks it. Fails with -EBUSY if another program has. */
int place_open(struct saved_place *place, const char *folder, const char *key, struct metric_error *err);
/* Does nothing if the place is not kept. */
int place_save(const struct saved_place *place, struct metric_error *err);
void place_close(struct saved_place *place);

#endif
