/* scan-archive ARCHIVE METRIC... reads every value by column and does nothing with it: the least that reading costs. */
#include <metric/archive.h>
#include <stdio.h>
#include <stdlib.h>

static int count_run(const struct metric_run *run, void *count)
{
    *(size_t *)count += run->desc ? run->count : 0;
    return !run->time || !run->monotonic; /* gaps have both too */
}

int main(int argc, char **argv)
{
    struct metric_selector *selectors = metric_alloc((size_t)argc, sizeof *selectors);
    struct metric_context *archive = NULL;
    struct metric_error err = {0, "usage: ARCHIVE METRIC..."};
    size_t count = 0;

    for (int i = 2; i < argc; i++)
        selectors[i - 2].name = argv[i];
    bool failed = argc < 3 ||
                  metric_context_open(&archive, &(struct metric_origin){METRIC_ORIGIN_ARCHIVE, argv[1]}, 0, &err) < 0 ||
                  metric_archive_scan(archive, &(struct metric_query){(size_t)argc - 2, selectors}, NULL, count_run,
                                      &count, &err) != 0;
    if (failed)
        fprintf(stderr, "scan-archive: %s\n", err.text);
    else
        printf("%zu\n", count);
    metric_context_close(archive);
    free(selectors);
    return failed;
}
