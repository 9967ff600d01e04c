/* The archives that expressions and reports are tried on. hosts.py writes them. */
#include "fuzz.h"

struct metric_context *fuzz_host(size_t index)
{
    static struct metric_context *hosts[2];
    struct metric_error err;

    if (!hosts[index]) {
        EXPECT(getenv("FUZZ_HOSTS"));
        const char *path = metric_arena_format(&fuzz_arena, "%s/%zu", getenv("FUZZ_HOSTS"), index);
        EXPECT(metric_context_open(&hosts[index], &(struct metric_origin){METRIC_ORIGIN_ARCHIVE, path}, 0, &err) == 0);
    }
    return hosts[index];
}
