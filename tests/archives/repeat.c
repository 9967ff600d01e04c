/* repeat-archive INPUT DAYS FOLDER makes an archive of many days out of one of a day, by sealing its blocks again with
 * later times. That is several times quicker than writing all their rows. */
#include "read/cursor.h"
#include "write/store.h"

#include <stdio.h>
#include <stdlib.h>

#define DAY (86400 * METRIC_SECOND)

static struct metric_error err;

static void check(int rc)
{
    if (rc < 0) {
        fprintf(stderr, "repeat-archive: %s\n", err.text);
        exit(1);
    }
}

static void append(struct store *store, struct block *block, int64_t shift)
{
    for (uint32_t row = 0; row < block->rows; row++) {
        block->time[row] += shift;
        block->monotonic[row] += shift;
    }
    store->frame = (struct frame){.offset = store->head.volume_length ? store->head.volume_length : FILE_HEAD_SIZE,
                                  .first_row = store->head.first_row};
    block_seal(block, &store->frame, &store->help, &store->sealed);
    check(store_commit(store, false, 0, &err));
}

int main(int argc, char **argv)
{
    struct timeline input;
    struct store store;
    struct stretch stretch;

    check(argc == 4 ? 0 : metric_fail(&err, -1, "usage: INPUT DAYS FOLDER"));
    check(timeline_open(&input, argv[1], &err));
    check(store_open(&store, argv[3], true, &(char *){NULL}, &err));
    for (int64_t day = 0; day < strtoll(argv[2], NULL, 10); day++) {
        struct walk walk = {&input, {.help = true}, 0, -FARTHEST_TIME, FARTHEST_TIME};

        check(store_commit(&store, true, input.first + day * DAY, &err));
        for (; walk_next(&walk, &stretch) && stretch.block; block_free(stretch.block))
            append(&store, stretch.block, day * DAY);
    }
    check(store_commit(&store, true, 0, &err));
    _Exit(0);
}
