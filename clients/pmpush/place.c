/* The file is one line of fixed length, written over in place. So it needs no room on a full disk, and a crash leaves
 * the old line or the new. */
#include "place.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <metric-private/hash.h>
#include <metric/memory.h>
#include <metric/span.h>
#include <prometheus/labels.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define HEADER "pmpush 1"
#define LARGEST_NUMBER (UINT64_C(1) << 62) /* archives have no later time */

static int load(struct saved_place *place, struct metric_error *err)
{
    char line[256];
    ssize_t length = pread(place->fd, line, sizeof line, 0);
    uint64_t numbers[6];

    if (length <= 0)
        return length < 0 ? metric_fail_errno(err, "cannot read it") : place_save(place, err);

    struct metric_span text = {line, (size_t)length};
    bool sound = metric_span_skip(&text, HEADER " ") && metric_span_numbers(&text, numbers, 6) == 6;
    for (size_t i = 0; sound && i < METRIC_COUNT(numbers); i++)
        sound = numbers[i] <= LARGEST_NUMBER;
    if (!sound)
        return metric_fail(err, -EBADMSG, "it is damaged; delete it, and say with -S where to begin");
    place->done = (struct record_mark){(int64_t)numbers[0], (int64_t)numbers[1], (int64_t)numbers[2]};
    place->sent = (struct record_mark){(int64_t)numbers[3], (int64_t)numbers[4], (int64_t)numbers[5]};
    return 0;
}

int place_open(struct saved_place *place, const char *folder, const char *key, struct metric_error *err)
{
    char *path = metric_format("%s/.pmpush-%016" PRIx64, folder, metricd_hash_for_names(key));
    int rc;

    *place = (struct saved_place){open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0640)};
    if (place->fd < 0)
        rc = metric_fail_errno(err, "cannot keep its place in %s", folder);
    else if (flock(place->fd, LOCK_EX | LOCK_NB) < 0)
        rc = metric_fail(err, -EBUSY, "another pmpush is sending it to the same store");
    else
        rc = load(place, err) < 0 ? metric_wrap(err, "%s", path) : 0;
    if (rc < 0)
        place_close(place);
    free(path);
    return rc;
}

int place_save(const struct saved_place *place, struct metric_error *err)
{
    const int64_t numbers[] = {place->done.time, place->done.repeats, place->done.newest,
                               place->sent.time, place->sent.repeats, place->sent.newest};
    char line[256] = HEADER;
    size_t length = strlen(line);

    for (size_t i = 0; i < METRIC_COUNT(numbers); i++)
        length += (size_t)snprintf(line + length, sizeof line - length, " %020" PRIu64, (uint64_t)numbers[i]);
    line[length++] = '\n';
    errno = ENOSPC; /* for a short write */
    if (place->fd >= 0 && pwrite(place->fd, line, length, 0) != (ssize_t)length)
        return metric_fail_errno(err, "cannot save its place");
    return 0;
}

void place_close(struct saved_place *place)
{
    if (place->fd >= 0)
        close(place->fd);
    place->fd = -1;
}
