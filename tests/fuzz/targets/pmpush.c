/* The file in which pmpush keeps its place. From there it goes through an archive, and must then have come to its end.
 */
#include "fuzz.h"

#include "clients/pmpush/feed.h"

#include <glob.h>

static const struct cli_program program = {"pmpush"};
static const struct cli cli = {&program};
static const struct metric_selector everything = {""};

/* Returns how many samples it would have sent, or -1 if it refuses the place. */
static int64_t push(void)
{
    const struct feed_options options = {{&cli},       {1, &everything}, .store = "s", .state_folder = fuzz_path(""),
                                         .once = true, .batch = 50};
    struct metric_buffer message = {0};
    struct metric_error err;
    struct archive_feed *feed;
    int64_t time, samples = 0;

    if (!fuzz_ok(feed_open(&feed, metric_context_about(fuzz_host(0))->origin, &options, &err), &err))
        return -1;
    for (;;) {
        EXPECT(feed_peek(feed, &time, &err) == 0);
        if (time == METRIC_NEVER)
            break;
        EXPECT(feed_fill(feed, &err) == 0);
        samples += (int64_t)outbox_take(feed->outbox, SIZE_MAX, &message);
        EXPECT(feed_commit(feed, &err) == 0);
    }
    feed_close(feed);
    metric_buffer_free(&message);
    return samples;
}

void fuzz_one(struct metric_span input)
{
    static glob_t place;

    if (!place.gl_pathc)
        EXPECT(push() > 0 && glob(fuzz_path(".pmpush-*"), 0, NULL, &place) == 0);
    fuzz_file(strrchr(*place.gl_pathv, '/') + 1, input);
    EXPECT(push() < 0 || push() == 0);
}
